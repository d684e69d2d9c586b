"""Turns what was handed to `submit` into the records to store."""

import hashlib
import json
from collections import Counter
from typing import Any, NamedTuple

import msgspec

from eb_daemon.model.refusal import Refusal
from eb_daemon.runs.documents import pieces
from eb_daemon.runs.jsontext import MAX_BYTES, TOO_LARGE, cut
from eb_daemon.runs.reader import RunReader
from eb_daemon.runs.record import Broken, Entry, Run, read_record, time_of
from eb_daemon.runs.store import FORMAT

MAX_NAME = 1000


class Submission(msgspec.Struct, frozen=True, kw_only=True):
    text: str
    """Records or transcripts, as JSON or JSON Lines."""
    unit: str
    """What an error calls a line of the text: "Line", or "Run" for the items of a list."""
    first_line: int = 1
    agent: str | None = None
    source: str | None = None
    """Names the text's origin, so that the same text from it gets the same ids."""
    nonce: str
    submitted_at: str


class Record(NamedTuple):
    run: Run
    line: bytes


def records(submission: Submission) -> list[Record]:
    """One for each agent and id, in order. Raises `Refusal` if any part cannot be understood."""
    latest: dict[tuple[str | None, str | None], Record] = {}
    repeats: Counter[object] = Counter()
    for entry in _entries(submission):
        fields = dict(entry.record or msgspec.to_builtins(entry.run))
        fields["agent"] = submission.agent or entry.run.agent
        fields["id"] = _id(entry, fields, submission, repeats)
        fields |= {"submitted_at": submission.submitted_at, "store_format": FORMAT}
        run = read_record(fields)
        line = json.dumps(fields, ensure_ascii=False, separators=(",", ":")).encode() + b"\n"
        if len(line) > MAX_BYTES:
            raise _refusal(submission, entry, f"The record {TOO_LARGE}.")
        for name in (run.id, run.agent):
            if name and len(name) > MAX_NAME:
                fault = f"{cut(name, 30)!r} is longer than the limit of {MAX_NAME} characters."
                raise _refusal(submission, entry, fault)
        latest.pop((run.agent, run.id), None)
        latest[run.agent, run.id] = Record(run, line)
    return list(latest.values())


def is_repeat(line: bytes, stored: bytes) -> bool:
    """Whether two stored lines differ only in when they were submitted."""
    try:
        return _essence(json.loads(line)) == _essence(json.loads(stored))
    except (ValueError, TypeError):
        return False


def _essence(fields: dict[str, Any]) -> str:
    return json.dumps({**fields, "submitted_at": None}, sort_keys=True)


def _entries(submission: Submission) -> list[Entry]:
    reader = RunReader()
    entries = [e for value, line, _ in pieces(submission.text) for e in reader.read(value, line)]
    for entry in entries:
        if isinstance(entry.run, Broken):
            raise _refusal(submission, entry, entry.run.output)
    return entries + reader.unfinished()


def _id(entry: Entry, fields: dict[str, Any], submission: Submission, seen: Counter[object]) -> str:
    if name := entry.run.id:
        if entry.key:
            return name
        # Each turn of an agent's session is a run, and they all carry the session's id.
        seen[name] += 1
        return name if seen[name] == 1 else f"{name}#{seen[name]}"
    # Equal records are one run only when a time or a place says so: outputs often repeat.
    if submission.source:
        origin = f"{submission.source}:{entry.line + submission.first_line - 1}"
    else:
        origin = "" if time_of(entry.run) else submission.nonce
    content = hashlib.sha256(json.dumps([origin, _essence(fields)]).encode()).digest()
    seen[content] += 1
    return "run-" + hashlib.sha256(b"%s%d" % (content, seen[content])).hexdigest()[:16]


def _refusal(submission: Submission, entry: Entry, fault: str) -> Refusal:
    place = f"{submission.unit} {entry.line + submission.first_line - 1}"
    return Refusal("bad_request", f"{place}: {fault} Nothing of this request was stored.")
