"""Keeps incidents up to date with the runs on disk, and sees their alerts delivered."""

from collections import defaultdict

import anyio
import msgspec
import structlog
from anyio.abc import TaskGroup
from anyio.to_thread import run_sync

from eb_daemon import locate
from eb_daemon.engine.engine import Engine
from eb_daemon.kinds import kind_of
from eb_daemon.kinds.rules.definition import RuleDefinition
from eb_daemon.kinds.rules.messages import Cluster
from eb_daemon.kinds.rules.pool import RulePool
from eb_daemon.model.check import Check
from eb_daemon.model.problem import Problem
from eb_daemon.model.refusal import Refusal
from eb_daemon.runs import notes_file, store
from eb_daemon.runs.incident import Incident
from eb_daemon.runs.register import Register
from eb_daemon.runs.routes import routes_of

log = structlog.get_logger()

_LONGEST_PAUSE_SECONDS = 300


class Incidents:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._root = str(engine.project.root)
        self._pool = engine.launcher.shared(RulePool)
        # Before any task can need it, and it is a small file.
        notes, warning = notes_file.load(self._root)
        self._register = Register(notes)
        self._warn("alerts read", warning, notes_file.PATH)
        self._updating: dict[str, anyio.Lock] = defaultdict(anyio.Lock)
        self._saving = anyio.Lock()
        self._followed: dict[str, tuple[object, bool]] = {}
        self._following: set[str] = set()
        self._delivering: set[str] = set()
        self._wake = anyio.Event()

    def rules(self) -> list[Check]:
        """Those on runs. Bare outputs have no agent, and no order in which to recover."""
        return [
            check
            for check in self._engine.project.checks
            if isinstance(check.definition, RuleDefinition) and not check.definition.files
        ]

    async def current(self) -> list[Incident]:
        rules = self.rules()
        await self._update(rules)
        return [incident for check in rules for incident in self._register.incidents(check.id)]

    async def update_for_submitted(self, agents: set[str | None]) -> None:
        """The runs are stored, so nothing that goes wrong here may be blamed on them."""
        scopes = {(store.file_of(agent),) for agent in agents}
        await self._update_quietly([c for c in self.rules() if kind_of(c).globs(c) in scopes])

    async def _update_quietly(self, rules: list[Check]) -> None:
        try:
            await self._update(rules)
        except Refusal as refusal:
            log.warning("incidents not updated", reason=refusal.message)

    async def _update(self, rules: list[Check]) -> None:
        """Look at the runs on disk now. Raises `Refusal` if the worker fails."""
        for check in rules:
            async with self._updating[check.id]:  # Older findings must not follow newer ones.
                project = self._engine.project
                question = Cluster(self._pool.spec(check), project.config.alerts.resolve_after)
                findings = await self._pool.ask(project, question)
                if findings is None:
                    continue
                routes = routes_of(project.config.alerts)
                for incident in self._register.update(check.id, findings, routes):
                    log.info("incident", check=check.id, id=incident.id, state=incident.state)
                    self._engine.publish("incident", incident=incident)
                if self._register.unsaved:
                    self._wake.set()
        await self._save()

    async def serve(self) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._post, tasks)
            while True:
                self._follow_changed(tasks)
                await self._engine.next_change()

    def _follow_changed(self, tasks: TaskGroup) -> None:
        for check in self.rules():
            entry = self._engine.checks.entries.get(check.id)
            if entry is None or check.id in self._following:
                continue
            # The verdict goes first, unless a log grows so fast that one is always pending.
            pending = entry.state in ("queued", "running")
            version = entry.last_run, check.content, self._engine.project.config.alerts
            before, was_pending = self._followed.get(check.id, (version, True))
            self._followed[check.id] = version, pending
            if version != before or (was_pending and not pending):
                self._following.add(check.id)
                tasks.start_soon(self._follow, check, tasks)

    async def _follow(self, check: Check, tasks: TaskGroup) -> None:
        await self._update_quietly([check])
        self._following.remove(check.id)
        self._follow_changed(tasks)

    async def _post(self, tasks: TaskGroup) -> None:
        while True:
            self._wake = anyio.Event()
            for key in {alert.route for alert in self._register.notes.outbox} - self._delivering:
                self._delivering.add(key)
                tasks.start_soon(self._deliver, key)
            await self._wake.wait()

    async def _deliver(self, key: str) -> None:
        """One route's alerts, in order. A route that is down holds up only itself."""
        pause = 1
        while alert := self._register.next_for(key):
            project = self._engine.project
            route = routes_of(project.config.alerts).get(key)
            fault = route and await route.send(self._engine.launcher, project.root, alert.incident)
            if route is None:  # It has left the config, perhaps only for a moment.
                self._warn(f"route {key}", None)
                await self._engine.next_change()
            elif fault:
                log.warning("alert not sent", route=route.name, reason=fault)
                warning = f"An alert to {route.name} was not sent, and will be retried: {fault}"
                self._warn(f"route {key}", warning, locate.CONFIG)
                await self._pause(key, pause)
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
            else:
                self._register.delivered(alert)
                self._warn(f"route {key}", None)
                with anyio.CancelScope(shield=True):  # Else a restart would send it again.
                    await self._save()
                pause = 1
        self._delivering.remove(key)

    async def _pause(self, key: str, seconds: float) -> None:
        with anyio.move_on_after(seconds):
            while key in routes_of(self._engine.project.config.alerts):
                await self._engine.next_change()

    async def _save(self) -> None:
        async with self._saving:
            if self._register.unsaved:
                self._register.unsaved, warning = False, None
                try:
                    notes = msgspec.json.encode(self._register.notes)
                    with anyio.CancelScope(shield=True):
                        await run_sync(notes_file.save, self._root, notes)
                except OSError as error:
                    self._register.unsaved = True
                    warning = f"Cannot note alerts ({error.strerror}); a restart may repeat them."
                self._warn("alerts saved", warning, notes_file.PATH)

    def _warn(self, topic: str, message: str | None, path: str | None = None) -> None:
        self._engine.report(topic, [Problem("warning", message, path)] if message else [])
