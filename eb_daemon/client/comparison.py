"""A status that was compared with a baseline, as lines of text: the new before the old."""

from __future__ import annotations

from eb_daemon.client import plain, wording
from eb_daemon.client.case_changes import change_lines, heading
from eb_daemon.client.overall import overall_since
from eb_daemon.text import printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from eb_daemon.client.messages import (
        BaselineComparison,
        BaselineInfo,
        CaseChange,
        CheckEdit,
        Regression,
        Status,
        TakenBaseline,
        Verdict,
    )
    from eb_daemon.client.plain import Paint

_NAMED = 5
_EDITS = {
    "deleted": "was deleted",
    "deselected": "lost the tag that selected it",
    "now_passes": "was failing, and passes after a change to its definition or the config",
    "changed": "has a changed definition",
    "reconfigured": "runs with other settings from the config",
}


def comparison_lines(status: Status, paint: Paint, everything: bool = False) -> Iterator[str]:
    since, limit = status["since"], None if everything else _NAMED
    yield from regression_lines(status, paint, limit)
    others = (problem for problem in status["problems"] if problem not in since["new_problems"])
    yield from (plain.problem_line(problem, paint) for problem in others)
    yield from (paint("warning", line) for line in notice_lines(since, limit))
    better = since.get("better_cases", {})  # An older daemon has none.
    for name, changes in better.items():
        yield heading(name, "passed", "has fixed cases", paint)
        yield from change_lines("better", changes, len(since["fixed_cases"][name]), paint, limit)
    fixed = {name: ids for name, ids in since["fixed_cases"].items() if name not in better}
    states = ((verdict["check_id"], verdict["state"]) for verdict in status["checks"])
    for label, names in (
        ("Pending", [name for name, state in states if state in ("queued", "running")]),
        ("Failing as before", since["still_failing"]),
        ("Fixed", since["fixed"]),
        *((f"Fixed in {name}", cases) for name, cases in fixed.items()),
        *((f"Failed, and no longer judged in {n}", ids) for n, ids in since["gone_cases"].items()),
    ):
        if names:
            listed = wording.some(names, limit or len(names))
            yield f"{paint('dim', printable(label) + ':')} {listed}"
    state = overall_since(status)
    headline = paint("bold", paint(state, wording.HEADLINES[state]))
    yield f"{headline}  {summary(status)}"


def regression_lines(status: Status, paint: Paint, limit: int | None) -> Iterator[str]:
    """New problems, then each check that got worse, with at most `limit` of its new findings."""
    since = status["since"]
    yield from (plain.problem_line(problem, paint) for problem in since["new_problems"])
    verdicts = {verdict["check_id"]: verdict for verdict in status["checks"]}
    for regression in since["regressions"]:
        verdict = verdicts[regression["check_id"]].copy()
        verdict["locations"], verdict["reason"] = regression["locations"], regression["reason"]
        if regression["locations"] and not regression["reason"]:
            verdict["reason"] = regression["locations"][0]["message"]
        label = _label(regression, verdict)
        # Its cases got worse even if the check passes, or waits for others of them.
        verdict["state"], verdict["cases"] = "current", None
        verdict["status"] = "error" if verdict["status"] == "error" else "failed"
        if changes := since.get("worse_cases", {}).get(regression["check_id"]):
            # They have the reasons and the places, except for an error that is none of theirs.
            standing, why = wording.standing(verdict), wording.reason(verdicts[verdict["check_id"]])
            head = heading(verdict["check_id"], standing, label, paint)
            yield head if changes[0]["status"] == standing else f"{head}: {why}"
            yield from change_lines("worse", changes, len(regression["cases"]), paint, limit)
            yield from _other_places(regression, changes, paint, limit)
        else:
            yield from plain.verdict_lines(verdict, paint, limit, label=label)


def _other_places(
    regression: Regression, changes: list[CaseChange], paint: Paint, limit: int | None
) -> Iterator[str]:
    """Such as the code that a test called, or a new finding of a case that failed before."""
    firsts = [change["location"] for change in changes]
    if others := [at for at in regression["locations"] if at not in firsts]:
        yield from plain.finding_lines("    Also at:", "", others, paint, limit)


def notice_lines(since: BaselineComparison, limit: int | None = _NAMED) -> Iterator[str]:
    """What is no failure, but should not go unnoticed."""
    yield from edit_lines(since["edits"], limit)
    if since["config_changed"]:
        yield "The config changed: .eval-banana/config.toml"
    if names := since["went_stale"]:
        stale = wording.some(names, limit or len(names))
        yield f"Now stale, so not checked: {stale}. To run: eb-client run --stale"
    if names := since["unavailable"]:
        judges = wording.some(names, limit or len(names))
        yield f"Not checked, as the judge's agent failed: {judges}"


def edit_lines(edits: list[CheckEdit], limit: int | None) -> Iterator[str]:
    worst_first = sorted(edits, key=lambda edit: list(_EDITS).index(edit["kind"]))
    for edit in worst_first[:limit]:
        yield printable(f"{edit['check_id']} {_EDITS[edit['kind']]}: {edit['source_path']}")
    if rest := worst_first[limit or len(edits) :]:
        names = wording.some([edit["check_id"] for edit in rest], _NAMED)
        yield f"Also deleted or changed: {names}"


def summary(status: Status) -> str:
    since = status["since"]
    # A check whose cases cannot be collected is an error and has a problem, which is one fault.
    failing = {*since["still_failing"], *(each["check_id"] for each in since["regressions"])}
    counted = {v["source_path"] for v in status["checks"] if v["check_id"] in failing}
    errors = [
        p for p in status["problems"] if p["severity"] == "error" and p["path"] not in counted
    ]
    new_errors = sum(each in since["new_problems"] for each in errors)
    new = len(since["regressions"]) + new_errors
    old = len(since["still_failing"]) + len(errors) - new_errors
    cases = sum(map(len, since["fixed_cases"].values()))
    parts = [wording.plural(new, "new failure") if new else "no new failure"]
    for count, phrase in (
        (old, "failing as before"),
        (len(since["unavailable"]), "unavailable"),
        (len(since["fixed"]), "fixed"),
        (cases, f"case{'s' * (cases != 1)} fixed"),
        (status["counts"]["pending"], "pending"),
    ):
        parts += [f"{count} {phrase}"] if count else []
    return f"Since {describe(since['baseline'])}: {', '.join(parts)}"


def describe(baseline: BaselineInfo) -> str:
    when = wording.local_time(baseline["taken_at"])
    if baseline["turn"]:
        return f"the turn that began at {when}"
    return f"the baseline '{printable(baseline['name'])}' of {when}"


def taken_line(taken: TakenBaseline) -> str:
    name, checks = printable(taken["baseline"]["name"]), wording.plural(taken["checks"], "check")
    waiting = f", {taken['pending']} without a current verdict" if taken["pending"] else ""
    return f"Took the baseline '{name}': {checks}, {taken['failing']} failing{waiting}."


def _label(regression: Regression, verdict: Verdict) -> str:
    if verdict["state"] in ("queued", "running"):
        return "got worse, and has not finished"
    if regression["kind"] == "new_findings":
        return (
            "still passes, but got worse"
            if wording.standing(verdict) == "passed"
            else "has new findings"
        )
    return "is new and fails" if regression["kind"] == "new_check" else "began to fail"
