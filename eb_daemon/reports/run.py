"""Writing a run's `report.json` and `report.md`."""

from pathlib import Path

from eb_daemon.fs.write import replace_file
from eb_daemon.model.project import Project
from eb_daemon.reports import markdown
from eb_daemon.reports.files import stems
from eb_daemon.reports.json_text import as_json
from eb_daemon.reports.records import RunRecord, check_record, run_record


def write_run_report(
    folder: Path,
    run_id: str,
    project: Project,
    results: markdown.Results,
    started: float,
    completed: float,
    unjudged: int = 0,
) -> None:
    """Score `results` and write their report. `unjudged` checks count, and earn no point."""
    names = stems([*(check.id for check in project.checks), *(check.id for check, _ in results)])
    files = folder / "checks"
    records = [check_record(check, outcome, files, names[check.id]) for check, outcome in results]
    run = run_record(folder, run_id, project, records, started, completed, unjudged)
    write_report(folder, run, results)


def write_report(folder: Path, run: RunRecord, results: markdown.Results) -> None:
    replace_file(folder / "report.md", markdown.render(run, results).encode())
    replace_file(folder / "report.json", as_json(run))
