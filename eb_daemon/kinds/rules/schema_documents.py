"""Loads a schema and the local files that it refers to. Nothing comes from the network."""

import os
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

import jsonschema_rs

from eb_daemon.agent_runs import jsontext
from eb_daemon.agent_runs.evaluation.definition import InvalidRule
from eb_daemon.agent_runs.evaluation.rule_files import RuleFiles
from eb_daemon.agent_runs.jsontext import ReadError, cut, path_of, quoted
from eb_daemon.kinds.rules.schema_formats import format_checks
from eb_daemon.kinds.rules.schema_review import SchemaReview, Slip, pointer_steps


class SchemaDocuments:
    """Raises `InvalidRule` unless `validator` can be built, and checks all that the schema says."""

    def __init__(
        self, rule_files: RuleFiles, inline: Any, schema_path: str | None, check_formats: bool
    ) -> None:
        self._sources = rule_files
        self._field = "schema" if schema_path is None else "schema_path"
        self._by_uri: dict[str, Any] = {}
        self._homes: dict[str, str] = {}
        """Where the neighbours of a schema with an `$id` are: its folder's URI, by the id's."""
        self._names: dict[int, str] = {}
        """The file of each document, by its `id`."""
        self._fault: InvalidRule | None = None
        path = rule_files.check_file
        if schema_path is not None:
            path = Path(os.path.normpath(path.parent / schema_path))
        self._root = inline if schema_path is None else self._load(str(path))
        if any(jsontext.not_finite(inline)):
            raise InvalidRule("The schema holds a number that is not finite.", self._field)
        self._note(path.as_uri(), self._root)
        try:
            self.validator = jsonschema_rs.validator_for(
                self._root,
                formats=format_checks(),
                validate_formats=check_formats,
                retriever=self._retrieve,
                base_uri=path.as_uri(),
            )
        except jsonschema_rs.ValidationError as error:
            raise self._explain(error) from None
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            raise InvalidRule(f"The schema is not valid: {cut(str(error))}.", self._field) from None
        if slips := SchemaReview(self._by_uri, check_formats).slips(path.as_uri()):
            raise self._place(slips[0], inline)

    def around(self, error: jsonschema_rs.ValidationError) -> dict[str, Any]:
        """The schema object that holds the keyword that failed; empty if it cannot be found."""
        uri, _, pointer = (error.absolute_keyword_location or "").partition("#")
        steps = pointer_steps(pointer)
        schema = self._by_uri.get(uri, self._root)
        try:
            for step in (steps or error.schema_path)[:-1]:
                schema = schema[int(step) if isinstance(schema, list) else step]
        except (LookupError, TypeError, ValueError):
            return {}
        return schema if isinstance(schema, dict) else {}

    def _place(self, slip: Slip, inline: Any) -> InvalidRule:
        document = self._by_uri[slip.uri]
        if document is inline:
            return InvalidRule(slip.message, self._field, *slip.steps)
        where = f" at {path_of(slip.steps)}" if slip.steps else ""
        name = self._names[id(document)]
        return InvalidRule(f"In the schema file {name}{where}: {slip.message}", self._field)

    def _retrieve(self, uri: str, /) -> Any:
        local = uri
        for named, home in sorted(self._homes.items()):
            if uri.startswith(named):
                local = home + uri.removeprefix(named)
        try:
            if not local.startswith("file:///"):
                message = f"The schema refers to {cut(uri)}, and nothing is fetched. Save it in "
                raise InvalidRule(message + "the project and refer to the file.", self._field)
            document = self._load(unquote(urlsplit(local).path, errors="surrogateescape"))
        except InvalidRule as fault:
            self._fault = fault  # The library passes on only the text, inside its own.
            raise
        self._note(local, document)
        self._by_uri[uri] = document
        return document

    def _note(self, uri: str, document: Any) -> None:
        self._by_uri[uri] = document
        name = document.get("$id") if isinstance(document, dict) else None
        if isinstance(name, str) and name.startswith(("http://", "https://")):
            self._by_uri[name.rstrip("#")] = document
            try:
                self._homes[urljoin(name, ".")] = urljoin(uri, ".")
            except ValueError:
                raise InvalidRule(
                    f"The schema's `$id` is no URI: {cut(name)}", self._field
                ) from None

    def _load(self, path: str) -> Any:
        name = os.path.relpath(path, self._sources.check_file.parent)
        try:
            if "\0" in path:
                raise ReadError("has a null character in its name")
            content = self._sources.read(path)
            if len(content) > jsontext.MAX_BYTES:
                raise ReadError(jsontext.TOO_LARGE)
            text = jsontext.decode_text(content)
            document = _yaml(text) if path.endswith((".yaml", ".yml")) else jsontext.parse(text)
        except OSError as error:
            message = f"The schema file {name} cannot be read: {error.strerror}."
            hint = " Paths are relative to the file that names them."
            raise InvalidRule(message + hint, self._field) from None
        except ReadError as fault:
            message = f"The schema file {name} (line {fault.line}) {fault.message}."
            raise InvalidRule(message, self._field) from None
        if not isinstance(document, dict | bool):
            raise InvalidRule(f"The schema file {name} must hold an object.", self._field)
        for steps, _ in jsontext.not_finite(document):
            message = f"The schema file {name} holds a number that is not finite"
            raise InvalidRule(f"{message} at {path_of(steps)}.", self._field)
        self._names[id(document)] = name
        return document

    def _explain(self, error: jsonschema_rs.ValidationError) -> InvalidRule:
        if "meta-schema" in error.message and isinstance(self._root, dict):
            return InvalidRule(
                "`$schema` must be the URI of draft 4, 6, 7, 2019-09 or 2020-12, such as "
                "https://json-schema.org/draft/2020-12/schema.",
                self._field,
                "$schema",
            )
        if self._fault:
            return self._fault
        error = _most_specific(error)
        steps, fault = tuple(error.instance_path), cut(error.message)
        if error.kind.name == "enum":
            allowed = ", ".join(map(str, error.kind.value))
            fault = f"{quoted(error.instance)} is not one of {allowed}"
        where = f" at {path_of(steps)}" if steps else ""
        return InvalidRule(f"The schema is not valid{where}: {fault}.", self._field, *steps)


def _most_specific(error: jsonschema_rs.ValidationError) -> jsonschema_rs.ValidationError:
    """Of a keyword's alternative forms, the one that the author came closest to."""
    branches = getattr(error.kind, "context", None) or ()
    found = [_most_specific(each) for branch in branches for each in branch]
    return max(found, key=lambda e: (len(e.instance_path), e.kind.name == "enum"), default=error)


def _yaml(text: str) -> Any:
    from eb_daemon.project import source, yaml_tree, yaml_values

    try:
        top, repeats = yaml_tree.parse(text)
        if repeats:
            raise repeats[0]
    except source.Unreadable as fault:
        raise ReadError(f"is not YAML ({fault.message.rstrip('.')})", fault.line) from None
    return yaml_values.read(top)
