"""Every check's entry, and how changes, requests and finished runs move it. No I/O."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

import msgspec

from eb_daemon.engine import decisions
from eb_daemon.engine.blame import Writer
from eb_daemon.engine.board import Board
from eb_daemon.engine.decisions import Doubt
from eb_daemon.engine.entry import Entry, Run
from eb_daemon.engine.queue import Queue
from eb_daemon.engine.recording import Recorded, identity_of
from eb_daemon.inputs.ledger import Ledger
from eb_daemon.kinds import kind_of
from eb_daemon.model.problem import Problem
from eb_daemon.model.project import Project
from eb_daemon.model.record import Record

_HOUR = 3600.0
_MAX_ORPHANS = 1000


class Checks:
    def __init__(self, project: Project, board: Board, environment: Mapping[str, str]) -> None:
        self.project = project
        self.entries: dict[str, Entry] = {}
        self.queue = Queue()
        self.orphans: dict[str, Record] = {}
        """Records without a check. A file broken for a minute must not cost a paid verdict."""
        self.alarms: dict[str, float] = {}
        """When each check that waits for a time is to be looked at again."""
        self._board, self._environment = board, environment
        self._dirty: set[str] = set()
        self._problems: list[Problem] = []
        self._automatic_judge_starts: set[float] = set()

    def adopt(self, project: Project, now: float) -> dict[str, Record | None]:
        """Follow a newly loaded project. Returns whose inputs must be tracked anew, with which."""
        settings_changed = project.config != self.project.config
        first = not self.project.checks
        self.project = project
        present = {check.id: check for check in project.checks}
        retrack: dict[str, Record | None] = dict.fromkeys(self.entries.keys() - present.keys())
        for check_id in retrack:
            self._remove(check_id)
        obstacles = []
        for check_id, check in present.items():
            entry = self.entries.get(check_id)
            in_the_way = list(kind_of(check).obstacles(check, project))
            obstacles += in_the_way
            if entry is not None and entry.check is check and not settings_changed:
                continue
            identity = identity_of(check, project, self._environment)
            if entry is None:
                retrack[check_id] = record = self.orphans.pop(check_id, None)
                entry = self.entries[check_id] = Entry(check, identity, record)
                if record and first and entry.paid and record.cause.kind != "requested":
                    self._automatic_judge_starts.add(record.outcome.started)
            elif identity != entry.identity:
                self._changed_outside(entry, now, may_be_writing=False)
            entry.check, entry.identity, entry.obstructed = check, identity, bool(in_the_way)
            self._dirty.add(check_id)
        self._problems = [*project.problems, *obstacles]
        return retrack

    def surplus_orphans(self) -> list[str]:
        surplus = list(self.orphans)[:-_MAX_ORPHANS]
        for check_id in surplus:
            del self.orphans[check_id]
        return surplus

    def note_change(
        self, entry: Entry, paths: set[str], culprit: Writer | None, now: float, *, writing: bool
    ) -> None:
        """`culprit` is a run that may have made the change."""
        self._dirty.add(entry.check.id)
        if len(entry.changed) < 1000:
            entry.changed |= paths
        if culprit is None:
            if len(entry.edited) < 1000:
                entry.edited |= paths
            self._changed_outside(entry, now, may_be_writing=writing)
            return
        if entry.origin is not None and culprit.origin > entry.origin:
            # A later outside change has come down the chain, so this is no loop.
            entry.origin, entry.doubt = culprit.origin, Doubt()
            entry.not_before = now + self._pause(entry)
        if entry.run is None and entry.outdated is None and entry.blamed != culprit.number:
            entry.origin = culprit.origin if entry.origin is None else entry.origin
            entry.blamed = culprit.number
            entry.doubt = Doubt(entry.doubt.reruns + 1)
            entry.not_before = now + self._pause(entry)

    def unlearn_outputs(self, paths: Collection[str]) -> None:
        """These changed with no check running, so they are someone's sources after all."""
        for entry in self.entries.values():
            if entry.record and not entry.record.outputs.isdisjoint(paths):
                outputs = entry.record.outputs.difference(paths)
                entry.record = msgspec.structs.replace(entry.record, outputs=outputs)

    def request(self, entries: Iterable[Entry], last_run: int) -> None:
        for entry in entries:
            entry.requested_after, entry.origin = last_run, None
            entry.doubt, entry.not_before = Doubt(confirming=entry.doubt.confirming), 0.0
            self._dirty.add(entry.check.id)

    def admit(self, entry: Entry, now: float) -> bool:
        """Whether a check that the queue has picked may start. Judges have an hourly budget."""
        if not entry.paid or entry.requested_after is not None:
            return True
        starts = self._automatic_judge_starts
        starts -= {started for started in starts if started <= now - _HOUR}
        if len(starts) < self.project.config.daemon.max_judge_runs_per_hour:
            starts.add(now)
            return True
        entry.over_budget, entry.not_before = True, min(starts) + _HOUR
        self.queue.release(entry.check.id)
        self._dirty.add(entry.check.id)
        return False

    def started(self, entry: Entry, run: Run) -> None:
        run.origin = entry.origin = entry.origin or run.number
        entry.run, entry.over_budget = run, False
        entry.changed_before, entry.changed = frozenset(entry.changed), set()
        self._dirty.add(entry.check.id)

    def ended(self, run: Run, recorded: Recorded | None, now: float) -> None:
        """`recorded` is `None` for a cancelled run."""
        check_id = run.job.check.id
        self.queue.release(check_id)
        entry = self.entries.get(check_id)
        if entry is None or entry.run is not run:
            return
        self._dirty.add(check_id)
        entry.run = None
        if recorded is None:
            entry.cancellations += 1
            entry.changed |= entry.changed_before
            return
        entry.record, entry.cached, entry.cancellations = recorded.record, False, 0
        entry.last_run = run.number
        entry.changed = set(recorded.unsettled)
        entry.doubt = recorded.doubt
        if run.outrun and recorded.unsettled:
            entry.doubt = replace(recorded.doubt, reruns=0, confirming=None)
            entry.overtaken()
        if not recorded.unsettled or entry.doubt.parked:
            entry.edited.clear()
        entry.not_before = now + self._pause(entry)
        if entry.requested_after is not None:
            answered = run.number > entry.requested_after
            if entry.paid:
                # A judge that was already running when asked is not paid for twice.
                answered |= not recorded.unsettled and run.identity == entry.identity
            elif recorded.unsettled and not run.outrun and not entry.doubt.parked:
                answered = False
            if answered:
                entry.requested_after = None

    def ring_alarms(self, now: float) -> None:
        for check_id in [i for i, at in self.alarms.items() if at <= now]:
            self._dirty.add(check_id)

    def publish(self, ledger: Ledger, now: float) -> bool:
        """Work out the state of each entry that was touched, and tell the board and the queue."""
        dirty = [self.entries[i] for i in self._dirty if i in self.entries]
        removed = self._dirty - self.entries.keys()
        self._dirty.clear()
        self._board.threshold = self.project.config.core.pass_threshold
        # Bad news first, so that a client never passes through a green that was not.
        if any(problem.severity == "error" for problem in self._problems):
            self._board.report("project", self._problems)
        for entry in sorted(dirty, key=lambda entry: entry.check.source_path):
            self._review(entry, ledger, now)
            if entry.state == "queued":
                self.queue.put(entry.ticket())
            else:
                self.queue.withdraw(entry.check.id)
            self._board.report(f"check {entry.check.id}", self._warnings(entry))
            self._board.show(entry.verdict())
        for check_id in sorted(removed):
            self._board.report(f"check {check_id}", [])
            self._board.remove(check_id)
        self._board.report("project", self._problems)
        return bool(dirty or removed)

    def _review(self, entry: Entry, ledger: Ledger, now: float) -> None:
        root, max_age = str(self.project.root), entry.check.definition.max_age_seconds
        cause = decisions.why_outdated(
            entry.record, entry.identity, ledger.fingerprint, max_age=max_age, now=now, root=root
        )
        if cause is None and entry.run is None:
            entry.changed.clear()
        elif cause is not None and cause.kind == "changed" and entry.changed:
            cause = decisions.changed(entry.changed, root)
        elif cause is not None and cause.kind == "expired":
            entry.overtaken()
        entry.outdated = cause
        entry.over_budget &= now < entry.not_before
        alarm = entry.not_before if cause and entry.not_before > now else None
        if entry.record and cause is None:
            alarm = decisions.expiry(entry.record, max_age)
        if entry.state == "queued" and entry.not_before > now:
            alarm = entry.not_before
        if alarm is None:
            self.alarms.pop(entry.check.id, None)
        else:
            self.alarms[entry.check.id] = alarm

    def _warnings(self, entry: Entry) -> list[Problem]:
        check, messages = entry.check, []
        if entry.state == "stale" and entry.doubt.parked and not check.definition.manual:
            messages.append(
                f"'{check.id}' is parked: {next(iter(entry.cause.paths), 'an input')} keeps "
                "changing when checks run. Write it to the check's output_dir or add it to "
                f"[daemon] ignore. `eb-client run {check.id}` tries again."
            )
        elif entry.state == "stale" and entry.over_budget:
            messages.append(
                f"'{check.id}' waits: judges have used up [daemon] max_judge_runs_per_hour. "
                f"`eb-client run {check.id}` runs it now."
            )
        if entry.record is not None:
            messages += entry.record.outcome.warnings
        return [Problem("warning", message, check.source_path) for message in messages]

    def _changed_outside(self, entry: Entry, now: float, *, may_be_writing: bool) -> None:
        entry.doubt, entry.origin, entry.over_budget = Doubt(), None, False
        entry.not_before = now + self._pause(entry)
        if entry.run is None:
            entry.overtaken()
            return
        entry.run.outrun = True
        if decisions.may_cancel(
            paid=entry.paid, cancellations=entry.cancellations, may_be_writing=may_be_writing
        ):
            entry.run.cancel()

    def _pause(self, entry: Entry) -> float:
        return self.project.config.daemon.judge_quiet_seconds if entry.paid else entry.doubt.pause

    def _remove(self, check_id: str) -> None:
        entry = self.entries.pop(check_id)
        if entry.run is not None and not entry.paid:
            entry.run.cancel()
        if entry.record is not None:
            self.orphans[check_id] = entry.record
        self.queue.withdraw(check_id)
        self.alarms.pop(check_id, None)
        self._dirty.add(check_id)
