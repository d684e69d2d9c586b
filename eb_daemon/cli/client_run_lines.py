"""Runs, incidents and agents' statistics as plain lines."""

from __future__ import annotations

from eb_daemon.client.text import printable, shorten
from eb_daemon.client.wording import local_time, place, plural, some

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from eb_daemon.client.connection import Message
    from eb_daemon.client.plain import Paint

_MARKS = {"passed": "✓", "failed": "✗", "unchecked": "·"}
_SHOWN = 20


def submitted_lines(result: Message, paint: Paint) -> Iterator[str]:
    runs = result["runs"]
    shown = runs if len(runs) <= _SHOWN else [run for run in runs if run["badge"] == "failed"]
    yield from _runs(shown[:_SHOWN], paint)
    badges = [run["badge"] for run in runs]
    counts = ", ".join(f"{badges.count(badge)} {badge}" for badge in _MARKS if badge in badges)
    fates = [run["stored"] for run in runs]
    known, replaced = fates.count("already"), fates.count("replaced")
    if known == len(runs):
        yield f"Nothing new. {plural(known, 'run')} already stored: {counts}."
    elif known:
        yield f"Stored {plural(len(runs) - known, 'run')}, and {known} already stored: {counts}."
    else:
        yield f"Stored {plural(len(runs), 'run')}: {counts}."
    if replaced:
        names = some([shorten(run["id"], 60) for run in runs if run["stored"] == "replaced"], 5)
        yield f"{plural(replaced, 'run')} replaced an earlier one with the same id: {names}."
    unruled = {run["agent"] for run in runs if not run["results"] and run["status"] != "running"}
    if None in unruled:
        yield "No rule judges a run without an agent. Name one with --agent."
    if named := sorted(unruled - {None}):
        yield f"No rule judges the submitted runs of {some(named, 5)}."


def run_lines(result: Message, paint: Paint) -> Iterator[str]:
    yield from _runs(result["runs"], paint)
    total = result["total"]
    yield f"{len(result['runs'])} of {plural(total, 'run')}, newest first." if total else "No runs."


def incident_lines(result: Message, paint: Paint) -> Iterator[str]:
    for incident in result["incidents"]:
        state = paint("failed" if incident["state"] == "open" else "passed", incident["state"])
        names = f"{_agent(incident)}  {incident['check_id']}  {printable(incident['signature'])}"
        yield f"{state}  {names}"
        seen = f"{local_time(incident['first_seen'])} to {local_time(incident['last_seen'])}"
        yield paint("dim", f"    {plural(incident['count'], 'failing run')}, {seen}")
        for example in incident["examples"] if incident["state"] == "open" else ():
            yield f"    {place(example)}: {printable(example['message'])}"
    if not result["incidents"]:
        yield "No incidents."


def stats_lines(result: Message, paint: Paint) -> Iterator[str]:
    for agent in result["agents"]:
        running = f", {agent['running']} running" if agent["running"] else ""
        successful = f"{agent['successful_runs']} successful{running}"
        yield f"{paint('bold', _agent(agent))}: {plural(agent['runs'], 'run')}, {successful}"
        each = agent["cost_per_successful_run_usd"]
        if agent["total_cost_usd"]:
            per_run = "no successful run" if each is None else f"{_usd(each)} per successful run"
            yield f"  cost    {_usd(agent['total_cost_usd'])} in all, {per_run}"
        if scores := agent["score_distribution"]:
            shares = (f"{s['score']:.0%}: {plural(s['runs'], 'run')}" for s in reversed(scores))
            yield f"  scores  {', '.join(shares)}"
        for check in agent["checks"]:
            judged = check["passed"] + check["failed"]
            # Rounded down, so that only a clean record reads 100%.
            rate = f"{1000 * check['passed'] // judged / 10:.1f}%" if judged else "-"
            yield f"  {rate:>6}  {check['check_id']} ({check['passed']} of {judged} passed)"
    if not result["agents"]:
        yield "No runs."


def _runs(runs: list[Message], paint: Paint) -> Iterator[str]:
    for run in runs:
        mark = paint(run["badge"], _MARKS[run["badge"]])
        notes = [
            "" if run["status"] == "success" else printable(run["status"]),
            "" if run["cost_usd"] is None else _usd(run["cost_usd"]),
            printable(run["finished_at"] or run["started_at"] or run["submitted_at"] or ""),
        ]
        name = printable(shorten(run["id"], 60)) if run["id"] else place(run)
        aside = paint("dim", "  ".join(filter(None, notes)))
        yield f"{mark} {name}  {_agent(run)}  {aside}".rstrip()
        for result in run["results"]:
            if result["status"] != "passed":
                yield f"    {result['check_id']}: {printable(result['message'])}"


def _agent(message: Message) -> str:
    return printable(message["agent"] or "(no agent)")


def _usd(amount: float) -> str:
    sign, size = "-" if amount < 0 else "", abs(amount)
    return f"{sign}${size:,.2f}" if size >= 1 else f"{sign}${size:.4f}"
