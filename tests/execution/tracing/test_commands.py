"""What a command line gives away: whether it fixes files, and whom it calls."""

import json
import subprocess

import pytest

from eb_daemon.execution.tracing.commands.expand import Invocation, expand
from eb_daemon.execution.tracing.commands.review import CommandReview

FILES = {
    "src/app.py": "",
    "web/app.ts": "",
    "build/made.py": "",
    ".gitignore": "build\n",
    "fixing/ruff.toml": "extend = '../base.toml'\n",
    "fixing/app.py": "",
    "base.toml": "\ufefffix = true\r\n",
    "quiet/pyproject.toml": "[tool.black]\ncheck = true\n[tool.ruff]\nfix-only = true\n",
    "quiet/app.py": "",
    "lint.sh": "#!/usr/bin/env bash\n# black .\nset -e\nif true; then\n  isort \\\n src\nfi\n",
    "Makefile": "PY := python\nall: lint\nlint:\n\tblack --check .\nfmt: sort\n\t@true\n"
    "sort:\n\t-$(PY) -m isort .\n",
    "package.json": json.dumps({"scripts": {"lint": "eslint .", "fix": "npm run lint -- --fix"}}),
    ".pre-commit-config.yaml": "repos:\n- hooks:\n  - id: mypy\n  - {id: ruff, args: [--fix]}\n",
}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("commands").resolve()
    for name, text in FILES.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)
    subprocess.run(["git", "init", "-q", root], check=True)
    return root


def review(root, line):
    reviewed, shell = CommandReview(str(root)), Invocation(("/bin/sh", "-c", line), str(root))
    assert reviewed.permits(reviewed.fixes_in(expand(shell)))
    return reviewed


@pytest.mark.parametrize(
    ("line", "command"),
    [
        ("ruff check", None),
        ("ruff check --fix src", "`ruff check --fix`"),
        ("ruff check --fix --diff", None),
        ("ruff check --config fix=true", "`ruff check fix = true`"),
        ("ruff check --config=base.toml src", "`ruff check` with `fix = true` in base.toml"),
        ("cd fixing && ruff check", "`ruff check` with `fix = true` in base.toml"),
        ("cd fixing && ruff check --no-fix", None),
        ("cd fixing && ruff check --isolated", None),
        (
            "cd quiet; ruff check --no-fix",
            "`ruff check` with `fix-only = true` in quiet/pyproject.toml",
        ),
        ("ruff format", "`ruff format`"),
        ("ruff format --check .", None),
        ("ruff format --exclude build", "`ruff format`"),
        ("ruff format build", None),
        ("ruff format /etc", None),
        ("cat src/app.py | black -q -", None),
        ("cd quiet && black .", None),
        ("A=1 env B=2 timeout 60 python3.12 -I -m black src", "`black`"),
        ("uv run --with black pytest", None),
        ("uv run --group dev black .", "`black`"),
        ("uvx ruff@latest format", "`ruff format`"),
        ("pip install black; uv add isort; echo 'black .'", None),
        ("git ls-files | xargs -n 1 isort", "`isort`"),
        ("isort -c .", None),
        ("npx prettier --check .", None),
        ("pnpm exec prettier -w web", "`prettier -w`"),
        ("npm run lint", None),
        ("yarn fix", "`eslint --fix`"),
        ("make", None),
        ("make -j 4 fmt", "`isort`"),
        ("./lint.sh", "`isort`"),
        ("bash -eo pipefail lint.sh", "`isort`"),
        ("pre-commit run --all-files", "`ruff check --fix`"),
        ("pre-commit run mypy", None),
        ("sed -i.bak s/a/b/ src/app.py", "`sed -i`"),
        ('sed -i s/a/b/ "$scratch"', None),
        ("cargo fmt", None),  # There is no Rust here.
        ("echo it's\nblack src", "`black`"),
    ],
)
def test_commands_that_fix_files(root, line, command):
    fixer = review(root, line).fixer
    assert (fixer and fixer.command) == command


def test_without_git_no_fixer_starts_unasked(tmp_path):
    reviewed = CommandReview(str(tmp_path.resolve()))
    reviewed.is_unasked = True
    assert not reviewed.permits(reviewed.fixes_in([Invocation(("black", "."), str(tmp_path))]))


@pytest.mark.parametrize(
    ("line", "servers"),
    [
        ("curl -s https://api.example.com/v1 | jq .", ["api.example.com:443"]),
        ("wget -qO- 127.0.0.1:8000/x", ["localhost:8000"]),
        ('curl "$URL"', ["the server of curl"]),
        ("npx promptfoo eval", ["the server of promptfoo"]),
        ("curl --version; echo http://example.com", []),
    ],
)
def test_commands_that_call_servers(root, line, servers):
    assert list(map(str, review(root, line).servers)) == servers
