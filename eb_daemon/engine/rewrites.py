"""Finds out that a run rewrote its user's files, and keeps what they held. Blocks."""

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from eb_daemon import paths
from eb_daemon.fs.read import MAX_BYTES, read_bytes
from eb_daemon.fs.write import replace_file
from eb_daemon.inputs.index import InputIndex
from eb_daemon.model.side_effects import Fixer
from eb_daemon.model.trace import Trace

_MOST_FILES = 20
_COPIES = f"{paths.STATE}/rewritten"


def read_saved(changed: Collection[str], root: str) -> dict[str, bytes]:
    """The files that a run is started for. Nobody knows yet whether it will rewrite them."""
    saved = {}
    inside = (path for path in changed if path.startswith(root + "/") and "/.git/" not in path)
    for path in islice(inside, _MOST_FILES):
        with suppress(OSError):
            if os.path.getsize(path) <= MAX_BYTES:
                saved[path] = read_bytes(path)
    return saved


def fixer_of(
    trace: Trace, index: InputIndex, moment: int, saved: Mapping[str, bytes]
) -> Fixer | None:
    """A file that is as old as before the `moment` was only moved aside, and is back."""
    root = index.ignore.root
    touched = {path for path in map(os.path.realpath, trace.rewrites) if _is_newer(path, moment)}
    inside = {path for path in touched if path.startswith(root + "/")}
    rewrote = sorted(index.tracked_by_git(inside)) if inside else []
    if not rewrote:
        return trace.fixer
    versions: dict[str, dict[bytes, None]] = {path: {} for path in rewrote}
    for path, content in (*saved.items(), *trace.backups):
        versions.get(path, {})[content] = None
    copies = [copy for path in rewrote for copy in _rescue(path, list(versions[path]), root)]
    return replace(
        trace.fixer or Fixer(),
        rewrote=tuple(paths.display_path(path, root) for path in rewrote[:_MOST_FILES]),
        copy=paths.display_path(os.path.commonpath(copies), root) if copies else "",
        script=trace.script,
    )


def _is_newer(path: str, moment: int) -> bool:
    try:
        return os.stat(path).st_mtime_ns > moment
    except OSError:
        return True


def _rescue(path: str, versions: list[bytes], root: str) -> Iterator[str]:
    """Under a suffix of their own, or the next run of the formatter would find them."""
    with suppress(OSError, ValueError):
        versions.remove(read_bytes(path))
    for number, content in enumerate(versions, 1):
        suffix = f".saved.{number}" if number > 1 else ".saved"
        copy = Path(root, _COPIES, os.path.relpath(path, root) + suffix)
        with suppress(OSError):
            os.stat(f"{root}/{paths.STATE}")
            copy.parent.mkdir(parents=True, exist_ok=True)
            replace_file(copy, content)
            yield str(copy)
