"""`eb setup AGENT`."""

import os
import shutil
import sys
from argparse import Namespace
from pathlib import Path

from eb_daemon import paths
from eb_daemon.cli.eb.console import Console
from eb_daemon.model.problem import Problem
from eb_daemon.setup.agents import AGENTS
from eb_daemon.setup.json_document import Unusable
from eb_daemon.setup.settings_file import plan_change
from eb_daemon.text import printable, printable_lines


def setup(options: Namespace) -> int:
    console, agent = Console(options), AGENTS[options.agent]
    if not os.path.isdir(options.cwd):
        console.problems([Problem("error", f"--cwd must be a folder, and {options.cwd} is none.")])
        return 1
    root, program, status = paths.find_root(options.cwd), _client_program(), 0
    console.note(printable(f"Settings for {agent.title} in {root}:"))
    for name, edits in agent.edits.items():
        try:
            change = plan_change(Path(root, name), edits, program)
            if change.after == change.before:
                console.result(f"Unchanged {name}")
            elif options.dry_run:
                for line in change.diff(name):
                    console.result(printable_lines(line))
            else:
                change.write()
                console.result(f"{'Created' if change.before is None else 'Added to'} {name}")
        except (Unusable, OSError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            message = f"Left as it is: {cause}. Fix that, and run this again."
            console.problems([Problem("error", message, name)])
            status = 1
    if os.path.isabs(program):
        message = f"eb-client is not on PATH, so new settings name {program}. Do not commit them."
        console.problems([Problem("warning", message)])
    if not (options.dry_run or status):
        console.result(agent.approval)
    return status


def _client_program() -> str:
    """The bare name where that works, since these settings are usually committed."""
    beside = os.path.join(os.path.dirname(os.path.abspath(sys.argv[0])), "eb-client")
    return beside if os.path.isfile(beside) and not shutil.which("eb-client") else "eb-client"
