"""`eb add`, as a user runs it."""

import os

import pytest
import yaml

from tests.support.project import BIN


@pytest.fixture(autouse=True)
def bare(project):
    (project.root / ".eval-banana").rmdir()
    project.env["PATH"] = f"{BIN}:{os.defpath}"


def files(project):
    found = (path for path in project.root.rglob("*") if path.is_file())
    return {str(path.relative_to(project.root)): path.read_bytes() for path in found}


def test_it_sets_the_project_up_once_and_runs_nothing(project):
    project.write("ruff.toml", "fix = true\n")
    project.write("a.py", "import os\n")
    before = files(project)
    tried = project.cli("eb", "add", "--dry-run")
    assert "Would write eval_checks/ruff.yaml: ruff check --no-fix ." in tried.stdout
    assert files(project) == before
    assert project.cli("eb", "add").stdout.startswith(tried.stdout.replace("Would write", "Wrote"))
    added = files(project)
    assert added.keys() - before.keys() == {
        *(".eval-banana/config.toml", ".eval-banana/check.schema.json", "eval_checks/ruff.yaml")
    }
    again = project.cli("eb", "add")
    assert again.returncode == 0 and "eval_checks/ruff.yaml runs it already" in again.stdout
    assert files(project) == added
    assert "F401" in project.cli("eb", "run").stdout
    assert (project.root / "a.py").read_text() == "import os\n"


@pytest.mark.parametrize("command", ["true", "test 'a: b' != \"#c\" # $(x)\ntrue", "ls -- ."])
def test_a_command_is_kept_as_typed_and_runs_where_it_was_added(project, command):
    project.config("")
    project.write("my app/a.txt", "")
    added = project.cli("eb", "add", "007", command, cwd=project.root / "my app")
    assert added.returncode == 0, added.stderr
    check = yaml.safe_load((project.root / "eval_checks/007.yaml").read_text())
    assert (check["id"], check["command"], check["cwd"]) == ("007", command, "my app")
    assert project.cli("eb", "run").returncode == 0


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (("lint", "ls"), 1, "a check 'lint' already, in api/eval_checks/lint.yml"),
        (("LINT", "ls"), 1, "a check 'lint' already"),
        (("broken", "ls"), 1, "eval_checks/broken.yaml exists already"),
        (("biome", "ls"), 1, "Biome would take this check's report"),
        (("../up", "ls"), 1, "An id is made of"),
        (("new", "nowhere ."), 1, "The program nowhere was not found"),
        (("new", " "), 1, "names no program"),
        (("new", "cat {file}"), 1, "for_each"),
        (("new", "ls", "--cwd", "gone"), 1, "is not a folder"),
        (("new",), 2, "the command in quotes"),
        (("new", "ruff", "check", "--fix"), 2, "the command in quotes"),
        ((), 1, "Found no tool to add"),
    ],
)
def test_what_cannot_be_added_is_refused_and_nothing_is_written(
    project, arguments, status, message
):
    check = "{schema_version: 1, id: lint, type: command, description: A check., command: ls}"
    project.write("api/eval_checks/lint.yml", check)
    project.write("eval_checks/broken.yaml", "{")
    before = files(project)
    done = project.cli("eb", "add", *arguments)
    assert done.returncode == status and message in done.stderr
    assert files(project) == before


@pytest.mark.parametrize("name", [".eval-banana/config.toml", "pyproject.toml"])
def test_a_config_file_that_does_not_parse_is_an_error(project, name):
    project.write(name, "[tool")
    done = project.cli("eb", "add")
    assert done.returncode == 1 and done.stderr.startswith(name)
    assert list(files(project)) == [name]


def test_a_command_that_fixes_files_gets_a_warning(project):
    assert "will run only when you ask" in project.cli("eb", "add", "a", "ruff format").stderr


def test_a_formatter_of_the_workspace_around_it_is_kept_out_of_our_files(project):
    project.write("../node_modules/.bin/biome", "")
    assert project.cli("eb", "add", "a", "true").returncode == 0
    assert (project.root / ".eval-banana/biome.json").exists()
