"""A client's wish for a status, from when it arrives until it can be answered."""

from dataclasses import dataclass, field

import anyio

from eb_daemon.engine.board import Board, Selection
from eb_daemon.engine.entry import Entry
from eb_daemon.model.refusal import Refusal
from eb_daemon.model.verdict import Status


@dataclass(frozen=True)
class Rerun:
    """Which of the selected checks `run` starts. With neither flag and no selection: not manual."""

    stale: bool = False
    failed: bool = False

    def picks(self, entry: Entry, selection: Selection) -> bool:
        if self.stale or self.failed:
            failing = entry.record is not None and entry.record.outcome.status != "passed"
            return (self.stale and entry.state == "stale") or (self.failed and failing)
        return bool(selection.ids or selection.tags) or not entry.check.definition.manual


@dataclass(eq=False)
class Request:
    selection: Selection = field(default_factory=Selection)
    wait: bool = False
    rerun: Rerun | None = None
    wants_status: bool = True
    since: int = 0
    """Runs with higher numbers began after the look that this request caused."""
    looked: anyio.Event = field(default_factory=anyio.Event)
    done: anyio.Event = field(default_factory=anyio.Event)
    answer: Status | Refusal | None = None

    def try_to_answer(self, board: Board, entries: dict[str, Entry]) -> bool:
        given_up = set()
        for check_id in board.pending if self.wait else ():
            entry = entries[check_id]
            if self.selection.includes(check_id, entry.check.definition.tags):
                if not entry.keeps_being_overtaken(self.since):
                    return False
                given_up.add(check_id)
        self.finish(board.status(self.selection, given_up) if self.wants_status else None)
        return True

    def finish(self, answer: Status | Refusal | None) -> None:
        self.answer = answer
        self.looked.set()
        self.done.set()
