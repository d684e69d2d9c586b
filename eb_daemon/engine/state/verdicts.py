"""What clients are told about a check's state: its verdict and its warnings. Pure."""

import math
from itertools import islice

from eb_daemon.engine.state.check import CheckState
from eb_daemon.engine.state.task import MAX_LAPS, TaskState
from eb_daemon.model.calibration import Company
from eb_daemon.model.outcome import timestamp
from eb_daemon.model.problem import Problem
from eb_daemon.model.verdict import Verdict, origin_of
from eb_daemon.paths import display_path
from eb_daemon.text import first_few, shorten

_TASKS_WITH_WARNINGS = 3
_NEEDS: dict[Company | None, str] = {
    "order": "when the tests run in reverse",
    "files": "without the tests of the other files",
}


def verdict_of(check: CheckState) -> Verdict:
    definition = check.check.definition
    last = check.outcome
    return Verdict(
        check_id=definition.id,
        type=definition.type,
        description=definition.description,
        source_path=check.check.source_path,
        tags=definition.tags,
        state=check.state,
        status=last.status if last else None,
        reason=last.reason if last else None,
        exit_code=last.exit_code if last else None,
        details=last.details if last else {},
        locations=last.locations if last else (),
        cause=check.cause,
        cached=check.newest.cached and last is not None,
        origin=origin_of(last) if last else None,
        started_at=timestamp(last.started) if last else None,
        duration_ms=last.duration_ms if last else None,
        cases=check.counts,
        case_kind=check.collected[0].kind if check.collected else None,
        metered=check.is_metered,
        estimate=check.tally.estimate if check.cases else last.price if last else None,
    )


def problems_of(check: CheckState) -> list[Problem]:
    """Cases mostly have the same warnings, so those of the first few stand for all."""
    some = islice(check.warnings.values(), _TASKS_WITH_WARNINGS)
    messages, path = (
        dict.fromkeys(text for texts in some for text in texts),
        check.check.source_path,
    )
    problems = [Problem("warning", message, path) for message in messages]
    return [*problems, *filter(None, [collection_error(check)])]


def collection_error(check: CheckState) -> Problem | None:
    collection = check.root.outcome if check.root.spec.collects else None
    if collection and collection.status == "error" and check.root.state == "current":
        return Problem("error", collection.reason or "", check.check.source_path)
    return None


def warnings_of(task: TaskState, root: str, now: float) -> list[str]:
    why = _why_manual(task, root) if task.is_manual else _why_delayed(task, root, now)
    if task.state == "queued" and task.locked_until > -math.inf:
        what = "judge's run" if task.traits.pool == "judges" else "paid work"
        why = f"'{task.check.id}' waits for the same {what} in another checkout or process."
    if task.spec.shares_process:
        why = why or _why_not_by_itself(task)
    return [*filter(None, [why]), *(task.record.outcome.warnings if task.record else ())]


def _why_not_by_itself(task: TaskState) -> str | None:
    record, name, case = task.record, task.check.id, task.check.case
    if record is None or case is None:
        return None
    if record.side_effects.servers and task.state == "stale" and task.outdated and not task.is_due:
        return (
            f"Tests of '{name}' are stale, and do not run by themselves, because they call "
            f"{record.side_effects.servers[0].address}. If that is a test database or the like, "
            f"set `assume_stable: [servers]`. `eb-client run {name} --stale` runs them."
        )
    if record.calibration and record.calibration.needs_file:
        return (
            f"{shorten(case.id, 200)} depends on order: it ends otherwise when the tests run in "
            "reverse. So it runs only with the other tests of its file, and whenever they do."
        )
    if needs := record.calibration and _NEEDS.get(record.calibration.needs_all):
        return (
            f"{shorten(case.id, 200)} depends on order: it ends otherwise {needs}. So it runs "
            f"only with all of '{name}', and any edit to the code may run them all."
        )
    return None


def _why_manual(task: TaskState, root: str) -> str | None:
    name, fixer = task.check.id, task.side_effects.fixer
    if fixer is None or task.check.definition.manual:
        return None
    handled = (p for p in task.pending.paths if p.endswith(fixer.suffixes) and "/.git/" not in p)
    saved = sorted(display_path(path, root) for path in handled)
    spared = saved or (fixer.spared if task.outdated else ())
    if fixer.rewrote:
        why = f"it rewrote {first_few(fixer.rewrote)}"
    else:
        why = f"it starts {fixer.command}, which "
        why += f"could rewrite {first_few(spared)}" if spared else "rewrites files"
    kept = f" What it overwrote is in {fixer.copy}." if fixer.copy else ""
    remedy = "only report" if fixer.command else "leave tracked files alone and run it once"
    return (
        f"'{name}' does not run by itself, because {why}.{kept} `eb-client run {name}` runs it. "
        f"To have it run when you save, make it {remedy}, or set `trigger: change`."
    )


def _why_delayed(task: TaskState, root: str, now: float) -> str | None:
    name, pending, stale = task.check.id, task.pending, task.state == "stale"
    run = f"`eb-client run {name}{' --stale' if task.check.case else ''}`"
    if stale and now < task.over_budget_until:
        return (
            f"'{name}' waits: paid runs have used up [daemon] max_judge_runs_per_hour. "
            f"{run} runs it now."
        )
    paths = (pending.paths & pending.previous) or pending.paths or pending.previous
    path = display_path(min(paths), root) if paths else "an input"
    if stale and task.looping and task.is_sparing:
        own = task.record.written.keys() & paths if task.record else ()
        path = display_path(min(own), root) if own else path
        return (
            f"'{name}' is not run again, because it calls a server, and {path} changed by its own "
            "run. If that has no bearing on the verdict, add it to the check's `ignore`. "
            f"{run} runs it."
        )
    if stale and task.looping:
        return (
            f"'{name}' stopped rerunning after {MAX_LAPS} attempts: {path} keeps changing when "
            "checks run. Write it to the check's output_dir, or add it to the check's `ignore`. "
            f"{run} tries again."
        )
    # A tracked file that keeps changing is someone typing, which deserves no warning.
    restless = task.backoff.restless and not task.history.tracked.issuperset(paths)
    if (stale and task.held) or (restless and task.traits.backs_off):
        return (
            f"'{name}' runs less and less often, because {path} keeps changing. If the check "
            "writes it, or it has no bearing on the verdict, add it to the check's `ignore`."
        )
    return None
