"""The `command` kind: a program whose exit status is the verdict."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from eb_daemon.execution.interpreter import Interpreter, choose_interpreter, with_tools
from eb_daemon.kinds.base import Job, Traits
from eb_daemon.kinds.command.words import has_file, hides_file_in_code
from eb_daemon.kinds.cwd import Cwd, review_cwd
from eb_daemon.kinds.for_each import ForEach, ForEachKind
from eb_daemon.model.check import Check, FieldError
from eb_daemon.model.outcome import Outcome
from eb_daemon.model.project import Project
from eb_daemon.model.trace import Trace

# A check that asks a server for the newest version would count as one that may cost money.
_NO_UPDATE_CHECKS = {"npm_config_update_notifier": "false", "PYRIGHT_PYTHON_IGNORE_WARNINGS": "1"}


class CommandCheck(ForEach, frozen=True, kw_only=True, tag="command"):
    """A command: exit status 0 passes, any other fails."""

    command: Annotated[
        str | tuple[str, ...],
        Meta(description="Text for sh, or a list of the arguments themselves."),
    ]
    cwd: Cwd = "."

    def review(self, source: Path) -> Iterator[FieldError]:
        yield from super().review(source)
        yield from review_cwd(self.cwd)
        if fault := self._fault():
            yield FieldError(("command",), fault)

    def _fault(self) -> str | None:
        command = self.command
        lines = command.splitlines() if isinstance(command, str) else command[:1]
        # A shell that has nothing to do would pass, whatever the project holds.
        if all(line.strip()[:1] in ("", "#") for line in lines):
            return "`command` names no program. Write one, such as `ruff check .`."
        if "\0" in "".join(command):
            return "A command cannot hold a zero byte."
        if has_file(command) and not self.for_each:
            return "`{file}` is for a check that has `for_each`, such as `for_each: docs/**/*.md`."
        if self.for_each and not has_file(command):
            return "With `for_each`, the command needs `{file}` where each file's path goes."
        if hides_file_in_code(command):
            return (
                "`{file}` stands inside other text, where a file's name could be run as code. "
                "Pass it as an argument of its own: `sh -c 'cat \"$1\"' sh {file}`."
            )
        return None


class CommandKind(ForEachKind):
    definition = CommandCheck
    traits = Traits("scripts", may_write=True)

    def key_material(self, check: Check) -> object:
        """A description, a tag, a comment or another glob reruns nothing."""
        return self.behaviour(check)

    def settings(self, check: Check, project: Project, environment: Mapping[str, str]) -> object:
        daemon = project.config.daemon
        return daemon.python, daemon.timeout_seconds, daemon.strace

    def working_folder(self, check: Check) -> str:
        return command_of(check).cwd

    def environment(
        self, check: Check, project: Project, given: Mapping[str, str]
    ) -> Mapping[str, str]:
        return surroundings(project, given, command_of(check).cwd)[1]

    async def run(self, job: Job) -> tuple[Outcome, Trace]:
        from eb_daemon.kinds.command.run import run_command

        return await run_command(job)


def command_of(check: Check) -> CommandCheck:
    assert isinstance(check.definition, CommandCheck)
    return check.definition


def surroundings(
    project: Project, given: Mapping[str, str], cwd: str
) -> tuple[Interpreter, dict[str, str]]:
    """The Python that goes with a command in `cwd`, and the command's environment."""
    interpreter = choose_interpreter(project.root, project.config.daemon.python, given, cwd)
    own = interpreter if interpreter.is_projects else None
    return interpreter, with_tools({**_NO_UPDATE_CHECKS, **given}, own, project.root, cwd)


KIND = CommandKind()
