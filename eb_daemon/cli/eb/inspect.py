"""`eb list` and `eb validate`, which run nothing."""

import os
from argparse import Namespace

from eb_daemon.cli.eb.console import Console, counted
from eb_daemon.cli.eb.selection import select
from eb_daemon.text import printable


def list_checks(options: Namespace) -> int:
    console = Console(options)
    selection = select(options, console)
    console.problems(selection.problems)
    if selection.errors:
        return 1
    for check in sorted(selection.checks, key=lambda check: check.path.parts):
        description = " ".join(check.definition.description.splitlines())
        fields = (check.id, check.definition.type, description, str(check.path))
        console.result("\t".join(map(printable, fields)))
    return 0


def validate(options: Namespace) -> int:
    console = Console(options)
    selection = select(options, console)
    if not selection.config_is_broken:
        selection.problems += selection.config_errors()
    selection.problems += selection.data_errors()
    console.problems(selection.problems)
    if console.on_github:
        from eb_daemon.reports import github

        for line in github.problem_annotations(
            selection.problems, selection.project.root, os.environ
        ):
            console.verbatim(line)
    errors = len(selection.errors)
    warnings = len(selection.problems) - errors
    also = f", with {counted(warnings, 'warning')}" if warnings else ""
    if errors:
        console.note(f"Found {counted(errors, 'error')}{also}.")
        return 1
    total = len(selection.checks)
    console.result(f"{counted(total, 'check')} {'is' if total == 1 else 'are'} valid{also}.")
    return 0
