"""A dataset's rows: which is which, what each gives the function, and what it expects."""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from eb_daemon.agent_runs.jsontext import as_text, quoted
from eb_daemon.fs.read import digest
from eb_daemon.fs.stat import UNTRUSTED, Signature, trusted_signature_at
from eb_daemon.kinds.dataset.files import TABLES, Fields, read_fields
from eb_daemon.model.case import MAX_CASES
from eb_daemon.project.source import Unreadable

BLANK = ""
"""In place of the expectation of a row that has none, among rows that have."""
MAX_ID_LENGTH = 200
_COLUMNS = ("id", "input", "expected")
_MEANT_AS_EXPECTED = re.compile(
    r"_*(?:ex[spectd]{4,7}|expect.*)|ideal|ground[ _-]?truth", re.IGNORECASE
).fullmatch
_WORDS = re.compile(r"\w+")
_ID_WORDS = 32
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False).encode


class Row(NamedTuple):
    id: str
    line: int
    input: bytes
    """As JSON."""
    key: str
    """The digest of that."""
    expected: str | None
    """As JSON, or `BLANK`. `None` where the file has no such field in this row."""


def read_rows(path: str) -> Iterator[Row]:
    """Raises `Unreadable`. Blocks."""
    lines: dict[str, int] = {}
    first: tuple[int, Fields] | None = None
    for line, fields in read_fields(path, _COLUMNS):
        first = first or (line, fields)
        _verify_columns(fields, line, *first)
        row = _row(fields, line, is_table=path.lower().endswith(TABLES))
        if row.id in lines:
            what = f"The id {quoted(row.id)} is" if "id" in fields else "The same input is"
            advice = "Give each row its own." if "id" in fields else "Delete one, or add ids."
            raise Unreadable(f"{what} on line {lines[row.id]} too. {advice}", line)
        if len(lines) == MAX_CASES:
            raise Unreadable(f"A dataset may have at most {MAX_CASES:,} rows. Split it.", line)
        lines[row.id] = line
        yield row
    if first is None:
        raise Unreadable("The file has no rows. Each has `id`, `input` and perhaps `expected`.")


def inputs_by_key(path: str) -> dict[str, bytes]:
    """As `read_rows`, and from memory while the file is unchanged."""
    signature = trusted_signature_at(path)
    return (_inputs.__wrapped__ if signature == UNTRUSTED else _inputs)(path, signature)


@lru_cache(maxsize=2)
def _inputs(path: str, signature: Signature) -> dict[str, bytes]:
    return {row.key: row.input for row in read_rows(path)}


def id_of(value: Any, line: int) -> str:
    if type(value) not in (str, int) or not (text := str(value).strip()):
        what = "is empty" if value is None or type(value) is str else f"is {quoted(value)}"
        raise Unreadable(f"The row's `id` {what}. Give it a name or a whole number.", line)
    if len(text) > MAX_ID_LENGTH or "\n" in text or "\0" in text:
        raise Unreadable(f"An id is one line of at most {MAX_ID_LENGTH} characters.", line)
    return text


def _verify_columns(fields: Fields, line: int, first_line: int, first: Fields) -> None:
    for name in ("id", "input"):
        if (name in fields) != (name in first):
            lacking, having = (first_line, line) if name in fields else (line, first_line)
            raise Unreadable(f"The row has no `{name}`, which that on line {having} has.", lacking)
    # It would be no expectation, so every answer would pass. It might even go to the model.
    if "expected" not in fields and (near := next(filter(_MEANT_AS_EXPECTED, fields), None)):
        raise Unreadable(f"There is {quoted(near)} but no `expected`. Give it that name.", line)


def _row(fields: Fields, line: int, *, is_table: bool) -> Row:
    others = {name: fields[name] for name in sorted(fields) if name not in _COLUMNS}
    if "input" not in fields and not others:
        raise Unreadable("The row has no `input`, and no other column to make one of.", line)
    value = fields.get("input", others)
    if is_table and not any(others.values() if value is others else [value]):
        raise Unreadable("The row's input is empty. Fill it in, or delete the row.", line)
    given = _json(value, line).encode()
    key, expected = digest(given), None
    if "expected" in fields:
        is_blank = is_table and not fields["expected"]
        expected = BLANK if is_blank else sys.intern(_json(fields["expected"], line))
    if "id" in fields:
        return Row(id_of(fields["id"], line), line, given, key, expected)
    words = _words(value.values() if type(value) is dict else [value])
    return Row(f"{words}-{key[:8]}".lstrip("-"), line, given, key, expected)


def _words(values: Iterable[Any]) -> str:
    start = " ".join(as_text(value)[: 4 * _ID_WORDS] for value in values)
    return "-".join(_WORDS.findall(start.lower()))[:_ID_WORDS].rstrip("-")


def _json(value: Any, line: int) -> str:
    """Stored answers go by its digest, so this form must stay."""
    try:
        return _encode(value)
    except ValueError:
        raise Unreadable("The row holds NaN or an infinity, which JSON cannot.", line) from None
