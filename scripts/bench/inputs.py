"""What records and the input index cost for many cases: memory, disk, a restart and a save.

It drives the index and the cache directly, so no figure includes the running of a check.

Memory is the larger of two peaks: after the first runs, and after a restart.
"""

import multiprocessing
import os
import random
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import count
from pathlib import Path
from typing import Literal, NamedTuple

import psutil

from eb_daemon.inputs.baseline import Declared, take_baseline
from eb_daemon.inputs.ignore import Ignore
from eb_daemon.inputs.index import Changes, InputIndex
from eb_daemon.inputs.resolve import resolve
from eb_daemon.model.cause import Cause
from eb_daemon.model.outcome import Outcome
from eb_daemon.model.record import ActionKey, Input, Record
from eb_daemon.model.trace import Access, Trace
from eb_daemon.results.stores.sqlite import SqliteCache
from scripts.bench.harness import duration, heading, medians, row, scratch_project, write

CASES = 50_000
LIBRARIES = 5000
_BATCH = 1000
_RACY_SECONDS = 2.1
_PEAK_UNIT = 1 if sys.platform == "darwin" else 1024


class Shape(NamedTuple):
    cases: int
    libraries: int
    """How many each case reads, besides a file of its own."""
    choice: Literal["same", "random"] = "same"


class Cost(NamedTuple):
    megabytes: float
    """By how much the process grew, at its peak."""
    seconds: float
    """Of processor time."""


def page(root: Path, number: int) -> str:
    return f"{root}/docs/{number // 500}/page-{number}.md"


def index_of(root: Path) -> InputIndex:
    return InputIndex(Ignore(str(root), f"{root}/results", ()), {})


def record_case(index: InputIndex, name: str, paths: list[str]) -> Record:
    """As the runner does, with objects that no other record has."""
    inputs = [Input("content", path) for path in paths]
    index.track(name, inputs)
    record = Record(
        key=ActionKey(f"{0:032}", f"{1:032}", f"{2:032}"),
        outcome=Outcome(status="passed", exit_code=0, started=time.time(), duration_ms=300),
        cause=Cause("new"),
        inputs={input_: index.fingerprint(input_) for input_ in inputs},
        outputs=frozenset(),
        rewrites=frozenset(),
    )
    index.track(name, record.inputs)
    return record


def first_runs(root: Path, shape: Shape) -> None:
    rng, index, cache = random.Random(1), index_of(root), SqliteCache(root, root)
    records, unsaved = {}, {}
    for number in range(shape.cases):
        is_random = shape.choice == "random"
        read = (
            rng.sample(range(LIBRARIES), shape.libraries) if is_random else range(shape.libraries)
        )
        paths = [f"{root}/lib/module_{each}.py" for each in read]
        paths.insert(len(paths) // 2, page(root, number))
        name = f"pages::page-{number}.md"
        records[name] = unsaved[name] = record_case(index, name, paths)
        if len(unsaved) == _BATCH or number == shape.cases - 1:
            cache.store(unsaved)
            unsaved.clear()


def restart(root: Path, shape: Shape) -> None:
    index, records = index_of(root), SqliteCache(root, root).load()
    index.track_all({name: record.inputs for name, record in records.items()})
    assert len(records) == shape.cases
    assert not any(index.differing(record.inputs) for record in records.values())


def _cost(action: Callable[[], None]) -> Cost:
    before, began = psutil.Process().memory_info().rss, time.process_time()
    action()
    grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _PEAK_UNIT - before
    return Cost(grown / 1e6, time.process_time() - began)


def costs(root: Path, shape: Shape) -> tuple[Cost, Cost, float]:
    """Of the first runs and of a restart, each in a new process; and the megabytes on disk."""
    (root / "cache.sqlite").unlink(missing_ok=True)
    # A spawned process would start with this one's peak.
    context = multiprocessing.get_context("forkserver")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        first, again = pool.map(
            _cost, [partial(each, root, shape) for each in (first_runs, restart)]
        )
    return first, again, (root / "cache.sqlite").stat().st_size / 1e6


def many_records(root: Path) -> None:
    first, again, disk = costs(root, Shape(1000, 1000))
    memory = max(first.megabytes, again.megabytes)
    result = f"{memory:.0f} MB of memory, {disk:.1f} MB on disk"
    row("1,000 records that share 1,000 inputs", result, "≤ 30, ≤ 10", memory <= 30 and disk <= 10)
    for shape, which, limit in (
        (Shape(CASES, 99), "99 shared inputs", 3),
        (Shape(CASES, 99, "random"), f"99 inputs drawn at random from {LIBRARIES:,}", 5),
    ):
        _, tenth, _ = costs(root, shape._replace(cases=CASES // 10))
        first, again, disk = costs(root, shape)
        sizes = [cost.megabytes * 1000 / CASES for cost in (first, again)]
        result = f"{sizes[0]:.1f} KB a case after runs, {sizes[1]:.1f} after a restart"
        measure = f"{CASES:,} cases, each with a file of its own and {which}"
        row(measure, f"{result}; {disk:.0f} MB on disk", f"≤ {limit} KB", max(sizes) <= limit)
        ratio = again.seconds / tenth.seconds
        result = f"{ratio:.1f}× ({duration(again.seconds)})"
        row("Loading and looking them up, against a tenth of them", result, "≤ 12×", ratio <= 12)


def full_refresh(root: Path) -> None:
    index, paths = index_of(root), [page(root, number) for number in range(CASES)]
    index.track("pages", [Input("content", path) for path in paths])

    def bare() -> None:
        for path in paths:
            os.lstat(path)

    ours, least = medians(7, lambda: index.refresh(None, Changes()), bare)
    result = f"{ours / least:.1f}× ({duration(ours)})"
    row(
        f"Refreshing {CASES:,} files, against an `lstat` of each", result, "≤ 2×", ours <= 2 * least
    )


class Pages:
    """A `for_each` check's glob and its cases."""

    def __init__(self, root: Path, folders: int, files: int) -> None:
        paths = [root / f"docs/{d}/{f}.md" for d in range(folders) for f in range(files)]
        for path in paths:
            write(path, "# Title\n")
        self._index, self._path, self._saves = index_of(root), paths[0], count()
        self._index.track("pages", [Input("glob", "docs/**/*.md")])
        self._last, *_ = (record_case(self._index, str(path), [str(path)]) for path in paths)

    def save(self, how: str) -> None:
        """All that the index does from the file's events to the case's new inputs."""
        index, name, changes = self._index, str(self._path), Changes()
        written = self._path if how == "in place" else self._path.with_suffix(".tmp")
        written.write_text(f"# {next(self._saves)}\n")
        if how.endswith("slowly"):
            index.refresh([str(written)], changes)
        written.replace(self._path)
        index.refresh({str(written), name}, changes)
        assert changes.by_owner.keys() == {name}
        baseline = take_baseline(index, name, Declared(), self._last, changes)
        resolve(index, name, Trace(accesses=[Access("content", name)]), baseline, "/none", changes)
        index.release()


def saves() -> None:
    for folders, files, where in ((1, 10_000, "one folder"), (100, 100, "100 folders")):
        with scratch_project() as small, scratch_project() as large:
            projects = Pages(small, 1, 10), Pages(large, folders, files)
            for how in ("in place", "by a rename", "by a rename, slowly"):
                few, many = medians(21, *(partial(each.save, how) for each in projects))
                measure = f"A save {how}, among 10,000 files in {where}, against 10"
                row(measure, f"{(many - few) * 1000:+.1f} ms", "≤ +20 ms", many - few <= 0.02)


def main() -> None:
    heading("Inputs of many cases")
    saves()
    with scratch_project() as root:
        for number in range(LIBRARIES):
            write(root / f"lib/module_{number}.py", f"VALUE = {number}\n")
        for number in range(CASES):
            write(Path(page(root, number)), f"# Page {number}\n")
        time.sleep(_RACY_SECONDS)  # Files this new are read at every look.
        many_records(root)
        full_refresh(root)


if __name__ == "__main__":
    main()
