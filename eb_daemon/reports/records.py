"""The fields of `report.json`, which are eval-banana's, and how a run is scored."""

import os
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
from msgspec import UNSET, UnsetType
from msgspec.structs import asdict

from eb_daemon import scoring, usage
from eb_daemon.model.case import CaseCounts
from eb_daemon.model.check import Check
from eb_daemon.model.outcome import CaseVerdict, Outcome, Result
from eb_daemon.model.project import Project
from eb_daemon.model.verdict import Origin, origin_of
from eb_daemon.reports.digest import definition_digest
from eb_daemon.reports.names import case_stem

TAIL_CHARACTERS = 2000
_FAILING = ("failed", "error")


class FailingCase(CaseVerdict, frozen=True, gc=False):
    stdout_path: str | None = None
    stderr_path: str | None = None
    """From the run's folder, if it printed anything."""


class CheckRecord(msgspec.Struct, kw_only=True):
    check_id: str
    check_type: str
    check_definition_sha256: str
    description: str
    source_path: str
    tags: tuple[str, ...]
    status: Result
    score: int
    started_at: str
    completed_at: str
    duration_ms: int
    reason: str | None
    error_detail: str | None
    stdout: str
    stderr: str
    exit_code: int | None
    details: dict[str, Any]
    origin: Origin
    case_counts: CaseCounts | UnsetType = UNSET
    cases: list[CaseVerdict] | UnsetType = UNSET
    """These three are our own."""
    failing_ids: list[str] | UnsetType = UNSET
    """So is this: all the cases that do not pass, where `cases` has only some of them."""


class RunRecord(msgspec.Struct, kw_only=True):
    schema_version: int = 1
    run_id: str
    project_root: str
    output_dir: str
    started_at: str
    completed_at: str
    duration_ms: int
    total_checks: int
    passed_checks: int
    failed_checks: int
    errored_checks: int
    points_earned: int
    total_points: int
    percentage: float
    pass_threshold: float
    meets_threshold: bool
    run_passed: bool
    tokens: int | UnsetType = UNSET
    cost_usd: float | UnsetType = UNSET
    """Sums over the judges that ran, where their agent reported them. These two are our own."""
    checks: list[CheckRecord]

    @property
    def spent(self) -> str:
        amounts = {"tokens": self.tokens, "cost_usd": self.cost_usd}
        return usage.phrase({name: n for name, n in amounts.items() if n is not UNSET})


def check_record(
    check: Check, outcome: Outcome, checks_dir: Path, stem: str, digest: str | None = None
) -> CheckRecord:
    details = outcome.details
    if "raw_response_path" in details:
        # Relative to the run's folder, so it also holds for an outcome from the cache.
        response = f"checks/{stem}.stdout.txt" if outcome.stdout else None
        details = {**details, "raw_response_path": response}
    return CheckRecord(
        check_id=check.id,
        check_type=check.definition.type,
        check_definition_sha256=digest or definition_digest(check),
        description=check.definition.description,
        source_path=_path_text(check.path),
        tags=check.definition.tags,
        status=outcome.status,
        score=int(outcome.status == "passed"),
        started_at=iso_time(outcome.started),
        completed_at=iso_time(outcome.ended),
        duration_ms=outcome.duration_ms,
        reason=outcome.reason,
        error_detail=outcome.error_detail,
        stdout=tail(outcome.stdout, f"checks/{stem}.stdout.txt"),
        stderr=tail(outcome.stderr, f"checks/{stem}.stderr.txt"),
        exit_code=outcome.exit_code,
        details=details,
        origin=origin_of(outcome),
        case_counts=outcome.counts or UNSET,
        cases=_failures_first(outcome.cases, checks_dir, stem) if outcome.counts else UNSET,
    )


def _failures_first(cases: Sequence[CaseVerdict], checks_dir: Path, stem: str) -> list[CaseVerdict]:
    failing = [case for case in cases if case.status in _FAILING]
    if not failing:
        return list(cases)
    failing.sort(key=lambda case: case.status != "error")
    files: set[str] = set()
    with suppress(OSError):
        files.update(os.listdir(checks_dir / stem))

    def with_paths(case: CaseVerdict) -> FailingCase:
        name = case_stem(case.id) if files else ""
        stdout, stderr = (
            f"checks/{stem}/{file}" if file in files else None
            for file in (f"{name}.stdout.txt", f"{name}.stderr.txt")
        )
        return FailingCase(**asdict(case), stdout_path=stdout, stderr_path=stderr)

    return [*map(with_paths, failing), *(case for case in cases if case.status not in _FAILING)]


def run_record(
    folder: Path,
    run_id: str,
    project: Project,
    checks: Sequence[CheckRecord],
    started: float,
    completed: float,
    unjudged: int = 0,
    cached: Collection[str] = (),
) -> RunRecord:
    counts = Counter(check.status for check in checks)
    total = len(checks) + unjudged
    threshold = project.config.core.pass_threshold
    return RunRecord(
        run_id=run_id,
        project_root=_path_text(project.root),
        output_dir=_path_text(folder),
        started_at=iso_time(started),
        completed_at=iso_time(completed),
        duration_ms=max(0, int((completed - started) * 1000)),
        total_checks=total,
        passed_checks=counts["passed"],
        failed_checks=counts["failed"],
        errored_checks=counts["error"],
        points_earned=counts["passed"],
        total_points=total,
        percentage=scoring.percentage(counts["passed"], total),
        pass_threshold=threshold,
        meets_threshold=scoring.meets_threshold(counts["passed"], total, threshold),
        run_passed=scoring.run_passed(counts["passed"], total, threshold, errors=counts["error"]),
        checks=list(checks),
        **usage.total(check.details for check in checks if check.check_id not in cached),
    )


def iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="microseconds")


def _path_text(path: Path) -> str:
    return os.fsencode(path).decode("utf-8", "backslashreplace")


def tail(text: str, whole: str) -> str:
    if len(text) <= TAIL_CHARACTERS:
        return text
    notice = f"[only the last {TAIL_CHARACTERS} characters are shown; the rest is in {whole}]"
    return f"{notice}\n{text[-TAIL_CHARACTERS:]}"
