"""How what is known of a check's side effects changes with each run and edit. Pure.

It is slower to forget than to learn: one quiet run does not show that the next will be.
"""

from collections.abc import Collection
from typing import Literal

from msgspec.structs import replace

from eb_daemon.model.outcome import Outcome
from eb_daemon.model.side_effects import SideEffects

MAX_FAILURES = 3
"""Of an agent, a grader or a dataset's function, in a row. What waits is then not started."""
Admission = bool | Literal["later"]


def brake(failures: int, running: int) -> Admission:
    """Whether another paid run may start, after so many failures in a row."""
    if failures and running and failures + running >= MAX_FAILURES:
        return "later"
    return failures < MAX_FAILURES


def is_failure(outcome: Outcome, *, is_call: bool) -> bool:
    """Whether the next paid run would probably end so too. A function's errors cannot be sorted."""
    return outcome.agent_failed or (is_call and outcome.status == "error")


def after_run(
    known: SideEffects, seen: SideEffects, *, passed: bool, script: str | None
) -> SideEffects:
    """`script` is the digest of what ran, and `None` if the run was cancelled."""
    fixer = seen.fixer
    if fixer is None and known.fixer is not None:
        # A formatter that had nothing to do looks like any other check.
        is_same = not known.fixer.command and script == known.fixer.script
        fixer = known.fixer if script is None or is_same else None
    # A script that failed may not have got as far as its first request.
    return SideEffects(seen.servers or (() if passed else known.servers), fixer)


def joined(first: SideEffects, second: SideEffects) -> SideEffects:
    return SideEffects(first.servers or second.servers, first.fixer or second.fixer)


def kept_for(others: Collection[SideEffects], known: SideEffects) -> SideEffects:
    """What stays of `known` whatever one case shows, since its check's `others` have shown it."""
    servers = known.servers if known.servers and any(each.servers for each in others) else ()
    fixer = known.fixer if known.fixer and any(each.fixer for each in others) else None
    return SideEffects(servers, fixer)


def after_edit(known: SideEffects, paths: Collection[str] | None) -> SideEffects:
    """`None` stands for the check's own definition.

    A command that still fixes will be known again before it starts, so the check may try.
    """
    fixer = known.fixer
    if fixer and fixer.command and (paths is None or not set(fixer.sources).isdisjoint(paths)):
        return replace(known, fixer=None)
    return known
