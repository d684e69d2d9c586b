"""Compares an output with what its row expects."""

import math
import re
import unicodedata
from contextlib import suppress
from itertools import takewhile
from operator import eq
from typing import Any

from eb_daemon.agent_runs.jsontext import (
    ReadError,
    Steps,
    parse,
    parse_output,
    path_of,
    plain_text,
    quoted,
)

_QUOTED, _CONTEXT = 200, 40
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_NUMBER = re.compile(
    r"[-+]?(?:[0-9]{1,400}(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?"
).fullmatch
_WITH_COMMA = re.compile(r"[-+]?(?:[0-9]+|[1-9][0-9]{0,2}(?:\.[0-9]{3})+),[0-9]+").fullmatch
_EITHER = re.compile(r"[-+]?[1-9][0-9]{0,2}([,.])[0-9]{3}").fullmatch
_GROUPED = re.compile(
    r"[-+]?[1-9][0-9]{0,2}([,.])[0-9]{3}(?:\1[0-9]{3})*(?!\1)(?:\.[0-9]+)?"
).fullmatch
_GAPS = re.compile(r"(?<=[0-9])[ '’](?=[0-9]{3}(?![0-9]))")


class Ambiguous(Exception):
    """Its text is a whole sentence."""


def truth_of(cell: str) -> bool | None:
    return _TRUTHS.get(cell.lower())


def mismatch(expected: Any, got: Any, *, is_cell: bool) -> str | None:
    """What is wrong, if anything. Raises `Ambiguous`."""
    if type(got) is str:
        got = plain_text(got).strip()
        if is_cell and expected.startswith(("{", "[")) and got != expected:
            with suppress(ReadError):
                expected, got = parse(expected), parse_output(got)
        elif type(expected) is str:
            expected = plain_text(expected).strip()
        else:
            with suppress(ReadError):
                got = parse_output(got)
    elif is_cell:
        expected = _as_type_of(got, expected)
    return _difference(expected, got, ())


def _as_type_of(got: Any, cell: str) -> Any:
    """The cell stays text if it cannot be that."""
    if type(got) is bool:
        return cell if (truth := truth_of(cell)) is None else truth
    if type(got) in (int, float):
        return _number(cell, got)
    with suppress(ReadError):
        return parse(cell)
    return cell


def _number(cell: str, got: float) -> Any:
    text = _GAPS.sub("", unicodedata.normalize("NFKC", cell)).replace("−", "-")
    if either := _EITHER(text):
        # A point marks decimals, unless the output says that it might not.
        if either[1] == "," or int(text.replace(".", "")) == got:
            raise Ambiguous(
                f"`expected` is {quoted(cell)}, where {quoted(either[1])} may mark decimals or "
                "thousands. Write the number like 1200 or 1.2."
            )
    elif grouped := _GROUPED(text):
        text = text.replace(grouped[1], "")
    elif _WITH_COMMA(text):
        text = text.replace(".", "").replace(",", ".")
    if not _NUMBER(text):
        return cell
    return int(text) if text.lstrip("+-").isdigit() else float(text)


def _difference(expected: Any, got: Any, steps: Steps) -> str | None:
    if type(expected) is dict and type(got) is dict:
        for key, value in expected.items():
            if key not in got:
                return f"{path_of((*steps, key))}: expected {quoted(value)}, and there is none"
            if found := _difference(value, got[key], (*steps, key)):
                return found
        return None
    if type(expected) is list and type(got) is list and len(expected) == len(got):
        pairs = enumerate(zip(expected, got, strict=True))
        return next(filter(None, (_difference(*pair, (*steps, n)) for n, pair in pairs)), None)
    if _are_equal(expected, got):
        return None
    start = f"{path_of(steps)}: expected" if steps else "Expected"
    if type(expected) is str and type(got) is str:
        expected, got = _from_near_the_difference(expected, got)
    return f"{start} {quoted(expected, _QUOTED)}, got {quoted(got, _QUOTED)}"


def _from_near_the_difference(one: str, other: str) -> tuple[str, str]:
    """Or two long texts that begin alike would be quoted as the same."""
    alike = sum(takewhile(bool, map(eq, one, other)))
    if alike < _QUOTED - _CONTEXT or max(len(one), len(other)) <= _QUOTED:
        return one, other
    return f"…{one[alike - _CONTEXT :]}", f"…{other[alike - _CONTEXT :]}"


def _are_equal(expected: Any, got: Any) -> bool:
    if (type(expected) is bool) != (type(got) is bool):
        return False
    if type(got) is float and type(expected) in (int, float) and abs(expected) < 1e300:
        return math.isclose(expected, got, rel_tol=1e-14)  # A spreadsheet keeps 15 digits.
    return bool(expected == got)
