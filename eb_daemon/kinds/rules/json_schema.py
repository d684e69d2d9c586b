"""The `json_schema` rule: the output conforms to a schema."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from eb_daemon.kinds.rules.definition import RuleDefinition, Text, WrongRule
from eb_daemon.kinds.rules.kind import RuleKind
from eb_daemon.kinds.rules.sources import Sources
from eb_daemon.kinds.rules.violation import Test


class JsonSchema(RuleDefinition, frozen=True, kw_only=True, tag="json_schema"):
    takes = "json"

    schema: Annotated[
        dict[str, Any] | bool | None,
        Meta(description="Draft 2020-12, unless `$schema` names another."),
    ] = None
    schema_path: Annotated[
        Text | None, Meta(description="A JSON or YAML file, relative to this file.")
    ] = None

    def compile(self, sources: Sources) -> Test:
        from eb_daemon.kinds.rules.schema_documents import Documents
        from eb_daemon.kinds.rules.schema_errors import SchemaTest

        if self.schema is not None and self.schema_path is not None:
            raise WrongRule("The rule has `schema` and `schema_path`. Keep one.", "schema_path")
        if self.schema is None and self.schema_path is None:
            raise WrongRule("The rule has no schema. Give it `schema` or `schema_path`.")
        return SchemaTest(Documents(sources, self.schema, self.schema_path)).test

    def referenced_files(self, source: Path) -> tuple[Path, ...]:
        sources = Sources(source)
        with suppress(WrongRule):
            self.compile(sources)
        return tuple(map(Path, sources.paths))


class JsonSchemaKind(RuleKind):
    definition = JsonSchema


KIND = JsonSchemaKind()
