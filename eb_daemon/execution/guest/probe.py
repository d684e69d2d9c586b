"""Stands in for a built-in function, so that the script can hardly tell."""

from __future__ import annotations

import os
import sys

from .journal import GUEST_FILE, Journal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_CAPABILITIES = (
    *(os.supports_dir_fd, os.supports_fd),
    *(os.supports_follow_symlinks, os.supports_effective_ids),
)
_probes: dict[int, FunctionProbe] = {}


class FunctionProbe:
    """Like a built-in function, it does not bind as a method."""

    def __init__(self, journal: Journal, original: Any, call: Callable[..., Any]) -> None:
        """`call` gets the original, and the arguments as a tuple and a dict."""
        self._journal, self._original, self._call = journal, original, call
        self.__doc__, self.__module__ = original.__doc__, original.__module__

    def __call__(self, /, *arguments: Any, **options: Any) -> Any:
        try:
            if self._journal.active:
                return self._call(self._original, arguments, options)
            return self._original(*arguments, **options)
        except BaseException as error:
            entry = error.__traceback__
            while entry is not None and entry.tb_frame.f_code.co_filename == GUEST_FILE:
                entry = entry.tb_next
            error.__traceback__ = entry
            raise

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)

    def __repr__(self) -> str:
        return repr(self._original)

    def __reduce__(self) -> str:
        return str(self._original.__name__)


def safely(journal: Journal, note: Callable[..., Any], arguments: Any, options: Any) -> Any:
    """A fault of ours must never change what the script does."""
    try:
        return note(*arguments, **options)
    except (TypeError, ValueError, OSError):
        pass  # Bad arguments: the real call is about to raise the same.
    except Exception as error:
        journal.blind(f"tracing it raised {type(error).__name__}")
    return None


def replace(journal: Journal, module: Any, name: str, call: Callable[..., Any]) -> None:
    original = getattr(module, name, None)
    if original is None or isinstance(original, FunctionProbe):
        return
    probe = _probes[id(original)] = FunctionProbe(journal, original, call)
    setattr(module, name, probe)
    for capable in _CAPABILITIES:
        if original in capable:
            capable.add(probe)


def before(journal: Journal, module: Any, name: str, note: Callable[..., Any]) -> None:
    """Have `note` called first, with the same arguments. If it returns any, they are used."""

    def call(original: Any, arguments: Any, options: Any) -> Any:
        return original(*(safely(journal, note, arguments, options) or arguments), **options)

    replace(journal, module, name, call)


def rebind() -> None:
    """Give the probes to modules that bound the originals while the interpreter started."""
    for name, module in list(sys.modules.items()):
        if name.startswith("_eb_guest") or type(module) is not type(sys):
            continue
        owners: list[Any] = [module]
        if name.startswith(("pathlib", "glob")):
            owners += (value for value in vars(module).values() if isinstance(value, type))
        for owner in owners:
            for key, value in list(vars(owner).items()):
                bound = value.__func__ if type(value) is staticmethod else value
                if id(bound) in _probes:
                    setattr(owner, key, _probes[id(bound)])
