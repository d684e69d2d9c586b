"""Whatever is wrong with a store, a look-up gives a miss: never a wrong verdict, or a traceback."""

import json
import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eb_daemon.fs.read import digest
from eb_daemon.results.entry import FORMAT, MAX_BYTES, MAX_PER_KEY, BadEntry, Name, decode
from eb_daemon.results.stores.user_cache import UserCache
from tests.support import confinement
from tests.support.checkouts import entries, standing, warnings
from tests.support.daemon import eventually

KEY = "0" * 32
GOOD = {"format": FORMAT, "key": KEY, "status": "passed", "started": 1.0, "duration_ms": 1}


def named(fields):
    content = fields if isinstance(fields, bytes) else json.dumps(fields).encode()
    return str(Name(1, "0" * 16, digest(content))), content


def call(tool, span=None, **arguments):
    return {
        "calls": [{"call": {"tool": tool, **arguments}, "digest": "", "summary": "", "span": span}]
    }


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"format": FORMAT + 1}, "is not of format"),
        ({"status": "error"}, "is not of format"),
        ({"started": 1e300}, "is not of format"),
        ({"reason": "\ud800"}, "is not of format"),
        ({"details": {"a": [[[]]]}}, "is not of format"),
        ({"files": [["environment", "HOME", ""]]}, "is not of format"),
        (call("shell", line="true"), "is not of format"),
        ({"key": "1" * 32}, "is about another check"),
        ({"stdout": "x" * MAX_BYTES}, "is larger than"),
        ({"details": {"cost_usd": "free"}}, "has a cost that is no amount"),
        *(
            ({"files": [[kind, path, ""]]}, "outside the project")
            for kind in ("content", "glob", "project")
            for path in ("/tmp", "../a", "a/../../b", "a\0", "")
        ),
        ({"locations": [{"path": "../a"}]}, "outside the project"),
        (call("read_file", path="../a"), "our tools would refuse"),
        (call("read_file", path="a", span=[-5, 1, "", 0, False, 1]), "our tools would refuse"),
        (call("search", pattern="a", path="/tmp"), "our tools would refuse"),
        (call("git", args=["commit"]), "our tools would refuse"),
        (call("git", args=["diff", "--output=a"]), "our tools would refuse"),
        (call("instructions", mentions=["../a"]), "our tools would refuse"),
    ],
    ids=lambda value: str(value)[:50],
)
def test_an_entry_is_checked_before_it_is_used(change, why):
    assert decode(KEY, *named(GOOD)).status == "passed"
    with pytest.raises(BadEntry, match=why):
        decode(KEY, *named(GOOD | change))


@given(st.data())
def test_no_change_to_an_entrys_bytes_goes_unnoticed(data):
    name, content = named(GOOD)
    at, byte = data.draw(st.integers(0, len(content) - 1)), data.draw(st.binary(max_size=2))
    changed = content[:at] + byte + content[at + 1 :]
    if changed != content:
        with pytest.raises(BadEntry):
            decode(KEY, name, changed)


@pytest.mark.parametrize("fault", ["flipped", "cut short", "a pipe"])
def test_a_damaged_entry_is_a_miss_and_a_warning(project, agent, fault):
    project.write("a.txt", "bad\n")
    project.cli("eb", "run")
    (entry,) = entries(project)
    if fault == "a pipe":
        entry.unlink()
        os.mkfifo(entry)
    else:
        text = entry.read_text()
        entry.write_text(text.replace("failed", "passed") if fault == "flipped" else text[:50])
    daemon = project.start()
    assert standing(daemon.verdict("j")) == ("stale", None, None)
    (warning,) = warnings(daemon)
    assert warning.startswith("A stored verdict was passed over") and str(entry) in warning
    assert daemon.call("explain", check="j")["nearest"] is None
    assert daemon.call("run", stale=True)["checks"][0]["status"] == "failed"
    assert not warnings(daemon)


def test_with_a_full_disk_verdicts_still_come_and_survive_an_undo(project, agent):
    cache = project.cache_home
    daemon = confinement.start_in_namespace(project, f"mount -t tmpfs -o size=64k none {cache}")
    filler = confinement.fill(confinement.as_seen_by(daemon, cache))
    for text in ("bad\n", "fine\n"):
        project.write("a.txt", text)
        daemon.call("run", stale=True)
    (warning,) = warnings(daemon)
    assert f"cannot be stored in {cache}/eb-daemon: No space left" in warning
    project.write("a.txt", "bad\n")
    assert standing(daemon.verdict("j")) == ("current", "failed", "run")
    filler.unlink()
    daemon.call("run", checks=["j"])
    assert not warnings(daemon)
    files = (path for path in filler.parent.rglob("*") if path.is_file())
    assert sorted(path.suffix or path.name for path in files) == [".json", "journal"]


def test_a_cache_folder_that_cannot_be_made_is_a_warning(project, agent, tmp_path):
    project.env["XDG_CACHE_HOME"] = str(project.write(tmp_path / "a file", ""))
    done = project.cli("eb", "run", "--cached")
    assert done.returncode == 0 and "warning: Judges' verdicts cannot be stored" in done.stderr


# Each writes large entries of one key as fast as it can, and keeps the store small.
WRITER = """
import itertools, os, sys, time
from eb_daemon.results.entry import FORMAT, Entry, FileInput, encode
from eb_daemon.results.stores.user_cache import UserCache

cache = UserCache(os.environ)
for number in itertools.count():
    files = (FileInput("content", "a", f"{os.getpid()} {number}"),)
    fields = dict(status="passed", started=time.time(), duration_ms=0, stdout="x" * 200_000)
    name, content = encode(Entry(format=FORMAT, key=sys.argv[1], files=files, **fields))
    cache.add(sys.argv[1], name, content, ())
    cache.trim(0 if number % 10 == 5 else 1 << 30)
    if number == 30:
        print(flush=True)
"""


def test_eight_writers_that_are_killed_leave_only_whole_entries(project):
    cache, command = UserCache(project.env), [sys.executable, "-c", WRITER, KEY]
    writers = [subprocess.Popen(command, env=project.env, stdout=subprocess.PIPE) for _ in range(8)]

    def read_all():
        names = cache.store.names(KEY)
        for name in names:
            try:
                decode(KEY, name, cache.store.read(KEY, name))
            except FileNotFoundError:
                continue
        return names

    try:
        for writer in writers:
            assert writer.stdout.readline()
            eventually(read_all)
        assert [writer.poll() for writer in writers] == [None] * 8
    finally:
        for writer in writers:
            with writer:
                writer.kill()
    assert len(read_all()) <= MAX_PER_KEY + 8


def test_the_draft_of_a_killed_writer_is_no_entry_and_is_cleared_away(project, agent):
    project.cli("eb", "run")
    (entry,) = entries(project)
    old, fresh = entry.with_name(".old.tmp"), entry.with_name(".fresh.tmp")
    fresh.write_bytes(entry.read_bytes())
    os.utime(entry.rename(old), (0, 0))
    done = project.cli("eb", "run", "--cached")
    assert len(agent.calls) == 2 and "warning" not in done.stderr
    assert (old.exists(), fresh.exists()) == (False, True)


def test_eight_checkouts_store_their_verdicts_at_once(project, agent, checkouts):
    others = [checkouts.copy() for _ in range(8)]
    texts = ["\n" * number + "bad\n" for number in range(8)]
    for other, text in zip(others, texts, strict=True):
        other.write("a.txt", text)
    for process in [other.popen("eb", "run") for other in others]:
        assert "warning" not in process.communicate(timeout=150)[1]
    daemon = project.start()
    for line, text in enumerate(texts, 1):
        project.write("a.txt", text)
        verdict = daemon.verdict("j")
        assert (verdict["state"], verdict["reason"]) == ("current", f"a.txt:{line} is bad")
