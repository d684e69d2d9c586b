"""The `deterministic` kind: a Python script whose exit status is the verdict."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from eb_daemon.execution.interpreter import activated, choose_interpreter, with_tools
from eb_daemon.kinds.base import Job, Traits
from eb_daemon.kinds.for_each import ForEach, ForEachKind, for_each_of
from eb_daemon.kinds.script.source import read_script, review_script
from eb_daemon.model.check import Check, FieldError
from eb_daemon.model.outcome import Outcome, error_outcome
from eb_daemon.model.project import Project
from eb_daemon.model.trace import Access, Trace
from eb_daemon.paths import display_path

_LINE_NUMBER = re.compile(r'(", line |:)(\d{1,9})')


class Script(ForEach, frozen=True, tag="deterministic"):
    """A Python script: exit status 0 passes, any other fails."""

    script: Annotated[str | None, Meta(description="Python source.")] = None
    script_path: Annotated[
        str | None, Meta(description="A Python file, relative to this check's folder.")
    ] = None

    def referenced_files(self, source: Path) -> tuple[Path, ...]:
        return (source.parent / self.script_path,) if self.script_path else ()

    def review(self, source: Path) -> Iterator[FieldError]:
        yield from super().review(source)
        yield from review_script(self.script, self.script_path, source, "A deterministic check")


class ScriptKind(ForEachKind):
    definition = Script
    traits = Traits("scripts", may_write=True)

    def key_material(self, check: Check) -> object:
        if not (definition := for_each_of(check)).for_each:
            return super().key_material(check)
        # Another glob or pass rate reruns no case. A traceback names lines of the check file.
        return check.source_path, definition.of_one_case(), check.lines.get("script")

    def settings(self, check: Check, project: Project, environment: Mapping[str, str]) -> object:
        daemon = project.config.daemon
        python = choose_interpreter(project.root, daemon.python, environment).executable
        return python, daemon.python, daemon.activate, daemon.timeout_seconds, daemon.strace

    def environment(
        self, check: Check, project: Project, given: Mapping[str, str]
    ) -> Mapping[str, str]:
        return activated(project, given)

    async def run(self, job: Job) -> tuple[Outcome, Trace]:
        from eb_daemon.execution.command import Command
        from eb_daemon.execution.launch import Launch
        from eb_daemon.kinds.script.advice import with_advice
        from eb_daemon.kinds.script.outcome import outcome_of
        from eb_daemon.kinds.script.start import ScriptSource, start_script

        check, root, settings = job.check, job.project.root, job.project.config.daemon
        definition = check.definition
        assert isinstance(definition, Script)
        interpreter = choose_interpreter(root, settings.python, job.environment)
        known = list(interpreter.accesses)
        if definition.script_path is None:
            file, text = None, (definition.script or "").encode("utf-8", "surrogatepass")
        else:
            named = check.path.parent / definition.script_path
            known.append(Access("content", str(named)))
            try:
                text = read_script(named)
            except OSError as error:
                where = display_path(os.path.normpath(named), str(root))
                outcome = error_outcome(f"Cannot read the script {where}: {error.strerror}")
                return outcome, Trace(known)
            file = named.resolve()

        timeout = definition.timeout_seconds or job.default_timeout
        source = ScriptSource(text, file, json.dumps(_context(job), indent=2), timeout)
        environment = job.environment
        if settings.activate:
            environment = with_tools(environment, interpreter, root)
        try:
            probe = Command([interpreter.executable], root, environment)
            startup = await job.executor.startups.of(probe, job.scratch)
            launch = Launch(
                interpreter.executable,
                startup,
                root,
                file,
                "",
                "none",
                environment,
                settings.activate,
            )
            run = await start_script(job, launch, source)
        except OSError as error:
            place = f" {error.filename}" if error.filename else " the script"
            return error_outcome(f"Could not run{place}: {error.strerror or error}"), Trace(known)
        trace = run.trace
        trace.accesses += known
        edit = str if file else partial(_point_at_yaml, script=run.path, check=check)
        outcome = await outcome_of(job, run, timeout, edit)
        if outcome.reason and (outcome.exit_code or 0) > 0:
            reason = with_advice(
                outcome.reason, interpreter, str(root), trace, activated=settings.activate
            )
            outcome = replace(outcome, reason=reason)
        return outcome, trace


def _context(job: Job) -> dict[str, str]:
    return {
        "check_id": job.check.id,
        "description": job.check.definition.description,
        "project_root": str(job.project.root),
        "source_path": str(job.check.path),
        "output_dir": str(job.output_dir),
        **({"case": os.fsdecode(job.check.case.file)} if job.check.case else {}),
    }


def _point_at_yaml(output: str, script: Path, check: Check) -> str:
    """An inline script's file is gone after the run, so name its lines in the check file."""
    head, *mentions = output.split(str(script))
    first, last = check.lines.get("script", 1), len(check.content.splitlines())
    source = os.fsencode(check.path).decode("utf-8", "backslashreplace")

    def moved(rest: str) -> str:
        if match := _LINE_NUMBER.match(rest):
            return f"{source}{match[1]}{min(int(match[2]) + first - 1, last)}{rest[match.end() :]}"
        return f"{script}{rest}"

    return head + "".join(map(moved, mentions))


KIND = ScriptKind()
