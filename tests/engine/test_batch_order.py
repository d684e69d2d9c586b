"""The order of an `eb run`, and its shards."""

from pathlib import Path

import pytest

from eb_daemon.cli.eb.selection import shard_of
from eb_daemon.engine.once_order import BatchOrder
from eb_daemon.kinds import DEFINITIONS
from eb_daemon.project.check_file import read_check

_TYPES = {
    "s": "type: deterministic\nscript: pass",
    "r": "type: regex\nfiles: [out]\npattern: x",
    "j": "type: harness_judge\ninstructions: Look.",
}


def checks_of(text):
    """`s1<r1` is the script `s1`, which needs the rule `r1`."""
    checks = []
    for name, *needs in (word.split("<") for word in text.split()):
        source = f"schema_version: 1\nid: {name}\ndescription: It holds.\nneeds: {needs}\n"
        reading = read_check((source + _TYPES[name[0]]).encode(), Path(name), name, DEFINITIONS)
        assert reading.check, reading.problems
        checks.append(reading.check)
    return checks


@pytest.mark.parametrize(
    ("checks", "rounds"),
    [
        ("r1 s1 s2 j1", "j1 s1 s2 | r1"),
        ("r1 r2", "r1 r2"),
        ("s1<s2 s2<j1 j1 r1", "j1 | s2 | s1 | r1"),
        ("s1 r1 s2<r1 r2", "s1 | r1 | s2 | r2"),
        ("r1 s1<j1 j1<r1 s2<r2 r2<s1", "r1 | j1 | s1 | r2 | s2"),
    ],
)
def test_rules_come_after_scripts_and_each_check_after_those_it_needs(checks, rounds):
    order, seen = BatchOrder(checks_of(checks), {}), []
    while names := sorted(order.ready()):
        seen.append(" ".join(names))
        for name in names:
            order.done(name)
    assert " | ".join(seen) == rounds


def test_shards_keep_needs_together_and_lose_no_check():
    checks = checks_of("s1 s2 s3<s1 s4 r1<s3<j1 r2 j1")
    shards = [" ".join(check.id for check in shard_of(checks, part, 3)) for part in (1, 2, 3)]
    assert shards == ["s1 s3 r1 r2 j1", "s2", "s4"]
