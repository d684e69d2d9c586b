"""What to tell someone who lacks one of the package's optional parts.

The package's name is not ours on the public index, so the command names where this copy came from.
"""

import json
import os
import shlex
import sys
from importlib.util import find_spec
from typing import Any
from urllib.parse import unquote, urlsplit

THEN_RESTART = "A running daemon then needs `eb-daemon restart`."
_NAME = "eb-daemon"


def how_to_get(extra: str) -> str:
    """Continues a sentence that ends in "needs"."""
    origin = _record("direct_url.json")
    source = _source(json.loads(origin), extra) if origin else None
    command = shlex.join([*_installer(), *(source or [f".[{extra}]"])])
    where = "" if source else f" in a checkout of {_NAME}"
    return f"the '{extra}' extra. Install it{where} with `{command}`"


def _record(name: str) -> str:
    """What the installer noted about this copy."""
    from importlib.metadata import distributions  # Slow, and most callers never get here.

    found = next(iter(distributions(name=_NAME)), None)
    return ((found and found.read_text(name)) or "").strip()


def _installer() -> list[str]:
    """For the running environment, to which the `pip` on PATH seldom belongs."""
    if find_spec("pip"):
        return [sys.executable, "-m", "pip", "install"]
    if os.path.isfile(os.path.join(sys.prefix, "pipx_metadata.json")):
        return ["pipx", "runpip", os.path.basename(sys.prefix), "install"]
    if _record("INSTALLER") == "uv":
        return ["uv", "pip", "install", "--python", sys.executable]
    return ["pip", "--python", sys.executable, "install"]


def _source(origin: dict[str, Any], extra: str) -> list[str] | None:
    """The installer's arguments, or None if the file or folder is gone."""
    url, inside = urlsplit(origin["url"]), origin.get("subdirectory")
    is_local = url.scheme == "file"
    path = unquote(url.path, errors="surrogateescape")
    if is_local and not os.path.exists(path):
        return None
    if is_local and "dir_info" in origin:
        editable = ["--editable"] if origin["dir_info"].get("editable") else []
        return [*editable, f"{os.path.join(path, inside) if inside else path}[{extra}]"]

    # A token can be the user name or a part of the query. SSH needs its user, which is no secret.
    user = f"{url.username}@" if url.scheme == "ssh" and url.username else ""
    address = f"{url.scheme}://{user}{url.netloc.rpartition('@')[2]}{url.path}"
    address = address.replace(" ", "%20")  # pip records a local repository's path unquoted.
    if repository := origin.get("vcs_info"):
        address = f"{repository['vcs']}+{address}@{repository['commit_id']}"
    return [f"{_NAME}[{extra}] @ {address}{f'#subdirectory={inside}' if inside else ''}"]
