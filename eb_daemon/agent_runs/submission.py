"""Turns what was handed to `submit` into the records to store."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable
from itertools import chain
from typing import Any, NamedTuple

import msgspec

from eb_daemon.agent_runs.formats.pending import cut_short
from eb_daemon.agent_runs.formats.reader import RunReader
from eb_daemon.agent_runs.formats.records import record_entry
from eb_daemon.agent_runs.jsontext import MAX_BYTES, TOO_LARGE, cut
from eb_daemon.agent_runs.logs.documents import document_values
from eb_daemon.agent_runs.record import AgentRun, BrokenRecord, LogEntry, time_of
from eb_daemon.agent_runs.store import FORMAT
from eb_daemon.model.errors import RequestError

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
    only_one: bool = False
    nonce: str
    submitted_at: str


class StoreRecord(NamedTuple):
    run: AgentRun
    line: bytes
    supersedes: bool = False
    """A finished run earlier in the same request had its id."""
    turn_ids: tuple[str, ...] = ()
    """For a turn of a session, the ids that it may get. Which one depends on what is stored."""


def records(submission: Submission) -> list[StoreRecord]:
    """One for each run, in order. Raises `RequestError` if any part cannot be understood."""
    latest: dict[object, StoreRecord] = {}
    repeats: Counter[object] = Counter()
    entries = _entries(submission)
    if submission.only_one and len(entries) > 1:
        advice = "For several, call submit_all() in Python, or leave out `only_one` on the socket."
        raise RequestError(
            "bad_request", f"That is {len(entries)} runs. Nothing was stored. {advice}"
        )
    for entry in entries:
        fields = dict(entry.record or msgspec.to_builtins(entry.run))
        fields["agent"] = submission.agent or entry.run.agent
        turn_ids = _turn_ids(entry, fields, repeats)
        fields["id"] = turn_ids[-1] if turn_ids else _id(entry, fields, submission, repeats)
        fields |= {"submitted_at": submission.submitted_at, "store_format": FORMAT}
        if entry.unfinished:
            fields["unfinished"] = True
        run, line = record_entry(fields, entry.line).run, _line(fields)
        if len(line) > MAX_BYTES:
            raise _request_error(submission, entry, f"The record {TOO_LARGE}.")
        for name in (run.id, run.agent):
            if name and len(name) > MAX_NAME:
                error = f"{cut(name, 30)!r} is longer than the limit of {MAX_NAME} characters."
                raise _request_error(submission, entry, error)
        earlier = latest.pop((run.agent, run.id), None)
        supersedes = earlier is not None and (earlier.supersedes or earlier.run.status != "running")
        latest[run.agent, run.id] = StoreRecord(run, line, supersedes, turn_ids)
    return list(latest.values())


def name_turn(
    record: StoreRecord, stored: Callable[[str], bytes], taken: set[str | None]
) -> StoreRecord:
    """The turn under the id that it already has in the store, or else the first that is free.

    `stored` gives the line with an id, if any. `taken` is the ids of the request's other runs.
    """
    fields = json.loads(record.line)
    options = [
        (
            StoreRecord(msgspec.structs.replace(record.run, id=name), _line(fields | {"id": name})),
            held,
        )
        for name, held in ((name, stored(name)) for name in record.turn_ids if name not in taken)
    ]
    same = (turn for turn, held in options if is_repeat(turn.line, held))
    begun = (turn for turn, held in options if _completes(fields, held))
    free = (turn for turn, held in options if not held)
    return next(chain(same, begun, free), record)


def _completes(fields: dict[str, Any], stored: bytes) -> bool:
    """Whether the stored line is this turn, as it stood before its end."""
    try:
        before = json.loads(stored)
        calls = before.get("tool_calls", [])
        return (
            before.get("unfinished") is True
            and before.get("started_at") == fields.get("started_at")
            and fields.get("tool_calls", [])[: len(calls)] == calls
        )
    except (ValueError, TypeError, AttributeError):
        return False


def _line(fields: dict[str, Any]) -> bytes:
    return json.dumps(fields, ensure_ascii=False, separators=(",", ":")).encode() + b"\n"


def is_repeat(line: bytes, stored: bytes) -> bool:
    """Whether two stored lines differ only in when they were submitted."""
    try:
        return _content(json.loads(line)) == _content(json.loads(stored))
    except (ValueError, TypeError):
        return False


def _content(fields: dict[str, Any]) -> str:
    """A turn's own figures depend on the turns that came with it, so its session's stand in."""
    content = {**fields, "submitted_at": None}
    for figure in ("cost_usd", "tokens"):
        if f"session_{figure}" in content:
            content[figure] = content.pop(f"session_{figure}")
    return json.dumps(content, sort_keys=True)


def _entries(submission: Submission) -> list[LogEntry]:
    reader = RunReader()
    entries = [
        e for value, line, _ in document_values(submission.text) for e in reader.read(value, line)
    ]
    for entry in entries:
        if isinstance(entry.run, BrokenRecord):
            raise _request_error(submission, entry, entry.run.output)
    # No more will come, and a run that is stored as `running` would never be evaluated.
    entries += [cut_short(e) if e.run.status == "running" else e for e in reader.unfinished()]
    last = {entry.key: entry for entry in entries}
    return [entry for entry in entries if entry.record or not entry.key or last[entry.key] is entry]


def _turn_ids(entry: LogEntry, fields: dict[str, Any], seen: Counter[object]) -> tuple[str, ...]:
    """The session's id; that with a hash of how the turn began; and with one of all it holds."""
    run = entry.run
    if not (entry.is_turn and run.id):
        return ()
    beginning = run.started_at or repr(run.tool_calls[:1])
    digests = (hashlib.sha256(beginning.encode()).hexdigest(), _digest("", fields, seen))
    return run.id, *(f"{run.id}#{digest[:12]}" for digest in digests)


def _id(
    entry: LogEntry, fields: dict[str, Any], submission: Submission, seen: Counter[object]
) -> str:
    if name := entry.run.id:
        if entry.key:
            return name
        # Transcripts with one id, as a session's trajectories have, are still separate runs.
        seen[name] += 1
        return name if seen[name] == 1 else f"{name}#{seen[name]}"
    # Equal records are one run only when a time or a place says so: outputs often repeat.
    if submission.source:
        origin = f"{submission.source}:{entry.line + submission.first_line - 1}"
    else:
        origin = "" if time_of(entry.run) else submission.nonce
    return "run-" + _digest(origin, fields, seen)[:16]


def _digest(origin: str, fields: dict[str, Any], seen: Counter[object]) -> str:
    content = hashlib.sha256(json.dumps([origin, _content(fields)]).encode()).digest()
    seen[content] += 1
    return hashlib.sha256(b"%s%d" % (content, seen[content])).hexdigest()


def _request_error(submission: Submission, entry: LogEntry, error: str) -> RequestError:
    place = f"{submission.unit} {entry.line + submission.first_line - 1}"
    return RequestError("bad_request", f"{place}: {error} Nothing of this request was stored.")
