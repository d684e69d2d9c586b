"""The terminal, the language server and a coding agent's hook and tools, with 50,000 cases."""

import json
import os
import select
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from scripts.bench.datasets import MOST, lay_out
from scripts.bench.harness import (
    BIN,
    ENVIRONMENT,
    daemon,
    duration,
    heading,
    medians,
    row,
    run,
    scratch_project,
    seconds,
    write,
)
from scripts.bench.hooks import hook

_PATIENCE_SECONDS = 300
_APP = """\
def answer(text):
    prompt = open("prompt.txt").read()
    return "sales" if int(text.split()[-1]) % 10 == len(prompt) % 10 else "billing"
"""
Until = Callable[[str], None]


@contextmanager
def on_terminal(root: Path, *arguments: str) -> Iterator[tuple[Until, Callable[[bytes], int]]]:
    """Runs `eb-client`. Gives a way to wait for some text, and one to press keys."""
    master, slave = os.openpty()
    environment = ENVIRONMENT | {"TERM": "xterm-256color", "COLUMNS": "120", "LINES": "40"}
    command = [str(BIN / "eb-client"), *arguments]
    with subprocess.Popen(
        command, cwd=root, env=environment, stdin=slave, stdout=slave, stderr=slave
    ) as process:
        os.close(slave)
        try:
            yield partial(read_until, master), partial(os.write, master)
        finally:
            process.kill()
            os.close(master)


def read_until(descriptor: int, text: str) -> None:
    seen = b""
    with suppress(OSError):
        while select.select([descriptor], [], [], _PATIENCE_SECONDS)[0]:
            if not (chunk := os.read(descriptor, 1 << 16)):
                break
            if text.encode() in (seen := seen[-1000:] + chunk):
                return
    raise SystemExit(f"Never saw {text!r}, but: {seen[-1000:]!r}")


def change_prompt(root: Path) -> None:
    """Another tenth of the rows then fails."""
    write(root / "prompt.txt", (root / "prompt.txt").read_text() + ".")


def watched_run(root: Path) -> None:
    with on_terminal(root, "run", "--stale") as (until, _):
        until("FAIL")


def live_view(root: Path) -> None:
    with on_terminal(root, "watch") as (until, press):
        until("failed")
        press(b"c")
        until("d: cases")


def language_server(root: Path) -> None:
    start: dict[str, object] = {"rootUri": root.as_uri(), "capabilities": {}, "processId": None}
    messages = ({"id": 1, "method": "initialize", "params": start}, {"method": "initialized"})
    pipe = subprocess.PIPE
    with subprocess.Popen([BIN / "eb-client", "lsp"], cwd=root, stdin=pipe, stdout=pipe) as server:
        assert server.stdin is not None
        assert server.stdout is not None
        try:
            for message in messages:
                body = json.dumps({"jsonrpc": "2.0", "params": {}, **message}).encode()
                os.write(server.stdin.fileno(), b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
            read_until(server.stdout.fileno(), "publishDiagnostics")
        finally:
            server.kill()


def measure(count: int) -> dict[str, float]:
    with scratch_project() as root:
        lay_out(root, _APP, count, strace=False)
        client = BIN / "eb-client"
        with daemon(root) as running:
            running.settle()
            running.call("run", stale=True)
            change_prompt(root)
            piped = seconds(partial(run, [client, "run", "--stale"], root, expect=1))
            hook(root, "UserPromptSubmit", "turn")
            change_prompt(root)
            times = {"piped": piped, "watched": seconds(partial(watched_run, root))}
            if "got worse" not in hook(root, "Stop", "turn"):
                raise SystemExit("The hook named no case.")
            actions: dict[str, Callable[[], object]] = {
                "`eb-client status`": partial(run, [client, "status"], root, expect=1),
                "The hook names the broken cases": partial(hook, root, "Stop", "turn"),
                "The live view starts, and opens a page of cases": partial(live_view, root),
                "The language server starts, and marks the failures": partial(
                    language_server, root
                ),
                "The request behind MCP's page of worse cases": partial(
                    running.call, "cases", check="d", since=True, change="worse", limit=40
                ),
            }
            return times | dict(zip(actions, medians(5, *actions.values()), strict=True))


def main() -> None:
    heading(f"{MOST:,} rows, of which a tenth got worse, against 100")
    few, many = measure(100), measure(MOST)
    piped, watched = many.pop("piped"), many.pop("watched")
    result = f"{watched / piped:.2f}× ({duration(watched)} against {duration(piped)})"
    row("Running them with a bar, against into a pipe", result, "≤ 1.25×", watched <= 1.25 * piped)
    for name, time in many.items():
        result = f"{time / few[name]:.1f}× ({duration(time)} against {duration(few[name])})"
        row(name, result, "≤ 500 ms more", time <= few[name] + 0.5)


if __name__ == "__main__":
    main()
