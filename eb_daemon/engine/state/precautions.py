"""How what is known of a check's side effects changes with each run and edit. Pure.

It is slower to forget than to learn: one quiet run does not show that the next will be.
"""

from collections.abc import Collection

from msgspec.structs import replace

from eb_daemon.model.side_effects import SideEffects

MAX_FAILURES = 3
"""Of an agent, in a row. After that it is not started for the work that waits."""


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
