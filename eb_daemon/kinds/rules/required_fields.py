"""The `required_fields` rule: the output has these keys."""

from typing import Annotated, Any

from msgspec import Meta

from eb_daemon.kinds.rules.definition import RuleDefinition, Text
from eb_daemon.kinds.rules.kind import RuleKind
from eb_daemon.kinds.rules.sources import Sources
from eb_daemon.kinds.rules.violation import Test, Violation, path_of
from eb_daemon.runs.jsontext import Steps


class RequiredFields(RuleDefinition, frozen=True, kw_only=True, tag="required_fields"):
    takes = "json"

    fields: Annotated[
        tuple[Text, ...],
        Meta(min_length=1, description="Keys, or dotted paths such as `items.0.name`."),
    ]

    def compile(self, sources: Sources) -> Test:
        paths = {field: _steps(field) for field in self.fields}
        places = {field: path_of(steps) for field, steps in paths.items()}
        expected = list(self.fields)

        def test(value: Any) -> Violation | None:
            keys = value if type(value) is dict else ()
            missing = [f for f in paths if f not in keys and not _is_present(value, paths[f])]
            if not missing:
                return None
            if type(value) not in (dict, list):
                says = "expected an object with the fields {expected}, got {got}"
                return Violation("not an object", expected, value, says)
            first, *others = missing
            return Violation(
                "missing",
                expected,
                [field for field in paths if field not in missing],
                "missing; expected the fields {expected}, got {got}",
                paths[first],
                places[first],
                also=", ".join(f"{places[field]} is missing" for field in others),
            )

        return test


def _steps(field: str) -> Steps:
    parts = field.removeprefix("$.").split(".")
    return tuple(int(part) if _is_index(part) else part for part in parts)


def _is_index(part: str) -> bool:
    return part.isascii() and part.isdigit() and len(part) < 10 and part == str(int(part))


def _is_present(value: Any, steps: Steps) -> bool:
    for step in steps:
        if type(value) is dict and str(step) in value:
            value = value[str(step)]
        elif type(value) is list and isinstance(step, int) and step < len(value):
            value = value[step]
        else:
            return False
    return True


class RequiredFieldsKind(RuleKind):
    definition = RequiredFields


KIND = RequiredFieldsKind()
