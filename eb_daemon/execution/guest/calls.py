"""Loads one of the project's functions, and calls it with each argument that the daemon sends.

Each message to the daemon ends a stretch of the report. A call used at most what lies between its
`began` and its `ended`, and what earlier calls have left it. `kinds/calling/messages.py` has the
shapes of what the two say.
"""

from __future__ import annotations

import os
import sys
from _thread import RLock
from os import read, register_at_fork
from time import monotonic

from . import functions, main_module, patches, plain_values, source_use
from .journal import GUEST_FILE, Journal
from .shared_state import SharedState

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from types import TracebackType
    from typing import Any

    from .main_module import Main


def prepare(journal: Journal, folder: str, tracer: str) -> Main:
    sys.argv = ["eb"]
    main_module.new_main(None)
    main_module.import_from_here()
    os.set_blocking(go := os.open(f"{folder}/go", os.O_RDONLY | os.O_NONBLOCK), True)
    patches.start(journal, folder, tracer)
    followed = functions.Functions(journal, at_once=False, is_on=tracer != "none")
    if tracer != "none":
        source_use.follow_reads(journal, followed)
    return Caller(journal, followed, go).serve, ()


class Caller:
    def __init__(self, journal: Journal, followed: functions.Functions, go: int) -> None:
        from json import dumps, loads

        self._dumps, self._loads = dumps, loads
        self._journal, self._functions, self._go = journal, followed, go
        self._state = SharedState(journal, followed)
        self._unread = b""
        self._pid, self._lock, flush = os.getpid(), RLock(), journal.flush

        def flush_in_turn() -> None:
            """Or one thread's entry could reach the report after another's `ended`."""
            with self._lock:
                flush()

        vars(journal)["flush"] = flush_in_turn
        register_at_fork(after_in_child=lambda: vars(journal).pop("flush", None))

    def serve(self) -> None:
        requests = self._requests()
        target = next(requests)
        try:
            self._function = self._load(target)
        except BaseException as error:
            self._say("unloaded", **_described(error))
            return
        self._say("loaded")
        if _is_asynchronous(self._function):
            __import__("asyncio").run(self._serve_in_tasks(), debug=False)
        elif target["at_once"] == 1:
            self._work(requests)
        else:
            self._serve_in_threads(requests, target["at_once"])

    def _load(self, target: dict[str, Any]) -> Callable[[Any], Any]:
        if (source := target["source"]) is not None:
            module = sys.modules[target["module"]] = type(sys)(target["module"])
            self._state.modules.append(module)
            exec(compile(source, target["file"], "exec", dont_inherit=True), vars(module))
        elif target["file"]:
            sys.path.insert(0, os.path.dirname(target["file"]))
            util = __import__("importlib.util").util
            loader = __import__("importlib.machinery").machinery.SourceFileLoader
            spec = util.spec_from_loader(target["module"], loader(target["module"], target["file"]))
            module = sys.modules[spec.name] = util.module_from_spec(spec)
            spec.loader.exec_module(module)
        else:
            __import__(target["module"])
        found: Any = sys.modules[target["module"]]
        for name in target["name"].split("."):
            found = getattr(found, name)
        if not callable(found):
            raise TypeError(f"`{target['name']}` is a {type(found).__name__}, not a function")
        function: Callable[[Any], Any] = found
        return function

    def _serve_in_threads(self, requests: Iterator[Any], at_once: int) -> None:
        waiting = __import__("queue").SimpleQueue()
        threads = [
            __import__("threading").Thread(
                target=self._work, args=(iter(waiting.get, None),), daemon=True
            )
            for _ in range(at_once)
        ]
        for thread in threads:
            thread.start()
        for request in requests:
            waiting.put(request)

    def _work(self, requests: Iterator[Any]) -> None:
        for number, argument in requests:
            began = self._begin(number)
            try:
                value = self._function(argument)
                if hasattr(type(value), "__await__"):
                    value = __import__("asyncio").run(_awaited(value))
                result = _returned(value)
            except BaseException as error:
                if isinstance(error, KeyboardInterrupt):
                    raise
                result = _described(error)
            self._say("ended", number=number, seconds=monotonic() - began, **result)

    async def _serve_in_tasks(self) -> None:
        loop = __import__("asyncio").get_running_loop()
        is_over, tasks = loop.create_future(), set()

        def take() -> None:
            for request in self._read():
                if request is None:
                    loop.remove_reader(self._go)
                    is_over.set_result(None)
                    return
                tasks.add(task := loop.create_task(self._call(is_over, *request)))
                task.add_done_callback(tasks.discard)

        loop.add_reader(self._go, take)
        await is_over

    async def _call(self, is_over: Any, number: int, argument: Any) -> None:
        began = self._begin(number)
        try:
            value = self._function(argument)
            result = _returned(await value if hasattr(type(value), "__await__") else value)
        except BaseException as error:
            if isinstance(error, KeyboardInterrupt) or is_over.done():
                raise
            result = _described(error)
        self._say("ended", number=number, seconds=monotonic() - began, **result)

    def _begin(self, number: int) -> float:
        self._say("began", number=number)
        return monotonic()

    def _say(self, subject: str, **message: Any) -> None:
        if os.getpid() != self._pid:  # A fork that has returned from the function.
            os._exit(0)
        journal = self._journal
        with self._lock:
            has_changed = subject != "began" and self._state.has_changed()
            self._functions.flush()
            message.update(own_reads=self._state.take_own_reads(), left_state=has_changed)
            journal.note("message", subject, other=self._dumps(message))
            journal.switch_to("")
        if subject != "began":
            journal.ring()

    def _requests(self) -> Iterator[Any]:
        while True:
            for request in self._read():
                if request is None:
                    return
                yield request

    def _read(self) -> list[Any]:
        """The lines that one read completes. `None` says that no more will come."""
        if not (chunk := read(self._go, 1 << 20)):
            return [None]
        *lines, self._unread = (self._unread + chunk).split(b"\n")
        return list(map(self._loads, lines))


async def _awaited(value: Any) -> Any:
    return await value


def _is_asynchronous(function: Any) -> bool:
    inspect = __import__("inspect")
    forms = (function, inspect.unwrap(function), type(function).__call__)
    return any(map(inspect.iscoroutinefunction, forms))


def _returned(value: Any) -> dict[str, Any]:
    try:
        return {"value": plain_values.as_json(value)}
    except plain_values.NotPlain as fault:
        return {"error": str(fault)}


def _described(error: BaseException) -> dict[str, Any]:
    traceback = __import__("traceback")
    entry: TracebackType | None = error.__traceback__
    while entry is not None and entry.tb_frame.f_code.co_filename == GUEST_FILE:
        entry = entry.tb_next
    frames = traceback.extract_tb(entry)
    said = "".join(traceback.format_exception_only(type(error), error))
    if isinstance(error, SyntaxError):
        said = f"SyntaxError: {error}"
    is_assertion = isinstance(error, AssertionError)
    if is_assertion:
        said = said.partition(": ")[2] or (frames and frames[-1].line) or said
    return {
        "error": said.strip(),
        "is_assertion": is_assertion,
        "traceback": "".join(traceback.format_exception(type(error), error, entry)),
    }
