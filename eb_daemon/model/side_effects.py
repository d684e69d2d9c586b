"""What a run did besides reading, and what makes it unsafe or costly to run again unasked."""

import msgspec


class Server(msgspec.Struct, frozen=True):
    """One that a run connected to, and did not start."""

    address: str
    is_here: bool
    """It is on this machine, so it may be serving the project's code."""
    reaches_out: bool
    """It is on another machine, or is a proxy. Someone may be paying for each request."""


class Fixer(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The evidence that a check rewrites its user's files. Paths are as users see them."""

    rewrote: tuple[str, ...] = ()
    """Files that git tracks, and that it read first."""
    copy: str = ""
    """The file or folder that keeps what they held before."""
    command: str = ""
    """In words: a command that it starts, and that is known to fix what it finds."""
    sources: tuple[str, ...] = ()
    """The files that decide on that command and its settings."""
    suffixes: tuple[str, ...] = ()
    """Of the files that the command handles."""
    spared: tuple[str, ...] = ()
    """Edited files for whose sake the command was not allowed to start."""
    script: str = ""
    """A digest of the script that did it."""


class SideEffects(msgspec.Struct, frozen=True, omit_defaults=True):
    servers: tuple[Server, ...] = ()
    fixer: Fixer | None = None

    @property
    def reaches_out(self) -> bool:
        return any(server.reaches_out for server in self.servers)


NO_SIDE_EFFECTS = SideEffects()


class Ledger(msgspec.Struct):
    """What must outlast the daemon so that a restart spends nothing and rewrites nothing."""

    metered_starts: list[float] = []
    """When the metered runs that nobody asked for began."""
    side_effects: dict[str, SideEffects] = {}
    """By check, from runs that were cancelled too."""
