"""The daemon's end of `guest/permission.py`: a process waits until it hears from here."""

import os
from contextlib import suppress
from pathlib import Path

from anyio.to_thread import run_sync

from eb_daemon.process.guest.permission import ANSWER_SUFFIX, NO, YES
from eb_daemon.tracing.commands.expand import Invocation, expand
from eb_daemon.tracing.commands.named import NamedPaths
from eb_daemon.tracing.commands.review import CommandReview
from eb_daemon.tracing.events import TraceEvent


async def answer(question: TraceEvent, review: CommandReview, named: NamedPaths) -> None:
    is_permitted = True
    try:
        with suppress(OSError):  # The script has removed it.
            words = os.fsdecode(Path(question.path).read_bytes()).split("\0")
            os.unlink(question.path)
            argv, pairs = tuple(words[: question.flags]), words[question.flags :]
            variables = dict(pair.partition("=")[::2] for pair in pairs)
            commands = expand(Invocation(argv, question.other, variables=variables))
            named.add(question, commands)
            if not question.ok:
                review.prepare_for_unfollowed(commands)
            if fixes := review.fixes_in(commands):
                is_permitted = await run_sync(review.permits, fixes)
    finally:
        reply(question, is_permitted=is_permitted)


def reply(question: TraceEvent, *, is_permitted: bool) -> None:
    with suppress(OSError):  # Whoever asked has been ended meanwhile.
        descriptor = os.open(question.path + ANSWER_SUFFIX, os.O_WRONLY | os.O_NONBLOCK)
        try:
            os.write(descriptor, YES if is_permitted else NO)
        finally:
            os.close(descriptor)
