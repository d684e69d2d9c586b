"""Divides what one process does among scopes: a test, a fixture, the import of a module.

A `scope` entry says whose the entries after it are. A `needs` entry says that this scope depends
on all of another. A module is loaded once, but each scope that imports it needs it.
"""

from __future__ import annotations

import builtins
import sys
from os import register_at_fork

from .functions import Functions
from .journal import Journal, is_installed, is_standard

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

WALK = "walk"
"""The scope in which pytest looks for test files, and loads the `conftest.py` files on the way."""
_MACHINERY = "<frozen importlib._bootstrap>"
"""Tracebacks and warnings' `stacklevel` pass over the frames of this file."""


class Scopes:
    def __init__(self, journal: Journal, functions: Functions) -> None:
        self._journal, self._functions = journal, functions
        self._stack = [""]
        self._needed: set[str] = set()
        self._of_modules: dict[str, str] = {}
        self._modules = sys.modules
        self._is_forked = False
        register_at_fork(after_in_child=lambda: setattr(self, "_is_forked", True))

    def enter(self, name: str, *, is_needed: bool = False) -> None:
        if is_needed:
            self.need(name)
        self._stack.append(name)
        self._switch()

    def leave(self, name: str) -> None:
        """It need not be the innermost: threads import too."""
        if name in self._stack:
            self._stack.reverse()
            self._stack.remove(name)
            self._stack.reverse()
            self._switch()

    def need(self, name: str) -> None:
        if name not in self._needed:
            self._needed.add(name)
            self._journal.note("needs", name)

    def stands_for(self, module: str, scope: str) -> None:
        """For a module that was loaded in `scope`, and not by an import."""
        self._of_modules.setdefault(module, scope)

    def follow_imports(self) -> None:
        """What has been imported so far belongs to the outermost scope."""
        self._of_modules = dict.fromkeys(self._modules, "")
        machinery: Any = self._modules["_frozen_importlib"]
        find_and_load, import_ = machinery._find_and_load, builtins.__import__

        def _find_and_load(name: str, *rest: Any) -> Any:
            if name in self._modules:
                self._need_module(name)
                return find_and_load(name, *rest)
            scope = self._of_modules[name] = self._scope_for(name)
            self.enter(scope, is_needed=True)
            try:
                self._need_module(name.rpartition(".")[0])
                return find_and_load(name, *rest)
            finally:
                self.leave(scope)

        def __import__(
            name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
        ) -> Any:
            module = import_(name, globals, locals, fromlist, level)
            target = getattr(module, "__name__", "") if level else name
            self._need_module(target)
            for member in fromlist or ():
                names = getattr(module, "__all__", ()) if member == "*" else (member,)
                for each in names:
                    self._need_module(f"{target}.{each}")
            return module

        for function in (_find_and_load, __import__):
            function.__code__ = function.__code__.replace(co_filename=_MACHINERY)
        machinery._find_and_load = _find_and_load
        vars(builtins)["__import__"] = __import__

    def _scope_for(self, name: str) -> str:
        """An installed package is one scope with all its modules."""
        package = name.partition(".")[0]
        file = _file_of(self._modules.get(package))
        return f"module {package if is_installed(file) or is_standard(file) else name}"

    def _need_module(self, name: str) -> None:
        if (scope := self._of_modules.get(name)) is not None:
            if scope:
                self.need(scope)
        elif name in self._modules and (
            path := self._functions.path_of(_file_of(self._modules[name]))
        ):
            self._journal.note_once("ran", path, "~0")  # Someone put it there by hand.

    def _switch(self) -> None:
        if not self._is_forked:
            self._functions.flush()
            self._needed = set()
            self._journal.switch_to(self._stack[-1])


def _file_of(module: object) -> str:
    """Past `__getattribute__`, which would make a lazy module load."""
    if not issubclass(type(module), type(sys)):
        return ""
    file = object.__getattribute__(module, "__dict__").get("__file__")
    return file if isinstance(file, str) else ""
