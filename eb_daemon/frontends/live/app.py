"""Lays out the live view, feeds it the daemon's events and answers its keys."""

from __future__ import annotations

import os
import signal
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from rich.text import Text
from textual import work
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.widgets import Footer, Input, Static

from eb_daemon.client import comparison, plain, wording
from eb_daemon.client.case_progress import CaseProgress
from eb_daemon.client.cases import page_lines
from eb_daemon.client.connection import NoDaemon, Refused
from eb_daemon.client.explanation import explanation_lines
from eb_daemon.client.mirror import Mirror
from eb_daemon.frontends.async_client import ask, ask_untyped, batches
from eb_daemon.frontends.changes import ChangeTracker
from eb_daemon.frontends.failing_cases import FailingCases
from eb_daemon.frontends.live import drawing
from eb_daemon.frontends.live.check_list import CheckList
from eb_daemon.frontends.live.pager import Pager
from eb_daemon.text import printable

if TYPE_CHECKING:
    from eb_daemon.client.messages import Status, Verdict
    from eb_daemon.client.mirror import StreamEvent

_KEPT_NEWS = 16
_PAGES: dict[str, Callable[[Any, plain.Paint], Iterator[str]]] = {
    "output": plain.output_lines,
    "cases": page_lines,
    "explain": explanation_lines,
    "history": plain.history_lines,
}
_KEYS = {
    "↑ ↓ j k": "Select a check; also PgUp, PgDn, g and G",
    "o Enter": "Show its output",
    "c": "Show its first cases, failures on top",
    "e": "Show why it ran, and its inputs",
    "h": "Show its history",
    "r": "Run it again",
    "f": "Run the failed checks again",
    "s": "Run the stale checks; judges cost money",
    "a": "Run all but the manual checks again",
    "/": "Filter by id, path, #tag, status or reason; Esc clears the filter",
    "Tab": "Move to the details, to scroll them",
    "q": "Quit; the daemon keeps running",
}


class LiveView(App[None]):
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = "CheckList, RichLog"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (100, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (16, "-tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("o,enter", "page('output')", "output"),
        Binding("c", "page('cases')", "cases"),
        Binding("e", "page('explain')", "inputs"),
        Binding("h", "page('history')", show=False),
        Binding("r", "run_selected", "run"),
        Binding("f", "run_those('failed')", show=False),
        Binding("s", "run_those('stale')", "run stale"),
        Binding("a", "run_all", show=False),
        # With priority, the focus moves before the next key, which would else be a command.
        Binding("slash", "filter", "filter", priority=True),
        Binding("escape", "clear_filter", show=False),
        Binding("question_mark", "keys", "keys"),
        Binding("q", "quit", "quit"),
        Binding("ctrl+c", "quit", show=False, priority=True),
    ]

    def __init__(self, root: str, note: str | None = None) -> None:
        if not os.environ.get("NO_COLOR"):
            os.environ.pop("NO_COLOR", None)  # An empty value asks for nothing; Textual obeys it.
        super().__init__(ansi_color=True)
        self.theme = "ansi-dark"
        self._root = root
        self._note = note
        self._mirror = Mirror()
        self._changes = ChangeTracker()
        self._progress, self._failing = CaseProgress(), FailingCases(root, drawing.SHOWN_CASES)
        self._news: deque[Text] = deque(maxlen=_KEPT_NEWS)
        self._latest: dict[str, str] = {}
        """What the last edit that changed anything did to each check."""
        self._latest_is_whole = False
        self._compared: Status | None = None
        """The failing checks, compared with the newest baseline."""
        # Kept, because a query would search the pager while that is on top.
        self._checks = CheckList(self._progress).add_class("pane")
        self._summary = Static(id="summary")
        self._notices = Static(id="notices")
        self._detail = Static()
        self._about = VerticalScroll(self._detail, id="about", classes="pane")
        self._news_pane = Static(id="news", classes="pane")
        self._filter = Input(placeholder="id, tag, status or reason", id="filter", compact=True)

    def compose(self) -> ComposeResult:
        self._news_pane.border_title = "Changes"
        yield from (self._summary, self._notices, self._checks)
        yield Horizontal(self._about, self._news_pane, id="below")
        yield from (self._filter, Footer(compact=True))

    def on_mount(self) -> None:
        self._follow()
        self.set_interval(0.5, _end_if_terminal_is_gone)

    @work
    async def _follow(self) -> None:
        async for events in batches(self._root):
            for event in events:
                self._take(event)
            if any(map(_calls_for_comparison, events)):
                self._compare()
            await self._failing.refresh(self._mirror.verdicts)
            self._draw()

    @work(exclusive=True, group="compare")
    async def _compare(self) -> None:
        failing = [i for i, verdict in self._mirror.verdicts.items() if wording.is_failure(verdict)]
        status = None
        with suppress(NoDaemon, Refused):  # The event that says why is on its way.
            if failing:
                status = await ask(self._root, "status", checks=failing, look=False, since=True)
        self._compared = status if status and "since" in status else None
        self._draw()

    def _take(self, event: StreamEvent) -> None:
        self._mirror.apply(event)
        for change in self._changes.observe(event):
            if self._latest_is_whole:
                self._latest, self._latest_is_whole = {}, False
            self._latest[change.verdict["check_id"]] = change.kind
            self._news.appendleft(drawing.news(change))
        match event["event"]:
            case "verdict":
                self._progress.observe(event["verdict"])
            case "connected" | "resync":
                for verdict in event["status"]["checks"]:
                    self._progress.observe(verdict)
            case "settled":
                self._latest_is_whole = True
            case "incident":
                self._news.appendleft(
                    drawing.remark(f"incident {wording.incident(event['incident'])}")
                )

    def _draw(self) -> None:
        status, connected = self._mirror.status(), self._mirror.connected
        self._summary.update(drawing.summary(status, self._root, connected))
        notices = drawing.problems(status["problems"])
        if not connected and self._mirror.why_offline:
            notices.insert(0, Text(printable(self._mirror.why_offline), "yellow"))
        if self._compared:
            notices.append(Text(comparison.summary(self._compared), "dim"))
        if self._note:
            notices.append(Text(printable(self._note), "dim"))
        self._notices.update(Text("\n").join(notices))
        self._notices.display = bool(notices)

        checks = status["checks"] if connected else []
        words = self._filter.value.casefold().split()
        shown = [verdict for verdict in checks if _matches(verdict, words)] if words else checks
        if not connected:
            empty = "Waiting for a daemon."
        else:
            empty = "No check matches." if checks else "Checks go in eval_checks/*.yaml."
        marks = {**self._latest, **_ages(self._compared, self._mirror.verdicts)}
        self._checks.show(shown, marks, "" if shown else empty)
        self._checks.border_title = f"Checks: {len(shown)} of {len(checks)}" if words else "Checks"
        self._news_pane.update(
            Text("\n").join(self._news or [Text("Nothing broke or was fixed yet.", "dim")])
        )
        self._draw_detail()

    def _draw_detail(self) -> None:
        verdict = self._checks.selected
        self._about.border_title = Text(printable(verdict["check_id"])) if verdict else None
        lines = drawing.detail(verdict, self._failing.of(verdict), self._root) if verdict else ()
        self._detail.update(Text("\n").join(lines))

    def on_check_list_moved(self) -> None:
        self._about.scroll_home(animate=False)
        self._draw_detail()

    def on_input_changed(self) -> None:
        self._draw()

    def on_input_submitted(self) -> None:
        self._filter.display = bool(self._filter.value)
        self._checks.focus()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "filter" or self.focused in (self._checks, self._about)

    def action_filter(self) -> None:
        self._filter.display = True
        self.set_focus(self._filter)

    def action_clear_filter(self) -> None:
        self._filter.clear()
        self.on_input_submitted()

    def action_run_selected(self) -> None:
        if verdict := self._checks.selected:
            self._run(verdict["check_id"])

    def action_run_those(self, kind: Literal["failed", "stale"]) -> None:
        counts = self._mirror.status()["counts"]
        if counts[kind] or (kind == "failed" and counts["error"]):
            self._run(failed=kind == "failed", stale=kind == "stale")
        else:
            self.notify(f"There are no {kind} checks.", timeout=2)

    def action_run_all(self) -> None:
        self._run()

    def action_keys(self) -> None:
        lines = (plain.ansi("bold", f"{keys:<10}") + effect for keys, effect in _KEYS.items())
        self.push_screen(Pager("Keys", lines))

    def action_page(self, op: str) -> None:
        if verdict := self._checks.selected:
            self._page(op, verdict["check_id"])

    @work
    async def _run(self, *checks: str, failed: bool = False, stale: bool = False) -> None:
        await self._ask("run", checks=checks, failed=failed, stale=stale)

    @work(exclusive=True, group="page")
    async def _page(self, op: str, check_id: str) -> None:
        if (answer := await self._ask(op, check=check_id)) is None:
            return
        lines = _PAGES[op](answer, plain.ansi)
        self.push_screen(Pager(f"{printable(check_id)}: {op}", lines))

    async def _ask(self, op: str, **arguments: object) -> Any:
        try:
            return await ask_untyped(self._root, op, **arguments)
        except (NoDaemon, Refused) as error:
            self.notify(printable(str(error)), severity="error", markup=False)
            return None


def _calls_for_comparison(event: StreamEvent) -> bool:
    if event["event"] == "verdict":
        return wording.is_failure(event["verdict"])
    return event["event"] not in ("incident", "problems", "stopping")


def _ages(compared: Status | None, verdicts: dict[str, Verdict]) -> dict[str, str]:
    """`new` or `old`, for the failures that are still as they were when they were compared."""
    if compared is None:
        return {}
    ages = dict.fromkeys(compared["since"]["still_failing"], "old")
    ages |= {regression["check_id"]: "new" for regression in compared["since"]["regressions"]}
    same = {
        each["check_id"] for each in compared["checks"] if each == verdicts.get(each["check_id"])
    }
    return {check_id: age for check_id, age in ages.items() if check_id in same}


def _end_if_terminal_is_gone() -> None:
    """A hang-up does not always bring a signal, and Textual would spin on the end of input."""
    if not os.isatty(0):
        os._exit(128 + signal.SIGHUP)  # There is no screen left to restore.


def _matches(verdict: Verdict, words: list[str]) -> bool:
    facts = (verdict["check_id"], verdict["source_path"], verdict["reason"] or "")
    tags = (f"#{tag}" for tag in verdict["tags"])
    text = " ".join((*facts, wording.standing(verdict), *tags)).casefold()
    return all(word in text for word in words)
