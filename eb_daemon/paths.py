"""Where a project's root, state folder and socket are.

Every `eb-client` call imports this module, so it sticks to `os.path` and imports the rest lazily.
"""

import os
import stat

PROTOCOL = 1
"""Raised when a request or reply changes in a way that breaks a client which follows the docs."""
HOME = ".eval-banana"
CONFIG = f"{HOME}/config.toml"
STATE = f"{HOME}/state"
RUNS = f"{HOME}/runs"
POINTER = f"{STATE}/daemon.json"
BASELINES = f"{STATE}/baselines"
LOG = f"{STATE}/daemon.log"
_PRIVATE = (STATE, RUNS, f"{HOME}/results")


class UnsafeSocketFolder(Exception):
    """Someone else could listen on, or talk to, a socket in this folder."""


def find_root(start: str) -> str:
    """The nearest ancestor with a config, else with `.eval-banana/`, else `start` itself."""
    folder = start = _as_stored(os.path.realpath(start))
    bare = None
    while True:
        if os.path.isfile(os.path.join(folder, CONFIG)):
            return folder
        if bare is None and os.path.isdir(os.path.join(folder, HOME)):
            bare = folder
        parent = os.path.dirname(folder)
        if parent == folder:
            return bare or start
        folder = parent


def _as_stored(folder: str) -> str:
    """A disk that ignores case or Unicode form, as macOS's does, has many spellings for a path."""
    parent, name = os.path.split(folder)
    if not name or (folder.isascii() and not os.path.exists(folder.swapcase())):
        return folder
    try:
        names = os.listdir(parent) if os.path.exists(folder) else []
    except OSError:
        names = []
    if name not in names:
        name = next((other for other in names if folded(other) == folded(name)), name)
    return os.path.join(_as_stored(parent), name)


def folded(name: str) -> str:
    """The same for all spellings of a name on a disk that ignores case and Unicode form."""
    import unicodedata

    return unicodedata.normalize("NFD", name).casefold()


def socket_path(root: str) -> str:
    """Where the daemon of `root` listens.

    The name is short, and the same in every shell, so a daemon can be found while its pointer file
    is missing. That is why `TMPDIR` and `XDG_RUNTIME_DIR` play no part.
    """
    import hashlib

    folder = os.environ.get("EB_DAEMON_SOCKET_DIR") or f"/tmp/eb-daemon-{os.getuid()}"
    name = hashlib.sha256(os.fsencode(root)).hexdigest()[:16]
    return os.path.join(os.path.abspath(folder), f"{name}.sock")


def baseline_file(root: str, name: str) -> str:
    import hashlib

    key = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:32]
    return os.path.join(root, BASELINES, f"{key}.json")


def require_private(folder: str) -> None:
    """Raise `UnsafeSocketFolder` unless `folder` is a real folder that only this user can enter."""
    info = os.lstat(folder)
    if not stat.S_ISDIR(info.st_mode):
        fault = "is not a folder"
    elif info.st_uid != os.getuid():
        fault = "belongs to another user"
    elif info.st_mode & 0o077:
        fault = f"is open to other users (mode {stat.S_IMODE(info.st_mode):04o})"
    else:
        return
    raise UnsafeSocketFolder(
        f"The socket folder {folder} {fault}. Remove it, or set EB_DAEMON_SOCKET_DIR to a folder "
        "of your own with mode 0700."
    )


def make_ignored_folder(folder: str, root: str) -> None:
    """Create `folder` so that git ignores it, without ever recreating a deleted `root`.

    Unless it is one of ours, it follows the umask, and is left as it is if it exists.
    """
    if not os.path.isdir(folder):
        parent = os.path.dirname(folder)
        if not os.path.isdir(parent):
            os.stat(root)
            os.makedirs(parent, exist_ok=True)
        try:
            os.mkdir(folder, 0o700 if os.path.relpath(folder, root) in _PRIVATE else 0o777)
        except FileExistsError:
            if not os.path.isdir(folder):
                raise
        else:
            with open(os.path.join(folder, ".gitignore"), "w") as file:
                file.write("*\n")
    make_our_folders_private(root)


def make_our_folders_private(root: str) -> None:
    """Those that exist. They hold checks' output and agents' runs, which can quote anything."""
    for folder in _PRIVATE:
        make_private(os.path.join(root, folder))


def make_private(folder: str) -> None:
    """Close `folder` to other users. A link is left alone, since it leads to the user's own."""
    try:
        mode = os.lstat(folder).st_mode
        if stat.S_ISDIR(mode) and mode & 0o077:
            os.chmod(folder, mode & 0o700)
    except OSError:
        return  # It is not there, or not ours to change.


def display_path(path: str, root: str) -> str:
    """`path` as users see it: relative inside the project, and always valid Unicode."""
    if path == root:
        return "."
    inside = path.removeprefix(root.rstrip("/") + "/")
    return os.fsencode(inside).decode("utf-8", "backslashreplace")
