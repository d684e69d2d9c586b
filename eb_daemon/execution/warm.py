"""A few interpreters that have loaded their imports and wait to be forked."""

from collections import Counter
from dataclasses import dataclass

from eb_daemon.execution.command import Command
from eb_daemon.execution.launcher import Launcher
from eb_daemon.execution.server import ForkServer

MAX_WARM = 4


@dataclass
class _Warm:
    server: ForkServer
    setup: tuple[object, ...]
    preload: frozenset[str]


class WarmInterpreters:
    def __init__(self, launcher: Launcher) -> None:
        self._adopts_orphans, self._lock = launcher.adopts_orphans, launcher.lock
        self._warm: list[_Warm] = []
        """The one used longest ago comes first."""
        self._retired: list[ForkServer] = []
        self._made_do: Counter[frozenset[str]] = Counter()
        self._unfit: tuple[object, ...] | None = None

    async def acquire(
        self,
        command: Command,
        startup: object,
        *,
        traced: bool,
        preload: frozenset[str],
    ) -> ForkServer | None:
        """A server that has imported nothing beyond `preload`, or `None` for a cold start.

        `startup` is another whenever a warm interpreter no longer equals a newly started one.
        """
        setup = (command.argv[0], startup, command.cwd, command.environment.get("PATH"), traced)
        if setup == self._unfit:
            return None
        self._retire([w for w in self._warm if w.setup != setup or not w.server.alive])
        chosen = self._reusable(preload)
        if chosen is None:
            self._retire(self._warm[: 1 - MAX_WARM])
            server = ForkServer(
                command.argv[:1],
                command.cwd,
                command.environment,
                traced=traced,
                preload=sorted(preload),
                adopts_orphans=self._adopts_orphans,
                lock=self._lock,
            )
            chosen = _Warm(server, setup, preload)
        else:
            self._warm.remove(chosen)
        self._warm.append(chosen)

        # Counted as a run while we wait, or another task could retire and close it meanwhile.
        chosen.server.runs += 1
        try:
            while idle := next((server for server in self._retired if not server.runs), None):
                self._retired.remove(idle)
                await idle.aclose()
            if await chosen.server.started_cleanly():
                return chosen.server
        finally:
            chosen.server.runs -= 1
        self._unfit = setup
        return None

    async def aclose(self) -> None:
        self._retire(self._warm[:])
        while self._retired:
            await self._retired.pop().aclose()

    def _reusable(self, preload: frozenset[str]) -> _Warm | None:
        fitting = [warm for warm in self._warm if warm.preload <= preload]
        best = max(fitting, key=lambda warm: len(warm.preload), default=None)
        if best is None or best.preload == preload:
            return best
        # A partial match will do for imports seen for the first time. Seen again, they earn a
        # server of their own.
        if len(self._made_do) > 1000:
            self._made_do.clear()
        self._made_do[preload] += 1
        if self._made_do[preload] > 1:
            del self._made_do[preload]
            return None
        return best

    def _retire(self, outgoing: list[_Warm]) -> None:
        for warm in outgoing:
            self._warm.remove(warm)
            self._retired.append(warm.server)
