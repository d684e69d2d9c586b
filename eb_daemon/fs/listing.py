"""The names and types in a folder."""

import os
import stat

from eb_daemon.fs.exclusions import is_noise, is_noisy_entry

FILE, FOLDER, LINK, SPECIAL = "f", "d", "l", "s"


def list_folder(folder: str) -> dict[str, str]:
    """Each entry's type by its name, without noise. Empty for what cannot be listed."""
    try:
        with os.scandir(folder) as entries:
            return {entry.name: _type(entry) for entry in entries if not is_noisy_entry(entry)}
    except (OSError, ValueError):
        return {}


def listed_type(path: str) -> str | None:
    """What `list_folder` would have for this one entry."""
    try:
        mode = stat.S_IFMT(os.lstat(path).st_mode)
    except (OSError, ValueError):
        return None
    types = {stat.S_IFREG: FILE, stat.S_IFDIR: FOLDER, stat.S_IFLNK: LINK}
    return None if is_noise(path) else types.get(mode, SPECIAL)


def _type(entry: os.DirEntry[str]) -> str:
    if entry.is_file(follow_symlinks=False):
        return FILE
    if entry.is_dir(follow_symlinks=False):
        return FOLDER
    return LINK if entry.is_symlink() else SPECIAL


def has_names(folder: str, names: str | None) -> bool:
    """Whether, noise aside, `folder` holds just these names, each of which ends in `/`."""
    if names is None:
        return False
    then = {name for name in names.split("/") if name and not is_noise(f"{folder}/{name}")}
    return then == list_folder(folder).keys()
