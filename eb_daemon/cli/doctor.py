"""`eb-daemon doctor`: how the daemon is doing its job, and what would let it do better."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING

from eb_daemon.client.connection import Connection
from eb_daemon.client.wording import plural
from eb_daemon.text import printable

if TYPE_CHECKING:
    from eb_daemon.client.messages import Diagnosis, Hello


def examine(root: str, *, as_json: bool) -> int:
    with Connection.open(root) as connection:
        hello, found = connection.call("hello"), connection.call("doctor")
    if as_json:
        print(json.dumps(found))
        return 0
    for line in _describe(hello, found):
        print(printable(line))
    return 0


def _describe(hello: Hello, found: Diagnosis) -> Iterator[str]:
    start = "forked warm" if found["isolation"] == "fork" else "started cold"
    polling = found["watcher"] == "poll"
    exact = "child processes and judges are followed exactly"
    yield f"Project      {hello['project_root']} ({plural(found['checks'], 'check')})"
    yield f"Daemon       version {hello['version']}, process {hello['pid']}"
    yield f"Interpreter  {found['interpreter']} ({found['interpreter_version']}), {start}"
    yield f"Watcher      {'polling' if polling else 'file events'}, {found['watches']} watches"
    if found["tracer"]:
        yield f"Tracer       {found['tracer']}: {exact}"
    else:
        yield f"Tracer       in the interpreter only. {found['tracer_remedy']}"
    yield ""
    yield "Inexact checks" if found["inexact"] else "No check is inexact."
    for check in found["inexact"]:
        because = "; ".join(check["because"])
        yield f"  {check['check_id']}: {because}. {check['remedy'] or ''}".rstrip()
    if found["slowest"]:
        yield from ("", "Slowest checks")
    for slow in found["slowest"]:
        yield f"  {slow['duration_ms']:>7} ms  {slow['check_id']}"
    if found["problems"]:
        yield from ("", "Problems")
    for problem in found["problems"]:
        place = ":".join(str(part) for part in (problem["path"], problem["line"]) if part)
        yield f"  {problem['severity']}: {place and f'{place}: '}{problem['message']}"
