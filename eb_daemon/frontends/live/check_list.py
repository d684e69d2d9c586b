"""The scrolling list of checks. It draws only the rows in sight, so thousands cost nothing."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from rich.text import Text
from textual import events, message
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from eb_daemon.client import wording
from eb_daemon.frontends.live import drawing

if TYPE_CHECKING:
    from eb_daemon.client.case_progress import CaseProgress
    from eb_daemon.client.messages import Verdict

_RANKS = {standing: rank for rank, standing in enumerate(wording.MARKS)}
_MAX_ID_WIDTH = 36


class CheckList(ScrollView, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)", show=False),
        Binding("down,j", "move(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("home,g", "top", show=False),
        Binding("end,G", "bottom", show=False),
    ]

    class Moved(message.Message):
        """Another check is selected."""

    def __init__(self, progress: CaseProgress) -> None:
        super().__init__()
        self._progress = progress
        self._rows: list[Verdict] = []
        self._news: dict[str, str] = {}
        self._empty = ""
        self._cursor = 0
        self._id_width = 0
        # Until the user picks a check, the cursor stays on top, where the worst one is.
        self._picked: str | None = None

    @property
    def selected(self) -> Verdict | None:
        return self._rows[self._cursor] if self._rows else None

    def show(self, verdicts: list[Verdict], news: dict[str, str], empty: str) -> None:
        self._rows = sorted(verdicts, key=lambda verdict: _rank(verdict, news))
        self._news, self._empty = news, empty
        ids = [verdict["check_id"] for verdict in self._rows]
        self._id_width = min(max(map(len, ids), default=0), _MAX_ID_WIDTH)
        before, self._cursor = self._cursor, ids.index(self._picked) if self._picked in ids else 0
        self.virtual_size = Size(0, len(ids))
        if self._cursor != before:
            self._reveal()
        self.refresh()

    def render_line(self, y: int) -> Strip:
        index, width = y + self.scroll_offset.y, self.scrollable_content_region.width
        if index < len(self._rows):
            verdict = self._rows[index]
            news, bar = self._news.get(verdict["check_id"]), self._progress.bar(verdict["check_id"])
            line = drawing.row(verdict, news, bar, index == self._cursor, self._id_width, width)
        else:
            line = Text.assemble((f" {self._empty}" if index == 0 else "", "dim"))
        strip = Strip(line.render(self.app.console)).adjust_cell_length(width)
        return strip.apply_style(self.rich_style)

    def action_move(self, rows: int) -> None:
        if self._rows:
            self._cursor = max(0, min(self._cursor + rows, len(self._rows) - 1))
            self._picked = self._rows[self._cursor]["check_id"]
            self._reveal()
            self.refresh()
            self.post_message(self.Moved())

    def action_page(self, pages: int) -> None:
        self.action_move(pages * self.size.height)

    def action_top(self) -> None:
        self.action_move(-len(self._rows))
        self._picked = None

    def action_bottom(self) -> None:
        self.action_move(len(self._rows))

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is not None:
            self.action_move(offset.y + self.scroll_offset.y - self._cursor)

    def on_resize(self) -> None:
        self._reveal()

    def _reveal(self) -> None:
        self.scroll_to_region(Region(0, self._cursor, 1, 1), animate=False)


def _rank(verdict: Verdict, news: dict[str, str]) -> tuple[int, bool]:
    # A failure that runs again keeps its place, so that rows do not jump at each save.
    rerun = verdict["state"] != "stale" and verdict["status"] in ("failed", "error")
    standing = (rerun and verdict["status"]) or wording.standing(verdict)
    return _RANKS[standing], news.get(verdict["check_id"], "old") == "old"
