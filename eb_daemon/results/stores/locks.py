"""One lock for each shared key on this machine, so that two checkouts do not pay for it at once.

It is an `flock`, which the system releases when its holder dies.
"""

import fcntl
import os
from contextlib import suppress
from pathlib import Path

from eb_daemon.results.stores.user_cache import UserCache


class KeyLock:
    def __init__(self, cache: UserCache, key: str) -> None:
        self._cache = cache
        self._path = Path(cache.folder, "locks", key)
        self._descriptor: int | None = None

    def try_to_take(self) -> bool:
        """Also true where no lock can be made: there, no verdict can be stored for others."""
        descriptor = None
        try:
            self._cache.folder.mkdir(0o700, parents=True, exist_ok=True)
            self._path.parent.mkdir(exist_ok=True)
            descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # Its last holder may have removed it since we opened it.
            if not os.fstat(descriptor).st_nlink:
                return False
            self._descriptor, descriptor = descriptor, None
        except BlockingIOError:
            return False
        except OSError:
            pass
        finally:
            if descriptor is not None:
                os.close(descriptor)
        return True

    def release(self) -> None:
        if self._descriptor is not None:
            with suppress(OSError):
                self._path.unlink()
            os.close(self._descriptor)
            self._descriptor = None
