"""The `predicate` kind: a Python function judges each subject, in the project's interpreter."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta
from msgspec.structs import replace

from eb_daemon.agent_runs.evaluation.definition import SubjectsDefinition
from eb_daemon.agent_runs.jsontext import cut
from eb_daemon.execution.interpreter import activated, choose_interpreter
from eb_daemon.kinds.base import Job, Report, Traits
from eb_daemon.kinds.script.source import review_script
from eb_daemon.kinds.subjects import SubjectsKind
from eb_daemon.model.case import MAX_CASES, Case
from eb_daemon.model.check import Check, FieldError
from eb_daemon.model.outcome import Outcome, error_outcome
from eb_daemon.model.project import Project
from eb_daemon.model.trace import Trace

if TYPE_CHECKING:
    from eb_daemon.kinds.calling.messages import Result, Target

_HINTS = {
    "KeyError: 'tool_calls'": "The run's tool calls were not recorded, so it has no `tool_calls`.",
    "TypeError: string indices": "If the output is JSON as text, `extract: json` gives its value.",
}


class Predicate(SubjectsDefinition, frozen=True, kw_only=True, tag="predicate"):
    """A Python function `check(run)`. `None` or `True` passes; `False` or an assertion fails."""

    script: Annotated[str | None, Meta(description="Python source that defines `check`.")] = None
    script_path: Annotated[
        str | None, Meta(description="A Python file, relative to this check's folder.")
    ] = None

    def referenced_files(self, source: Path) -> tuple[Path, ...]:
        return (source.parent / self.script_path,) if self.script_path else ()

    def review(self, source: Path) -> Iterator[FieldError]:
        yield from super().review(source)
        yield from review_script(self.script, self.script_path, source, "A predicate")


def _predicate_of(check: Check) -> Predicate:
    assert isinstance(check.definition, Predicate)
    return check.definition


class PredicateKind(SubjectsKind):
    definition = Predicate
    traits = Traits("scripts", may_write=True, cases_per_run=MAX_CASES, failures_differ_by="case")
    view = "record"

    def key_material(self, check: Check) -> object:
        # Which subjects there are, and how they add up, reruns none. A traceback names lines.
        own = _predicate_of(check)
        code = check.source_path, own.script, own.script_path, check.lines.get("script")
        return *code, own.inputs, own.ignore, own.timeout_seconds, own.assume_stable, own.trigger

    def settings(self, check: Check, project: Project, environment: Mapping[str, str]) -> object:
        daemon = project.config.daemon
        python = choose_interpreter(project.root, daemon.python, environment).executable
        return python, daemon.python, daemon.activate, daemon.timeout_seconds, daemon.strace

    def environment(
        self, check: Check, project: Project, given: Mapping[str, str]
    ) -> Mapping[str, str]:
        return activated(project, given)

    async def run_cases(self, job: Job, report: Report) -> None:
        from eb_daemon.kinds.calling.caller import Caller

        def finish(case: Case, results: Sequence["Result"], trace: Trace) -> None:
            took = max(1, round(results[0].seconds * 1000))
            report(case, replace(_outcome(results[0]), duration_ms=took), trace)

        arguments = []
        for case, content in await self.contents(job):
            if isinstance(content, Outcome):
                report(case, content, Trace())
            else:
                arguments.append((case, content))
        await Caller(job, _target(job.check), "`check`", finish).call_each(arguments)


def _target(check: Check) -> "Target":
    from eb_daemon.kinds.calling.messages import Target

    predicate = _predicate_of(check)
    if predicate.script is None:
        file = check.path.parent / (predicate.script_path or "")
        return Target(module="__predicate__", name="check", file=str(file))
    source = "\n" * (check.lines.get("script", 1) - 1) + predicate.script
    return Target(module="__predicate__", name="check", file=str(check.path), source=source)


def _outcome(result: "Result") -> Outcome:
    from eb_daemon.kinds.calling.caller import error_of

    if result.value in ("null", "true"):
        return Outcome(status="passed")
    if result.value == "false":
        return Outcome(status="failed", reason="`check` returned False.")
    if result.value is not None:
        return error_outcome(f"`check` returned {cut(result.value)}, not None, True or False.")
    for start, hint in _HINTS.items():
        if result.error and result.error.startswith(start):
            result = replace(result, error=f"{result.error}. {hint}")
    outcome = error_of(result)
    return replace(outcome, status="failed", error_detail=None) if result.is_assertion else outcome


KIND = PredicateKind()
