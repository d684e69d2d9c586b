"""The outcome of a script's or a command's run, from how it ended and what it printed."""

import re
import signal
from collections.abc import Callable

from anyio.to_thread import run_sync

from eb_daemon.kinds.base import Job
from eb_daemon.kinds.script.start import ScriptRun
from eb_daemon.kinds.script.volatility import volatility
from eb_daemon.kinds.tool_output import last_line, read_failure
from eb_daemon.model.outcome import Location, Outcome, error_outcome

_SPOILED = (
    "strace got in this run's way, and it had called a server, so it was not repeated. "
    "`eb-client run {id}` runs it again, traced in a way that suits it."
)


async def outcome_of(
    job: Job,
    run: ScriptRun,
    timeout: float | None,
    edit: Callable[[str], str] = str,
    *,
    is_script: bool = True,
) -> Outcome:
    """Also completes the run's trace. `edit` is applied to each of the two streams."""
    ended, trace = run.ended, run.trace
    trace.variables.update(("PYTHONPATH", "LANG", "LC_ALL", "TZ", "PYTHON*"))
    passed = ended is not None and ended.exit_code == 0
    trace.volatile = volatility(trace, job.check.definition, passed=passed)
    if ended is None:
        return error_outcome(_SPOILED.format(id=job.check.id))
    if run.complaint:
        return error_outcome(run.complaint)

    # Line ends are read as by `subprocess.run(text=True)`, and so as eval-banana reports them.
    stdout, stderr = (edit(re.sub("\r\n?", "\n", text)) for text in (ended.stdout, ended.stderr))
    code, reason = ended.exit_code, last_line(stderr, stdout)
    locations: tuple[Location, ...] = ()
    if code:
        place = job.project.root, run.programs
        reason, locations = await run_sync(read_failure, stdout, stderr, *place, is_script)
    if code is None:
        reason = f"Timed out after {timeout:g} s"
    elif code < 0:
        reason = f"Ended by signal {-code} ({signal.strsignal(-code)})"
    elif code and reason is None:
        reason = f"Exited with status {code} and gave no reason"
    return Outcome(
        status="error" if code is None else "failed" if code else "passed",
        reason=reason,
        error_detail=reason if code is None else None,
        exit_code=code,
        locations=locations,
        stdout=stdout,
        stderr=stderr,
    )
