"""The crates and Go modules outside the project that its manifests name by their paths. Blocks."""

import os
import re
from collections.abc import Iterable, Iterator

from eb_daemon.fs.read import read_text
from eb_daemon.fs.symlinks import real_path

_OF_GO = re.compile(r'(?m)(?:=>|^use|^)[ \t]++"?(\.\.[^\s"]*|/[^/\s"][^\s"]*)')
_PATHS = {
    "Cargo.toml": re.compile(r"""\bpath\s*=\s*["']((?:\.\.|/)[^"']*)"""),
    "go.mod": _OF_GO,
    "go.work": _OF_GO,
}
MANIFESTS = _PATHS.keys()


def path_dependencies(root: str, manifests: Iterable[str]) -> Iterator[str]:
    """Their own manifests, with those of what they depend on in turn."""
    todo = list(manifests)
    seen = set(todo)
    for manifest in todo:
        folder, name = os.path.split(manifest)
        for path in _PATHS[name].findall(read_text(manifest).replace("\0", "")):
            other = f"{real_path(os.path.join(folder, path))}/{name.replace('.work', '.mod')}"
            if other not in seen and not other.startswith(root + "/") and os.path.isfile(other):
                seen.add(other)
                todo.append(other)
                yield other
