"""Sorts a check's inputs into the few groups that a person can take in. No I/O."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable
from typing import get_args

from eb_daemon.protocol.responses import ExplainedInput, InputArea, InputGroup

_INSTALLED = re.compile(r"(?:^|/)(?:site-packages|dist-packages|node_modules)(?:/([^/]*)|$)")
_ENVIRONMENT_FOLDER = re.compile(r"(?:^|/)\.?venv(?:/|$)")
_ONLY_SOUGHT = ("presence", "module")


def group_inputs(inputs: Iterable[ExplainedInput], absent: Container[str]) -> list[InputGroup]:
    """Each input is in one group. Folders in which something was read come before the others."""
    members: dict[tuple[InputArea, str | None], list[tuple[str, str]]] = defaultdict(list)
    for input_ in inputs:
        if input_.path in absent and input_.kind != "module":
            input_ = ExplainedInput(input_.path, "presence")
        area, folder, name = _place(input_)
        members[area, folder].append((name, input_.kind))
    groups = []
    for (area, folder), found in members.items():
        read = {name for name, kind in found if name and kind not in _ONLY_SOUGHT}
        sought = {name for name, kind in found if name and kind == "presence"} - read
        listed = area == "folder" and ("", "listing") in found
        groups.append(InputGroup(area, folder, len(found), sorted(read), sorted(sought), listed))
    areas = get_args(InputArea)
    return sorted(groups, key=lambda g: (areas.index(g.area), not g.read, g.folder or ""))


def _place(input_: ExplainedInput) -> tuple[InputArea, str | None, str]:
    """The area, the folder, and the name worth showing, if there is one."""
    path, kind = input_.path, input_.kind
    if kind == "environment":
        return "environment", None, path
    if kind in ("project", "tracked"):
        return "project", None, ""
    if installed := _INSTALLED.search(path):
        name = installed[1] or ""
        is_package = kind in ("content", "code") and not name.endswith((".pth", "-info"))
        return "packages", None, name.partition(".")[0] if is_package else ""
    if _ENVIRONMENT_FOLDER.search(path):
        return "packages", None, ""
    if path.startswith("/"):
        return "system", None, path if kind in ("content", "code") else ""
    if kind == "glob":
        return "globs", None, path
    if path.startswith(".git/"):
        return "folder", ".git", path.removeprefix(".git/")
    if kind == "listing":
        return "folder", path, ""
    folder, _, name = path.rpartition("/")
    is_import = kind == "presence" and name.startswith("__init__.")  # Tried with each suffix.
    return "folder", folder or ".", "" if path == "." or is_import else name
