"""`eb add`: writes checks for the project's tools, or for one command. It overwrites nothing."""

import os
import re
import shlex
from argparse import Namespace
from pathlib import Path

from eb_daemon.cli.eb.console import Console
from eb_daemon.cli.eb.init import initial_files
from eb_daemon.execution.tracing.commands.expand import Invocation, expand
from eb_daemon.execution.tracing.commands.fixers import fix_by
from eb_daemon.execution.tracing.commands.lookup import look_up
from eb_daemon.fs.git import top_of
from eb_daemon.kinds import DEFINITIONS
from eb_daemon.kinds.command import CommandCheck, surroundings
from eb_daemon.kinds.command.faults import not_found
from eb_daemon.kinds.command.words import arguments
from eb_daemon.kinds.pytest import Pytest
from eb_daemon.model.check import Check
from eb_daemon.model.problem import Problem
from eb_daemon.model.project import Project
from eb_daemon.paths import CONFIG, HOME, display_path, find_root
from eb_daemon.project.check_file import read_check
from eb_daemon.project.discovery import CHECKS_FOLDER
from eb_daemon.project.loader import Loader
from eb_daemon.setup.detection import detect
from eb_daemon.setup.detection.check_text import (
    check_text,
    command_fields,
    command_of,
    fields_of,
    id_of,
)
from eb_daemon.setup.detection.commands import candidates_in
from eb_daemon.setup.detection.found import Candidate, PassedOver
from eb_daemon.setup.detection.package import Package
from eb_daemon.text import encodable, printable, shorten

# These would find fault with the layout of our schema and reports, in the project's own runs too.
_KEEP_OUT = {
    "biome": ("biome.json", b'{ "root": false, "files": { "includes": ["!**"] } }\n'),
    "prettier": (".prettierrc", b'{ "parser": "yaml", "requirePragma": true }\n'),
}
_ID = re.compile(r"[a-zA-Z0-9_-]{1,200}")


def add(options: Namespace) -> int:
    console = Console(options)
    if not os.path.isdir(options.cwd):
        console.problems([Problem("error", f"--cwd {options.cwd} is not a folder.")])
        return 1
    root = Path(find_root(options.cwd))
    project = Loader(root, DEFINITIONS, environment=os.environ).load()
    if faults := [p for p in project.problems if p.severity == "error" and p.path == CONFIG]:
        console.problems([*faults, Problem("error", "Nothing was added. Fix the config first.")])
        return 1
    writer = _Writer(project, console, is_dry=options.dry_run)
    if options.id is None:
        status = _add_tools(writer)
    else:
        cwd = os.path.relpath(os.path.realpath(options.cwd), root)
        status = _add_command(writer, options.id, options.line, cwd)
    top = top_of(str(root))
    if writer.added and top != str(root):
        message = (
            f"Without strace, as on macOS, most tools rerun only for changes in {root}, config "
            f"files above it and local dependencies. If they read more of {top}, run `eb add` "
            "there instead."
        )
        console.problems([Problem("warning", message)])
    if writer.added and not options.dry_run:
        console.result("\nNext: `eb-daemon start`, then `eb-client status --wait`.")
    return status


class _Writer:
    def __init__(self, project: Project, console: Console, *, is_dry: bool) -> None:
        self.project, self.console, self._is_dry = project, console, is_dry
        self.added: list[str] = []

    def conflict(self, check_id: str) -> str | None:
        if check_id == "biome":
            return "Biome would take this check's report, biome.json, for its own config"
        # On a teammate's Mac, two files that differ only in case would be one.
        same = (each for each in self.project.checks if each.id.lower() == check_id.lower())
        if other := next(same, None):
            return f"there is a check '{other.id}' already, in {other.source_path}"
        is_taken = os.path.lexists(self.project.root / _file_of(check_id))
        return f"{_file_of(check_id)} exists already" if is_taken else None

    def write(self, check_id: str, text: str, summary: str) -> None:
        root = self.project.root
        if not self.added:
            first = {} if os.path.lexists(root / CONFIG) else initial_files()
            for program, (name, content) in _KEEP_OUT.items():
                if any(
                    (at / "node_modules/.bin" / program).exists() for at in (root, *root.parents)
                ):
                    first[f"{HOME}/{name}"] = content
            for name, content in first.items():
                if not os.path.lexists(root / name):
                    self._create(name, content)
        self._create(_file_of(check_id), text.encode(), f": {summary}")
        self.added.append(check_id)

    def _create(self, name: str, content: bytes, remark: str = "") -> None:
        if not self._is_dry:
            (path := self.project.root / name).parent.mkdir(exist_ok=True)
            with open(path, "xb") as file:
                file.write(content)
        self.console.result(
            printable(f"{'Would write' if self._is_dry else 'Wrote'} {name}{remark}")
        )


def _file_of(check_id: str) -> str:
    return f"{CHECKS_FOLDER}/{check_id}.yaml"


def _add_command(writer: _Writer, check_id: str, command: str, cwd: str) -> int:
    project, console = writer.project, writer.console

    def refuse(*messages: str) -> int:
        console.problems(Problem("error", f"{each} Nothing was added.") for each in messages)
        return 1

    if not _ID.fullmatch(check_id):
        return refuse(f"An id is made of letters, digits, `_` and `-`, and {check_id!r} is not.")
    if conflict := writer.conflict(check_id):
        return refuse(f"Choose another id: {conflict}.")
    if encodable(command + cwd) != command + cwd:
        return refuse("A check file is UTF-8, and the command or its folder's name is not.")
    description = f"`{shorten(' '.join(command.split()), 80)}` succeeds."
    text = check_text(check_id, command_fields(command, cwd, f"The command {description}"))
    name = _file_of(check_id)
    if problems := read_check(text.encode(), project.root / name, name, DEFINITIONS).problems:
        return refuse(*(each.message for each in problems))
    environment = surroundings(project, os.environ, cwd)[1]
    invocation = Invocation(arguments(command), str(project.root / cwd), variables=environment)
    if look_up(invocation).program is None:
        return refuse(not_found(invocation.argv[0], invocation, project.root))
    writer.write(check_id, text, _summary(command, cwd))
    if fix := next(filter(None, map(fix_by, expand(invocation))), None):
        message = f"{fix.tool} rewrites files like this, so the check will run only when you ask."
        console.problems([Problem("warning", message, name)])
    return 0


def _add_tools(writer: _Writer) -> int:
    project, console = writer.project, writer.console
    found = detect(project, os.environ)
    for each in found.candidates:
        same = (check for check in project.checks if _runs_the_tool(check, each, project))
        check_id = id_of(each)
        if other := next(same, None):
            why: str | None = f"{other.source_path} runs it already"
        else:
            while check_id in writer.added:  # Two folders' names can give one id.
                check_id += "_"
            why = writer.conflict(check_id)
        if why:
            found.passed_over.append(PassedOver(each.tool, each.source, why))
        else:
            command = "pytest, test by test" if each.tool == "pytest" else command_of(each)
            text = check_text(check_id, fields_of(each))
            writer.write(check_id, text, _summary(command, each.cwd))
    if found.passed_over:
        console.result("\nPassed over:" if writer.added else "Passed over:")
    for passed in found.passed_over:
        console.result(printable(f"  {passed.what} ({passed.source}): {passed.why}."))
    console.problems(found.problems)
    if not found.candidates:
        where = display_path(str(project.root), "\0")
        message = f'Found no tool to add in {where}. To add a command: eb add ID "COMMAND"'
        console.problems([Problem("error", message)])
    return 1 if found.problems or not found.candidates else 0


def _runs_the_tool(check: Check, found: Candidate, project: Project) -> bool:
    definition = check.definition
    if isinstance(definition, Pytest):
        return found.tool == "pytest" and os.path.normpath(definition.cwd) == found.cwd
    if not isinstance(definition, CommandCheck):
        return False
    text = definition.command
    text = text if isinstance(text, str) else shlex.join(text)
    package = Package(str(project.root), os.path.normpath(definition.cwd), [])
    tools = {(each.tool, each.cwd) for each in candidates_in(text, package, "")}
    return (found.tool, found.cwd) in tools or (text, package.folder) == (
        command_of(found),
        found.cwd,
    )


def _summary(command: str, cwd: str) -> str:
    return command if cwd == "." else f"{command} (in {cwd})"
