"""Which files a glob matches."""

import os

import pytest

from eb_daemon.inputs.globs import expand
from eb_daemon.model.patterns import glob_fault

FILES = ["a.json", ".b.json", ".#a.json", "[id].json", "src/c.py", "src/deep/d.py", "venv/e.py"]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("*.json", [".b.json", "[id].json", "a.json"]),
        ("[id].json", ["[id].json"]),
        ("**/*.py", ["src/c.py", "src/deep/d.py"]),
        ("venv/*.py", ["venv/e.py"]),
        ("./src/", ["src/c.py", "src/deep/d.py"]),
        ("{a.json,src/?.py}", ["a.json", "src/c.py"]),
        ("src/../a.json", ["a.json"]),
        ("loop/*", []),
        ("nowhere/**", []),
    ],
)
def test_matches(project, pattern, expected):
    for name in FILES:
        project.write(name, "")
    (project.root / "loop").symlink_to("loop")
    (project.root / "src/up").symlink_to("..")
    found = expand(str(project.root), pattern)
    assert [os.path.relpath(path, project.root) for path in found] == expected


def test_a_glob_that_would_multiply_without_bound_is_refused():
    assert "256 alternatives" in glob_fault("{a,b}" * 60)
    assert glob_fault("{a,b}" * 8) is None


def test_many_double_stars_in_a_deep_tree_stay_cheap(project):
    file = project.write("d/" * 40 + "f", "")
    assert expand(str(project.root), "**/" * 30 + "f") == [str(file)]
