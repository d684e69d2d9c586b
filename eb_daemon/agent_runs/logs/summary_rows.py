"""Tells the rows that people add to a table, of totals or of units, from those that are runs."""

import math
import re
from collections.abc import Mapping

from eb_daemon.agent_runs.jsontext import ReadError, quoted

_TOTAL = re.compile(r"(?:grand |sub-? ?)?totals?\b.{0,20}|.{1,40} totals?:?", re.I).fullmatch
_ONLY_TOTAL = re.compile(r"(?:grand |sub-? ?)?totals?:?", re.I).fullmatch
_STATISTIC = re.compile(r"(?:sum|average|avg|mean|median|count|min|max):?", re.I).fullmatch
_FIGURE = re.compile(r"[-+$€£ ]*+[0-9][0-9., ]*+[%$€£]?|=[A-Z]+\(.*\)|-").fullmatch
_UNIT = re.compile(
    r"[(\[]?(?:[-$€£%#]|(?:in )?(?:usd|eur|gbp|dollars|cents|m?s|secs?|seconds|tokens|utc)"
    r"|iso[ -]?8601|text|string|json|number|int|integer|float)[)\]]?",
    re.I,
).fullmatch


class SummaryRows:
    """Sees each row of one table in turn."""

    def __init__(self) -> None:
        self._rows = self._costs = 0
        self._total = 0.0

    def refuse(self, fields: Mapping[str, str], cells: list[str], cost: object) -> None:
        """Raises `ReadError` for such a row. `fields` has the cells of a record's own columns.

        It fails and is not skipped, since a run could look the same.
        """
        filled = [cell.strip() for cell in cells if cell.strip()]
        said = (fields.get("output") or fields.get("messages", "")).strip()
        dollars = _dollars(cost)
        self._rows += 1
        kind = None
        if self._rows == 1 and _are_units(filled, said, fields):
            kind = "units"
        elif self._rows > 1 and (
            _is_labelled(filled, said, fields) or self._adds_up(said, dollars)
        ):
            kind = "totals"
        if kind:
            raise ReadError(f"looks like a row of {kind}, not a run: {quoted(filled)}. Delete it")
        if dollars:
            self._costs += 1
            self._total += dollars

    def _adds_up(self, said: str, dollars: float) -> bool:
        """Whatever the label's language, or without one."""
        return not said and self._costs > 1 and math.isclose(dollars, self._total, rel_tol=1e-6)


def _dollars(cost: object) -> float:
    try:
        dollars = float(str(cost))
    except ValueError:
        return 0.0
    return dollars if math.isfinite(dollars) else 0.0


def _are_units(filled: list[str], said: str, fields: Mapping[str, str]) -> bool:
    if not said and _UNIT(fields.get("cost_usd", "").strip("- ")):
        return True
    # An output alone may well be the word `text`.
    return bool(filled) and filled != [said] and all(map(_UNIT, filled))


def _is_labelled(filled: list[str], said: str, fields: Mapping[str, str]) -> bool:
    """One label, and besides it only figures."""
    labels = [cell for cell in filled if not _FIGURE(cell)]
    if len(labels) != 1 or labels[0] != filled[0]:
        return False
    if not said:
        return bool(_TOTAL(labels[0]) or _STATISTIC(labels[0]))
    # Where the output is the first column, a run may have said just that.
    return bool(_ONLY_TOTAL(labels[0])) and len(filled) > 1 and not _has_own_id(fields, labels[0])


def _has_own_id(fields: Mapping[str, str], label: str) -> bool:
    return fields.get("id", "").strip() not in ("", label)
