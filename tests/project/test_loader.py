"""Which files the loader finds, and that loading again agrees with loading afresh."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eb_daemon.kinds import DEFINITIONS
from eb_daemon.project.loader import Loader

CONFIG = ".eval-banana/config.toml"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="names must be UTF-8 elsewhere")


def check(check_id, body="script: pass"):
    return f"schema_version: 1\nid: {check_id}\ntype: deterministic\ndescription: d\n{body}\n"


def write(root, name, text):
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    (root / name).write_text(text)
    return str(root / name)


def loader_of(root, **options):
    return Loader(root, DEFINITIONS, environment={}, **options)


def ids(project):
    return [found.id for found in project.checks]


def test_checks_are_found_at_any_depth_in_path_order(tmp_path):
    for name in ("z/eval_checks/a.yml", "eval_checks/deep/er/b.yaml", "eval_checks/c.YAML"):
        write(tmp_path, name, check(Path(name).stem))
    assert ids(loader_of(tmp_path).load()) == ["c", "b", "a"]


@pytest.mark.parametrize(
    "name",
    [
        *(f"eval_checks/{name}" for name in (".#a.yaml", "a.yaml~", ".a.yaml.swp", "._a.yaml")),
        *(f"{name}/eval_checks/a.yaml" for name in (".git", ".venv", "node_modules", "x/dist")),
        *(f".eval-banana/{name}/x/eval_checks/a.yaml" for name in ("state", "results", "runs")),
        "build/eval_checks/a.yaml",
        "Eval_Checks/a.yaml",
        "my_eval_checks/a.yaml",
        "a.yaml",
    ],
)
def test_what_is_not_a_check_is_left_alone(tmp_path, name):
    loader = loader_of(tmp_path)
    loader.load()
    path = write(tmp_path, name, "[")
    for project in (loader.load([path]), loader_of(tmp_path).load()):
        assert (project.checks, project.problems) == ((), ())


def test_the_output_folder_is_not_searched_unless_a_flag_names_it(tmp_path):
    write(tmp_path, CONFIG, "[core]\noutput_dir = 'out'")
    write(tmp_path, "out/eval_checks/a.yaml", check("a"))
    project = loader_of(tmp_path).load()
    assert ids(project) == []
    assert [(p.severity, p.path) for p in project.problems] == [("error", "out/eval_checks")]
    assert ids(loader_of(tmp_path, overrides={("core", "output_dir"): "out"}).load()) == ["a"]


def test_linked_folders_are_not_followed_and_linked_files_are(tmp_path):
    root = tmp_path / "project"
    write(tmp_path, "other/eval_checks/a.yaml", check("a"))
    target = write(tmp_path, "other/b.yaml", check("b"))
    (root / "eval_checks").mkdir(parents=True)
    (root / "linked").symlink_to(tmp_path / "other")
    (root / "eval_checks/b.yaml").symlink_to(target)
    loader = loader_of(root)
    assert [str(found.path) for found in loader.load().checks] == [target]
    write(tmp_path, "other/b.yaml", check("renamed"))
    assert ids(loader.load([target])) == ["renamed"]


def test_a_linked_worktree_is_not_searched_and_a_submodule_is(tmp_path):
    write(tmp_path, "eval_checks/a.yaml", check("a"))
    git = "git -c user.name=t -c user.email=t@example.invalid -c commit.gpgsign=false"
    steps = f"git init -q && git add . && {git} commit -qm a && git worktree add -q agent"
    subprocess.run(steps, shell=True, cwd=tmp_path, check=True)
    write(tmp_path, "module/.git", "gitdir: ../.git/worktrees/agent/modules/module\n")
    write(tmp_path, "module/eval_checks/b.yaml", check("b"))
    project = loader_of(tmp_path).load()
    assert (ids(project), project.problems) == (["a", "b"], ())
    assert ids(loader_of(tmp_path / "agent").load()) == ["a"]


def test_a_duplicate_id_names_both_files_and_the_first_stays(tmp_path):
    first = write(tmp_path, "eval_checks/a.yaml", check("same"))
    write(tmp_path, "eval_checks/b.yaml", check("same"))
    loader = loader_of(tmp_path)
    project = loader.load()
    (problem,) = project.problems
    assert [found.source_path for found in project.checks] == ["eval_checks/a.yaml"]
    assert (problem.severity, problem.path, problem.line) == ("error", "eval_checks/b.yaml", 2)
    assert "eval_checks/a.yaml and eval_checks/b.yaml" in problem.message
    os.remove(first)
    project = loader.load([first])
    assert (project.checks[0].source_path, project.problems) == ("eval_checks/b.yaml", ())


@pytest.mark.parametrize(
    ("original", "copy"),
    [
        ("same", "same copy"),
        ("same", "a"),
        ("same", "old/same"),
        ("links", "links (1)"),
        ("links", "Copy of links"),
    ],
)
def test_a_duplicate_id_is_blamed_on_the_copy(tmp_path, original, copy):
    for name in (original, copy):
        write(tmp_path, f"eval_checks/{name}.yaml", check("same"))
    project = loader_of(tmp_path).load()
    assert [found.source_path for found in project.checks] == [f"eval_checks/{original}.yaml"]
    assert [problem.path for problem in project.problems] == [f"eval_checks/{copy}.yaml"]


@pytest.mark.parametrize(
    "make",
    [
        os.mkfifo,
        lambda path: os.symlink("gone", path),
        lambda path: os.symlink("odd.yaml", path),
        lambda path: os.symlink("/dev/zero", path),
        pytest.param(lambda path: Path(f"{path}\udcff.yaml").touch(), marks=linux_only),
        pytest.param(lambda path: os.mkdir(f"{path}\udcff"), marks=linux_only),
    ],
    ids=["fifo", "dangling", "loop", "device", "file name", "folder name"],
)
def test_an_odd_entry_is_one_warning(tmp_path, make):
    write(tmp_path, "eval_checks/a.yaml", check("a"))
    make(tmp_path / "eval_checks/odd.yaml")
    loader = loader_of(tmp_path)
    project = loader.load()
    (problem,) = project.problems
    assert (ids(project), problem.severity) == (["a"], "error")
    assert b"eval_checks/odd.yaml" in str(problem).encode()
    assert b"odd.yaml" not in "".join(loader.folders()).encode()
    assert loader.load() is project


@contextlib.contextmanager
def without_privileges():
    """Root can read anything."""
    user = os.geteuid()
    os.seteuid(user or 65534)
    try:
        yield
    finally:
        os.seteuid(user)


def test_an_unreadable_folder_is_a_warning_and_an_unreadable_check_an_error():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        root = Path(folder).resolve()
        root.chmod(0o755)
        locked = [write(root, "eval_checks/a.yaml", check("a")), root / "shut"]
        write(root, "shut/eval_checks/b.yaml", check("b"))
        loader = loader_of(root)
        assert ids(loader.load()) == ["a", "b"]
        for path in locked:
            os.chmod(path, 0)
        with without_privileges():
            project = loader.load()
        assert [(problem.severity, problem.path) for problem in project.problems] == [
            ("warning", "shut"),
            ("error", "eval_checks/a.yaml"),
        ]
        for path in locked:
            os.chmod(path, 0o755)
        assert (ids(loader.load()), loader.load().problems) == (["a", "b"], ())


def test_a_broken_config_keeps_the_last_good_one(tmp_path):
    path = write(tmp_path, CONFIG, "[core]\npass_threshold = 0.5\n")
    loader = loader_of(tmp_path)
    loader.load()
    write(tmp_path, CONFIG, "[core]\npass_threshold =\n")
    project = loader.load([path])
    assert project.config.core.pass_threshold == 0.5
    assert [(p.severity, p.path, p.line) for p in project.problems] == [("error", CONFIG, 2)]
    os.remove(path)
    project = loader.load([path])
    assert (project.config.core.pass_threshold, project.problems) == (1.0, ())


def test_what_did_not_change_keeps_its_identity(tmp_path):
    kept = write(tmp_path, "eval_checks/a.yaml", check("a"))
    write(tmp_path, "eval_checks/b.yaml", check("b"))
    loader = loader_of(tmp_path)
    before, version = loader.load(), loader.folders_version
    write(tmp_path, "eval_checks/a.yaml", check("a"))
    assert loader.load([kept, write(tmp_path, "data.json", "{}")]) is before
    assert loader.load() is before
    write(tmp_path, "eval_checks/b.yaml", check("c"))
    assert loader.load().checks[0] is before.checks[0]
    assert loader.folders_version == version
    assert ids(loader.load([write(tmp_path, "x/eval_checks/d.yaml", check("d"))])) == [
        "a",
        "c",
        "d",
    ]
    assert loader.folders_version > version


@pytest.mark.slow
def test_old_files_are_not_read_again_until_they_change(tmp_path):
    path = write(tmp_path, "eval_checks/a.yaml", check("a"))
    write(tmp_path, "eval_checks/b.yaml", check("b", "script_path: ../b.py"))
    write(tmp_path, "b.py", "pass")
    time.sleep(2.1)  # Younger files are always read again.
    loader = loader_of(tmp_path)
    loader.load()
    reads, watching = [], [True]
    sys.addaudithook(
        lambda event, _: watching and event in ("open", "os.scandir") and reads.append(1)
    )
    loader.load()
    watching.clear()
    assert reads == []

    times = os.stat(path)
    write(tmp_path, "eval_checks/a.yaml", check("z"))
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    write(tmp_path, "b.py", "pas(")
    write(tmp_path, "eval_checks/c.yaml", check("c"))
    project = loader.load()
    assert ids(project) == ["z", "b", "c"]
    assert [problem.path for problem in project.problems] == ["eval_checks/b.yaml"]


FOLDERS = ["eval_checks", "eval_checks/sub", "p", "p/eval_checks", "p/q/eval_checks", "dist", "t"]
FILES = [f"{folder}/{name}" for folder in FOLDERS for name in ("a.yaml", "s.py")]
TEXTS = [check("one"), check("two"), check("three", "script_path: ../t/s.py"), "(", "pass"]
CONFIGS = ["", "discovery.exclude_dirs = ['q']", "core.output_dir = 'p/q'"]
STEPS = st.one_of(
    st.tuples(st.just("write"), st.sampled_from(FILES), st.sampled_from(TEXTS)),
    st.tuples(st.just("write"), st.just(CONFIG), st.sampled_from(CONFIGS)),
    st.tuples(st.just("write"), st.just("p/.git"), st.sampled_from(["", "gitdir: /worktrees/p"])),
    st.tuples(st.just("remove"), st.sampled_from([*FOLDERS, *FILES, "p/.git"]), st.none()),
    st.tuples(st.just("move"), st.sampled_from(FOLDERS), st.sampled_from(FOLDERS)),
    st.tuples(st.just("link"), st.sampled_from(FOLDERS), st.just("t")),
)


def take(root, action, name, other):
    """Do one step, and return the paths that a watcher would report."""
    path = root / name
    if path.parent.resolve() != path.parent:
        return []
    if action == "write":
        return [write(root, name, other)]
    if action == "move":
        if (root / other).parent.resolve() == (root / other).parent and not path.is_symlink():
            path.rename(root / other)
        return [str(path), str(root / other)]
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
    if action == "link" and name != other:
        path.symlink_to(root / other)
    return [str(path)]


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(STEPS, min_size=4, max_size=20))
def test_loading_again_agrees_with_loading_afresh(steps):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder).resolve()
        hinted, looking = loader_of(root), loader_of(root)
        hinted.load()
        for step in steps:
            try:
                hints = take(root, *step)
            except OSError:
                continue
            fresh = loader_of(root)
            assert hinted.load(hints) == looking.load() == fresh.load()
            assert hinted.folders() == looking.folders() == fresh.folders()
