"""Notices native code, which can open files without the interpreter's knowing."""

from __future__ import annotations

import sys
from os import O_CREAT, O_RDONLY, O_RDWR, O_TRUNC, close, read
from os import open as open_descriptor

from . import probe
from .journal import Journal, is_standard, to_bytes, to_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

HARMLESS = {
    *("charset_normalizer", "coverage", "jiter", "librt", "markupsafe", "msgspec", "mypy", "numpy"),
    *("orjson", "pandas", "pydantic_core", "regex", "rpds", "simplejson", "tomli", "ujson", "yaml"),
    # The SDKs of models load these.
    *("aiohttp", "backports.zstd", "frozenlist", "multidict", "propcache", "tiktoken"),
    *("ormsgpack", "uuid_utils", "websockets", "xxhash", "yarl", "zstandard"),
}
"""Packages whose extension modules leave the opening of files to Python.

`tests/execution/tracing/test_harmless.py` shows that for each of them, under strace.
"""
_LARGEST_STUB = 1 << 18
_DBM_SUFFIXES = (".db", ".dir", ".pag")


class NativeCode:
    def __init__(self, journal: Journal, opened: Callable[[str | None, int], None]) -> None:
        self._journal, self._opened = journal, opened
        self.handlers: dict[str, Callable[..., None]] = {
            "import": self._import,
            "ctypes.dlopen": self._load_library,
            "ctypes.dlsym": self._use_ctypes,
            "ctypes.dlsym/handle": self._use_ctypes,
            "sqlite3.connect": self._use_sqlite,
        }

    def _import(self, module: str, extension: str | None, *rest: object) -> None:
        if extension is not None and not is_standard(extension):
            self._journal.read("stat", self._journal.absolute(extension))
            package = module.partition(".")[0]
            is_harmless = package in HARMLESS or module.rpartition(".")[0] in HARMLESS
            if not is_harmless and not self._is_from_mypyc(module, extension):
                self._journal.blind(f"it loaded the extension module {module}", package)

    def _is_from_mypyc(self, module: str, extension: str) -> bool:
        """It compiles a package to one library, and each module to a stub that loads that."""
        if module.endswith("__mypyc"):
            return True
        info = self._journal.stat(extension)
        if info is None or info.st_size > _LARGEST_STUB:
            return False
        descriptor = open_descriptor(self._journal.marked(extension), O_RDONLY)
        try:
            return b"__mypyc.init_" in read(descriptor, _LARGEST_STUB)
        finally:
            close(descriptor)

    def _load_library(self, name: Any) -> None:
        if name is not None:  # Importing ctypes opens the interpreter itself.
            self._use_ctypes()
            if "/" in to_text(name):
                self._journal.read("open", self._journal.absolute(name))

    def _use_ctypes(self, *arguments: object) -> None:
        self._journal.blind("it used ctypes")

    def _use_sqlite(self, database: Any) -> None:
        journal, name, options = self._journal, to_text(database), ""
        if "/.mypy_cache/" in f"/{name}":  # A cache is never an input.
            return
        journal.blind("it used sqlite", "sqlite3")
        if name.startswith("file:"):
            name, options = _parts_of_uri(name)
        if journal.tracer != "strace" and name not in ("", ":memory:") and "=memory" not in options:
            journal.read("exists", journal.absolute(name))
            flags = O_RDWR if "mode=rw" in options else O_RDWR | O_CREAT
            self._opened(journal.absolute(name), O_RDONLY if "mode=ro" in options else flags)
            self._opened(journal.absolute(f"{name}-wal"), O_RDWR)


def _parts_of_uri(uri: str) -> tuple[str, str]:
    """The path and the options. Importing `urllib` would show in the script's `sys.modules`."""
    path, _, options = uri[len("file:") :].partition("#")[0].partition("?")
    if path.startswith("//"):
        path = "/" + path[2:].partition("/")[2]
    first, *escaped = to_bytes(path).split(b"%")
    rest = (bytes.fromhex(part[:2].decode()) + part[2:] for part in escaped)
    return to_text(b"".join([first, *rest])), options


def install(journal: Journal) -> dict[str, Callable[[Any], None]]:
    """How to patch each of the standard library's extension modules that opens files."""

    def opens_files(module: Any) -> None:
        journal.blind(f"it loaded the extension module {module.__name__}")

    def databases(module: Any) -> None:
        def note(name: Any, *rest: object) -> None:
            for suffix in _DBM_SUFFIXES if module.__name__ == "_dbm" else ("",):
                path = journal.absolute(to_text(name) + suffix)
                if rest[:1] in ((), ("r",)):
                    journal.read("open", path)
                elif path and journal.stat(path):
                    flags = O_RDWR | O_TRUNC if rest[0] == "n" else O_RDWR
                    journal.change("open", path, True, True, flags)

        opens_files(module)
        probe.before(journal, module, "open", note)

    def interpreters(module: Any) -> None:
        reason = "it started a subinterpreter"
        probe.before(journal, module, "create", lambda *_, **__: journal.blind(reason))

    return {
        **dict.fromkeys(("_dbm", "_gdbm"), databases),
        "_tkinter": opens_files,
        **dict.fromkeys(("_interpreters", "_xxsubinterpreters"), interpreters),
        "_ssl": lambda module: _patch_ssl(journal, module),
    }


def _patch_ssl(journal: Journal, module: Any) -> None:
    """asyncio and urllib import it, so most test suites do. Few of them load a certificate."""

    def note(*paths: Any) -> None:
        for path in filter(None, paths):
            journal.read("open", journal.absolute(path))

    def chain(certfile: Any, keyfile: Any = None, password: object = None) -> None:
        note(certfile, keyfile)

    def locations(cafile: Any = None, capath: Any = None, cadata: object = None) -> None:
        note(cafile)
        if capath:
            journal.blind("it loaded a folder of certificates")

    def noting(original: Any, before: Callable[..., None]) -> Callable[..., Any]:
        def method(context: Any, /, *arguments: Any, **options: Any) -> Any:
            probe.safely(journal, before, arguments, options)
            return original(context, *arguments, **options)

        return method

    # `ssl` derives its context from this type, which cannot itself be changed.
    ssl = sys.modules.get("ssl")
    context = getattr(ssl, "SSLContext", None) or type(
        "_SSLContext", (module._SSLContext,), {"__module__": "_ssl", "__slots__": ()}
    )
    notes: dict[str, Callable[..., None]] = {"load_cert_chain": chain, "load_dh_params": note}
    for name, before in {**notes, "load_verify_locations": locations}.items():
        setattr(context, name, noting(getattr(context, name), before))
    if context.__module__ == "_ssl":
        module._SSLContext = context
