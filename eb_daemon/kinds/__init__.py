"""The kinds of check. A new kind is one module with a `KIND`, and one line here."""

from collections.abc import Iterator, Mapping
from importlib import import_module

from eb_daemon.kinds.base import Kind
from eb_daemon.model.check import Check, Definition

_MODULES = {
    "deterministic": "script",
    "command": "command",
    "pytest": "pytest",
    "harness_judge": "judge",
    "dataset": "dataset",
    "rubric": "rubric",
    "predicate": "predicate",
    "json_schema": "rules.json_schema",
    "regex": "rules.regex",
    "length": "rules.length",
    "required_fields": "rules.required_fields",
    "tool_call": "rules.tool_call",
    "numeric_range": "rules.numeric_range",
}


def kind_named(name: str) -> Kind:
    """Kinds are imported on first use, so a project pays only for those that it has."""
    kind: Kind = import_module(f"{__name__}.{_MODULES[name]}").KIND
    return kind


def kind_of(check: Check) -> Kind:
    return kind_named(check.definition.type)


class _Definitions(Mapping[str, type[Definition]]):
    def __getitem__(self, name: str) -> type[Definition]:
        return kind_named(name).definition

    def __iter__(self) -> Iterator[str]:
        return iter(_MODULES)

    def __len__(self) -> int:
        return len(_MODULES)


DEFINITIONS: Mapping[str, type[Definition]] = _Definitions()
"""The struct that validates each `type` of check file."""
