"""Keeps incidents up to date with the runs on disk, and sees their alerts delivered."""

import os
from collections import defaultdict

import anyio
import msgspec
import structlog
from anyio.abc import TaskGroup
from anyio.to_thread import run_sync

from eb_daemon import paths
from eb_daemon.agent_runs.agent_names import agent_key
from eb_daemon.agent_runs.evaluation.definition import definition_of, is_on_runs
from eb_daemon.agent_runs.evaluation.messages import FindIncidents
from eb_daemon.agent_runs.evaluation.pool import RulePool
from eb_daemon.agent_runs.host import ServiceHost
from eb_daemon.agent_runs.incidents import state_file
from eb_daemon.agent_runs.incidents.alerts import alert_targets
from eb_daemon.agent_runs.incidents.tracker import IncidentTracker, masked
from eb_daemon.execution.launcher import Launcher
from eb_daemon.model.check import Check
from eb_daemon.model.errors import RequestError
from eb_daemon.model.problem import Problem
from eb_daemon.model.secrets import Secrets
from eb_daemon.protocol.events import IncidentEvent
from eb_daemon.protocol.run_responses import Incident

log = structlog.get_logger()

_LONGEST_PAUSE_SECONDS = 300


class IncidentMonitor:
    def __init__(self, host: ServiceHost, launcher: Launcher, pool: RulePool) -> None:
        self._host, self._launcher, self._pool = host, launcher, pool
        self._root = str(host.project.root)
        # Before any task can need it, and it is a small file.
        state, warning = state_file.load(self._root)
        self._tracker = IncidentTracker(state)
        self._warn("alerts read", warning, state_file.PATH)
        self._updating: dict[str, anyio.Lock] = defaultdict(anyio.Lock)
        self._saving = anyio.Lock()
        self._followed: dict[str, tuple[object, bool]] = {}
        self._following: set[str] = set()
        self._delivering: set[str] = set()
        self._alerts_queued = anyio.Event()

    def rules(self) -> list[Check]:
        """Those on runs. Bare outputs have no agent, and no order in which to recover."""
        return [check for check in self._host.project.checks if is_on_runs(check.definition)]

    async def current(self) -> list[Incident]:
        await self._update(self.rules())
        return self.known()

    def known(self) -> list[Incident]:
        """As of the last look at the runs."""
        return [
            incident for check in self.rules() for incident in self._tracker.incidents(check.id)
        ]

    async def update_for_submitted(self, agents: set[str | None]) -> None:
        """The runs are stored, so nothing that goes wrong here may be blamed on them."""
        rules = [(check, definition_of(check)) for check in self.rules()]
        keys = set(map(agent_key, agents))
        await self._update_quietly(
            [check for check, r in rules if r.on_submitted_runs and agent_key(r.agent) in keys]
        )

    async def _update_quietly(self, rules: list[Check]) -> None:
        try:
            await self._update(rules)
        except RequestError as error:
            log.warning("incidents not updated", reason=error.message)

    async def _update(self, rules: list[Check]) -> None:
        """Look at the runs on disk now. Raises `RequestError` if the worker fails."""
        for check in rules:
            async with self._updating[check.id]:  # Older results must not follow newer ones.
                project = self._host.project
                request = FindIncidents(self._pool.spec(check), project.config.alerts.resolve_after)
                found = await self._pool.call(project, request)
                if found is None:
                    continue
                targets = alert_targets(project.config.alerts)
                for incident in self._tracker.update(check.id, found, targets):
                    log.info("incident", check=check.id, id=incident.id, state=incident.state)
                    self._host.publish(IncidentEvent(incident=incident))
                if self._tracker.unsaved:
                    self._alerts_queued.set()
        await self._save()

    async def serve(self) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._dispatch_alerts, tasks)
            while True:
                self._follow_changed(tasks)
                await self._host.next_change()

    def _follow_changed(self, tasks: TaskGroup) -> None:
        for check in self.rules():
            progress = self._host.progress_of(check.id)
            if progress is None or check.id in self._following:
                continue
            last_run, state = progress
            # The verdict goes first, unless a log grows so fast that one is always pending.
            pending = state in ("queued", "running")
            version = last_run, check.content, self._host.project.config.alerts
            before, was_pending = self._followed.get(check.id, (version, True))
            self._followed[check.id] = version, pending
            if version != before or (was_pending and not pending):
                self._following.add(check.id)
                tasks.start_soon(self._follow, check, tasks)

    async def _follow(self, check: Check, tasks: TaskGroup) -> None:
        await self._update_quietly([check])
        self._following.remove(check.id)
        self._follow_changed(tasks)

    async def _dispatch_alerts(self, tasks: TaskGroup) -> None:
        while True:
            self._alerts_queued = anyio.Event()
            for key in {alert.target for alert in self._tracker.state.outbox} - self._delivering:
                self._delivering.add(key)
                tasks.start_soon(self._deliver, key)
            await self._alerts_queued.wait()

    async def _deliver(self, key: str) -> None:
        """One target's alerts, in order. A target that is down holds up only itself."""
        pause = 1
        while alert := self._tracker.next_for(key):
            project = self._host.project
            target = alert_targets(project.config.alerts).get(key)
            secrets = Secrets.of(project, os.environ)
            incident = masked(alert.incident, secrets)
            error = target and await target.send(self._launcher, project.root, incident)
            if target is None:  # It has left the config, perhaps only for a moment.
                self._warn(f"alert target {key}", None)
                await self._host.next_change()
            elif error:
                error = secrets.mask(error)
                log.warning("alert not sent", route=target.name, reason=error)
                warning = f"An alert to {target.name} was not sent, and will be retried: {error}"
                self._warn(f"alert target {key}", warning, paths.CONFIG)
                await self._pause(key, pause)
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
            else:
                self._tracker.delivered(alert)
                self._warn(f"alert target {key}", None)
                with anyio.CancelScope(shield=True):  # Else a restart would send it again.
                    await self._save()
                pause = 1
        self._delivering.remove(key)

    async def _pause(self, key: str, seconds: float) -> None:
        with anyio.move_on_after(seconds):
            while key in alert_targets(self._host.project.config.alerts):
                await self._host.next_change()

    async def _save(self) -> None:
        async with self._saving:
            if self._tracker.unsaved:
                self._tracker.unsaved, warning = False, None
                try:
                    secrets = Secrets.of(self._host.project, os.environ)
                    state = msgspec.json.encode(self._tracker.masked_state(secrets))
                    with anyio.CancelScope(shield=True):
                        await run_sync(state_file.save, self._root, state)
                except OSError as error:
                    self._tracker.unsaved = True
                    warning = f"Cannot note alerts ({error.strerror}); a restart may repeat them."
                self._warn("alerts saved", warning, state_file.PATH)

    def _warn(self, topic: str, message: str | None, path: str | None = None) -> None:
        self._host.report(topic, [Problem("warning", message, path)] if message else [])
