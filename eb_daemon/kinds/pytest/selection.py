"""Which files a run has to collect, and which other tests its own need beside them. Pure."""

import os
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from eb_daemon.model.calibration import UNCALIBRATED, TrialKind
from eb_daemon.model.case import Case
from eb_daemon.model.record import Record


@dataclass(frozen=True)
class Extent:
    tests: frozenset[str]
    """The ids of all that are to run."""
    files: frozenset[str] | None
    """`None` collects all."""
    is_whole: bool


def extent_of(
    cases: Collection[Case],
    siblings: Mapping[Case, Record | None],
    *,
    trial: TrialKind | None,
    whole: bool,
) -> Extent:
    """A test runs without the others only once that has been seen to make no difference."""
    known = {case: (last and last.calibration) or UNCALIBRATED for case, last in siblings.items()}
    own = [known.get(case, UNCALIBRATED) for case in cases]
    # Nobody is to pay for a test that is only company, or to wait for one that hangs.
    free = {case for case, last in siblings.items() if not last or _is_harmless(last)}
    tests = set(cases)
    if not trial and any(siblings.values()):
        is_new = not any(each.was_reversed for each in known.values())
        if whole or is_new or any(each.needs_all for each in own):
            tests |= free
        untried = {
            case.group
            for case, each in zip(cases, own, strict=True)
            if each.needs_file or not each.was_reversed
        }
        tests.update(case for case in free if case.group in untried)
    elif whole:
        tests |= free
    is_whole = tests >= free
    groups = {case.group for case in tests}
    tried = groups if trial == "alone" else set() if trial == "collected" else apart(siblings)
    files = None if is_whole or not groups <= tried else frozenset(map(os.fsdecode, groups))
    return Extent(frozenset(case.id for case in tests), files, is_whole)


def apart(siblings: Mapping[Case, Record | None]) -> set[bytes]:
    """The files that may be collected without the others."""
    known = [(case.group, last.calibration) for case, last in siblings.items() if last]
    tried = {file for file, each in known if each and each.was_alone}
    return tried - {file for file, each in known if each and each.needs_imports}


def _is_harmless(record: Record) -> bool:
    return not record.side_effects.servers and record.outcome.status != "error"


def known_ids(found: Sequence[Case], expected: Collection[Case]) -> list[str]:
    """The ids of `found`, as the collection had them: a parameter may be named anew in each run."""
    present, ids = {case.id for case in found}, {case.id for case in expected}
    gone = defaultdict[str, list[str]](list)
    for case in expected:
        if case.id not in present:
            gone[case.id.partition("[")[0]].append(case.id)

    def known_as(name: str) -> str:
        alike = gone.get(name.partition("[")[0]) if name not in ids else None
        return alike.pop(0) if alike else name

    return [known_as(case.id) for case in found]
