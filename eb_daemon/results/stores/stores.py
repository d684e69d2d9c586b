"""The stores of entries that one project uses, as its `[cache]` table sets them up."""

from collections.abc import Mapping
from contextlib import suppress

from anyio.to_thread import run_sync

from eb_daemon.model.config import Cache
from eb_daemon.model.outcome import OriginKind
from eb_daemon.model.problem import Problem
from eb_daemon.model.secrets import Secrets
from eb_daemon.results.entry import BadEntry, decode, encode
from eb_daemon.results.stores.answers import AnswerStore
from eb_daemon.results.stores.redaction import redacted
from eb_daemon.results.stores.store import FolderStore
from eb_daemon.results.stores.team import TeamStore
from eb_daemon.results.stores.user_cache import UserCache
from eb_daemon.text import encodable


class Stores:
    def __init__(self, config: Cache, environment: Mapping[str, str]) -> None:
        self.config, self.cache = config, UserCache(environment)
        self.team = TeamStore(config.url, config.write, self.cache) if config.url else None
        self.answers = AnswerStore(self.cache.folder)
        self.folders: dict[OriginKind, FolderStore] = {"machine": self.cache.store}
        """What a look-up reads."""
        if self.team:
            self.folders["team"] = self.team.mirror
        self.secrets = Secrets()
        """Masked in the entries that are sent on, which may be older than the config."""
        self._faults: dict[str, str] = {}
        self._used: set[str] = set()

    @property
    def problems(self) -> list[Problem]:
        said = [*self._faults.copy().values(), *(self.team.warnings if self.team else ())]
        said += [self.answers.fault] if self.answers.fault else []
        return [Problem("warning", encodable(message)) for message in said]

    @property
    def needs_upkeep(self) -> bool:
        return self.cache.has_grown or bool(self.team and self.team.outbox)

    def add(self, key: str, name: str, content: bytes, replaces: tuple[str, ...]) -> bool:
        """Blocks. Returns whether this machine's store took it."""
        self._used.add(name)
        if self.team and self.team.may_write:
            self.team.outbox[key, name] = content
        try:
            self.cache.add(key, name, content, replaces)
        except OSError as error:
            self._faults["write"] = (
                f"Judges' verdicts cannot be stored in {self.cache.folder}: {error.strerror}. "
                "Other checkouts will pay for them again. XDG_CACHE_HOME chooses another place."
            )
            return False
        self._faults.clear()
        return True

    def note_use(self, key: str, name: str) -> None:
        """Blocks. The team's store may have been down, or unknown, when the entry was made."""
        for folder in self.folders.values():
            folder.mark_used(key, name)
        if self.team and self.team.may_write and name not in self._used:
            self._used.add(name)
            with suppress(OSError, BadEntry):
                entry = decode(key, name, content := self.cache.store.read(key, name))
                if (clean := redacted(entry, self.secrets)) == entry:
                    self.team.outbox[key, name] = content
                else:  # As a repeat, it takes the place of the other in both stores.
                    self.add(key, *encode(clean, (name,)), clean.replaces)

    def note_damage(self, path: str, why: str) -> None:
        self._faults["damage"] = f"A stored verdict was passed over, because it {why}: {path}"

    async def upkeep(self) -> None:
        """Send the team what is new, and keep the user's cache folder within its size."""
        if self.team:
            await self.team.send()
        if self.cache.has_grown:
            await run_sync(self.cache.trim, self.config.max_size_mb << 20)
