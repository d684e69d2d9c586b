"""`eb init` and `eb schema`: the files that set a project and its editors up."""

import os
from argparse import Namespace
from importlib.resources import files
from pathlib import Path

from eb_daemon.cli.eb.console import Console
from eb_daemon.kinds import DEFINITIONS
from eb_daemon.model.problem import Problem
from eb_daemon.paths import CONFIG, HOME
from eb_daemon.project.schema import schema_text
from eb_daemon.text import printable

SCHEMA = f"{HOME}/check.schema.json"


def init(options: Namespace) -> int:
    console = Console(options)
    folder = Path.cwd()
    if os.path.lexists(folder / CONFIG) and not options.force:
        message = f"{folder / CONFIG} already exists. Pass --force to replace it."
        console.problems([Problem("error", message)])
        return 1
    (folder / HOME).mkdir(exist_ok=True)
    for name, content in initial_files().items():
        (folder / name).write_bytes(content)
        console.result(printable(f"Created {folder / name}"))
    console.result()
    console.result("`eb add` writes checks for the tools that this project already has.")
    console.result("Put checks in eval_checks/*.yaml, then try `eb run` or `eb-daemon start`.")
    console.result("For completion in your editor, begin each of them with:")
    console.result(f"  # yaml-language-server: $schema=../{SCHEMA}")
    return 0


def initial_files() -> dict[str, bytes]:
    """By their paths from the root."""
    return {
        CONFIG: (files("eb_daemon.project") / "config.toml").read_bytes(),
        # The schema comes from the installed structs, so it suits this version without a network.
        SCHEMA: schema_text(DEFINITIONS).encode(),
    }


def schema(options: Namespace) -> int:
    Console(options).verbatim(schema_text(DEFINITIONS).rstrip())
    return 0
