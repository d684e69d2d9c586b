"""A dataset of 1,000 rows against a server that takes 100 ms, and one of 50,000 rows.

A time runs from the request until the check's verdict. Memory is sampled twenty times a second.
"""

import http.client
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from scripts.bench.harness import (
    BIN,
    Daemon,
    daemon,
    duration,
    heading,
    row,
    run,
    scratch_project,
    seconds,
    write,
)
from scripts.bench.slow_model import SECONDS

ROWS, MOST, AT_ONCE, ROUNDS = 1000, 50_000, 32, 3
LIMIT = ROWS * SECONDS / AT_ONCE
_HEAD = "schema_version: 1\ndescription: A benchmark.\n"
_DATASET = f"{_HEAD}id: d\ntype: dataset\ndataset: rows.csv\ncall: app:answer\n"
_PLAIN = """\
import http.client, json

def answer(text):
    messages = [{"role": "user", "content": open("prompt.txt").read() + text}]
    connection = http.client.HTTPConnection("127.0.0.1", PORT)
    connection.request("POST", "/v1/chat/completions", json.dumps({"messages": messages}).encode())
    content = connection.getresponse().read()
    connection.close()
    return json.loads(content)
"""
_SDK = """\
import openai

client = openai.OpenAI(base_url="http://127.0.0.1:PORT/v1", api_key="none")

def answer(text):
    messages = [{"role": "user", "content": open("prompt.txt").read() + text}]
    return client.chat.completions.create(model="m", messages=messages)
"""
_NO_SERVER = """\
def answer(text):
    return {"department": "billing", "reply": open("prompt.txt").read() + text}
"""
_BY_HAND = f"""\
import app, concurrent.futures
with concurrent.futures.ThreadPoolExecutor({AT_ONCE}) as pool:
    list(pool.map(app.answer, map(str, range({ROWS}))))
"""


@contextmanager
def slow_model() -> Iterator[int]:
    command = [sys.executable, "-m", "scripts.bench.slow_model"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout is not None
            yield int(process.stdout.readline())
        finally:
            process.kill()


def requests_for(port: int, action: Callable[[], object]) -> int:
    def so_far() -> int:
        with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("GET", "/")
            return int(connection.getresponse().read())

    before = so_far()
    action()
    return so_far() - before


def write_rows(root: Path, count: int, first_expects: str = "billing") -> None:
    text = "I was charged twice for my plan this month and would like one payment back. Order"
    rows = (f"t{n},{text} {n},{'billing' if n else first_expects}\n" for n in range(count))
    write(root / "rows.csv", "id,input,expected\n" + "".join(rows))


def lay_out(root: Path, app: str, count: int, *, strace: bool, more: str = "") -> None:
    write(root / ".eval-banana/config.toml", f"[daemon]\nstrace = {str(strace).lower()}\n")
    write(root / "eval_checks/d.yaml", f"{_DATASET}concurrency: {AT_ONCE}\n{more}")
    write(root / "app.py", app)
    write(root / "prompt.txt", f"{root.name}: ")
    write_rows(root, count)


def answer_all(running: Daemon, count: int) -> None:
    counts = running.call("run", stale=True)["checks"][0]["cases"]
    if counts["passed"] + counts["failed"] != count:
        sys.exit(f"Expected {count} rows with an answer: {counts}")


def whole_runs(port: int, name: str, app: str, *, strace: bool) -> None:
    with scratch_project() as root:
        lay_out(root, app.replace("PORT", str(port)), ROWS, strace=strace)
        times = []
        with daemon(root) as running:
            for number in range(ROUNDS):
                write(root / "prompt.txt", f"{root.name} {number}: ")
                running.settle()
                ours = seconds(lambda: answer_all(running, ROWS))
                times.append((ours, seconds(lambda: run([sys.executable, "-c", _BY_HAND], root))))
    ours, by_hand = (statistics.median(column) for column in zip(*times, strict=True))
    result = f"{ours / LIMIT:.2f}× ({duration(ours)}); a bare thread pool: {by_hand / LIMIT:.2f}×"
    measure = f"A whole run through {name}, {'with' if strace else 'without'} strace"
    row(f"{measure}, against {duration(LIMIT)}", result, "≤ 1.3×", ours <= 1.3 * LIMIT)


def edits(port: int) -> None:
    def count(what: str, edit: Callable[[], object], wanted: int) -> None:
        edit()
        made = requests_for(port, lambda: answer_all(Daemon(root), ROWS + 1))
        row(f"Requests after {what}", f"{made:,}", f"{wanted:,}", made == wanted)

    def restart() -> None:
        run([BIN / "eb-daemon", "stop"], root)
        shutil.rmtree(root / ".eval-banana/state")
        run([BIN / "eb-daemon", "start"], root)

    with scratch_project() as root:
        lay_out(root, app := _SDK.replace("PORT", str(port)), ROWS, strace=False)
        prompt = (root / "prompt.txt").read_text()
        with daemon(root) as running:
            answer_all(running, ROWS)
            count("adding a row", lambda: write_rows(root, ROWS + 1), 1)
            count("editing `expected`", lambda: write_rows(root, ROWS + 1, "sales"), 0)
            count("a comment", lambda: write(root / "app.py", f"# Hello.\n{app}"), 0)
            count("editing the prompt", lambda: write(root / "prompt.txt", "Be brief."), ROWS + 1)
            count("undoing that", lambda: write(root / "prompt.txt", prompt), 0)
            count("a restart without the state folder", restart, 0)


def many_rows() -> None:
    with scratch_project() as root:
        lay_out(root, _NO_SERVER, MOST, strace=False, more="select: department\n")
        with daemon(root) as running:
            with running.sampling(0.05) as calling:
                running.settle()
                took = seconds(lambda: answer_all(running, MOST))
                write_rows(root, MOST + 1)
                one_more = seconds(lambda: answer_all(running, MOST + 1))
            with running.sampling(0.05) as again:
                running.call("baseline")
                write(root / "prompt.txt", f"{root.name}, briefly: ")
                answer_all(running, MOST + 1)
        with daemon(root) as running, running.sampling(0.05) as restarted:
            answer_all(running, MOST + 1)
    peaks = {
        "while calling them": max(calling),
        "while calling them again, after a baseline and a new prompt": max(again),
        "after a restart": max(restarted),
    }
    for when, peak in peaks.items():
        measure = f"The daemon's peak with {MOST:,} rows, {when}"
        row(measure, f"{peak:.0f} MB", "< 300 MB", peak < 300)
    result = f"{took / MOST * 1000:.1f} ms a row; {duration(one_more)} for one more"
    row(f"{MOST:,} rows of a function that takes no time", result, "", True)


def main() -> None:
    heading(f"{ROWS:,} rows, {AT_ONCE} at once, and a server that takes {duration(SECONDS)}")
    with slow_model() as port:
        for name, app in (("`http.client`", _PLAIN), ("`openai`", _SDK)):
            for strace in (False, True) if shutil.which("strace") else (False,):
                whole_runs(port, name, app, strace=strace)
        edits(port)
    many_rows()


if __name__ == "__main__":
    main()
