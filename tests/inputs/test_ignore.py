"""`[daemon] ignore`, read after the default patterns."""

import pytest

from eb_daemon.inputs.ignore import Ignore


@pytest.mark.parametrize(
    ("patterns", "path", "is_ignored"),
    [
        ("dist/", "a/dist/b/f", True),
        ("dist/", "dist", False),
        ("/dist", "a/dist/f", False),
        ("*.tmp", "caf\udce9.tmp", True),
        ("* !*/ !*.py", "a/b/f.py", False),
        ("* !*/ !*.py", "a/b/f.md", True),
        ("a/** !a/f", "a/f", False),
        ("!logs/", "logs/old/f.log", False),
        ("!logs/", "other/f.log", True),
        ("*.tmp !logs/", "logs/f.tmp", True),
    ],
)
def test_patterns_are_read_as_git_reads_them_and_can_undo_a_default(patterns, path, is_ignored):
    ignore = Ignore("/nowhere", "/nowhere/results", tuple(patterns.split()))
    assert ignore.covers(f"/nowhere/{path}") == is_ignored
