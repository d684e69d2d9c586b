"""The process in which rules run. It interleaves its requests, a small step of each."""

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

from eb_daemon.agent_runs.evaluation import (
    clusters,
    listing,
    lookup,
    messages,
    queries,
    stats,
    submit,
    verdicts,
)
from eb_daemon.agent_runs.evaluation.messages import HEADER, RequestEnvelope, frame
from eb_daemon.agent_runs.evaluation.worker_state import RequestContext, Task, WorkerState
from eb_daemon.model.errors import RequestError


def _ping(context: RequestContext, request: messages.Ping) -> Task[None]:
    yield


_HANDLERS: dict[type, Callable[[RequestContext, Any], Task[Any]]] = {
    messages.Ping: _ping,
    messages.Evaluate: verdicts.evaluate,
    messages.ListSubjects: listing.list_subjects,
    messages.DryRun: verdicts.dry_run,
    messages.FindIncidents: clusters.find_incidents,
    messages.SubmitRuns: submit.submit,
    messages.ListRuns: queries.list_runs,
    messages.GetRun: lookup.get_run,
    messages.ComputeStats: stats.compute_stats,
}


def main() -> None:
    # Room for values nested to the limit, in functions that recurse more than once a level.
    sys.setrecursionlimit(3000)
    # Parsing makes many short-lived containers and no cycles.
    gc.set_threshold(100_000)
    worker = WorkerState(sys.argv[1])
    inbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    # A thread, so that the daemon never waits to send while we wait to reply.
    threading.Thread(target=_read_requests, args=(inbox,), daemon=True).start()
    tasks: deque[Task[None]] = deque()
    while True:
        while not tasks or not inbox.empty():
            tasks.append(_handle(worker, pickle.loads(inbox.get())))
        try:
            next(tasks[0])
            tasks.rotate(-1)
        except StopIteration:
            tasks.popleft()
            if not tasks and inbox.empty():
                worker.evict_unused()


def _read_requests(inbox: queue.SimpleQueue[bytes]) -> None:
    with open(0, "rb", closefd=False) as requests:
        while len(header := requests.read(HEADER.size)) == HEADER.size:
            inbox.put(requests.read(HEADER.unpack(header)[0]))
    os._exit(0)


def _handle(worker: WorkerState, envelope: RequestEnvelope) -> Task[None]:
    """Replies with the request's number, the result, and any error's code and message."""
    request, number = envelope.request, envelope.number
    try:
        with closing(
            RequestContext(worker, worker.specs(envelope.specs), envelope.sent_ns)
        ) as context:
            reply = frame((number, (yield from _HANDLERS[type(request)](context, request)), None))
    except RequestError as error:
        reply = frame((number, None, (error.code, error.message)))
    except Exception as error:
        traceback.print_exc()
        reply = frame((number, None, ("internal", f"The rule worker failed: {error!r}.")))
    sys.stdout.buffer.write(reply)
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
