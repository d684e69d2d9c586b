"""80 stand-in judges on pip, without strace: how many an edit makes stale, and how soon.

Each edit is undone before the next. After each, every stand-in is run again without the daemon, and
what it sees is compared with what it saw at first: that says which verdicts should be stale.
"""

import json
import random
import re
import shutil
import statistics
import sys
import time
from collections import Counter
from collections.abc import Iterator
from functools import cache, partial
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from eb_daemon.calls.read_file import read_file
from eb_daemon.calls.search import Searcher
from eb_daemon.calls.spans import Lines
from eb_daemon.calls.view import View
from eb_daemon.calls.walk import Scope
from eb_daemon.client.connection import Connection
from eb_daemon.model.calls import ReadFile, Search
from scripts.bench.harness import (
    BIN,
    Daemon,
    daemon,
    duration,
    heading,
    medians,
    row,
    run,
    scratch_project,
    write,
    write_json_checks,
)
from scripts.bench.stand_in_judge import investigate

REPOSITORY = Path(__file__).parents[2]
JUDGES, WORDS, EDITS = 80, 6, 100

Sources = dict[str, str]


def write_project(root: Path, chance: random.Random) -> tuple[Sources, dict[str, list[str]]]:
    """Each judge gets names that the package defines, and uses in more than one file."""
    only_python = shutil.ignore_patterns("__pycache__", "*.exe", "*.pem", "*.txt", "*.typed")
    shutil.copytree(str(distribution("pip").locate_file("pip")), root / "src", ignore=only_python)
    paths = sorted(path for path in (root / "src").rglob("*") if path.is_file())
    sources = {str(path.relative_to(root)): path.read_text("utf-8") for path in paths}
    spread = Counter(word for text in sources.values() for word in _words_in(text))
    defined = set(re.findall(r"(?:def|class) ([a-zA-Z]\w{5,})", "\n".join(sources.values())))
    names = sorted(name for name in defined if spread[name] > 1)
    judges = {f"j{number}": chance.sample(names, WORDS) for number in range(JUDGES)}
    write_stand_ins(root, "stand_in_judge", judges)
    return sources, judges


def write_stand_ins(root: Path, agent: str, judges: dict[str, list[str]], more: str = "") -> None:
    """`agent` is a module beside this one. Each judge's prompt gives it the judge's words."""
    for name, words in judges.items():
        check = {"schema_version": 1, "id": name, "type": "harness_judge", "description": name}
        check["instructions"] = " ".join(f"<<{word}>>" for word in words)
        write(root / f"eval_checks/{name}.yaml", json.dumps(check))
    config = f"""
        {more}
        [daemon]
        strace = false
        [harness]
        agent = "stand-in"
        env = {{ PYTHONPATH = {json.dumps(str(REPOSITORY))} }}
        [agents.stand-in]
        command = {json.dumps([sys.executable, "-P", "-m", f"scripts.bench.{agent}"])}
        mcp_config_flag = ["--mcp-config", "{{mcp_config}}"]
    """
    write(root / ".eval-banana/config.toml", config)


def small_edits(sources: Sources, chance: random.Random) -> Iterator[tuple[str, str]]:
    """At a random line of the package: a comment is added, or the line is changed or deleted."""
    weights = [text.count("\n") for text in sources.values()]
    for path in chance.choices(list(sources), weights, k=EDITS):
        lines = sources[path].split("\n")
        at = chance.randrange(len(lines) - 1)
        line = lines[at]
        lines[at : at + 1] = chance.choice([["# A note.", line], [f"{line}  # Edited."], []])
        yield path, "\n".join(lines)


def run_again(sources: Sources, judges: dict[str, list[str]]) -> dict[str, str]:
    """Each stand-in from the start, in this process. It shares the tools and nothing else."""

    def call(tool: str, **arguments: Any) -> str:
        if tool == "read_file":
            return _read(ReadFile(**arguments), sources[arguments["path"]])
        word = arguments["pattern"].replace(r"\b", "")
        return _search(Search(**arguments), tuple(f for f, words in files if word in words))

    files = [(file, _words_in(file[1])) for file in sources.items()]
    return {name: investigate(words, call) for name, words in judges.items()}


@cache
def _words_in(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", text, re.ASCII))


@cache
def _read(call: ReadFile, text: str) -> str:
    return read_file(call, call.path, Lines(text)).text


@cache
def _search(call: Search, files: tuple[tuple[str, str], ...]) -> str:
    searcher, contents = Searcher(call), {path: text.encode() for path, text in files}
    for path, content in contents.items():
        searcher.update(path, content)
    scope = Scope("src", frozenset(contents))
    return searcher.answer(View("/", ""), scope, contents.__getitem__).text


def stale(running: Daemon) -> set[str]:
    return {v["check_id"] for v in running.call("status")["checks"] if v["state"] == "stale"}


def save(running: Daemon, path: str, text: str, expected: set[str]) -> tuple[set[str], float]:
    """Until a subscriber has heard of all that must turn stale, and `status` has then answered."""
    with Connection.open(str(running.root)) as connection:
        connection.call("subscribe")
        began, waiting = time.perf_counter(), set(expected)
        write(running.root / path, text)
        while waiting and (event := connection.next_event(5)):
            if event["event"] == "verdict" and event["verdict"]["state"] == "stale":
                waiting.discard(event["verdict"]["check_id"])
        return stale(running), time.perf_counter() - began


def measure_edits(
    running: Daemon, sources: Sources, judges: dict[str, list[str]], chance: random.Random
) -> None:
    before = {v["check_id"]: v["reason"] for v in running.call("run", stale=True)["checks"]}
    if before != run_again(sources, judges):
        sys.exit(f"The stand-ins saw something else through the server: {before['j0']}")
    counts, times, wrong = [], [], 0
    for path, text in small_edits(sources, chance):
        after = run_again({**sources, path: text}, judges)
        expected = {name for name in judges if after[name] != before[name]}
        found, took = save(running, path, text, expected)
        write(running.root / path, sources[path])
        wrong += len(found ^ expected) + len(stale(running))
        counts.append(len(found))
        times.append(took)
    mean = statistics.mean(counts)
    result = f"{mean:.1f} of {JUDGES} ({mean / JUDGES:.1%}), at most {max(counts)}"
    row(f"Judges made stale, mean of {EDITS} edits", result, "about a tenth", mean <= JUDGES / 8)
    row("States that differ from running the stand-in again", str(wrong), "0", not wrong)
    result = f"median {duration(statistics.median(times))}, slowest {duration(max(times))}"
    row("From the save until all states are right", result, "< 200 ms", max(times) < 0.2)


def compare_status(judged: Daemon, scripted: Daemon) -> None:
    time.sleep(3)  # A file that was just saved is read again at each request.
    pair = (judged, scripted)
    on_socket = medians(100, *(partial(each.call, "status") for each in pair))
    command = medians(30, *(partial(run, [BIN / "eb-client", "status"], e.root) for e in pair))
    for measure, (ours, theirs) in {"`status`": on_socket, "`eb-client status`": command}.items():
        result = f"{ours / theirs:.1f}× ({ours * 1000:.1f} ms against {theirs * 1000:.1f} ms)"
        row(f"{measure}, against {JUDGES} simple scripts", result, "≤ 2×", ours <= 2 * theirs)


def main() -> None:
    chance = random.Random(1)
    with scratch_project() as root, scratch_project() as other:
        sources, judges = write_project(root, chance)
        write_json_checks(other, JUDGES)
        heading(f"{JUDGES} judges on pip {distribution('pip').version}, {len(sources)} files")
        with daemon(root) as judged, daemon(other) as scripted:
            scripted.settle()
            measure_edits(judged, sources, judges, chance)
            compare_status(judged, scripted)
            memory = judged.megabytes()
        began = time.perf_counter()
        with daemon(root) as judged:
            count = len(stale(judged))
            result = f"{count}, known after {duration(time.perf_counter() - began)}"
        row("Judges made stale by a restart", result, "0", not count)
        print(f"\nThe daemon used {memory:.0f} MB.")


if __name__ == "__main__":
    main()
