"""When a save that was noticed late counts as made during a run."""

import os
import time

import pytest

from eb_daemon.inputs.ignore import Ignore
from eb_daemon.inputs.tree import Tree


@pytest.mark.parametrize(
    ("name", "text", "modified", "is_raced"),
    [
        ("m.py", "assert 0", 1e9 + 0.5, True),
        ("m.py", "assert 1", 1e9 + 0.5, False),
        ("m.py", "assert 10", 1e9 + 0.5, False),
        ("m.py", "assert 0", 1e9 + 1, False),
        ("m.txt", "assert 0", 1e9 + 0.5, False),
    ],
    ids=["hidden by a .pyc", "same text", "another size", "another second", "no module"],
)
def test_only_an_edit_that_a_pyc_would_hide_races_with_a_later_run(
    tmp_path, name, text, modified, is_raced
):
    (file := tmp_path / name).write_text("assert 1")
    os.utime(file, (1e9, 1e9))
    tree = Tree(Ignore(str(tmp_path), "/results", ()))
    file.write_text(text)
    os.utime(file, (modified, modified))
    run_began = time.time_ns()
    tree.refresh(None)
    assert tree.touched_since(run_began) == ({str(file): True} if is_raced else {})
