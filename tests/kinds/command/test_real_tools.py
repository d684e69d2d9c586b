"""Real tools run once for a save, whatever caches and reports they keep."""

import json
import shutil
import venv
from collections import Counter

import pytest

from tests.support.real_tools import tools_folder
from tests.support.watching import outcome

PYTHON, SCRIPT = "src/shop.py", "web/cart.ts"


def runs(project):
    lines = (project.root / ".eval-banana/state/daemon.log").read_text().splitlines()
    return Counter(each["check"] for each in map(json.loads, lines) if each["event"] == "ran")


@pytest.mark.parametrize(
    ("text", "saved"),
    [
        ("black --check src", PYTHON),
        ("pytest --cov=src --cov-report=html", PYTHON),
        ("pytest --cov=src -n 2", PYTHON),
        ("tsc --noEmit", SCRIPT),
        ("vitest run --coverage", SCRIPT),
    ],
)
def test_a_save_runs_a_tool_once_and_the_linter_beside_it(
    project, real_tools, either_tracer, text, saved
):
    project.check("c", type="command", command=text)
    project.check("ruff", type="command", command="ruff check .")
    daemon = project.start()
    assert daemon.status()["counts"]["passed"] == 2
    before, file = runs(project), project.root / saved
    file.write_text(file.read_text().replace("1", "2 - 1"))
    assert daemon.status()["counts"]["passed"] == 2
    news = runs(project) - before
    assert news["c"] == 1 and news["ruff"] <= 1


def test_a_linter_that_reads_a_coverage_report_follows_it(project, real_tools, either_tracer):
    project.check("c", type="command", command="eslint . --ignore-pattern .eval-banana/")
    daemon = project.start()
    for folder in ("coverage", "htmlcov"):
        assert outcome(daemon) == "passed"
        project.write(f"{folder}/sorter.js", "debugger;\n")
        assert outcome(daemon) == "failed"
        shutil.rmtree(project.root / folder)
    assert outcome(daemon) == "passed"


def test_the_coverage_that_eb_add_keeps_reruns_no_linter(project, real_tools, either_tracer):
    project.write("package.json", '{"type": "module", "scripts": {"test": "vitest --coverage"}}')
    assert project.cli("eb", "add").returncode == 0
    daemon = project.start()
    assert daemon.status()["counts"]["passed"] == 4
    before = runs(project)
    project.write(SCRIPT, "export const size = (): number => 2 - 1;\n")
    assert daemon.status()["counts"]["passed"] == 4
    news = runs(project) - before
    assert (news["vitest"], news["tsc"]) == (1, 1) and news["eslint"] <= 1
    assert not (project.root / "coverage").exists()


def test_a_type_checker_follows_an_editable_install(project, real_tools, either_tracer):
    (environment := project.root / ".venv").unlink()
    venv.create(environment, symlinks=True)
    (site,) = environment.glob("lib/python*/site-packages")
    (site / "lib.pth").write_text(str(project.write("../lib/tax.py", "RATE = 1\n").parent))
    project.write(PYTHON, "from tax import RATE\n")
    project.check(
        "c", type="command", command=[str(tools_folder() / ".venv/bin/ty"), "check", "src"]
    )
    daemon = project.start()
    assert outcome(daemon) == "passed"
    project.write("../lib/tax.py", "")
    assert outcome(daemon) == "failed"


def test_a_tool_that_mypyc_compiled_is_exact_without_strace(project, real_tools):
    project.config("[daemon]\nstrace = false\n")
    project.check("c", type="command", command="black --check --diff src")
    daemon = project.start()
    assert outcome(daemon) == "passed" and daemon.call("explain", check="c")["exact"]
    project.write(PYTHON, "a = 1\nb  = 2\n")
    assert [(at["path"], at["line"]) for at in daemon.verdict("c")["locations"]] == [(PYTHON, 2)]


def test_what_eb_add_writes_passes_and_then_finds_each_fault(project, real_tools, either_tracer):
    with (project.root / "pyproject.toml").open("a") as file:
        file.write("[tool.ruff.format]\n[tool.mypy]\n")
    project.write(".prettierrc", "{}\n")
    project.write(
        "biome.json",
        '{\n  "vcs": { "enabled": true, "clientKind": "git", "useIgnoreFile": true },\n'
        '  "formatter": { "indentStyle": "space" }\n}\n',
    )
    added = project.cli("eb", "add")
    assert added.returncode == 0, added.stderr
    daemon = project.start()
    verdicts = daemon.status()["checks"]
    assert [(v["check_id"], v["locations"]) for v in verdicts if v["status"] != "passed"] == []
    tools = "biome-check eslint mypy prettier pytest ruff ruff-format tsc vitest"
    assert {each["check_id"] for each in verdicts} == set(tools.split())
    project.env["PATH"] = f"{project.root}/node_modules/.bin:{project.env['PATH']}"
    own_run = project.cli(project.root / "node_modules/.bin/prettier", "--check", ".")
    assert own_run.returncode == 0, own_run.stderr
    project.write(PYTHON, 'def price() -> int:\n    return  "a" + nothing\n')
    project.write(SCRIPT, "\nexport const size = (): number => nothing;\n")
    project.write("web/page.js", "\ndebugger ;\n")
    places = {
        each["check_id"]: {(at["path"], at["line"]) for at in each["locations"]}
        for each in daemon.status()["checks"]
    }
    assert all((PYTHON, 2) in places[name] for name in ("mypy", "ruff", "ruff-format", "pytest"))
    assert all((SCRIPT, 2) in places[name] for name in ("tsc", "vitest"))
    assert all(("web/page.js", 2) in places[name] for name in ("eslint", "biome-check"))
    assert ("web/page.js", None) in places["prettier"]
    assert (project.root / "web/page.js").read_text() == "\ndebugger ;\n"
