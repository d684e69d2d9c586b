"""Runs pytest with a plugin that reports each test as it ends, in a scope of its own.

It waits for the daemon twice: for a plan before it loads any `conftest.py`, and for a selection
once it has collected. `kinds/pytest/messages.py` has the shapes of what the two say.
"""

from __future__ import annotations

import gc
import os
import sys
from os import close, read

from . import clock, patches, pytest_settings
from .functions import Functions
from .journal import GAVE_UP, Journal
from .pytest_results import places_of, result_of
from .scopes import WALK, Scopes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any, TypeVar

    Hook = TypeVar("Hook")

ENDING = "ending"
_NICENESS = 10
"""Of a trial. With more, a busy machine would leave it no time to end when it is told to."""
_FAILURES_IN_FULL = 10
"""pytest takes longer to quote the source for one failure than to run a dozen tests."""
_hooks: list[tuple[Any, dict[str, Any]]] = []


def _hook(**options: Any) -> Callable[[Hook], Hook]:
    """`pytest.hookimpl` for later: the guest is loaded before anything is traced."""

    def note(function: Hook) -> Hook:
        _hooks.append((function, options))
        return function

    return note


_outermost = _hook(hookwrapper=True, tryfirst=True)


def main(journal: Journal, functions: Functions, go: int, arguments: list[str]) -> None:
    """`go` is the pipe through which the daemon speaks."""
    import pytest

    for function, options in _hooks:
        pytest.hookimpl(**options)(function)
    rewrite: Any = sys.modules["_pytest.assertion.rewrite"]
    read_pyc = rewrite._read_pyc

    def _read_pyc(source: Any, *rest: Any) -> Any:
        """After a project has moved, pytest's cached code still names the old place."""
        code = read_pyc(source, *rest)
        return code if code is None or code.co_filename == str(source) else None

    rewrite._read_pyc = _read_pyc
    sys.argv[:] = [f"{os.path.dirname(pytest.__file__)}/__main__.py", *arguments]
    status = pytest.main(plugins=[Plugin(journal, functions, go)])
    gc.freeze()  # Or the collections at exit would hold up the last verdict.
    sys.exit(status)


class Plugin:
    def __init__(self, journal: Journal, functions: Functions, go: int) -> None:
        import linecache
        from json import dumps, loads

        self._dumps, self._loads, self._lines = dumps, loads, linecache.cache
        self._other_lines: set[str] = set()
        """The names in that cache that are no files of the project."""
        self._journal, self._functions = journal, functions
        self._scopes = Scopes(journal, functions)
        self._pid, self._go = os.getpid(), go
        self._plan: dict[str, Any] = {}
        self._has_threshold = False
        self._files: dict[str, bool] = {}
        """Each that pytest came across, and whether it was collected."""
        self._problems: list[dict[str, Any]] = []
        self._fixtures: dict[Any, str] = {}
        """The scopes of the wider ones that are set up."""
        self._fixtures_made = self._failures = 0
        self._numbers: dict[Any, int] = {}
        self._reports: list[Any] = []
        self._places: list[tuple[str, int]] = []

    def _say(self, subject: str, **message: Any) -> None:
        if os.getpid() == self._pid:
            self._journal.note("message", subject, other=self._dumps(message))

    def _hear(self) -> Any:
        """A line of JSON. Of tests the daemon reads at its own pace, but now it is needed."""
        self._journal.ring()
        data = b""
        while not data.endswith(b"\n"):
            if not (chunk := read(self._go, 1 << 16)):
                os._exit(GAVE_UP)
            data += chunk
        return self._loads(data)

    # Starting.

    @_outermost
    def pytest_load_initial_conftests(self, early_config: Any) -> Iterator[None]:
        options = early_config.known_args_namespace
        measures = pytest_settings.measures_coverage(options)
        self._has_threshold = measures and pytest_settings.has_coverage_threshold(options)
        self._functions.flush()
        gc.freeze()  # pytest collects garbage several times as it ends.
        self._say("ready")
        self._plan = plan = self._hear()
        self._journal.is_early = False
        clock.restart_logging()
        patches.forget_search_path()
        if plan["is_in_background"]:
            self._lower_priority()
        if measures and not (self._has_threshold or plan["keeps_coverage"]):
            options.no_cov = True
        self._scopes.follow_imports()
        self._scopes.enter(WALK)
        yield
        self._scopes.leave(WALK)

    @_outermost
    def pytest_cmdline_main(self, config: Any) -> Iterator[None]:
        is_whole = self._plan["only"] is None and not self._plan["is_in_background"]
        pytest_settings.override(config.option, is_whole=is_whole)
        if any("::" in argument for argument in config.args):  # pytest insists on finding those.
            self._plan["only"], self._plan["skip"] = None, []
        self._only = None if self._plan["only"] is None else set(self._plan["only"])
        self._skip = set(self._plan["skip"])
        yield

    def _lower_priority(self) -> None:
        os.nice(_NICENESS)
        try:  # Linux may share the processors out by session first, and this is one of its own.
            with open("/proc/self/autogroup", "w") as group:
                group.write(str(_NICENESS))
        except OSError:
            pass

    # Collecting.

    @_outermost
    def pytest_collection(self) -> Iterator[None]:
        self._scopes.enter(WALK)
        yield
        self._scopes.leave(WALK)

    @_hook(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Any) -> bool | None:
        """Folders are still walked, since any `conftest.py` may have a say."""
        name = collection_path.name
        if self._only is None or not name.endswith(".py") or name == "__init__.py":
            return None
        return None if str(collection_path) in self._only else True

    @_hook(tryfirst=True, specname="pytest_make_collect_report")
    def pytest_leave_file_out(self, collector: Any) -> Any:
        if not _is_file(collector):
            return None
        path = str(collector.path)
        is_wanted = path not in self._skip and (self._only is None or path in self._only)
        self._files[path] = is_wanted
        empty = sys.modules["pytest"].CollectReport(collector.nodeid, "passed", None, [])
        return None if is_wanted else empty

    @_outermost
    def pytest_make_collect_report(self, collector: Any) -> Any:
        is_in_a_file = any(map(_is_file, collector.listchain()))
        self._scopes.enter(scope := f"file {collector.path}" if is_in_a_file else WALK)
        report = (outcome := (yield)).excinfo is None and outcome.get_result()
        if isinstance(module := vars(collector).get("_obj"), type(sys)):
            self._scopes.stands_for(module.__name__, scope)
        if report and not report.passed:
            raised = getattr(getattr(report, "call", None), "excinfo", None)
            result = self._result(
                [report], places_of(raised.value, self._functions) if raised else []
            )
            self._problems.append({"id": collector.nodeid, "file": str(collector.path), **result})
        self._scopes.leave(scope)

    def pytest_collection_finish(self, session: Any) -> None:
        self._files.update((str(item.path), True) for item in session.items)

    @_outermost
    def pytest_runtestloop(self, session: Any) -> Iterator[None]:
        config, items = session.config, session.items
        plugins = config.pluginmanager
        numbers = {path: number for number, path in enumerate(self._files)}
        collectors = (each.plugin for each in plugins.hook.pytest_collect_file.get_hookimpls())
        is_plain = all(getattr(each, "__name__", "").startswith("_pytest.") for each in collectors)
        texts = config.getoption("doctestglob", None) or ["test*.txt"]
        self._functions.flush()
        self._say(
            "collected",
            files=list(self._files.items()),
            tests=[(item.nodeid, numbers[str(item.path)]) for item in items],
            problems=self._problems,
            conftests=[name for name, _ in plugins.list_name_plugin() if name.endswith(".py")],
            patterns=["*.py", *texts] if is_plain else None,
            has_threshold=self._has_threshold,
        )
        chosen = self._hear()
        close(self._go)
        if self._plan["counts_calls"]:
            self._functions.count_calls()
        self._numbers = {items[number]: number for number in chosen}
        items[:] = [items[number] for number in chosen]
        yield

    # Running.

    @_outermost
    def pytest_runtest_protocol(self, item: Any, nextitem: Any) -> Any:
        number = self._numbers[item]
        self._forget_source()
        self._reports, self._places = [], []
        self._scopes.enter(scope := f"test {number}")
        # pytest asks after the test's file each time, on which the test depends anyway.
        self._journal.is_new("exists", str(item.path), 0)
        self._journal.note("message", "began", other=f'{{"number": {number}}}')
        outcome = yield
        is_over = outcome.excinfo is None and bool(self._reports)
        result = self._result(self._reports, self._places) if is_over else {}
        self._scopes.leave(scope)
        if is_over:
            self._say("ended", number=number, **result)
        self._failures += result.get("status") == "failed"
        if self._failures == _FAILURES_IN_FULL and item.config.option.tbstyle not in ("no", "line"):
            item.config.option.tbstyle = "native"
        if nextitem is None:
            self._scopes.enter(ENDING)

    @_outermost
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Any:
        for definition in getattr(getattr(item, "_request", None), "_fixture_defs", {}).values():
            self._need(definition)
        outcome = yield
        if not (self._places or outcome.excinfo) and call.excinfo and outcome.get_result().failed:
            self._places = places_of(call.excinfo.value, self._functions)
        is_lost = call.when == "teardown" and not self._places and item.location[1] is not None
        if is_lost and any(report.failed for report in self._reports):
            self._places = [(str(item.path), item.location[1] + 1)]

    def pytest_runtest_logreport(self, report: Any) -> None:
        self._reports.append(report)

    @_outermost
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> Iterator[None]:
        if request.scope == "function":
            yield
            return
        self._fixtures_made += 1
        scope = self._fixtures[fixturedef] = f"fixture {self._fixtures_made}"
        get_value = request.getfixturevalue

        def getfixturevalue(name: str) -> Any:
            value = get_value(name)
            self._need(request._fixture_defs.get(name))
            return value

        request.getfixturevalue = getfixturevalue
        self._scopes.enter(scope, is_needed=True)
        # Finalisers run in reverse, so these two enclose the fixture's own.
        teardown = f"teardown of {scope}"
        fixturedef.addfinalizer(lambda: self._scopes.leave(teardown))
        yield
        self._scopes.leave(scope)
        fixturedef.addfinalizer(lambda: self._scopes.enter(teardown, is_needed=True))

    def _forget_source(self) -> None:
        """`inspect.getsource` must open the file in each test that asks, whoever asked before."""
        for file in self._lines.keys() - self._other_lines:
            if not self._functions.path_of(file):
                self._other_lines.add(file)
            elif self._journal.stat(file):
                del self._lines[file]

    def _need(self, definition: Any) -> None:
        if scope := self._fixtures.get(definition):
            self._scopes.need(scope)

    def _result(self, reports: list[Any], places: list[tuple[str, int]]) -> dict[str, Any]:
        result = result_of(reports, places)
        for path, line in result.get("places", ()):
            if self._functions.path_of(path):
                self._journal.note("ran", path, other=f"@{line}")
        return result


def _is_file(collector: Any) -> bool:
    """Before pytest 8, a package is a file too."""
    pytest = sys.modules["pytest"]
    return isinstance(collector, pytest.File) and not isinstance(collector, pytest.Package)
