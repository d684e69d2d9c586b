"""Turns a file's bytes into batches of subjects, and goes on from there when the file grows."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, compress
from typing import BinaryIO, Literal, NamedTuple

import msgspec

from eb_daemon.runs.documents import pieces
from eb_daemon.runs.jsontext import (
    BOM,
    MAX_BYTES,
    MAX_DEPTH,
    TOO_LARGE,
    PastLimit,
    Unreadable,
    decode_text,
    parse,
    parse_output,
)
from eb_daemon.runs.lines import Cursor, as_utf8, blocks
from eb_daemon.runs.reader import RunReader
from eb_daemon.runs.record import Broken, Entry, Parsed, Run, broken, key_of

Mode = Literal["files", "runs"]
MAX_DOCUMENT_BYTES = 128 * 1024 * 1024
WHOLE_FILE, NOWHERE = -1, -2
"""Offsets of subjects that are not one line of the file."""

_BATCH = 400
_BARE_RETURN = b"}\r{"
_DECODE_RECORD = msgspec.json.Decoder(Run).decode
_DECODE_VALUE = msgspec.json.Decoder().decode


class Batch(NamedTuple):
    runs: list[Run]
    lines: Sequence[int]
    keys: Sequence[int]
    offsets: Sequence[int]
    """Where each one's line begins, so that it can be read again instead of being kept."""
    size: int
    sources: Sequence[str] = ()
    """Each one's own text, where that may span lines."""


class Scan:
    def __init__(self, path: str, mode: Mode) -> None:
        self._name = path.lower()
        self._mode = mode
        self._reader = RunReader()
        self._cursor: Cursor | None = None
        """Only a UTF-8 file of lines has one. Any other is read anew when it changes."""
        self._has_partial_line = False

    @property
    def waiting(self) -> int:
        """How many transcripts have begun and not ended, and lines still being written."""
        return len(self._reader.unfinished()) + self._has_partial_line if self._cursor else 0

    def start(self, file: BinaryIO, size: int) -> Iterator[Batch]:
        named_lines = self._name.endswith((".jsonl", ".ndjson"))
        if self._mode == "files" and not named_lines:
            entry, _ = self.whole_file(file)
            yield _batch([entry], [WHOLE_FILE], size)
            return
        text = as_utf8(file)
        if text is not file:
            if named_lines:
                yield from self._lines(text, Cursor(), sys.maxsize)
            else:
                yield from self._document(text)
        elif named_lines or _starts_as_lines(file):
            self._cursor = Cursor()
            yield from self._lines(file, self._cursor, size)
        else:
            yield from self._document(file)

    def resume(self, file: BinaryIO, size: int) -> Iterator[Batch] | None:
        """The subjects that were appended, or `None` if the file has to be read anew."""
        cursor = self._cursor
        # A few bytes more can change what the first ones say about the encoding.
        if cursor is None or cursor.offset < 4 or not cursor.resume(file):
            return None
        return self._lines(file, cursor, size - cursor.offset)

    def whole_file(self, file: BinaryIO) -> tuple[Entry, str]:
        """A file as one subject, and its text."""
        data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            return broken(f"The file {TOO_LARGE}.", 1), ""
        try:
            text = decode_text(data)
            if self._name.endswith(".json"):
                return Entry(_json_or_text(text), 1), text
        except Unreadable as fault:
            return broken(f"The file {fault.message}.", fault.line), ""
        return Entry(Run(text), 1), text

    def line_again(self, file: BinaryIO, offset: int) -> Run:
        file.seek(offset)
        entries = self._entries(file.readline(MAX_BYTES + 2), 0, RunReader())
        return entries[0].run if entries else Broken("The file has changed.")

    def _lines(self, file: BinaryIO, cursor: Cursor, limit: int) -> Iterator[Batch]:
        self._has_partial_line = False
        for block in blocks(file, limit):
            first, offset = cursor.line, cursor.offset
            lines = block.split(b"\n")
            if not lines[-1]:
                lines.pop()
            elif len(block) <= MAX_BYTES and _is_partial(block):
                self._has_partial_line = True
                return
            cursor.take(block)
            if len(lines[-1]) > MAX_BYTES:
                cursor.skip_line(file)
            offsets = list(accumulate([len(line) + 1 for line in lines[:-1]], initial=offset))
            if self._cursor is None:
                offsets = [NOWHERE] * len(lines)
            numbers: Sequence[int] = range(first, first + len(lines))
            if b"" in lines or b"\r" in lines:
                filled = [line not in (b"", b"\r") for line in lines]
                numbers, offsets = list(compress(numbers, filled)), list(compress(offsets, filled))
                lines = list(compress(lines, filled))
            if (runs := self._all_plain(lines)) is not None:
                yield Batch(runs, numbers, list(map(key_of, runs)), offsets, len(block))
            else:
                yield self._one_by_one(zip(lines, numbers, offsets, strict=True), len(block))

    def _all_plain(self, lines: list[bytes]) -> list[Run] | None:
        """The quick way, for a block in which every line is strict JSON in the usual form."""
        if any(_is_suspect(line) for line in lines if len(line) > 2 * MAX_DEPTH):
            return None
        try:
            if self._mode == "runs":
                return list(map(_DECODE_RECORD, lines))
            return list(map(Parsed, map(_DECODE_VALUE, lines)))
        except (msgspec.MsgspecError, UnicodeDecodeError):
            return None

    def _one_by_one(self, lines: Iterable[tuple[bytes, int, int]], size: int) -> Batch:
        entries: list[Entry] = []
        offsets: list[int] = []
        for line, number, offset in lines:
            found = self._entries(line, number, self._reader)
            stands_alone = len(found) == 1 and (
                found[0].record is not None or self._mode == "files"
            )
            entries += found
            offsets += [offset if stands_alone else NOWHERE] * len(found)
        return _batch(entries, offsets, size)

    def _entries(self, line: bytes, number: int, reader: RunReader) -> list[Entry]:
        if not line.strip():
            return []
        if plain := self._all_plain([line]):
            return [Entry(plain[0], number, key_of(plain[0]), {})]
        try:
            if len(line.removesuffix(b"\r")) > MAX_BYTES:
                raise Unreadable(TOO_LARGE)
            if _BARE_RETURN in line:
                raise Unreadable(
                    "holds records split by carriage returns. End lines with LF or CRLF"
                )
            text = decode_text(line, "utf-8").lstrip(BOM)
            if not text.strip():
                return []
            value = parse(text)
        except Unreadable as fault:
            return [broken(f"The line {fault.message}.", number)]
        return (
            reader.read(value, number) if self._mode == "runs" else [Entry(Parsed(value), number)]
        )

    def _document(self, file: BinaryIO) -> Iterator[Batch]:
        try:
            text = _read_document(file)
        except Unreadable as fault:
            yield _batch([broken(f"The file {fault.message}.", fault.line)], [NOWHERE], 0)
            return
        entries: list[Entry] = []
        sources: list[str] = []
        size = 0
        for value, line, source in pieces(text):
            found = self._reader.read(value, line)
            entries += found
            sources += [source if entry.record and "\n" in source else "" for entry in found]
            size += len(source)
            if len(entries) >= _BATCH:
                yield _batch(entries, [NOWHERE] * len(entries), size, sources)
                entries, sources, size = [], [], 0
        entries += self._reader.unfinished()
        sources += [""] * (len(entries) - len(sources))
        yield _batch(entries, [NOWHERE] * len(entries), size, sources)


def _batch(
    entries: list[Entry], offsets: list[int], size: int, sources: Sequence[str] = ()
) -> Batch:
    runs, lines = [entry.run for entry in entries], [entry.line for entry in entries]
    return Batch(runs, lines, [entry.key for entry in entries], offsets, size, sources)


def _read_document(file: BinaryIO) -> str:
    data = file.read(MAX_DOCUMENT_BYTES + 1)
    if len(data) > MAX_DOCUMENT_BYTES:
        limit = MAX_DOCUMENT_BYTES >> 20
        raise Unreadable(f"is larger than the limit of {limit} MiB for JSON; JSON Lines has none")
    return decode_text(data, "utf-8")


def _json_or_text(text: str) -> Run:
    """A `.json` file that is not JSON is still text, and rules that need JSON say what is wrong."""
    try:
        return Parsed(parse_output(text))
    except PastLimit:
        raise
    except Unreadable:
        return Run(text)


def _is_suspect(line: bytes) -> bool:
    return len(line) > MAX_BYTES or line.count(b"{") + line.count(b"[") > MAX_DEPTH


def _is_partial(line: bytes) -> bool:
    if _BARE_RETURN in line:
        return False
    try:
        parse(decode_text(line, "utf-8"))
    except Unreadable as fault:
        return not isinstance(fault, PastLimit)
    return False


def _starts_as_lines(file: BinaryIO) -> bool:
    """Whether a whole object fills the first line, and more follows."""
    first, second = file.readline(MAX_BYTES), file.readline(16)
    file.seek(0)
    is_object = first.removeprefix(BOM.encode()).startswith(b"{")
    return is_object and second.startswith(b"{") and not _is_partial(first)
