"""The report of the current verdicts, in `results/live/`. Every method that writes blocks."""

import os
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from eb_daemon import paths
from eb_daemon.engine.execution import empty_folder
from eb_daemon.model.case import case_id_of, check_id_of
from eb_daemon.model.check import Check
from eb_daemon.model.outcome import Outcome
from eb_daemon.model.project import Project
from eb_daemon.model.secrets import Secrets
from eb_daemon.reports.files import (
    remove_check_files,
    stems,
    write_case_files,
    write_check_files,
)
from eb_daemon.reports.names import case_stem
from eb_daemon.reports.run import write_run_report
from eb_daemon.text import encodable

Results = Sequence[tuple[Check, Outcome]]


class LiveReport:
    """Writes nothing while the state folder is missing: the project may be on its way out."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._stems: dict[str, str] = {}
        self._filed: dict[str, Outcome] = {}
        self._masked: dict[str, tuple[Outcome, Outcome]] = {}
        """Each check's outcome as it was given, and with `_secrets` masked."""
        self._gone: set[str] = set()
        """The cases whose files are still to be removed."""
        self._pruning = threading.Lock()
        self._secrets = Secrets()
        self._path: Path | None = None
        self._started = time.time()

    @property
    def is_missing(self) -> bool:
        return self._path is not None and not os.path.exists(self._path)

    def name_files(self, project: Project) -> None:
        self._stems = stems(check.id for check in project.checks)

    def forget_files(self) -> None:
        """Have the next `replace` write every check's files again."""
        self._filed.clear()

    def drop(self, name: str) -> None:
        """A task has gone. Does no I/O."""
        self._gone.add(name)

    def output_dir(self, project: Project, check: Check) -> Path | None:
        """The emptied folder for the artifacts of a check or a case, unless the disk refuses."""
        with suppress(OSError):
            folder = self._checks_dir(project) / self._stems[check.id]
            if check.case:
                with self._pruning:
                    self._gone.discard(check.name)
                folder.mkdir(exist_ok=True)
                folder /= case_stem(check.case.id)
            empty_folder(folder)
            return folder
        return None

    def write_outcome(self, project: Project, check: Check, outcome: Outcome) -> None:
        """Write its own files. For a check, `replace` tries again on failure, and raises."""
        with suppress(Exception):
            folder = self._checks_dir(project)
            if check.case:
                (folder / self._stems[check.id]).mkdir(exist_ok=True)
                write_case_files(folder / self._stems[check.id], check.case.id, outcome)
            else:
                self._file(folder, check, outcome)

    def adopt(self, project: Project, check: Check, outcome: Outcome) -> Outcome:
        """Put a cached outcome in the place of the last run's files and artifacts."""
        folder = self.output_dir(project, check)
        outcome = Secrets.of(project, os.environ).mask_outcome(outcome)
        if "raw_response_path" in outcome.details:
            path = encodable(f"{folder}.stdout.txt") if folder and outcome.stdout else None
            outcome = replace(outcome, details={**outcome.details, "raw_response_path": path})
        self.write_outcome(project, check, outcome)
        return outcome

    def replace(self, project: Project, results: Results) -> None:
        self._path = project.output_dir / "live" / "report.json"
        try:
            self._write(project, self._without_secrets(project, results))
        except Exception:
            # No report is better than one that may say `passed` of what now fails.
            for path in (self._path, self._path.with_suffix(".md")):
                with suppress(OSError):
                    path.unlink()
            raise

    def _without_secrets(self, project: Project, results: Results) -> Results:
        """An outcome is masked as its run ends, but it may be older than the config."""
        if (secrets := Secrets.of(project, os.environ)) != self._secrets:
            self._secrets, self._masked = secrets, {}
        if not secrets.forms:
            return results
        before, self._masked = self._masked, {}
        for check, outcome in results:
            known = before.get(check.id)
            if known is None or known[0] is not outcome:
                masked = secrets.mask_outcome(outcome)
                known = outcome, outcome if masked == outcome else masked
            self._masked[check.id] = known
        return [(check, self._masked[check.id][1]) for check, _ in results]

    def _checks_dir(self, project: Project) -> Path:
        os.stat(self._root / paths.STATE)
        folder = project.output_dir / "live" / "checks"
        if not folder.is_dir():
            for level in (project.output_dir, folder.parent):
                paths.make_ignored_folder(str(level), str(self._root))
            folder.mkdir(exist_ok=True)
            self._filed.clear()
        return folder

    def _file(self, folder: Path, check: Check, outcome: Outcome) -> None:
        write_check_files(folder, self._stems[check.id], check, outcome)
        self._filed[check.id] = outcome

    def _write(self, project: Project, results: Results) -> None:
        folder, names = self._checks_dir(project), self._stems
        for check, outcome in results:
            if check.id in names and self._filed.get(check.id) is not outcome:
                self._file(folder, check, outcome)
        for check_id in set(self._filed) - names.keys():
            self._filed.pop(check_id, None)
        on_disk = {name.partition(".")[0] for name in os.listdir(folder)}
        for stem in on_disk - {"", *self._stems.values()}:
            remove_check_files(folder, stem)
        for name in self._gone.copy():
            with self._pruning:
                case_id, stem = case_id_of(name), names.get(check_id_of(name), "")
                if name in self._gone and stem and case_id is not None:
                    remove_check_files(folder / stem, case_stem(case_id))
                self._gone.discard(name)
        unjudged = len(project.checks) - len(results)
        write_run_report(
            folder.parent, "live", project, results, self._started, time.time(), unjudged
        )
