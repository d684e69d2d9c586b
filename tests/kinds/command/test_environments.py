"""Each package's checks use that package's environment."""

import sys
import venv

import pytest

from eb_daemon.execution.interpreter import choose_interpreter
from tests.support.real_tools import tools_folder
from tests.support.watching import outcome


@pytest.mark.parametrize(
    ("made", "configured", "cwd", "expected"),
    [
        (["repo/root", "repo/root/a"], None, "a/b", "repo/root/a/.venv"),
        (["repo/root", "repo/root/a"], None, "c", "repo/root/.venv"),
        (["repo"], None, "a", "repo/.venv"),
        (["."], None, ".", None),
        (["repo/root"], "own/bin/python", "a", "repo/root/own"),
        (["repo/root/a"], "own/bin/python", "a", "repo/root/a/.venv"),
    ],
)
def test_the_nearest_environment_in_the_repository_counts(
    tmp_path, made, configured, cwd, expected
):
    (tmp_path / "repo/.git").mkdir(parents=True)
    for folder in made:
        (tmp_path / folder / ".venv/bin").mkdir(parents=True)
        (tmp_path / folder / ".venv/bin/python").touch()
    chosen = choose_interpreter(tmp_path / "repo/root", configured, {}, cwd).executable
    assert chosen == (f"{tmp_path}/{expected}/bin/python" if expected else sys.executable)


def test_a_packages_new_environment_takes_over(project, either_tracer):
    venv.create(project.root / ".venv", symlinks=True)
    project.write("api/a.txt", "")
    in_api = "import sys; assert sys.prefix.endswith('api/.venv')"
    project.check("c", type="command", command=["python", "-c", in_api], cwd="api")
    daemon = project.start()
    assert outcome(daemon) == "failed"
    venv.create(project.root / "api/.venv", symlinks=True)
    assert outcome(daemon) == "passed"


def test_a_suite_runs_in_the_environment_of_its_package(project):
    venv.create(project.root / ".venv", symlinks=True)
    project.write("api/test_a.py", "def test(): pass")
    (project.root / "api/.venv").symlink_to(sys.prefix)
    project.check("c", type="pytest", cwd="api")
    assert project.cli("eb", "run").returncode == 0


@pytest.mark.parametrize("setting", ["", '[virtualenvs]\npath = "{cache-dir}/other"\n'])
@pytest.mark.slow
def test_the_environment_that_poetry_makes_is_found(project, tmp_path, setting):
    poetry = tools_folder() / ".venv/bin/poetry"
    project.env["XDG_CONFIG_HOME"] = str(tmp_path / "config")
    project.write("pyproject.toml", '[project]\nname = "My.Shop"\nversion = "1"\n')
    project.write("poetry.toml", setting)
    project.write("poetry.lock", "")
    is_poetrys = "import sys; assert 'pypoetry' in sys.prefix"
    project.check("c", type="command", command=["python3", "-c", is_poetrys])
    project.script("script", is_poetrys)
    daemon = project.start()
    assert daemon.status()["counts"]["failed"] == 2
    made = project.cli(poetry, "env", "use", sys.executable)
    assert made.returncode == 0, made.stderr
    assert daemon.status()["counts"]["passed"] == 2


@pytest.mark.parametrize("isolation", ["fork", "spawn"])
def test_an_activated_script_has_the_projects_modules_and_programs(project, isolation):
    project.config(f"[daemon]\nactivate = true\nisolation = '{isolation}'\n")
    project.write("node_modules/.bin/tool", "#!/bin/sh\n").chmod(0o755)
    project.write("csv.py", "raise ImportError")
    project.script("c", "import csv, shop, shutil\nassert shop.OK and shutil.which('tool')")
    daemon = project.start()
    assert "No module named 'shop'" in daemon.verdict("c")["reason"]
    for value, expected in ((1, "passed"), (0, "failed")):
        project.write("shop.py", f"OK = {value}")
        assert outcome(daemon) == expected
