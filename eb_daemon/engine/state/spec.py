"""What a task is to run, and the keys by which its results are found."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import msgspec

from eb_daemon.fs.read import digest
from eb_daemon.kinds import kind_of
from eb_daemon.kinds.base import Kind, Traits
from eb_daemon.model.answers import Answers
from eb_daemon.model.case import Case
from eb_daemon.model.check import Check
from eb_daemon.model.problem import Problem
from eb_daemon.model.project import Project
from eb_daemon.model.record import ActionKey


@dataclass(frozen=True, slots=True)
class TaskSpec:
    """A case or a collection, with what its kind makes of it under the present config."""

    check: Check
    kind: Kind
    traits: Traits
    key: ActionKey
    config_errors: tuple[Problem, ...] = ()
    shared_key: str | None = None
    """What the stores know it by, if its results are shared."""
    command: tuple[str, ...] = ()
    """See `Kind.command`."""
    answer_key: str | None = None
    """What the store of answers knows its check's function by, if it keeps any."""
    each: "TaskSpec | None" = None
    """For a collection: what the specs of its cases are made from."""

    @property
    def collects(self) -> bool:
        return self.each is not None

    @property
    def manual(self) -> bool:
        """A collection that runs none of the project's code need not wait to be asked."""
        return self.check.definition.manual and (self.traits.may_write or not self.collects)

    @property
    def shares_process(self) -> bool:
        """Whether its check's cases do. A collection does too, if it runs the project's code."""
        return self.kind.traits.cases_per_run > 1 and (self.traits.may_write or not self.collects)

    @property
    def lock_key(self) -> str | None:
        """No two runs with one key go at once on this machine, since both may pay for the same."""
        return self.shared_key or self.answer_key

    @property
    def max_age(self) -> float | None:
        return None if self.collects else self.check.definition.max_age_seconds

    def of_case(self, case: Case) -> "TaskSpec":
        each = self.each
        assert each is not None
        key = msgspec.structs.replace(each.key, case=case.digest) if case.digest else each.key
        identity = (case.example.key,) if case.example else (case.id, case.digest)
        shared_key = each.shared_key and _digest_of((each.shared_key, *identity))
        return replace(each, check=each.check.narrowed(case), key=key, shared_key=shared_key)

    def with_answers(self, answers: Answers) -> "TaskSpec":
        """For a check with `of`. Its cases' keys stay, since each has its own subject's digest."""
        check = msgspec.structs.replace(self.check, answers=answers)
        key = msgspec.structs.replace(self.key, answers=answers.digest)
        return replace(self, check=check, key=key)


def spec_of(check: Check, project: Project, environment: Mapping[str, str]) -> TaskSpec:
    """Of the check's collection if it is made of cases, and otherwise of its one case."""
    kind, definition = kind_of(check), check.definition
    # Stored entries are found by this digest, so what goes into it is part of their format.
    material = definition.type, definition.inputs, definition.ignore, kind.key_material(check)
    settings = kind.settings(check, project, environment)
    behaviour = _digest_of(kind.behaviour(check)) if kind.traits.may_write else ""
    key = ActionKey(_digest_of(material), _digest_of(settings), behaviour)
    shared = kind.shared_settings(check, project)
    shared_key = None if shared is None else _digest_of((key.definition, shared))
    errors = tuple(kind.config_errors(check, project))
    called = kind.answer_settings(check, project, environment)
    answer_key = None if called is None else _digest_of((key.definition, called))
    command = kind.command(project)
    spec = TaskSpec(check, kind, kind.traits, key, errors, shared_key, command, answer_key)
    if (traits := kind.collecting(check)) is not None:
        whole = _digest_of((check.source_path, check.content))
        whole = f"all of {key.definition}" if traits.may_write else whole
        spec = TaskSpec(check, kind, traits, ActionKey(whole, key.settings), each=spec)
    return spec.with_answers(check.answers) if check.answers else spec


def _digest_of(value: object) -> str:
    try:
        return digest(msgspec.json.encode(value, order="deterministic"))
    except UnicodeEncodeError:  # A path that is not UTF-8.
        return digest(ascii(value).encode())
