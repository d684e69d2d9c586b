"""Turns a file's bytes into batches of subjects, and goes on from there when the file grows."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, compress
from typing import Any, BinaryIO, NamedTuple

import msgspec

from eb_daemon.agent_runs.formats.inspect_log import begins_log
from eb_daemon.agent_runs.formats.reader import RunReader
from eb_daemon.agent_runs.formats.records import plain_records
from eb_daemon.agent_runs.jsontext import (
    BOM,
    MAX_BYTES,
    MAX_DEPTH,
    TOO_LARGE,
    LimitExceeded,
    ReadError,
    decode_text,
    encode,
    parse,
    parse_output,
)
from eb_daemon.agent_runs.logs import archives, tables
from eb_daemon.agent_runs.logs.documents import DocumentValue, document_values
from eb_daemon.agent_runs.logs.lines import LineCursor, as_utf8, blocks
from eb_daemon.agent_runs.logs.source import LogSource
from eb_daemon.agent_runs.record import (
    AgentRun,
    BrokenRecord,
    LogEntry,
    ParsedOutput,
    broken,
    key_of,
)
from eb_daemon.fs.read import to_text

MAX_DOCUMENT_BYTES = 128 * 1024 * 1024
WHOLE_FILE, SPILLED = -1, -2
"""Offsets of subjects that are not one line of the file."""

_BATCH, _BATCH_BYTES = 400, 1024 * 1024
_BARE_RETURN = b"}\r{"
_BLANK = object()
_INDENTED = re.compile(r"\s*+(?:\[?[ \t]*+\{|\[|\[[ \t]*+\{.*,)[ \t\r]*+\n").match
_DECODE_VALUE = msgspec.json.Decoder().decode


class RowBatch(NamedTuple):
    runs: list[AgentRun]
    lines: Sequence[int]
    keys: Sequence[int]
    offsets: Sequence[int]
    """Where each one's line begins, so that it can be read again instead of being kept."""
    size: int
    sources: Sequence[str] = ()
    """Each one's own text, where that may span lines."""


class LogScanner:
    def __init__(self, source: LogSource) -> None:
        self.cut_line = 0
        """The number of a last line that has no end and does not parse, if there is one."""
        self._name, self._packing = archives.split(source.path.lower())
        self._mode, self._run_at = source.mode, source.run_at
        self._is_json = self._name.endswith(".json")
        self._reader = self._new_reader()
        self._cursor: LineCursor | None = None
        """Only a plain UTF-8 file of lines has one. Any other is read anew when it changes."""
        self._by_lines = self._has_content = False

    def under_way(self) -> list[LogEntry]:
        """The transcripts that have begun and not ended, and that no row shows as running."""
        entries = self._reader.unfinished() if self._by_lines else []
        return [entry for entry in entries if not (entry.key and entry.run.status == "running")]

    def start(self, file: BinaryIO, size: int) -> Iterator[RowBatch]:
        try:
            yield from self._start(archives.unpacked(file, self._packing), size)
        except ReadError as error:
            yield _batch([broken(f"The file {error.message}.", error.line)], [SPILLED], 0)
        except archives.DAMAGE:
            yield _batch([broken("The file has changed.", 1)], [SPILLED], 0)

    def resume(self, file: BinaryIO, size: int) -> Iterator[RowBatch] | None:
        """The subjects that were appended, or `None` if the file has to be read anew."""
        cursor = self._cursor
        # The first bytes and the first line decide how the file is read.
        if cursor is None or cursor.offset < 4 or not self._has_content or not cursor.resume(file):
            return None
        return self._lines(file, cursor, size - cursor.offset)

    def whole_file_again(self, file: BinaryIO) -> tuple[AgentRun, str]:
        """A file that is one subject, and its text."""
        try:
            entry, text = self._whole_file(archives.unpacked(file, self._packing))
        except (ReadError, *archives.DAMAGE):
            return BrokenRecord("The file has changed."), ""
        return entry.run, text

    def line_again(self, file: BinaryIO, offset: int) -> AgentRun:
        file.seek(offset)
        entries, _ = self._entries(file.readline(MAX_BYTES + 2), 0, self._new_reader())
        return entries[0].run if entries else BrokenRecord("The file has changed.")

    def lines_again(self, file: BinaryIO, offsets: Sequence[int]) -> list[AgentRun]:
        lines = []
        for offset in offsets:
            file.seek(offset)
            lines.append(file.readline(MAX_BYTES + 2))
        sound = not _may_exceed_limits(lines)
        runs = self._all_plain(lines) if sound else None
        return runs or [self.line_again(file, offset) for offset in offsets]

    def _new_reader(self) -> RunReader:
        if self._run_at is None:
            return RunReader()
        from eb_daemon.agent_runs.logs.nested import NestedReader

        return NestedReader(self._run_at)

    def _start(self, file: BinaryIO, size: int) -> Iterator[RowBatch]:
        by_lines = self._name.endswith((".jsonl", ".ndjson"))
        if by_lines and _starts_indented(file):
            by_lines, self._is_json = False, True
        if self._mode == "files" and not by_lines:
            yield _batch([self._whole_file(file)[0]], [WHOLE_FILE], size)
            return
        if self._name.endswith(".eval") and not self._packing:
            yield from self._eval_file(file, size)
            return
        text = as_utf8(file)
        if self._name.endswith(tables.SUFFIXES):
            yield from self._values(tables.table_values(_read_document(text, "CSV")))
        elif by_lines or (text is file and _starts_as_lines(file)):
            self._by_lines = True
            if text is file and not self._packing:
                self._cursor = LineCursor()
                yield from self._lines(file, self._cursor, size)
            else:
                yield from self._lines(text, LineCursor(), sys.maxsize)
        else:
            document = _read_document(text, "JSON")
            # With `run_at`, and in a log of Inspect, one value may hold all the runs of the file.
            limit = MAX_DOCUMENT_BYTES if self._run_at or begins_log(document) else MAX_BYTES
            yield from self._values(document_values(document, limit))

    def _eval_file(self, file: BinaryIO, size: int) -> Iterator[RowBatch]:
        from eb_daemon.agent_runs.logs.eval_files import eval_entries

        if self._run_at:
            raise ReadError("is a log of Inspect, whose samples are its runs. Leave `run_at` out")
        for entry in eval_entries(file, size):
            yield _batch([entry], [SPILLED], 0)

    def _whole_file(self, file: BinaryIO) -> tuple[LogEntry, str]:
        data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            return broken(f"The file {TOO_LARGE}.", 1), ""
        try:
            text = decode_text(data)
            if self._is_json:
                return LogEntry(_json_or_text(text), 1), text
        except ReadError as error:
            return broken(f"The file {error.message}.", error.line), ""
        return LogEntry(AgentRun(text), 1), text

    def _lines(self, file: BinaryIO, cursor: LineCursor, limit: int) -> Iterator[RowBatch]:
        self.cut_line = 0
        for block in blocks(file, limit):
            first, offset = cursor.line, cursor.offset
            lines = block.split(b"\n")
            if not lines[-1]:
                lines.pop()
            elif len(block) <= MAX_BYTES and _is_partial(block):
                self.cut_line = first if block.strip() else 0
                return
            cursor.take(block)
            self._has_content = self._has_content or not block.isspace()
            if len(lines[-1]) > MAX_BYTES:
                cursor.skip_line(file)
            offsets = list(accumulate([len(line) + 1 for line in lines[:-1]], initial=offset))
            if self._cursor is None:
                offsets = [SPILLED] * len(lines)
            numbers: Sequence[int] = range(first, first + len(lines))
            if b"" in lines or b"\r" in lines:
                filled = [line not in (b"", b"\r") for line in lines]
                numbers, offsets = list(compress(numbers, filled)), list(compress(offsets, filled))
                lines = list(compress(lines, filled))
            sound = not _may_exceed_limits(lines)
            if sound and (runs := self._all_plain(lines)) is not None:
                yield RowBatch(runs, numbers, list(map(key_of, runs)), offsets, len(block))
            else:
                yield self._one_by_one(zip(lines, numbers, offsets, strict=True), len(block), sound)

    def _all_plain(self, lines: list[bytes]) -> list[AgentRun] | None:
        """The quick way, for a block in which every line is strict JSON in the usual form."""
        if self._mode == "runs":
            return None if self._run_at else plain_records(lines)
        try:
            return list(map(ParsedOutput, map(_DECODE_VALUE, lines)))
        except (msgspec.MsgspecError, UnicodeDecodeError):
            return None

    def _one_by_one(
        self, lines: Iterable[tuple[bytes, int, int]], size: int, within_limits: bool
    ) -> RowBatch:
        entries: list[LogEntry] = []
        offsets: list[int] = []
        for line, number, offset in lines:
            found, stands_alone = self._entries(line, number, self._reader, within_limits)
            if found:
                entries += found
                offsets += [offset] if stands_alone and len(found) == 1 else [SPILLED] * len(found)
        gathered = self._reader.gathered()
        return _batch(entries + gathered, offsets + [SPILLED] * len(gathered), size)

    def _entries(
        self, line: bytes, number: int, reader: RunReader, within_limits: bool = False
    ) -> tuple[list[LogEntry], bool]:
        """The line's subjects, and whether reading that line alone gives them again."""
        try:
            value = _value_of(line, within_limits)
        except ReadError as error:
            return [broken(f"The line {error.message}.", number)], True
        if value is _BLANK:
            return [], False
        if self._mode == "files":
            return [LogEntry(ParsedOutput(value), number)], True
        return reader.read(value, number), reader.stands_alone

    def _values(self, values: Iterable[DocumentValue]) -> Iterator[RowBatch]:
        entries: list[LogEntry] = []
        sources: list[str] = []
        size = 0
        for value, line, source in values:
            found = self._reader.read(value, line)
            entries += found
            own = source if "\n" in source and self._run_at is None else ""
            sources += [own if entry.record else "" for entry in found]
            size += len(source) or (len(encode(value)) if type(value) is dict else 0)
            if len(entries) >= _BATCH or size >= _BATCH_BYTES:
                yield _batch(entries, [SPILLED] * len(entries), size, sources)
                entries, sources, size = [], [], 0
        entries += self._reader.unfinished()
        sources += [""] * (len(entries) - len(sources))
        yield _batch(entries, [SPILLED] * len(entries), size, sources)


def _value_of(line: bytes, within_limits: bool) -> Any:
    if within_limits:
        try:
            return _DECODE_VALUE(line)
        except (msgspec.MsgspecError, UnicodeDecodeError):
            pass
    if len(line.removesuffix(b"\r")) > MAX_BYTES:
        raise ReadError(TOO_LARGE)
    if _BARE_RETURN in line:
        raise ReadError("holds records split by carriage returns. End lines with LF or CRLF")
    text = decode_text(line, "utf-8").lstrip(BOM)
    return parse(text) if text.strip() else _BLANK


def _batch(
    entries: list[LogEntry], offsets: list[int], size: int, sources: Sequence[str] = ()
) -> RowBatch:
    runs, lines = [entry.run for entry in entries], [entry.line for entry in entries]
    return RowBatch(runs, lines, [entry.key for entry in entries], offsets, size, sources)


def _read_document(file: BinaryIO, kind: str) -> str:
    data = file.read(MAX_DOCUMENT_BYTES + 1)
    if len(data) > MAX_DOCUMENT_BYTES:
        limit = MAX_DOCUMENT_BYTES >> 20
        raise ReadError(f"is larger than the limit of {limit} MiB for {kind}; JSON Lines has none")
    try:
        return decode_text(data, "utf-8").removeprefix(BOM)
    except ReadError as error:
        raise ReadError(f"{error.message}. Save it as {kind} in UTF-8", error.line) from None


def _json_or_text(text: str) -> AgentRun:
    """A `.json` file that is not JSON is still text, and rules that need JSON say what is wrong."""
    try:
        return ParsedOutput(parse_output(text))
    except LimitExceeded:
        raise
    except ReadError:
        return AgentRun(text)


def _may_exceed_limits(lines: list[bytes]) -> bool:
    return any(
        len(line) > MAX_BYTES or line.count(b"{") + line.count(b"[") > MAX_DEPTH
        for line in lines
        if len(line) > 2 * MAX_DEPTH
    )


def _is_partial(line: bytes) -> bool:
    if _BARE_RETURN in line:
        return False
    try:
        parse(decode_text(line, "utf-8"))
    except ReadError as error:
        return not isinstance(error, LimitExceeded)
    return False


def _starts_as_lines(file: BinaryIO) -> bool:
    """Whether a whole object fills the first line, and more follows."""
    first, second = file.readline(MAX_BYTES), file.readline(16)
    file.seek(0)
    is_object = first.removeprefix(BOM.encode()).startswith(b"{")
    return is_object and second.startswith(b"{") and not _is_partial(first)


def _starts_indented(file: BinaryIO) -> bool:
    """Whether the first line opens a value that goes on below, as no line of JSON Lines does."""
    start = file.read(64 * 1024)
    file.seek(0)
    return bool(_INDENTED(to_text(start, errors="replace")))
