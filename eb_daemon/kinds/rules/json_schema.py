"""The `json_schema` rule: the output conforms to a schema."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from eb_daemon.agent_runs.evaluation.definition import InvalidRule, RuleDefinition, Text
from eb_daemon.agent_runs.evaluation.rule_files import RuleFiles
from eb_daemon.agent_runs.evaluation.violation import Predicate
from eb_daemon.kinds.rules.kind import RuleKind


class JsonSchema(RuleDefinition, frozen=True, kw_only=True, tag="json_schema"):
    takes = "json"

    schema: Annotated[
        dict[str, Any] | bool | None,
        Meta(description="Draft 2020-12, unless `$schema` names another."),
    ] = None
    schema_path: Annotated[
        Text | None, Meta(description="A JSON or YAML file, relative to this file.")
    ] = None
    check_formats: Annotated[
        bool, Meta(description="False to take `format` as a note that rejects nothing.")
    ] = True

    def compile(self, rule_files: RuleFiles) -> Predicate:
        from eb_daemon.kinds.rules.schema_documents import SchemaDocuments
        from eb_daemon.kinds.rules.schema_errors import SchemaPredicate

        if self.schema is not None and self.schema_path is not None:
            raise InvalidRule("The rule has `schema` and `schema_path`. Keep one.", "schema_path")
        if self.schema is None and self.schema_path is None:
            raise InvalidRule("The rule has no schema. Give it `schema` or `schema_path`.")
        documents = SchemaDocuments(rule_files, self.schema, self.schema_path, self.check_formats)
        return SchemaPredicate(documents).test

    def referenced_files(self, source: Path) -> tuple[Path, ...]:
        rule_files = RuleFiles(source)
        with suppress(InvalidRule):
            self.compile(rule_files)
        return tuple(map(Path, rule_files.paths))


class JsonSchemaKind(RuleKind):
    definition = JsonSchema


KIND = JsonSchemaKind()
