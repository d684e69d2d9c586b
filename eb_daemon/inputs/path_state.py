"""What was last seen at one path."""

import errno
import os
import stat
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from eb_daemon.fs.git import is_index
from eb_daemon.fs.listing import list_folder, listed_type
from eb_daemon.fs.read import digest, read_bytes
from eb_daemon.fs.stat import LARGE_FILE_BYTES, Info, Signature, is_racy, latest_change, signature
from eb_daemon.inputs.content import content_fingerprint, index_fingerprint
from eb_daemon.inputs.few import Few
from eb_daemon.model.interned import shared
from eb_daemon.model.record import Input
from eb_daemon.paths import folded

if TYPE_CHECKING:
    from eb_daemon.inputs.source import Source

ABSENT = "absent"
"""How the fingerprint of a path begins when nothing is there."""
_NO_ENTRIES: Mapping[str, str] = {}
_FEW_ENTRIES, _MANY_ENTRIES = 20, 500


class PathState:
    """Content and entries are read when first asked for, and kept while the signature holds."""

    __slots__ = (
        *("_content", "_entries", "_is_listed", "_modules", "_permissions", "changed_at"),
        *("_source", "inputs", "path", "racy", "signature"),
    )

    def __init__(self, path: str) -> None:
        self.path = path
        self.inputs: Few[Input] = ()
        """Those whose fingerprints are made from this."""
        self.signature: Info | int | None = None
        """An error number when there is nothing to see."""
        self.racy = False
        self.changed_at = 0
        """No change came later than this, in nanoseconds since the epoch."""
        self._permissions = ""
        self._content: str | None = None
        self._source: tuple[str, Source] | None = None
        self._entries: Mapping[str, str] = _NO_ENTRIES
        self._is_listed = False
        self._modules: dict[str, list[str]] | None = None
        self.refresh()

    def refresh(self) -> bool:
        """Stat it again. Returns whether fingerprints made from this have to be made anew."""
        info, seen = self._stat()
        if seen == self.signature and not self.racy:
            return False
        now = time.time_ns()
        if seen != self.signature:
            # A file that comes with a renamed folder keeps its old times.
            replaced = self.signature is not None and (
                info is None or self.info is None or info.st_ino != self.info.st_ino
            )
            self.changed_at = now if replaced else latest_change(info, now) if info else 0
        earlier = self._content if seen == self.signature else None
        self.signature = seen if isinstance(seen, int) else Info(*seen)
        if info is not None:
            self._permissions = _permissions(info)
        self.racy = info is not None and is_racy(info, now)
        self._content, self._is_listed = None, False
        if earlier is not None:
            if earlier == self.content():
                self._content = earlier  # Records have this very string.
            else:
                self.changed_at = time.time_ns()  # A write that left no mark on the file's times.
        return True

    def refresh_entries(self, names: Iterable[str]) -> bool:
        """`refresh`, for a folder in which `names` were seen to change.

        In a large one it looks only at those, and leaves the rest to the next `refresh`.
        """
        if len(self._entries) < _MANY_ENTRIES or not self._is_listed or (old := self.info) is None:
            return self.refresh()
        types = {name: listed_type(f"{self.path}/{name}") for name in names}
        info, seen = self._stat()
        if info is None or info.st_ino != old.st_ino or _permissions(info) != self._permissions:
            return self.refresh()
        if news := {name: kind for name, kind in types.items() if kind != self._entries.get(name)}:
            entries = dict(self._entries)
            for name in news:
                entries.pop(name, None)
            come = {name: kind for name, kind in news.items() if kind}
            # On a disk that ignores case, a file that is renamed so is still found by its old name.
            spellings = folded(f"/{'/'.join(entries)}/")
            if len(come) > _FEW_ENTRIES or any(folded(f"/{name}/") in spellings for name in come):
                return self.refresh()
            self._entries, self._modules = entries | come, None
        if news or seen != old:
            self.signature, self.racy = Info(*signature(info)), True
            self.changed_at = latest_change(info, time.time_ns())
        return bool(news)

    @property
    def info(self) -> Info | None:
        return self.signature if isinstance(self.signature, Info) else None

    @property
    def mode(self) -> int:
        return self.signature.st_mode if isinstance(self.signature, Info) else 0

    def presence(self) -> str:
        if self.info is None:
            return f"{ABSENT} {self.signature}"
        if stat.S_ISLNK(self.mode):
            try:
                return f"link {digest(os.fsencode(os.readlink(self.path)))}"
            except OSError:
                self.racy = True
        return self._permissions

    def size_and_time(self) -> str:
        if self.info is None or not stat.S_ISREG(self.mode):
            return self.presence()
        if is_index(self.path):
            return index_fingerprint(self.path, cached_times=True)
        return f"{self.presence()} {self.info.st_size} {self.info.st_mtime_ns}"

    def content(self) -> str:
        if self.info is None or not stat.S_ISREG(self.mode):
            return self.presence()
        if self._content is None:
            self._content = content_fingerprint(self.path, self.info)
            self._confirm()
        return self._content

    def source(self) -> "Source | None":
        """The very same object for as long as the content is the same."""
        from eb_daemon.inputs.source import Source

        if self.info is None or not stat.S_ISREG(self.mode) or self.info.st_size > LARGE_FILE_BYTES:
            return None
        if (content := self.content()) != (self._source and self._source[0]):
            try:
                self._source = content, Source(read_bytes(self.path, LARGE_FILE_BYTES))
            except OSError:
                return None
            self._confirm()
        return self._source[1] if self._source else None

    def entries(self) -> Mapping[str, str]:
        """The very same object for as long as they are the same."""
        if not self._is_listed:
            entries = list_folder(self.path) if stat.S_ISDIR(self.mode) else {}
            if entries != self._entries:
                self._entries, self._modules = entries, None
            self._is_listed = True
            self._confirm()
        return self._entries

    def module_files(self, module: str) -> list[str]:
        """The entries that an import of `module` could find here."""
        entries = self.entries()
        if self._modules is None:
            self._modules = defaultdict(list)
            for name in sorted(entries):
                if "." not in name or name.endswith((".py", ".pyc", ".so")):
                    self._modules[name.partition(".")[0]].append(name)
        return self._modules.get(module, [])

    def _stat(self) -> tuple[os.stat_result | None, Signature | int]:
        try:
            info = os.lstat(self.path)
        except OSError as error:
            return None, error.errno or 0
        if self.path.endswith("-wal") and not info.st_size:  # SQLite makes one for any query.
            return None, errno.ENOENT
        return info, signature(info)

    def _confirm(self) -> None:
        # A write between our `stat` and our read would pair new content with an old time.
        if self._stat()[1] != self.signature:
            self.racy, self.changed_at = True, time.time_ns()


def _permissions(info: os.stat_result) -> str:
    return shared(f"{info.st_mode:o} {info.st_uid} {info.st_gid}")
