"""One run of one check, from its folders to its outcome. The daemon and `eb run` share it."""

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

    def job(self, check: Check, project: Project, output_dir: Path, last: Record | None) -> Job:
        return Job(
            check,
            project,
            self.executor,
            self.rule_pool,
            self.environment,
            output_dir,
            self.scratch() / os.urandom(6).hex(),
            project.config.daemon.timeout_seconds or self.default_timeout,
            self.traced,
            tracer_notes=last.tracer_notes if last else (),
            is_watched=self.is_watched,
        )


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


async def execute(job: Job, not_before_ns: int = 0) -> tuple[Outcome, Trace]:
    """Run `job`, but only once no file can be stamped `not_before_ns` or earlier.

    That makes a file's ctime tell whether it changed before the run or during it. Call `clean_up`
    afterwards.
    """
    # The bound is for a clock that has been set back.
    while 0 <= not_before_ns - file_clock() < LONGEST_FINE_TICK:
        await anyio.sleep(0.001)
    started, stopwatch = time.time(), time.monotonic()
    try:
        job.scratch.mkdir(parents=True, mode=0o700)
        job.output_dir.mkdir(exist_ok=True)
        outcome, trace = await kind_of(job.check).run(job)
    except OSError as error:
        outcome, trace = error_outcome(f"Could not run the check: {error}"), Trace()
    duration_ms = round((time.monotonic() - stopwatch) * 1000)
    outcome = msgspec.structs.replace(outcome, started=started, duration_ms=duration_ms)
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
