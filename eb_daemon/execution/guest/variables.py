"""Notes the environment variables that a process reads, by name or all together."""

from __future__ import annotations

import os
from sys import _getframe

from .journal import Journal, to_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import FrameType

_PROXIES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")


def install(journal: Journal) -> None:
    to_copy: list[bytes] = []
    """A copy lists the names and then asks for each in turn. That singles none of them out."""

    class Variables(dict[bytes, bytes]):
        def __getitem__(self, name: bytes) -> bytes:
            if to_copy[-1:] == [name]:
                del to_copy[-1:]
            elif not _is_asked_for_proxies():
                journal.variable(to_text(name))
            return super().__getitem__(name)

        def __iter__(self) -> Iterator[bytes]:
            if _is_asked_for_proxies():
                for name in _proxy_variables(self):
                    journal.variable(name)
            else:
                journal.variable("*")
                to_copy[:] = reversed(self.keys())
            return super().__iter__()

        def __len__(self) -> int:
            if not _is_asked_for_proxies():  # `list` asks this before it iterates.
                journal.variable("*")
            return super().__len__()

    variables = Variables(vars(os.environ)["_data"])
    vars(os.environ)["_data"] = vars(os.environb)["_data"] = variables


def _is_asked_for_proxies() -> bool:
    """Every HTTP client has `urllib` go through all the variables, and keep only these."""
    frame: FrameType | None = _getframe(2)
    while frame is not None and frame.f_globals.get("__name__") in ("os", "collections.abc"):
        frame = frame.f_back
    return frame is not None and frame.f_code.co_name == "getproxies_environment"


def _proxy_variables(variables: dict[bytes, bytes]) -> list[str]:
    present = (to_text(name) for name in dict.keys(variables) if name.lower().endswith(b"_proxy"))
    return [*_PROXIES, *map(str.upper, _PROXIES), *present, "REQUEST_METHOD"]
