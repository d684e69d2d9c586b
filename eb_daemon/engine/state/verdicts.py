"""What clients are told about a check's state: its verdict and its warnings. Pure."""

import math

from eb_daemon.engine.state.case import MAX_LAPS, CheckState
from eb_daemon.model.outcome import timestamp
from eb_daemon.model.problem import Problem
from eb_daemon.model.verdict import Verdict, origin_of
from eb_daemon.paths import display_path
from eb_daemon.text import first_few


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
        cached=check.cached and last is not None,
        origin=origin_of(last) if last else None,
        started_at=timestamp(last.started) if last else None,
        duration_ms=last.duration_ms if last else None,
    )


def warnings_of(check: CheckState, root: str, now: float) -> list[Problem]:
    why = _why_manual(check, root) if check.is_manual else _why_delayed(check, root, now)
    if check.state == "queued" and check.locked_until > -math.inf:
        why = f"'{check.check.id}' waits for the same judge's run in another checkout or process."
    messages = [*filter(None, [why]), *(check.record.outcome.warnings if check.record else ())]
    return [Problem("warning", message, check.check.source_path) for message in messages]


def _why_manual(check: CheckState, root: str) -> str | None:
    name, fixer = check.check.id, check.side_effects.fixer
    if fixer is None or check.check.definition.manual:
        return None
    handled = (p for p in check.pending.paths if p.endswith(fixer.suffixes) and "/.git/" not in p)
    saved = sorted(display_path(path, root) for path in handled)
    spared = saved or (fixer.spared if check.outdated else ())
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


def _why_delayed(check: CheckState, root: str, now: float) -> str | None:
    name, pending, stale = check.check.id, check.pending, check.state == "stale"
    if stale and now < check.over_budget_until:
        return (
            f"'{name}' waits: paid runs have used up [daemon] max_judge_runs_per_hour. "
            f"`eb-client run {name}` runs it now."
        )
    paths = (pending.paths & pending.previous) or pending.paths or pending.previous
    path = display_path(min(paths), root) if paths else "an input"
    if stale and check.looping and check.is_sparing:
        own = check.record.written.keys() & paths if check.record else ()
        path = display_path(min(own), root) if own else path
        return (
            f"'{name}' is not run again, because it calls a server, and {path} changed by its own "
            "run. If that has no bearing on the verdict, add it to the check's `ignore`. "
            f"`eb-client run {name}` runs it."
        )
    if stale and check.looping:
        return (
            f"'{name}' stopped rerunning after {MAX_LAPS} attempts: {path} keeps changing when "
            "checks run. Write it to the check's output_dir, or add it to the check's `ignore`. "
            f"`eb-client run {name}` tries again."
        )
    # A tracked file that keeps changing is someone typing, which deserves no warning.
    restless = check.backoff.restless and not check.history.tracked.issuperset(paths)
    if (stale and check.held) or (restless and check.kind.backs_off):
        return (
            f"'{name}' runs less and less often, because {path} keeps changing. If the check "
            "writes it, or it has no bearing on the verdict, add it to the check's `ignore`."
        )
    return None
