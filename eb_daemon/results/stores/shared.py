"""A folder of entries as a store: this machine's, or the mirror of the team's."""

from contextlib import suppress
from dataclasses import dataclass

from eb_daemon.model.outcome import OriginKind
from eb_daemon.results.action import Action
from eb_daemon.results.conversion import SharedResult, result_of
from eb_daemon.results.entry import MAX_PER_KEY, BadEntry, Entry, decode
from eb_daemon.results.manifest import Candidate
from eb_daemon.results.stores.stores import Stores


@dataclass(eq=False, slots=True)
class _Listed(Candidate):
    """Its entry is read again whenever it may hold."""

    store: "SharedStore"

    def read(self, action: Action) -> SharedResult | None:
        if (entry := self.store.read(action, self.entry)) is None:
            return None
        self.status, self.replaces = entry.status, entry.replaces
        return result_of(entry, self.store.origin, action, self.store.root)


class SharedStore:
    def __init__(self, stores: Stores, origin: OriginKind, root: str) -> None:
        self.origin, self.root = origin, root
        self._stores, self._folder = stores, stores.folders[origin]
        self._listed: dict[str, list[Candidate]] = {}

    def candidates(self, action: Action) -> list[Candidate]:
        known = {each.entry: each for each in self._listed.pop(action.check.name, ())}
        names = []
        with suppress(OSError):  # Storing there fails too, and says why.
            names = self._folder.names(action.shared_key) if action.shared_key else []
        if found := [known.get(name) or _Listed(self, entry=name) for name in names[:MAX_PER_KEY]]:
            self._listed[action.check.name] = found
        return found

    def read(self, action: Action, name: str) -> Entry | None:
        folder, key = self._folder, action.shared_key
        assert key is not None
        try:
            return decode(key, name, folder.read(key, name))
        except FileNotFoundError:
            return None
        except (OSError, BadEntry) as fault:
            why = f"cannot be read ({fault.strerror})" if isinstance(fault, OSError) else str(fault)
            self._stores.note_damage(f"{folder.folder_of(key)}/{name}", why)
            if isinstance(fault, BadEntry):
                with suppress(OSError):
                    folder.remove(key, name)
            return None

    def release(self, name: str, if_only: str | None = None) -> None:
        """Drop what is known of a case's entries; with `if_only`, if that is its only one."""
        if if_only is None or all(each.entry == if_only for each in self._listed.get(name, ())):
            self._listed.pop(name, None)


def shared_stores(stores: Stores, root: str) -> list[SharedStore]:
    return [SharedStore(stores, origin, root) for origin in stores.folders]
