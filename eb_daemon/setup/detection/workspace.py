"""The packages of a project: those that a workspace lists, and those in the usual places."""

import os
from collections.abc import Iterator

from eb_daemon.fs import globs
from eb_daemon.fs.exclusions import SKIPPED_FOLDERS
from eb_daemon.fs.toml import table_in
from eb_daemon.model.patterns import glob_fault
from eb_daemon.model.problem import Problem
from eb_daemon.setup.detection.package import Package, listed

_MANIFEST = "{package.json,pyproject.toml,setup.cfg,setup.py,Cargo.toml,go.mod}"
_HOLD_NO_PACKAGE = SKIPPED_FOLDERS | frozenset(
    """build demo demos dist example examples fixtures playground samples site-packages target
    template templates test testdata tests third_party vendor""".split()  # noqa: SIM905
)


def packages_in(root: str, problems: list[Problem]) -> list[Package]:
    """The root comes first, and each package before those below it."""
    top = Package(root, ".", problems)
    patterns = [each for each in _members(top) if isinstance(each, str) and each]
    patterns = [each for each in patterns if not glob_fault(each.removeprefix("!"))]
    is_excluded = globs.matcher(root, tuple(p[1:] for p in patterns if p.startswith("!")))
    members = top.files(*(f"{p.rstrip('/')}/{_MANIFEST}" for p in patterns if p[0] != "!"))
    nearby = [name for name in top.files(f"{{*,*/*}}/{_MANIFEST}") if _is_likely(name, root)]
    folders = {
        os.path.dirname(name) for name in (*members, *nearby) if not is_excluded(top.path(name))
    }
    inside = (each for each in folders if each and not each.startswith(".."))
    own = (each for each in inside if SKIPPED_FOLDERS.isdisjoint(each.split("/")))
    return [top, *(Package(root, folder, problems) for folder in sorted(own))]


def _members(top: Package) -> Iterator[object]:
    """Globs of folders. One that begins with `!` leaves out."""
    workspaces = top.settings("package.json").get("workspaces")
    yield from listed(workspaces) or listed(table_in(workspaces).get("packages"))
    yield from listed(top.settings("pnpm-workspace.yaml").get("packages"))
    uv = table_in(top.settings("pyproject.toml"), "tool", "uv", "workspace")
    yield from listed(uv.get("members"))
    yield from (f"!{pattern}" for pattern in listed(uv.get("exclude")))


def _is_likely(manifest: str, root: str) -> bool:
    """Not an example, a test's fixture, a submodule or another checkout."""
    names = manifest.split("/")[:-1]
    if any(name.startswith((".", "_")) or name in _HOLD_NO_PACKAGE for name in names):
        return False
    above = ("/".join([root, *names[:depth]]) for depth in range(1, len(names) + 1))
    return not any(os.path.exists(f"{folder}/.git") for folder in above)
