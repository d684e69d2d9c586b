"""Without strace, a commit reruns only the commands that may read git's index or refs."""

import re
import subprocess

import pytest

from eb_daemon.execution.tracing.commands.expand import Invocation, expand
from eb_daemon.execution.tracing.commands.git_use import TOOLS, are_known_tools
from tests.support.strace import needs_strace
from tests.support.watching import rerun_by

COMMANDS = {
    "ruff": "ruff check . && ruff format --check .",
    "mypy": "mypy src",
    "pyright": "pyright src",
    "ty": "ty check src",
    "black": "black --check .",
    "isort": "isort --check-only src",
    "flake8": "flake8 src",
    "tsc": "tsc --noEmit",
    "tsgo": "tsgo --noEmit",
    "eslint": "eslint .",
    "prettier": "prettier --check web",
    "biome": "biome lint --vcs-enabled=true --vcs-client-kind=git --vcs-use-ignore-file=true web",
    "oxlint": "oxlint web",
    "oxfmt": "oxfmt --check web",
    "shellcheck": "shellcheck run.sh",
}


def state_opened_by(project, text, log):
    path = f"{project.root}/.venv/bin:{project.root}/node_modules/.bin:{project.env['PATH']}"
    traced = ["strace", "-f", "--seccomp-bpf", "-y", "-e", "trace=?open,openat", "-o", log]
    environment = {**project.env, "PATH": path}
    done = subprocess.run(
        [*traced, "sh", "-c", text], cwd=project.root, env=environment, capture_output=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return set(re.findall(r"\.git/(HEAD|index|packed-refs|refs/.*?|config)[\">]", log.read_text()))


def test_each_known_tool_is_tried():
    assert set(COMMANDS) == TOOLS


@needs_strace
@pytest.mark.parametrize("tool", COMMANDS)
def test_a_known_tool_opens_neither_the_index_nor_a_ref(project, real_tools, tmp_path, tool):
    assert state_opened_by(project, COMMANDS[tool], tmp_path / "log") == set()


@needs_strace
def test_the_trace_would_show_a_tool_that_does(project, real_tools, tmp_path):
    staged = "biome lint --staged --no-errors-on-unmatched"
    assert "index" in state_opened_by(project, staged, tmp_path / "log")


@pytest.mark.parametrize(
    ("text", "is_known"),
    [
        ("ruff check . && (cd web; A=1 npx eslint .)", True),
        ("/home/git/bin/python3 -m mypy src", True),
        ("npm run lint", True),
        ("npm run staged", False),
        ("npm run missing", False),
        ("biome check --changed", False),
        ("ruff check $(git ls-files)", False),
        ("git ls-files | xargs ruff check", False),
        ("$TOOL .", False),
        ("sh lint.sh", False),
        ("make lint", False),
        ("uv run ruff check", False),
        ("vitest run", False),
        ("python tool.py", False),
    ],
)
def test_only_what_is_known_in_full_counts(project, text, is_known):
    scripts = '{"scripts": {"lint": "tsc && eslint .", "staged": "biome check --staged"}}'
    project.write("package.json", scripts)
    project.write("lint.sh", "ruff check .\n")
    project.write("Makefile", "lint:\n\truff check .\n")
    assert are_known_tools(expand(Invocation(("sh", "-c", text), str(project.root)))) == is_known


def commit(project):
    project.git("commit", "--allow-empty", "-m", "Another")


def test_a_commit_reruns_only_what_reads_git(project, real_tools, either_tracer):
    for name, text in {"ruff": "ruff check .", "tests": "npm test", "log": "git log -1"}.items():
        project.check(name, type="command", command=text)
    ruff = "import subprocess\nsubprocess.run(['.venv/bin/ruff', 'check'], check=True)"
    project.script("script", ruff)
    daemon = project.start()
    assert daemon.status()["counts"]["passed"] == 4
    assert rerun_by(daemon, lambda: commit(project)) == {"log"}


def test_a_file_that_git_is_told_to_exclude_is_still_followed(project, real_tools, either_tracer):
    project.write("bad.py", "import os\n")
    project.check("c", type="command", command="ruff check .")
    daemon = project.start()
    assert daemon.verdict("c")["status"] == "failed"
    project.write(".git/info/exclude", "bad.py\n")
    assert daemon.verdict("c")["status"] == "passed"


def test_javascript_that_gets_at_git_is_rerun(project, real_tools):
    project.config("[daemon]\nstrace = false\n")
    child = 'import * as c from "node:child_process";'
    sources = {
        "waits": f'{child} c.execSync("git log");',
        "spawns": f'{child} c.spawn("gi" + "t", ["log"]);',
        "reads": 'import { readFile } from "node:fs/promises"; await readFile(".git/HEAD");',
        "escapes": f'{child} c.spawnSync(process.execPath, ["-e", "1"], {{ env: {{}} }});',
        "counts": f"{child} c.execSync('cat /proc/cpuinfo | grep \"core id\" | sort | wc -l');",
        "crawls": 'import { readdirSync } from "node:fs"; readdirSync(".git/");',
        "forks": f'{child} c.spawnSync(process.execPath, ["-e", "1"]);',
    }
    for name, source in sources.items():
        project.write(f"{name}.mjs", source)
        project.check(name, type="command", command=f"node {name}.mjs")
    project.write("web/git.test.ts", f'{sources["waits"]} test("a", () => {{}});')
    pools = ("forks", "threads", "vmThreads")
    for pool in pools:
        project.check(f"in-{pool}", type="command", command=f"vitest run --globals --pool={pool}")
    daemon = project.start()
    assert daemon.status()["counts"]["passed"] == 10
    expected = {*sources, *(f"in-{pool}" for pool in pools)} - {"forks", "counts", "crawls"}
    assert rerun_by(daemon, lambda: commit(project)) == expected
