"""Answers one agent's calls from the disk as it is now."""

from collections.abc import Mapping
from functools import partial

from msgspec.structs import replace

from eb_daemon.calls.answer import Answer, BadArguments, ToolError, error_answer
from eb_daemon.calls.gate import Gate
from eb_daemon.calls.git import run_git
from eb_daemon.calls.git_arguments import git_command
from eb_daemon.calls.list_files import list_files
from eb_daemon.calls.naming import named_for
from eb_daemon.calls.read_file import open_lines, read_file
from eb_daemon.calls.search import Searcher, load
from eb_daemon.calls.view import View
from eb_daemon.calls.walk import walk
from eb_daemon.model.calls import (
    Git,
    ListFiles,
    ListFolder,
    ReadFile,
    RecordedCall,
    Search,
    ToolCall,
)


class Session:
    def __init__(self, view: View, environment: Mapping[str, str], named: tuple[str, ...]) -> None:
        """`named` is the check's `named_paths`."""
        self._view, self._environment, self._named = view, environment, named
        self.records: list[RecordedCall] = []

    def ask(self, asked: ToolCall) -> Answer:
        """Raises `BadArguments` for a call that no state of the project would make valid."""
        call = normalised(self._view, asked)
        if isinstance(call, ListFiles) and not call.glob:
            call = ListFolder(call.path)
        named = named_for(call, self._named)
        try:
            answer = self._answer(Gate(self._view, self._environment, named), call)
        except BadArguments:
            raise
        except ToolError as error:
            answer = error_answer(call, error)
        answer = answer._replace(record=replace(answer.record, named=named))
        self.records.append(answer.record)
        return answer

    def _answer(self, gate: Gate, call: ToolCall | ListFolder) -> Answer:
        view = self._view
        match call:
            case ReadFile():
                return read_file(call, *open_lines(gate, call.path), self.records)
            case ListFiles() | ListFolder():
                return list_files(view, call, walk(gate, call.path, call.glob))
            case Search():
                searcher, scope = Searcher(call), walk(gate, call.path, call.glob)
                for path in sorted(scope.files):
                    searcher.update(path, load(view, path))
                return searcher.answer(view, scope, partial(load, view))
            case Git():
                return run_git(gate, call)


def normalised(view: View, call: ToolCall | ListFolder) -> ToolCall | ListFolder:
    """The call with relative paths only. Raises `BadArguments`."""
    if isinstance(call, Git):
        return Git(git_command(view, call.args).args)
    call = replace(call, path=view.relative(call.path))
    if isinstance(call, Search | ListFiles) and call.glob.startswith(view.root + "/"):
        return replace(call, glob=call.glob.removeprefix(view.root))
    return call
