"""Cases that got better or worse, with their old and new outputs, as lines of text."""

from __future__ import annotations

from eb_daemon.client import wording
from eb_daemon.client.plain import case_phrase
from eb_daemon.text import printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from eb_daemon.client.messages import CaseChange
    from eb_daemon.client.plain import Paint


def heading(check_id: str, standing: str, label: str, paint: Paint) -> str:
    mark, name = paint(standing, wording.MARKS[standing]), paint("bold", printable(check_id))
    return f"{mark} {name} {paint(standing, label)}"


def change_lines(
    way: str, changes: Sequence[CaseChange], total: int, paint: Paint, limit: int | None
) -> Iterator[str]:
    """`way` is `better` or `worse`, and `changes` are the first of the `total` that went so."""
    yield f"    {wording.plural(total, 'case')} got {way}:"
    for change in (shown := changes[:limit]):
        status, at = change["status"], change["location"]
        place, reason = wording.place(at) if at else "", change["reason"]
        phrase = case_phrase(change["id"], place, None if status == "passed" else reason, paint)
        yield f"    {paint(status, wording.MARKS[status])} {phrase}"
        outputs = {"old": change["old_output"], "new": change["new_output"]}
        if (both := outputs["old"]) and both == outputs["new"]:
            outputs = {"both begin" if both.endswith("…") else "both": both}
        for age, output in outputs.items() if set(outputs.values()) != {None} else ():
            text = paint("dim", "(none)") if output is None else printable(output)
            yield f"        {paint('dim', f'{age}:')} {text or paint('dim', '(empty)')}"
    if total > len(shown):
        yield paint("dim", f"    and {total - len(shown)} more")
