"""What `explain` prints: a summary that fits on a screen, or every input."""

from __future__ import annotations

from eb_daemon.client import wording
from eb_daemon.client.call_lines import call_lines
from eb_daemon.client.other_results import other_result_lines
from eb_daemon.text import printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from eb_daemon.client.messages import Explanation, InputGroup
    from eb_daemon.client.plain import Paint

_MOST_LINES = 30
_NAMES = 4
_WIDEST_FOLDER = 32


def explanation_lines(
    explanation: Explanation, paint: Paint, everything: bool = False
) -> Iterator[str]:
    head = list(_standing(explanation, paint, everything))
    tail = list(other_result_lines(explanation, everything))
    most = _MOST_LINES - len(tail)
    room = most - len(head) - min(len(explanation["groups"]) + 1, _MOST_LINES // 3)
    head += call_lines(explanation["calls"], paint, None if everything else room)
    yield from head
    if everything:
        yield from _every_input(explanation, paint)
    elif explanation["groups"]:
        yield from _summary(explanation, paint, most - len(head))
    yield from tail


def _standing(explanation: Explanation, paint: Paint, everything: bool) -> Iterator[str]:
    name, case = explanation["check_id"], explanation["case"]
    lead = "" if case is None else f"Case {paint('bold', printable(case))} of "
    yield f"{lead}{paint('bold', printable(name))} is {explanation['state']}"
    yield f"Cause: {wording.cause(explanation['cause'])}"
    if explanation["state"] == "running" and not explanation["inputs"]:
        command = wording.command("run", name, case=case)
        yield f"Its inputs are not known yet. If this run hangs, replace it: {command}"
    elif explanation["exact"]:
        yield f"Inputs are {paint('passed', 'exact')}: it depends on these alone."
    else:
        yield f"Inputs are {paint('warning', 'not exact')}:"
        yield from (f"  - {printable(why)}" for why in explanation["inexact_because"])
        if explanation["remedy"]:
            yield printable(explanation["remedy"])
    if calibration := explanation["calibration"]:
        yield f"Calibration is {calibration['state']}. {printable(calibration['note'])}"
    if programs := explanation["programs"]:
        if not everything:
            programs = list(dict.fromkeys(path.rpartition("/")[2] for path in programs))
        yield f"Started: {wording.some(programs, len(programs) if everything else 8)}"
    if servers := explanation["servers"]:
        yield f"Called: {wording.some(servers, len(servers) if everything else _NAMES)}"
    if expires_at := explanation["expires_at"]:
        why = " and ".join(explanation["volatile"]) or "of its `max_age_seconds`"
        yield f"Holds until {wording.local_time(expires_at)} at most, because {printable(why)}."
        if explanation["volatile"]:
            yield "If that has no bearing on the verdict, say so in its `assume_stable`."
    if outputs := explanation["outputs"]:
        shown = wording.some(outputs, len(outputs) if everything else _NAMES)
        yield f"Its outputs, which are no inputs: {shown}"


def _every_input(explanation: Explanation, paint: Paint) -> Iterator[str]:
    inputs = [each for each in explanation["inputs"] if each["kind"] != "call"]
    if explanation["calls"] and not inputs:
        return
    width = max((len(each["kind"]) for each in inputs), default=0)
    yield paint("bold", wording.plural(len(inputs), "input"))
    for each in inputs:
        path, functions = printable(each["path"]), printable(", ".join(each.get("functions", ())))
        yield f"  {paint('dim', each['kind'].ljust(width))}  {path}{functions and f': {functions}'}"


def _summary(explanation: Explanation, paint: Paint, room: int) -> Iterator[str]:
    groups = [group for group in explanation["groups"] if not _is_only_searched(group)]
    rows = [(_label(group), _contents(group)) for group in groups]
    folders = [n for n, group in enumerate(groups) if group["area"] == "folder"]
    # Tools probe many places for their settings, which would bury what was read.
    searched = filter(_is_only_searched, explanation["groups"])
    paths = [f"{g['folder']}/{n}".removeprefix("./") for g in searched for n in g["looked_for"]]
    if paths:
        rows.insert(max(folders, default=-1) + 1, ("looked for", wording.some(paths, _NAMES)))
    if (excess := len(rows) + 1 - room) > 0 and folders:
        cut = folders[-excess - 1 :]
        rows[cut[0] : cut[-1] + 1] = [("...", f"and {wording.plural(len(cut), 'more folder')}")]
    width = min(max((len(label) for label, _ in rows), default=0), _WIDEST_FOLDER)
    total = paint("bold", wording.plural(sum(g["count"] for g in explanation["groups"]), "input"))
    yield f"{total} {paint('dim', '(--all lists each)')}"
    for label, contents in rows:
        yield f"  {label.ljust(width)}  {contents}"


def _is_only_searched(group: InputGroup) -> bool:
    return group["area"] == "folder" and not (group["read"] or group["listed"])


def _label(group: InputGroup) -> str:
    return printable(f"{group['folder']}/") if group["folder"] else group["area"]


def _contents(group: InputGroup) -> str:
    area, read = group["area"], wording.some(group["read"], _NAMES)
    if area == "project":
        return "every file that is not ignored"
    if area == "environment" and "*" in group["read"]:
        return "every variable"
    if area in ("packages", "system"):
        paths = wording.plural(group["count"], "path")
        return f"{paths}, in {read}" if read and area == "packages" else paths
    parts = [read, "its list of names" if group["listed"] else ""]
    if group["looked_for"]:
        parts.append(f"looked for {wording.some(group['looked_for'], 2 if read else _NAMES)}")
    return "; ".join(filter(None, parts))
