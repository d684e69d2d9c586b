"""Runs, incidents and agents' statistics as plain lines."""

from __future__ import annotations

import json

from eb_daemon.client.wording import local_time, place, plural, some
from eb_daemon.text import printable, shorten

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from eb_daemon.client.messages import (
        AgentStats,
        EvaluatedRun,
        Incident,
        IncidentList,
        RunDetail,
        RunList,
        Stats,
        SubmittedRuns,
    )
    from eb_daemon.client.plain import Paint

_MARKS = {"passed": "✓", "failed": "✗", "unchecked": "·"}
_SHOWN = 20


def submitted_lines(result: SubmittedRuns, paint: Paint) -> Iterator[str]:
    runs = result["runs"]
    shown = runs if len(runs) <= _SHOWN else [run for run in runs if run["badge"] == "failed"]
    yield from _runs(shown[:_SHOWN], paint)
    badges = [run["badge"] for run in runs]
    counts = ", ".join(f"{badges.count(badge)} {badge}" for badge in _MARKS if badge in badges)
    stored = [run["stored"] for run in runs]
    known, replaced = stored.count("already"), stored.count("replaced")
    if known == len(runs):
        yield f"Nothing new. {plural(known, 'run')} already stored: {counts}."
    elif known:
        yield f"Stored {plural(len(runs) - known, 'run')}, and {known} already stored: {counts}."
    else:
        yield f"Stored {plural(len(runs), 'run')}: {counts}."
    if replaced:
        names = some(
            [shorten(run["id"] or "", 60) for run in runs if run["stored"] == "replaced"], 5
        )
        yield f"{plural(replaced, 'run')} replaced an earlier one with the same id: {names}."
    without_rules = {
        run["agent"] for run in runs if not run["results"] and run["status"] != "running"
    }
    if None in without_rules:
        yield "No rule judges a run without an agent. Name one with --agent."
    if named := sorted(filter(None, without_rules)):
        yield f"No rule judges the submitted runs of {some(named, 5)}."


def run_lines(result: RunList, paint: Paint) -> Iterator[str]:
    yield from _runs(result["runs"], paint)
    total = result["total"]
    yield f"{len(result['runs'])} of {plural(total, 'run')}, newest first." if total else "No runs."


def detail_lines(run: RunDetail, paint: Paint) -> Iterator[str]:
    yield from _runs([run], paint)
    yield paint("dim", f"    {place(run)}")
    yield paint("bold", "Output")
    if isinstance(output := run["output"], str) and not output.lstrip().startswith(("{", "[")):
        yield from _indented(output or "(empty)")
    elif run["output_json"]:
        yield from _indented(json.loads(run["output_json"]))
    else:
        yield from _indented("(none)" if output is None else output)
    if not run["tool_calls_recorded"]:
        yield paint("dim", "Its tool calls were not recorded, or not all of them.")
    for number, call in enumerate(run["tool_calls"], 1):
        yield paint("bold", f"Call {number}: {printable(call['name'])}")
        yield from _indented("(not recorded)" if call["arguments"] is None else call["arguments"])


def _indented(value: object) -> Iterator[str]:
    text = value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
    return (f"  {printable(line)}" for line in text.splitlines())


def incident_lines(result: IncidentList, paint: Paint) -> Iterator[str]:
    for incident in result["incidents"]:
        state = paint("failed" if incident["state"] == "open" else "passed", incident["state"])
        names = f"{_agent(incident)}  {incident['check_id']}  {printable(incident['signature'])}"
        yield f"{state}  {names}"
        seen = f"{local_time(incident['first_seen'])} to {local_time(incident['last_seen'])}"
        failing = plural(incident["count"], "failing run")
        yield paint("dim", f"    {failing}, {seen}. Incident {incident['id']}")
        for example in incident["examples"] if incident["state"] == "open" else ():
            yield f"    {place(example)}: {printable(example['message'])}"
    if not result["incidents"]:
        yield "No incidents."


def stats_lines(result: Stats, paint: Paint) -> Iterator[str]:
    for agent in result["agents"]:
        running = f", {agent['running']} running" if agent["running"] else ""
        successful = f"{agent['successful_runs']} successful{running}"
        yield f"{paint('bold', _agent(agent))}: {plural(agent['runs'], 'run')}, {successful}"
        if statuses := agent["statuses"]:
            counts = (f"{printable(s['status'])}: {plural(s['runs'], 'run')}" for s in statuses)
            yield f"  status  {paint('error', ', '.join(counts))}"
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


def _runs(runs: Sequence[EvaluatedRun | RunDetail], paint: Paint) -> Iterator[str]:
    for run in runs:
        mark = paint(run["badge"], _MARKS[run["badge"]])
        if run["badge"] != "failed" and run["status"] not in ("success", "running"):
            mark = paint("error", "!")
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
                yield f"    {result['check_id']}: {printable(result['message'] or '')}"


def _agent(message: AgentStats | EvaluatedRun | RunDetail | Incident) -> str:
    return printable(message["agent"] or "(no agent)")


def _usd(amount: float) -> str:
    sign, size = "-" if amount < 0 else "", abs(amount)
    return f"{sign}${size:,.2f}" if size >= 1 else f"{sign}${size:.4f}"
