"""`eb run`: run the selected checks once, and write their report."""

import gc
import os
import signal
import time
from argparse import Namespace
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import anyio

from eb_daemon.cli.eb.console import Console, os_problem
from eb_daemon.cli.eb.exports import Exports
from eb_daemon.cli.eb.progress import Progress
from eb_daemon.cli.eb.selection import LoadedChecks, select, shard_of
from eb_daemon.engine.once import run_once
from eb_daemon.model.check import Check
from eb_daemon.model.outcome import Outcome
from eb_daemon.model.problem import Problem
from eb_daemon.model.project import Project
from eb_daemon.model.secrets import Secrets
from eb_daemon.paths import make_ignored_folder, make_our_folders_private
from eb_daemon.reports.digest import definition_digest
from eb_daemon.reports.ending import Ending, Standing
from eb_daemon.reports.files import stems, write_check_files
from eb_daemon.reports.records import check_record, run_record
from eb_daemon.reports.run import write_report


class _Interrupted(Exception):
    """Carries the signal's number."""


def run(options: Namespace) -> int:
    console = Console(options)
    exports = Exports(options, console)
    # Judges cost money, so a path that cannot be written is refused before any of them starts.
    if faults := exports.prepare():
        console.problems(faults)
        return 1
    selection = select(options, console, with_needs=True)
    standing = _admit(selection, options)
    console.problems(selection.problems)
    ending = Ending(standing, selection.project, selection.problems)
    if standing == "completed" and not selection.checks:
        console.result("PASS This shard is empty: there are more shards than checks.")
    elif standing == "completed":
        try:
            _run_checks(selection, options, console, ending)
        except _Interrupted as interruption:
            console.note("Interrupted. The running checks were ended, and no report was written.")
            return 128 + int(interruption.args[0])
    written = exports.write(ending)
    return 0 if ending.passed and written else 1


def _admit(selection: LoadedChecks, options: Namespace) -> Standing:
    """Whether the run can start. Adds the reasons why not to the selection's problems."""
    if selection.errors:
        return "config_error"
    if not selection.checks:
        selection.problems.append(Problem("error", _why_no_checks(selection.project, options)))
        return "no_checks"
    if options.shard:
        selection.checks = shard_of(selection.checks, *options.shard)
    selection.problems += selection.config_errors()
    if selection.errors:
        lacks_agent = selection.project.config.harness.agent is None and any(
            check.definition.type == "harness_judge" for check in selection.checks
        )
        return "harness_error" if lacks_agent else "config_error"
    return "completed"


def _why_no_checks(project: Project, options: Namespace) -> str:
    if project.checks:
        return "No checks match the selection."
    if options.check_dir is not None:
        return f"No checks found: {project.root / options.check_dir} holds no YAML file."
    return f"No checks found: no eval_checks folder under {project.root} holds a YAML file."


def _run_checks(
    selection: LoadedChecks, options: Namespace, console: Console, ending: Ending
) -> None:
    project, checks = selection.project, selection.checks
    started = time.time()
    run_id = f"{time.strftime('%Y%m%d_%H%M%S', time.gmtime(started))}_{os.urandom(4).hex()}"
    try:
        if options.flat_output:
            _require_empty(project.output_dir)
        folder = _make_run_folder(project, run_id, options.flat_output)
    except OSError as error:
        ending.standing = "config_error"
        ending.problems.append(os_problem(error))
        console.problems(ending.problems[-1:])
        return

    # Taken first, since a check may rewrite a script.
    digests = {check.id: definition_digest(check) for check in checks}
    names = stems(check.id for check in checks)
    progress = Progress(console, checks)
    outcomes: dict[str, Outcome] = {}
    late: list[Problem] = []

    def restore_folder() -> None:
        """A check that runs `git clean` takes the run's folder with it."""
        if not (folder / "checks").is_dir():
            _make_run_folder(project, run_id, options.flat_output)

    def start(check: Check) -> None:
        progress.start(check)
        with suppress(OSError):  # The check then ends as an error that names the cause.
            restore_folder()

    def save(check: Check) -> None:
        name, digest = names[check.id], digests[check.id]
        write_check_files(folder / "checks", name, check, outcomes[check.id], digest)

    def finish(check: Check, outcome: Outcome, cached: bool) -> None:
        if cached:  # It may be older than the config.
            outcome = Secrets.of(project, os.environ).mask_outcome(outcome)
        outcomes[check.id] = outcome
        progress.finish(check, outcome, cached)
        with suppress(OSError):  # Tried again, and reported, at the end.
            save(check)

    work = partial(
        run_once,
        project,
        checks,
        checks_dir=folder / "checks",
        cached=options.cached,
        on_start=start,
        on_finish=finish,
        on_problems=late.extend,
    )
    gc.freeze()  # Spares each later collection a walk through the modules and the checks.
    if number := anyio.run(_until_signalled, work):
        raise _Interrupted(number)

    ending.results = [(check, outcomes[check.id]) for check in checks]
    records = [
        check_record(c, outcome, names[c.id], digests[c.id]) for c, outcome in ending.results
    ]
    ending.run = run_record(
        folder, run_id, project, records, started, time.time(), cached=progress.cached
    )
    report: Path | None = folder / "report.md"
    late += _warnings(ending.results)
    try:
        restore_folder()
        for check in checks:
            if not (folder / "checks" / f"{names[check.id]}.json").exists():
                save(check)
        write_report(folder, ending.run, ending.results)
    except OSError as error:
        late.append(Problem("error", f"Cannot write the report in {folder}: {error.strerror}."))
        report = None
    ending.problems += late
    console.problems(late)
    progress.summarise(ending.run, ending.results, report)


def _warnings(results: list[tuple[Check, Outcome]]) -> list[Problem]:
    return [
        Problem("warning", warning, check.source_path)
        for check, outcome in results
        for warning in outcome.warnings
    ]


def _make_run_folder(project: Project, run_id: str, flat: bool) -> Path:
    folder = project.output_dir
    if not flat:
        make_ignored_folder(str(folder), str(project.root))
        folder /= run_id
    (folder / "checks").mkdir(parents=True)
    make_our_folders_private(str(project.root))
    return folder.resolve()


def _require_empty(folder: Path) -> None:
    if folder.is_symlink():
        raise OSError(0, "--flat-output needs a real folder, and this is a link", str(folder))
    if folder.exists() and os.listdir(folder):
        raise OSError(0, "--flat-output needs an empty folder, and this is not empty", str(folder))


async def _until_signalled(work: Callable[[], Awaitable[None]]) -> int | None:
    """Do `work`, or cancel it at the first signal and return that signal's number."""
    received: int | None = None
    # A signal that the caller ignores, as `nohup` does, stays ignored.
    numbers = [
        number
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        if signal.getsignal(number) != signal.SIG_IGN
    ]
    with anyio.open_signal_receiver(*numbers) as signals:
        async with anyio.create_task_group() as group:

            async def cancel_on_signal() -> None:
                nonlocal received
                received = await anext(signals)
                group.cancel_scope.cancel()

            group.start_soon(cancel_on_signal)
            await work()
            group.cancel_scope.cancel()
    return received
