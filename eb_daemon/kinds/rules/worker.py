"""The process in which rules run. It answers its questions in turns, a small step of each."""

import gc
import os
import pickle
import queue
import sys
import threading
import traceback
from collections import deque
from collections.abc import Callable
from contextlib import closing
from typing import Any

from eb_daemon.kinds.rules import clusters, ledger, messages, stats, verdicts
from eb_daemon.kinds.rules.library import Library, Survey, Work
from eb_daemon.kinds.rules.messages import HEADER, Envelope, frame
from eb_daemon.model.refusal import Refusal


def _greet(survey: Survey, question: messages.Greet) -> Work[None]:
    yield


_ANSWERS: dict[type, Callable[[Survey, Any], Work[Any]]] = {
    messages.Greet: _greet,
    messages.Judge: verdicts.judge,
    messages.Try: verdicts.try_out,
    messages.Cluster: clusters.cluster,
    messages.Submit: ledger.submit,
    messages.ListRuns: ledger.list_runs,
    messages.Count: stats.count,
}


def main() -> None:
    # Room for values nested to the limit, in functions that recurse more than once a level.
    sys.setrecursionlimit(3000)
    # Parsing makes many short-lived containers and no cycles.
    gc.set_threshold(100_000)
    library = Library(sys.argv[1])
    inbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    # A thread, so that the daemon never waits to send while we wait to reply.
    threading.Thread(target=_listen, args=(inbox,), daemon=True).start()
    turns: deque[Work[None]] = deque()
    while True:
        while not turns or not inbox.empty():
            turns.append(_answer(library, pickle.loads(inbox.get())))
        try:
            next(turns[0])
            turns.rotate(-1)
        except StopIteration:
            turns.popleft()
            if not turns and inbox.empty():
                library.tidy()


def _listen(inbox: queue.SimpleQueue[bytes]) -> None:
    with open(0, "rb", closefd=False) as questions:
        while len(header := questions.read(HEADER.size)) == HEADER.size:
            inbox.put(questions.read(HEADER.unpack(header)[0]))
    os._exit(0)


def _answer(library: Library, envelope: Envelope) -> Work[None]:
    """Replies with the question's number, the answer, and any refusal's code and message."""
    question, number = envelope.question, envelope.number
    try:
        with closing(Survey(library, library.specs(envelope.specs), envelope.sent_ns)) as survey:
            reply = frame((number, (yield from _ANSWERS[type(question)](survey, question)), None))
    except Refusal as refusal:
        reply = frame((number, None, (refusal.code, refusal.message)))
    except Exception as error:
        traceback.print_exc()
        reply = frame((number, None, ("internal", f"The rule worker failed: {error!r}.")))
    sys.stdout.buffer.write(reply)
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
