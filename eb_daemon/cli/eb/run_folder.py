"""The folder of one `eb run`, which gets each check's and each case's files as they end."""

import os
import time
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress

from eb_daemon.cli.eb.progress import Progress
from eb_daemon.model.case import Case
from eb_daemon.model.check import Check
from eb_daemon.model.outcome import Outcome
from eb_daemon.model.problem import Problem
from eb_daemon.model.project import Project
from eb_daemon.model.secrets import Secrets
from eb_daemon.model.tally import Tally
from eb_daemon.paths import make_ignored_folder, make_our_folders_private
from eb_daemon.reports.digest import definition_digest
from eb_daemon.reports.files import stems, write_case_files, write_check_files


class RunFolder:
    """It is the `Listener` of the run, and passes on what it hears to `progress`."""

    def __init__(
        self, project: Project, checks: Sequence[Check], options: Namespace, progress: Progress
    ) -> None:
        """Raises `OSError`."""
        self.started = time.time()
        moment = time.strftime("%Y%m%d_%H%M%S", time.gmtime(self.started))
        self.run_id = f"{moment}_{os.urandom(4).hex()}"
        self._project, self._is_flat, self._progress = project, options.flat_output, progress
        if self._is_flat:
            self._require_empty()
        self._make()
        # Taken first, since a check may rewrite a script.
        self.digests = {check.id: definition_digest(check) for check in checks}
        self.stems = stems(check.id for check in checks)
        self.outcomes: dict[str, Outcome] = {}
        self.rows: dict[str, dict[Case, Outcome]] = {
            source: {} for check in checks if (source := check.definition.answers_of)
        }
        """Of each dataset that another check judges."""
        self.problems: list[Problem] = []
        self._secrets = Secrets.of(project, os.environ)

    def start(self, check: Check) -> None:
        self._progress.start(check)
        with suppress(OSError):  # The check then ends as an error that names the cause.
            self._restore()

    def finish_case(self, case: Check, outcome: Outcome, cached: bool, tally: Tally) -> None:
        assert case.case is not None
        if case.id in self.rows:
            self.rows[case.id][case.case] = outcome
        outcome, folder = self._masked(outcome, cached), self.path / "checks" / self.stems[case.id]
        self._progress.finish_case(case, outcome, tally)
        with suppress(OSError):  # The report has its reason, and says why nothing can be written.
            folder.mkdir(exist_ok=True)
            write_case_files(folder, case.case.id, outcome)

    def finish(self, check: Check, outcome: Outcome, cached: bool) -> None:
        self.outcomes[check.id] = outcome = self._masked(outcome, cached or bool(outcome.cases))
        self._progress.finish(check, outcome, cached)
        with suppress(OSError):  # Tried again, and reported, by `complete`.
            self._save(check)

    def note(self, problems: list[Problem]) -> None:
        self.problems += problems

    def complete(self, checks: Sequence[Check]) -> None:
        """Raises `OSError`."""
        self._restore()
        for check in checks:
            if not (self.path / "checks" / f"{self.stems[check.id]}.json").exists():
                self._save(check)

    def _masked(self, outcome: Outcome, is_stored: bool) -> Outcome:
        """A stored outcome may be older than the config."""
        return self._secrets.mask_outcome(outcome) if is_stored else outcome

    def _save(self, check: Check) -> None:
        stem, digest = self.stems[check.id], self.digests[check.id]
        write_check_files(self.path / "checks", stem, check, self.outcomes[check.id], digest)

    def _restore(self) -> None:
        """A check that runs `git clean` takes the run's folder with it."""
        if not (self.path / "checks").is_dir():
            self._make()

    def _make(self) -> None:
        folder, root = self._project.output_dir, str(self._project.root)
        if not self._is_flat:
            make_ignored_folder(str(folder), root)
            folder /= self.run_id
        (folder / "checks").mkdir(parents=True)
        make_our_folders_private(root)
        self.path = folder.resolve()

    def _require_empty(self) -> None:
        folder = self._project.output_dir
        if folder.is_symlink():
            raise OSError(0, "--flat-output needs a real folder, and this is a link", str(folder))
        if folder.exists() and os.listdir(folder):
            why = "--flat-output needs an empty folder, and this is not empty"
            raise OSError(0, why, str(folder))
