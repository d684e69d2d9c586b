"""The flags and variables that steer what an interpreter reads as it starts."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

VARIABLES = (
    *("HOME", "PYTHONHOME", "PYTHONNOUSERSITE", "PYTHONPATH", "PYTHONPLATLIBDIR"),
    "PYTHONUSERBASE",
)


def settings_of(flags: list[str], environment: Mapping[str, str], cwd: str) -> str:
    """One on each line. Two starts of an interpreter with equal settings read the same."""
    values = {name: environment.get(name) for name in VARIABLES}
    if search_path := values["PYTHONPATH"]:
        values["PYTHONPATH"] = ":".join(os.path.join(cwd, part) for part in search_path.split(":"))
    return "\n".join([*flags, *(f"{name}={value}" for name, value in values.items() if value)])
