"""The daemon's end of `guest/permission.py`: a process waits until it hears from here."""

import os
from contextlib import suppress
from pathlib import Path

from anyio.to_thread import run_sync

from eb_daemon.execution.background import Background
from eb_daemon.execution.guest.permission import ANSWER_SUFFIX, NO, YES
from eb_daemon.execution.tracing.commands.expand import Invocation, expand
from eb_daemon.execution.tracing.commands.fixers import Fix
from eb_daemon.execution.tracing.commands.named import NamedPaths
from eb_daemon.execution.tracing.commands.review import CommandReview
from eb_daemon.execution.tracing.events import TraceEvent


def answer(
    question: TraceEvent, review: CommandReview, named: NamedPaths, tasks: Background | None
) -> None:
    """At once, unless the command would fix files. Then one of `tasks` decides.

    There are none once the run has ended, and a process that has outlived it may start anything.
    """
    fixes: list[Fix] = []
    try:
        with suppress(OSError):  # The script has removed it.
            commands = expand(_command_in(question))
            named.add(question, commands)
            if not question.ok:
                review.prepare_for_unfollowed(commands)
            fixes = review.fixes_in(commands)
    finally:
        if fixes and tasks:
            tasks.start_soon(_decide, question, review, fixes)
        else:
            _reply(question, is_permitted=True)


def _reply(question: TraceEvent, *, is_permitted: bool) -> None:
    with suppress(OSError):  # Whoever asked does not wait, or has been ended meanwhile.
        descriptor = os.open(question.path + ANSWER_SUFFIX, os.O_WRONLY | os.O_NONBLOCK)
        try:
            os.write(descriptor, YES if is_permitted else NO)
        finally:
            os.close(descriptor)


def _command_in(question: TraceEvent) -> Invocation:
    """Removes the question's file."""
    words = os.fsdecode(Path(question.path).read_bytes()).split("\0")
    os.unlink(question.path)
    argv, pairs = tuple(words[: question.flags]), words[question.flags :]
    variables = dict(pair.partition("=")[::2] for pair in pairs)
    return Invocation(argv, question.other, variables=variables)


async def _decide(question: TraceEvent, review: CommandReview, fixes: list[Fix]) -> None:
    is_permitted = True
    try:
        with suppress(OSError):
            is_permitted = await run_sync(review.permits, fixes)
    finally:
        _reply(question, is_permitted=is_permitted)
