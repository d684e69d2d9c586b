"""Finds where a schema that is valid checks less than its author thinks.

JSON Schema ignores keywords and formats that it does not know, so a typo or a pasted sample would
pass everything.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import unquote, urljoin

from eb_daemon.agent_runs.jsontext import Steps, cut, quoted
from eb_daemon.kinds.rules.schema_formats import FORMATS, NOTES
from eb_daemon.text import did_you_mean

_HOLD_SCHEMAS = {
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "items", "prefixItems", "contains"),
    *("additionalItems", "additionalProperties", "propertyNames"),
    *("unevaluatedItems", "unevaluatedProperties"),
}
_NAME_SCHEMAS = {"properties", "patternProperties", "dependentSchemas", "dependencies"}
_REFERENCES = {"$ref", "$dynamicRef", "$recursiveRef"}
_ASSERTIONS = {
    *_HOLD_SCHEMAS,
    *_NAME_SCHEMAS,
    *_REFERENCES,
    *("type", "enum", "const", "required", "dependentRequired", "pattern", "format", "multipleOf"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength"),
    *("minItems", "maxItems", "uniqueItems", "minContains", "maxContains"),
    *("minProperties", "maxProperties"),
}
_DEFINITIONS = {"$defs", "definitions"}
_CONTENT = {"contentEncoding", "contentMediaType", "contentSchema"}
_KNOWN = {
    *_ASSERTIONS,
    *_DEFINITIONS,
    *_CONTENT,
    *("$schema", "$id", "$anchor", "$dynamicAnchor", "$recursiveAnchor", "$vocabulary", "$comment"),
    *("title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly"),
    # OpenAPI's, Gemini's and editors'. None of them is meant to reject anything.
    *("example", "nullable", "discriminator", "externalDocs", "xml", "propertyOrdering"),
    *("markdownDescription", "enumDescriptions", "enumNames", "errorMessage"),
}
_DRAFTS = {"draft-04": 4, "draft-06": 6, "draft-07": 7, "2019-09": 2019, "2020-12": 2020}
_FIRST_DRAFT = {
    **dict.fromkeys(("const", "contains", "propertyNames"), 6),
    **dict.fromkeys(("if", "then", "else"), 7),
    **dict.fromkeys(("dependentRequired", "dependentSchemas", "minContains", "maxContains"), 2019),
    **dict.fromkeys(("unevaluatedItems", "unevaluatedProperties", "$recursiveRef"), 2019),
    **dict.fromkeys(("prefixItems", "$dynamicRef"), 2020),
}
_LAST_DRAFT = {"additionalItems": 2019, "$recursiveRef": 2019}
_CHECKS_NOTHING = (
    "The schema checks nothing: it has no keyword such as `type`, `required` or `properties`, so "
    "any JSON would pass. A sample of the output is not a schema."
)


class Slip(NamedTuple):
    uri: str
    """Of the document."""
    steps: Steps
    message: str


class _Place(NamedTuple):
    uri: str
    steps: Steps
    base: str
    """What a `$ref` here is relative to."""
    draft: int

    def down(self, *steps: str | int) -> "_Place":
        return self._replace(steps=(*self.steps, *steps))


class SchemaReview:
    """Of a file that a `$ref` points into, only the part that it names is taken for a schema."""

    def __init__(self, documents: Mapping[str, Any], check_formats: bool) -> None:
        self._documents = documents
        self._check_formats = check_formats
        self._resources = {
            unquote(uri): (document, _Place(uri, (), uri, 0)) for uri, document in documents.items()
        }
        self._seen: set[int] = set()
        self._references: list[tuple[str, int]] = []

    def slips(self, uri: str) -> list[Slip]:
        """An empty schema has none: it is how one asks for any JSON."""
        root = self._documents[uri]
        found = list(self._walk(root, _Place(uri, (), uri, 2020)))
        containers: set[tuple[str, Steps]] = set()
        while self._references:
            if target := self._resolve(*self._references.pop()):
                schema, place = target
                containers.add((place.uri, place.steps[:1]))
                found += self._walk(schema, place)
        # A key such as OpenAPI's `components` is no slip if references lead into it.
        found = [slip for slip in found if (slip.uri, slip.steps) not in containers]
        keys = set(root) - {"$schema", "$comment"} if isinstance(root, dict) else set()
        is_typo = any(_guess(key, _ASSERTIONS) for key in keys - _KNOWN)
        if keys and keys.isdisjoint(_ASSERTIONS | _CONTENT) and not is_typo:
            return [Slip(uri, (), _CHECKS_NOTHING)]
        return found

    def _walk(self, schema: Any, place: _Place) -> Iterator[Slip]:
        if isinstance(schema, list):
            for index, each in enumerate(schema):
                yield from self._walk(each, place.down(index))
        if not isinstance(schema, dict) or id(schema) in self._seen:
            return
        self._seen.add(id(schema))
        outer, place = place, _entered(schema, place)
        if place.base != outer.base:
            self._resources.setdefault(unquote(place.base), (schema, outer))
        for key, value in schema.items():
            if message := self._fault(key, schema, place.draft):
                yield Slip(place.uri, (*place.steps, key), message)
            elif key in _HOLD_SCHEMAS:
                yield from self._walk(value, place.down(key))
            elif (key in _NAME_SCHEMAS or key in _DEFINITIONS) and isinstance(value, dict):
                for name, each in value.items():
                    yield from self._walk(each, place.down(key, name))
            elif key in _REFERENCES and isinstance(value, str):
                self._references.append((_joined(place.base, value), place.draft))

    def _fault(self, key: str, schema: dict[str, Any], draft: int) -> str | None:
        if key not in _KNOWN:
            if key.startswith("x-") or (key == "id" and draft == 4):
                return None
            advice = _guess(key, _KNOWN) or "Begin a key of your own with `x-`."
            return f"`{cut(key, 60)}` is no keyword of JSON Schema, so it checks nothing. {advice}"
        if not _FIRST_DRAFT.get(key, 0) <= draft <= _LAST_DRAFT.get(key, draft):
            name = next(name for name, number in _DRAFTS.items() if number == draft)
            return f"`{key}` checks nothing in JSON Schema {name}. Name its draft in `$schema`."
        if draft <= 7 and "$ref" in schema and key in _ASSERTIONS - _REFERENCES:
            return f"Beside `$ref`, `{key}` checks nothing before 2019-09. Put both in `allOf`."
        if key == "format" and self._check_formats and schema[key] not in (*FORMATS, *NOTES):
            guess = _guess(str(schema[key]), FORMATS)
            advice = f"{guess} If not, use" if guess else "Use"
            return (
                f"The format {quoted(schema[key])} cannot be checked. {advice} `pattern` in its "
                "place, or set `check_formats: false`."
            )
        return None

    def _resolve(self, reference: str, draft: int) -> tuple[Any, _Place] | None:
        """An anchor leads to its whole document. `None` for a draft's own meta-schema."""
        uri, _, fragment = reference.partition("#")
        if unquote(uri) not in self._resources:
            return None
        schema, place = self._resources[unquote(uri)]
        place = place._replace(draft=place.draft or draft)
        for name in pointer_steps(fragment):
            try:
                step = int(name) if isinstance(schema, list) else name
                schema, place = schema[step], _entered(schema, place).down(step)
            except (LookupError, TypeError, ValueError):
                return None
        return schema, place


def pointer_steps(fragment: str) -> list[str]:
    return [unquote(step).replace("~1", "/").replace("~0", "~") for step in fragment.split("/")[1:]]


def _entered(schema: Any, place: _Place) -> _Place:
    """With the draft and the base that `schema` names for itself."""
    if not isinstance(schema, dict):
        return place
    named = str(schema.get("$schema"))
    draft = next((number for name, number in _DRAFTS.items() if name in named), place.draft)
    name = schema.get("id" if draft == 4 else "$id")
    base = _joined(place.base, name).partition("#")[0] if isinstance(name, str) else place.base
    return place._replace(base=base, draft=draft)


def _joined(base: str, reference: str) -> str:
    try:
        # `urljoin` loses a base such as `urn:a`.
        return base + reference if reference.startswith("#") else urljoin(base, reference)
    except ValueError:
        return reference


def _guess(word: str, known: Collection[str]) -> str:
    word = {"min": "minimum", "max": "maximum", "url": "uri"}.get(word, word)
    return did_you_mean(word, known, "`", cutoff=0.75)
