"""What the service needs from the daemon that mounts it. The engine provides all of it."""

from collections.abc import Iterable
from typing import Protocol

from eb_daemon.model.cause import State
from eb_daemon.model.problem import Problem
from eb_daemon.model.project import Project
from eb_daemon.protocol.events import Event


class ServiceHost(Protocol):
    @property
    def project(self) -> Project: ...

    async def sync(self) -> None:
        """Return once every write that finished before the call has been taken into account."""

    async def next_change(self) -> None:
        """Return after the next event that is published."""

    def mark_dirty(self, paths: Iterable[str]) -> None:
        """These paths may have changed."""

    def progress_of(self, check_id: str) -> tuple[int, State] | None:
        """The number of the check's latest run, and its state. `None` if there is no such check."""

    def publish(self, event: Event) -> None:
        """Send an event to subscribers."""

    def report(self, topic: str, problems: list[Problem]) -> None:
        """Replace the problems that were last reported under `topic`."""
