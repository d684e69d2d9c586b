"""The parts of the fallback that the walk through the project does not reach. Blocks."""

import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from eb_daemon.fs import git, globs
from eb_daemon.inputs.path_dependencies import path_dependencies
from eb_daemon.model.record import Input

_SETTINGS = "{*.{json,jsonc,toml,yaml,yml,cfg,ini,js,cjs,mjs,ts,mts},.*rc,.*ignore,.editorconfig}"


def settings_above(root: str) -> Iterator[Input]:
    """Tools look for their config further up. A repository of dotfiles is no part of a project."""
    top = git.top_of(root)
    if top != root and top != os.path.realpath(os.path.expanduser("~")):
        for folder in Path(root).parents:
            if folder.is_relative_to(top):
                yield Input("glob", f"{globs.escape(str(folder))}/{_SETTINGS}")


def linked_sources(
    root: str, linked: Iterable[str], manifests: Iterable[str], editables: Iterable[str]
) -> Iterator[tuple[str, Input]]:
    """Each folder outside the project from which it takes a dependency, with its files' glob."""
    patterns = dict.fromkeys(editables, "**/*.{py,pyi}")
    for folder, name in map(os.path.split, path_dependencies(root, manifests)):
        patterns[folder] = "{*,src/**}" if name == "Cargo.toml" else "**"  # Not its `target`.
    patterns |= dict.fromkeys(linked, "**")
    for folder, pattern in patterns.items():
        if not (folder + "/").startswith(root + "/"):
            but = (globs.escape(root),) if root.startswith(folder + "/") else ()
            yield folder, Input("glob", f"{globs.escape(folder)}/{pattern}", but)


def coverage_reports(packages: Collection[str]) -> Iterator[tuple[str, Input]]:
    """Each folder that may hold one, with the glob of its files."""
    for package in packages:
        for folder in (f"{package}/htmlcov", f"{package}/coverage"):
            if folder.endswith("htmlcov") or git.is_coverage_folder(folder):
                yield folder, Input("glob", f"{globs.escape(folder)}/**")
