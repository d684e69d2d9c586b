"""Without strace, what tools reach although no command names it and no walk comes by."""

import os
import shutil

import pytest

from eb_daemon.inputs.named import MOST_ENTRIES
from tests.support.watching import outcome, rerun_by


@pytest.fixture(autouse=True)
def without_strace(project):
    project.config("[daemon]\nstrace = false\nignore = ['noisy/']\n")


def start_reading(project, path):
    """As a tool does that finds the path in a config file."""
    project.write("path", path)
    project.check("c", type="command", command='test "$(cat "$(cat path)")" = good')
    return project.start()


def link(project, name, target):
    (path := project.root / name).parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(project.root / target)


def assert_follows(project, daemon, path):
    for text, status in (("good", "passed"), ("bad", "failed"), ("good", "passed")):
        project.write(path, text)
        assert outcome(daemon) == status
    (project.root / path).unlink()
    assert outcome(daemon) == "failed"


@pytest.mark.parametrize("path", ["tests/sample.log", "tests/node_modules/a/b.js", "caf\udce9.log"])
def test_a_file_that_git_tracks_counts_whatever_its_name(project, path):
    project.write(".gitignore", "*.log\nnode_modules\n")
    project.write(path, "bad")
    project.git("init")
    project.write("path", os.fsencode(path))
    project.check("c", type="command", command="true")
    project.script("probe", "import os\nassert not os.system('grep -q good $(cat path)')")
    daemon = project.start()
    assert rerun_by(daemon, lambda: project.git("add", ".")) == {"probe"}
    assert rerun_by(daemon, lambda: project.git("add", "-f", path)) == {"c", "probe"}
    project.write(path, "good")
    assert daemon.verdict("probe")["status"] == "passed"


def test_what_the_config_ignores_stays_out_although_git_tracks_it(project):
    project.write("noisy/server.log", "")
    project.git("init")
    project.git("add", ".")
    daemon = start_reading(project, "path")
    assert rerun_by(daemon, lambda: project.write("noisy/server.log", "more")) == set()


@pytest.mark.parametrize("name", ["node_modules/lib", "web/node_modules/@shop/lib"])
def test_a_linked_package_is_followed_and_those_that_it_links_to(project, name):
    project.write("../deeper/index.js", "bad")
    link(project, "../lib/node_modules/deeper", "../deeper")
    link(project, name, "../lib")
    daemon = start_reading(project, f"{name}/node_modules/deeper/index.js")
    assert_follows(project, daemon, "../deeper/index.js")


@pytest.mark.parametrize(
    ("manifest", "text"),
    [
        ("Cargo.toml", '[dependencies]\nlib = { path = "PATH" }'),
        ("go.mod", "// A comment\nreplace example.com/lib => PATH\r\n"),
        ("go.mod", "replace (\n\texample.com/lib v1.0.0 => PATH\n)"),
    ],
)
def test_a_dependency_that_is_named_by_its_path_is_followed(project, manifest, text):
    project.write(f"app/{manifest}", text.replace("PATH", "../../lib"))
    project.write(f"../lib/{manifest}", text.replace("PATH", str(project.root.parent / "deeper")))
    project.write(f"../deeper/{manifest}", "")
    daemon = start_reading(project, "../deeper/src/a")
    assert outcome(daemon) == "failed"
    assert_follows(project, daemon, "../deeper/src/a")


@pytest.mark.parametrize("text", ["use ../lib", "use (\n\t.\n\t../lib\n)"])
def test_a_module_of_a_go_workspace_is_followed(project, text):
    project.write("go.work", text)
    project.write("../lib/go.mod", "")
    daemon = start_reading(project, "../lib/a.go")
    assert outcome(daemon) == "failed"
    assert_follows(project, daemon, "../lib/a.go")


def test_what_is_installed_in_a_linked_package_counts(project):
    link(project, "node_modules/lib", project.write("../lib/package.json", "{}").parent)
    daemon = start_reading(project, "../lib/node_modules/a/package.json")
    assert outcome(daemon) == "failed"
    assert_follows(project, daemon, "../lib/node_modules/a/package.json")


def test_a_linked_package_with_too_many_files_is_never_current(project):
    link(project, "node_modules/lib", project.write("../lib/0", "").parent)
    for number in range(1, MOST_ENTRIES + 1):
        (project.root / f"../lib/{number}").touch()
    daemon = start_reading(project, "path")
    assert daemon.verdict("c")["state"] == "stale" and "too many files" in str(daemon.status())


@pytest.mark.parametrize("name", ["lib", "@shop/lib"])
def test_a_package_that_is_removed_by_hand_is_missed(project, name):
    project.write("node_modules/.package-lock.json", "{}")
    project.write(f"node_modules/{name}/index.js", "good")
    daemon = start_reading(project, f"node_modules/{name}/index.js")
    assert outcome(daemon) == "passed"
    assert rerun_by(daemon, lambda: project.write("node_modules/.tool/cache", "")) == set()
    shutil.rmtree(project.root / "node_modules" / name)
    assert outcome(daemon) == "failed"


def test_config_files_further_up_in_the_repository_count(project):
    project.git("init", "..")
    daemon = start_reading(project, "../tsconfig.base.json")
    assert outcome(daemon) == "failed"
    assert_follows(project, daemon, "../tsconfig.base.json")
