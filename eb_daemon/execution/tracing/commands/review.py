"""Looks at each command that a run is about to start, and may refuse it. Blocks."""

import os
import subprocess
from collections.abc import Collection, Sequence

from eb_daemon.execution.tracing.bytecode import PREFIX_VARIABLE, remove_bytecode_of
from eb_daemon.execution.tracing.commands.clients import servers_of
from eb_daemon.execution.tracing.commands.expand import Invocation
from eb_daemon.execution.tracing.commands.fixers import Fix, fix_by
from eb_daemon.execution.tracing.connections import Address
from eb_daemon.model.side_effects import Fixer
from eb_daemon.paths import HOME, display_path

_MOST_NAMED = 20


class CommandReview:
    def __init__(self, root: str) -> None:
        self.is_unasked = False
        """Then no fixer may start if it could meet an edit that git does not have."""
        self.fixer: Fixer | None = None
        self.has_refused = False
        self.servers: set[Address] = set()
        self.seen: dict[Invocation, None] = {}
        self.unfollowed: list[Invocation] = []
        """Those that are no Python which reports for itself."""
        self.changed: Collection[str] = ()
        """The files whose changes led to the run."""
        self._root = root
        self._cleared: set[str] = set()

    def prepare_for_unfollowed(self, commands: Sequence[Invocation]) -> None:
        self.unfollowed += commands
        for command in commands:
            named = command.variables.get(PREFIX_VARIABLE)
            if named and (prefix := command.path(named)) not in self._cleared:
                self._cleared.add(prefix)
                remove_bytecode_of(self.changed, prefix)

    def fixes_in(self, commands: Sequence[Invocation]) -> list[Fix]:
        """Quick. If there are any, `permits` decides."""
        self.seen |= dict.fromkeys(commands)
        self.servers.update(address for command in commands for address in servers_of(command))
        return list(filter(None, map(fix_by, commands)))

    def permits(self, fixes: list[Fix]) -> bool:
        for fix in filter(self._reaches_sources, fixes):
            edited = self._files(fix, [self._root], "--modified") if self.is_unasked else []
            spared = tuple(sorted(set(edited or ()))[:_MOST_NAMED])
            sources = tuple(display_path(path, self._root) for path in fix.sources)
            self.fixer = Fixer(
                command=self._describe(fix), sources=sources, suffixes=fix.suffixes, spared=spared
            )
            # Among other commands it may start much later, when there is an edit.
            if self.is_unasked and (edited != [] or not fix.is_alone):
                self.has_refused = True
                return False
        return True

    def _reaches_sources(self, fix: Fix) -> bool:
        root = self._root
        targets = [
            root if (root + "/").startswith(target.rstrip("/") + "/") else target
            for target in map(os.path.realpath, fix.targets)
        ]
        inside = [target for target in targets if (target + "/").startswith(root + "/")]
        inside = [target for target in inside if not target.startswith(f"{root}/{HOME}/")]
        return bool(inside) and self._files(fix, inside, "--cached") != []

    def _files(self, fix: Fix, targets: list[str], tracked: str) -> list[str] | None:
        """The tool's files among these and the new ones that git sees. `None` if it cannot say."""
        listing = ("ls-files", "-z", tracked, "--others", "--exclude-standard")
        try:
            done = subprocess.run(
                ("git", "--literal-pathspecs", *listing, "--", *targets),
                cwd=self._root,
                stdin=subprocess.DEVNULL,
                capture_output=True,
            )
        except OSError:
            return None
        if done.returncode:
            return None
        names = (display_path(name, "\0") for name in os.fsdecode(done.stdout).split("\0")[:-1])
        return [
            name
            for name in names
            if name.endswith(fix.suffixes) and not name.startswith(f"{HOME}/")
        ]

    def _describe(self, fix: Fix) -> str:
        if fix.config:
            return f"`{fix.tool}` with `{fix.flag}` in {display_path(fix.config, self._root)}"
        return f"`{f'{fix.tool} {fix.flag}'.strip()}`"
