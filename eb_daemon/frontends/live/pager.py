"""A full-screen page of text about one check."""

from collections.abc import Iterable
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import ModalScreen
from textual.widgets import Footer, RichLog

_MAX_LINES = 4000


class Pager(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q,enter", "dismiss", "back"),
        Binding("j", "scroll(1)", show=False),
        Binding("k", "scroll(-1)", show=False),
    ]

    def __init__(self, heading: str, painted: Iterable[str]) -> None:
        """`painted` comes from `client.plain`, so the only escapes in it are our colours."""
        super().__init__()
        self._heading = heading
        self._lines = "\n".join(painted).split("\n")
        if (cut := len(self._lines) - _MAX_LINES) > 0:
            self._lines[_MAX_LINES // 2 : -_MAX_LINES // 2] = [f"… {cut} lines left out …"]

    def compose(self) -> ComposeResult:
        page = RichLog(wrap=True, min_width=20, auto_scroll=False, classes="pane")
        page.border_title = Text(self._heading)
        yield page.write(Text.from_ansi("\n".join(self._lines)))
        yield Footer(compact=True)

    def action_scroll(self, rows: int) -> None:
        self.query_one(RichLog).scroll_relative(y=rows, animate=False)
