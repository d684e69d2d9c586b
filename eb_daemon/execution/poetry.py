"""Finds the environment that Poetry keeps outside a project. Asking Poetry would take a second."""

import base64
import hashlib
import os
import re
import sys
from collections.abc import Callable, Mapping
from typing import Any

from eb_daemon.fs import globs
from eb_daemon.fs.listing import list_folder
from eb_daemon.fs.toml import read_toml, table_in
from eb_daemon.model.trace import Access


def poetry_environment(
    project: str, environment: Mapping[str, str], accesses: list[Access]
) -> str | None:
    """Of several, the one that `poetry env use` chose, else the newest Python's.

    Adds what the answer depends on to `accesses`.
    """

    def read(path: str) -> dict[str, Any]:
        accesses.append(Access("content", path))
        return read_toml(path)

    folder = _environments_folder(project, environment, read)
    # Poetry names it `NAME-DIGEST-pyX.Y`, after the project's name and its folder.
    whole = hashlib.sha256(os.fsencode(os.path.realpath(project))).digest()
    digest = base64.urlsafe_b64encode(whole).decode()[:8]
    accesses.append(Access("names", f"{globs.escape(folder)}/*-{digest}-py*/pyvenv.cfg"))
    pattern = re.compile(rf"(.*-{digest})-py(\d+)\.(\d+)t?")
    found = list(filter(None, map(pattern.fullmatch, list_folder(folder))))
    chosen = read(f"{folder}/envs.toml") if len(found) > 1 else {}

    def rank(name: re.Match[str]) -> tuple[int, ...]:
        is_chosen = table_in(chosen, name[1]).get("minor") == f"{name[2]}.{name[3]}"
        return is_chosen, int(name[2]), int(name[3])

    return f"{folder}/{max(found, key=rank)[0]}" if found else None


def _environments_folder(
    project: str, environment: Mapping[str, str], read: Callable[[str], dict[str, Any]]
) -> str:
    if sys.platform == "darwin":
        cache, config = "~/Library/Caches", "~/Library/Application Support"
    else:
        cache, config = "~/.cache", "~/.config"
    cache = f"{environment.get('XDG_CACHE_HOME') or cache}/pypoetry"
    config = f"{environment.get('XDG_CONFIG_HOME') or config}/pypoetry"
    config = os.path.expanduser(environment.get("POETRY_CONFIG_DIR") or config)
    files = read(f"{project}/poetry.toml"), read(f"{config}/config.toml")

    def setting(variable: str, *keys: str) -> str | None:
        values = (table_in(file, *keys[:-1]).get(keys[-1]) for file in files)
        return environment.get(variable) or next((v for v in values if isinstance(v, str)), None)

    cache = setting("POETRY_CACHE_DIR", "cache-dir") or cache
    folder = setting("POETRY_VIRTUALENVS_PATH", "virtualenvs", "path") or "{cache-dir}/virtualenvs"
    return os.path.join(project, os.path.expanduser(folder.replace("{cache-dir}", cache)))
