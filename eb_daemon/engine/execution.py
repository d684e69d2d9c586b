"""One run, from its folders to its outcomes. The daemon and `eb run` share it."""

import os
import shutil
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import anyio
import msgspec

from eb_daemon.agent_runs.evaluation.lazy_pool import LazyRulePool
from eb_daemon.execution.executor import Executor
from eb_daemon.fs.stat import LONGEST_FINE_TICK, file_clock
from eb_daemon.inputs.named import NAMED_KINDS
from eb_daemon.kinds import kind_of
from eb_daemon.kinds.base import Job
from eb_daemon.model.calls import Call, Git, Search
from eb_daemon.model.case import MAX_CASES, Case
from eb_daemon.model.case_query import CasePage, CaseQuery
from eb_daemon.model.check import Check
from eb_daemon.model.outcome import Outcome, error_outcome
from eb_daemon.model.project import Project
from eb_daemon.model.record import Record
from eb_daemon.model.secrets import Secrets
from eb_daemon.model.trace import Trace


@dataclass(frozen=True)
class ExecutionContext:
    """What all runs have in common."""

    executor: Executor
    rule_pool: LazyRulePool
    environment: Mapping[str, str]
    scratch: Callable[[], Path]
    """Where the next run may keep files. Free of links, so that traced paths are recognised."""
    traced: bool
    default_timeout: float | None
    is_watched: bool = False

    def job(
        self, check: Check, project: Project, output_dir: Path | None, last: Record | None
    ) -> Job:
        """With no `output_dir`, artifacts go among the run's temporary files."""
        scratch = self.scratch() / os.urandom(6).hex()
        return Job(
            check,
            project,
            self.executor,
            self.rule_pool,
            self.environment,
            output_dir or scratch / check.id[:100],
            scratch,
            project.config.daemon.timeout_seconds or self.default_timeout,
            self.traced or kind_of(check).traits.pays_once,  # A kept answer needs its inputs.
            tracer_notes=last.tracer_notes if last else (),
            known_servers=last.side_effects.servers if last else (),
            is_watched=self.is_watched,
        )

    async def find_cases(self, check: Check, project: Project, query: CaseQuery) -> CasePage:
        """For a kind that has a `case_store`. Raises `RequestError`."""
        store = kind_of(check).case_store
        assert store is not None
        page = await store.find(self.job(check, project, None, None), query)
        secrets = Secrets.of(project, self.environment)
        return CasePage(page.total, [*secrets.mask_cases(page.cases)], secrets.mask(page.output))


def new_scratch() -> tempfile.TemporaryDirectory[str]:
    parent = os.path.realpath(tempfile.gettempdir())
    return tempfile.TemporaryDirectory(prefix="eb-", dir=parent, ignore_cleanup_errors=True)


def empty_folder(folder: Path) -> None:
    """Make `folder` exist and be empty. Its parent must exist."""
    if folder.is_symlink() or folder.is_file():
        folder.unlink()
    elif folder.exists() and os.listdir(folder):
        shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(exist_ok=True)


def clean_up(job: Job) -> None:
    shutil.rmtree(job.scratch, ignore_errors=True)


async def execute(
    job: Job, finish: Callable[[Check, Outcome, Trace], None], not_before_ns: int = 0
) -> None:
    """Run `job`, but only once no file can be stamped `not_before_ns` or earlier.

    That makes a file's ctime tell whether it changed before the run or during it. Unless the run is
    cancelled, each task that is not withheld is given to `finish` once. Call `clean_up` afterwards.
    """
    # The bound is for a clock that has been set back.
    while 0 <= not_before_ns - file_clock() < LONGEST_FINE_TICK:
        await anyio.sleep(0.001)
    started, stopwatch, kind = time.time(), time.monotonic(), kind_of(job.check)
    unreported: dict[Case | None, None] = dict.fromkeys(job.cases) or {None: None}

    def report(case: Case | None, outcome: Outcome, trace: Trace) -> None:
        del unreported[case]
        took = outcome.duration_ms or round((time.monotonic() - stopwatch) * 1000)
        outcome = msgspec.structs.replace(outcome, started=started, duration_ms=took)
        finish(job.check.narrowed(case) if case else job.check, *_masked(job, outcome, trace))

    fault = "The run ended without a result for this case."
    try:
        job.scratch.mkdir(parents=True, mode=0o700)
        job.output_dir.mkdir(exist_ok=True)
        if job.cases:
            await kind.run_cases(job, report)
        elif kind.collecting(job.check):
            collection, trace = await kind.collect(job)
            report(None, _within_the_limit(job.check, collection), trace)
        else:
            report(None, *await kind.run(job))
    except OSError as error:
        fault = f"Could not run the check: {error}"
    for case in [case for case in unreported if case not in job.withheld]:
        report(case, error_outcome(fault), Trace())


def _within_the_limit(check: Check, collection: Outcome) -> Outcome:
    if (count := len(collection.collected or ())) <= MAX_CASES:
        return collection
    return error_outcome(
        f"'{check.id}' has {count:,} cases, and a check may have at most {MAX_CASES:,}. "
        "Narrow it, or split it into several checks."
    )


def _masked(job: Job, outcome: Outcome, trace: Trace) -> tuple[Outcome, Trace]:
    read = (access.path for access in trace.accesses if "/.env" in access.path)
    env_files = [path for path in read if os.path.basename(path).startswith(".env")]
    secrets = Secrets.of(job.project, job.environment, env_files)
    return secrets.mask_outcome(outcome), _without_secrets(trace, secrets)


def _without_secrets(trace: Trace, secrets: Secrets) -> Trace:
    """A call cannot be masked, since it has to be asked again."""
    if secrets.forms:  # Any word of a command is taken for a path that may yet appear.
        trace.accesses = [
            each
            for each in trace.accesses
            if each.kind not in NAMED_KINDS or each.found or secrets.mask(each.path) == each.path
        ]
        trace.mentioned = frozenset(name for name in trace.mentioned if secrets.mask(name) == name)
    kept = [each for each in trace.calls if not _quotes(each.call, secrets)]
    if len(kept) == len(trace.calls):
        return trace
    why = [*trace.inexact_because, "one of its calls holds a secret, and is not recorded"]
    return msgspec.structs.replace(trace, calls=kept, inexact_because=why)


def _quotes(call: Call, secrets: Secrets) -> bool:
    asked = call.pattern if isinstance(call, Search) else call.args if isinstance(call, Git) else ""
    return secrets.mask(asked) != asked
