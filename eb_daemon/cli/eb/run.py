"""`eb run`: run the selected checks once, and write their report."""

import gc
import signal
import time
from argparse import Namespace
from collections.abc import Awaitable, Callable
from pathlib import Path

import anyio

from eb_daemon.cli.eb.console import Console, os_problem
from eb_daemon.cli.eb.exports import Exports
from eb_daemon.cli.eb.progress import Progress
from eb_daemon.cli.eb.run_folder import RunFolder
from eb_daemon.cli.eb.selection import LoadedChecks, select, shard_of
from eb_daemon.cli.eb.unlisted import Unlisted, find_unlisted
from eb_daemon.engine.once import run_once
from eb_daemon.kinds import kind_of
from eb_daemon.model.case import unknown_case
from eb_daemon.model.check import Check
from eb_daemon.model.outcome import Outcome
from eb_daemon.model.problem import Problem
from eb_daemon.model.project import Project
from eb_daemon.reports.earlier import EarlierReport, UnusableReport, read_report
from eb_daemon.reports.ending import Ending, Standing
from eb_daemon.reports.records import check_record, run_record
from eb_daemon.reports.run import write_report


class _Interrupted(Exception):
    """Carries the signal's number."""


def run(options: Namespace) -> int:
    console = Console(options)
    try:
        earlier = None if options.since is None else read_report(options.since)
    except UnusableReport as fault:
        console.problems([Problem("error", f"--since {options.since}: {fault}")])
        return 2
    exports = Exports(options, console)
    # Judges cost money, so a path that cannot be written is refused before any of them starts.
    if faults := exports.prepare():
        console.problems(faults)
        return 1
    selection = select(options, console, with_needs=True)
    standing = _admit(selection, options)
    console.problems(selection.problems)
    ending = Ending(standing, selection.project, selection.problems)
    passed = None  # Unless a comparison decides it.
    if standing == "completed" and not selection.checks:
        console.result("PASS This shard is empty: there are more shards than checks.")
    elif standing == "completed":
        try:
            unlisted = _run_checks(selection, options, console, ending, earlier)
        except _Interrupted as interruption:
            console.note("Interrupted. The running checks were ended, and no report was written.")
            return 128 + int(interruption.args[0])
        if earlier and ending.run:
            from eb_daemon.cli.eb.since import show_since

            passed = show_since(earlier, ending, unlisted, options, console)
    written = exports.write(ending)
    return 0 if (ending.passed if passed is None else passed) and written else 1


def _admit(selection: LoadedChecks, options: Namespace) -> Standing:
    """Whether the run can start. Adds the reasons why not to the selection's problems."""
    if options.case and not selection.errors and (fault := _case_fault(selection, options)):
        selection.problems.append(Problem("error", fault))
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
            kind_of(check).traits.pool == "judges" for check in selection.checks
        )
        return "harness_error" if lacks_agent else "config_error"
    return "completed"


def _case_fault(selection: LoadedChecks, options: Namespace) -> str | None:
    for check in selection.checks:
        kind = kind_of(check)
        if check.id in options.check_id and not (kind.collecting(check) or kind.case_store):
            return unknown_case(check.id, options.case[0], None)
    return None


def _why_no_checks(project: Project, options: Namespace) -> str:
    if project.checks:
        return "No checks match the selection."
    if options.check_dir is not None:
        return f"No checks found: {project.root / options.check_dir} holds no YAML file."
    return f"No checks found: no eval_checks folder under {project.root} holds a YAML file."


def _run_checks(
    selection: LoadedChecks,
    options: Namespace,
    console: Console,
    ending: Ending,
    earlier: EarlierReport | None,
) -> dict[str, Unlisted]:
    project, checks = selection.project, selection.checks
    progress = Progress(console, checks)
    try:
        folder = RunFolder(project, checks, options, progress)
    except OSError as error:
        ending.standing = "config_error"
        ending.problems.append(os_problem(error))
        console.problems(ending.problems[-1:])
        return {}
    only = {options.check_id[0]: [*dict.fromkeys(options.case)]} if options.case else {}
    unlisted: dict[str, Unlisted] = {}

    async def work() -> None:
        files = folder.path / "checks"
        await run_once(project, checks, folder, checks_dir=files, cached=options.cached, only=only)
        unlisted.update(await find_unlisted(project, checks, folder, earlier))

    gc.freeze()  # Spares each later collection a walk through the modules and the checks.
    if number := anyio.run(_until_signalled, work):
        raise _Interrupted(number)

    ending.results = [(check, folder.outcomes[check.id]) for check in checks]
    files = folder.path / "checks"
    records = [
        check_record(check, outcome, files, folder.stems[check.id], folder.digests[check.id])
        for check, outcome in ending.results
    ]
    for record in records:
        if (more := unlisted.get(record.check_id)) and more.failing:
            record.failing_ids = [case.id for case in more.failing]
    times = folder.started, time.time()
    ending.run = run_record(
        folder.path, folder.run_id, project, records, *times, cached=progress.cached
    )
    report: Path | None = folder.path / "report.md"
    late = folder.problems + _warnings(ending.results)
    try:
        folder.complete(checks)
        write_report(folder.path, ending.run, ending.results)
    except OSError as error:
        why = f"Cannot write the report in {folder.path}: {error.strerror}."
        late.append(Problem("error", why))
        report = None
    ending.problems += late
    console.problems(late)
    progress.summarise(ending.run, ending.results, report)
    return unlisted


def _warnings(results: list[tuple[Check, Outcome]]) -> list[Problem]:
    return [
        Problem("warning", warning, check.source_path)
        for check, outcome in results
        for warning in outcome.warnings
    ]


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
