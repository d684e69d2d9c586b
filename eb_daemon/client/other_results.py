"""The lines of `explain` on where a verdict came from, and on the results near it."""

from __future__ import annotations

from eb_daemon.client import wording
from eb_daemon.text import printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from eb_daemon.client.messages import Explanation, Origin, OtherResult

_ORIGINS = {
    "run": "run here",
    "machine": "from this machine's store, run",
    "team": "from the team's store, run",
}
_DIFFERENCES = 3


def other_result_lines(explanation: Explanation, everything: bool) -> Iterator[str]:
    if origin := explanation["origin"]:
        yield f"Origin: {_origin(origin)}"
    nearest, last_pass = explanation["nearest"], explanation["last_pass"]
    if nearest and nearest != last_pass:
        yield f"The nearest result {nearest['status']} ({_origin(nearest['origin'])}). Since then:"
        yield from _differences(nearest, everything)
    if last_pass:
        head = f"The last pass was {_origin(last_pass['origin'])}."
        yield f"{head} Since then:" if last_pass["count"] else f"{head} None of its inputs differs."
        yield from _differences(last_pass, everything)


def _origin(origin: Origin) -> str:
    words = _ORIGINS.get(origin["kind"]) or printable(origin["kind"])
    return f"{words} on {wording.local_time(origin['at'])}"


def _differences(result: OtherResult, everything: bool) -> Iterator[str]:
    shown = result["differences"][: None if everything else _DIFFERENCES]
    yield from (f"  {printable(each['path'])}: {printable(each['how'])}" for each in shown)
    if more := result["count"] - len(shown):
        yield f"  and {more} more"
