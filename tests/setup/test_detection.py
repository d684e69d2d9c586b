"""Which checks `eb add` finds in a project's config files."""

import json

import pytest

from eb_daemon.model.config import Config
from eb_daemon.model.project import Project
from eb_daemon.setup.detection import detect
from eb_daemon.setup.detection.check_text import command_of, id_of

PROGRAMS = """ruff black isort flake8 mypy pyright ty pytest python pre-commit tsc eslint prettier
biome vitest jest cargo cargo-fmt go gofmt"""
OWN_REPORT = "node_modules/.cache/eb-coverage"


def found_in(project, files, programs=PROGRAMS):
    for name in programs.split():
        project.write(f".venv/bin/{name}", "").chmod(0o755)
    for name, content in files.items():
        project.write(name, json.dumps(content) if isinstance(content, dict) else content)
    result = detect(Project(project.root, Config()), {"PATH": "/nowhere"})
    return {id_of(each): command_of(each) for each in result.candidates}, result


def hooks(*entries):
    return {".pre-commit-config.yaml": {"repos": [{"repo": "local", "hooks": list(entries)}]}}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"ruff.toml": "fix = true"}, {"ruff": "ruff check --no-fix ."}),
        ({"ruff.toml": "fix-only = true"}, {"ruff": "ruff check --no-fix --no-fix-only ."}),
        (
            {"pyproject.toml": "[tool.ruff]", "Makefile": "a:\n\truff format"},
            {"ruff": "ruff check --no-fix .", "ruff-format": "ruff format --diff ."},
        ),
        (
            {"pyproject.toml": "[tool.black]\n[tool.isort]\n[tool.mypy]\nfiles = ['a']"},
            {
                "black": "black --check --diff .",
                "isort": "isort --check-only --diff .",
                "mypy": "mypy",
            },
        ),
        (
            {"setup.cfg": "[flake8]\n[mypy]", "shop/__init__.py": "", "tests/test_a.py": ""},
            {"flake8": "flake8 shop tests", "mypy": "mypy shop", "pytest": "pytest"},
        ),
        (
            {"mypy.ini": "", "src/a.py": "", "tox.ini": "[a]\r\nrun =\r\n  mypy . {posargs}\r\n"},
            {"mypy": "mypy ."},
        ),
        (
            {
                "mypy.ini": "",
                "src/a.py": "",
                "Makefile": "a:\n\tpip install mypy .\n\tmypy gone\n\tuv run mypy --strict src\n",
            },
            {"mypy": "mypy --strict src"},
        ),
        (
            {"package.json": {}, "jest.config.js": "export default { collectCoverage: true }"},
            {"jest": f"jest --ci --watchman=false --coverageDirectory={OWN_REPORT}"},
        ),
        ({"pyrightconfig.json": "{ // a comment\n}"}, {"pyright": "pyright"}),
        (
            {"package.json": {}, ".prettierrc": "", "tsconfig.json": "{}", "jest.config.js": ""},
            {
                "prettier": "prettier --check . '!.eval-banana'",
                "tsc": "tsc --noEmit",
                "jest": "jest --ci --watchman=false",
            },
        ),
        (
            {"Cargo.toml": "[workspace]", "crates/a/Cargo.toml": "[package]"},
            {"cargo-test": "cargo test --workspace", "cargo-fmt": "cargo fmt --check --all"},
        ),
        (
            hooks({"id": "ruff", "args": ["--fix"]}, {"id": "black"}, {"id": "check-yaml"}),
            {
                "ruff": "ruff check --no-fix .",
                "black": "black --check --diff .",
                "check-yaml": "pre-commit run check-yaml --all-files",
            },
        ),
        (
            {
                **hooks({"id": "ruff"}),
                "a/ruff.toml": "",
                "a/setup.py": "",
                "ruff.toml": "fix = true",
            },
            {"ruff": "ruff check --no-fix ."},
        ),
        (hooks({"id": "types", "entry": "uv run mypy"}), {"mypy": "mypy ."}),
        (hooks({"id": "codespell", "args": ["-w"]}, {"id": "mypy", "stages": ["manual"]}), {}),
        (hooks({"id": "end-of-file-fixer"}, {"id": "check-yaml", "entry": "./deploy"}), {}),
    ],
)
def test_each_tool_that_is_set_up_gets_a_command_that_only_checks(project, files, expected):
    assert found_in(project, files)[0] == expected


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("vitest", "CI=true vitest run"),
        ("cross-env TZ='A B' vitest watch -u --dir src", "TZ='A B' CI=true vitest run --dir src"),
        (
            "vitest --coverage",
            f"CI=true vitest run --coverage.enabled --coverage.reportsDirectory={OWN_REPORT}",
        ),
        (
            "jest --coverage --coverageDirectory out",
            "jest --ci --watchman=false --coverage --coverageDirectory out",
        ),
        ("jest --watchAll --updateSnapshot", "jest --ci --watchman=false"),
        ("eslint --fix src && npm publish", "eslint src"),
        ("npx prettier -w 'src/**/*.ts'", "prettier --check 'src/**/*.ts'"),
        ("biome check --write --unsafe", "biome check ."),
        ("tsc -b -w && vite build", "tsc -b --noEmit"),
        *((text, None) for text in ("vitest bench", "eslint $FILES", "vite build", "echo eslint")),
    ],
)
def test_a_script_loses_what_fixes_watches_or_publishes(project, script, expected):
    found, result = found_in(project, {"package.json": {"scripts": {"a": script}}})
    assert list(found.values()) == ([expected] if expected else [])
    assert [each.what for each in result.passed_over] == ([] if expected else ["script a"])


def test_each_package_of_a_workspace_gets_what_the_root_does_not_cover(project):
    scripts = {"scripts": {"test:cov": "vitest --coverage", "test": "vitest", "f": "prettier ."}}
    files = {
        "package.json": {"prettier": {}},
        "pnpm-workspace.yaml": "packages: [libs/ui/*, '!libs/ui/old']",
        "tsconfig.json": "{}",
        "libs/ui/forms/package.json": scripts,
        "libs/ui/forms/tsconfig.json": "{}",
        "libs/ui/old/package.json": scripts,
        "tests/sample/package.json": scripts,
        "node_modules/a/package.json": scripts,
        "api/pyproject.toml": "[tool.pytest.ini_options]",
        "tool/go.mod": "",
    }
    found, result = found_in(project, files)
    assert list(found) == [
        *("prettier", "api-pytest", "libs-ui-forms-vitest", "libs-ui-forms-tsc"),
        *("tool-go-test", "tool-go-vet", "tool-gofmt"),
    ]
    assert found["libs-ui-forms-vitest"] == "CI=true vitest run"
    assert [each.why for each in result.passed_over] == ["the check in the root covers it"]


@pytest.mark.parametrize(
    ("base", "expected"),
    [
        ('{"compilerOptions": {"outDir": "${configDir}/dist"}}', {"tsc": "tsc -b"}),
        ('{"compilerOptions": {/* "outDir": "dist" */}}', {}),
        ('{"compilerOptions": {"outDir": "${configDir}/committed"}}', {}),
        ('{"compilerOptions": {"outDir": "dist", "declarationDir": "a/committed"}}', {}),
    ],
)
def test_projects_that_refer_to_each_other_are_built_if_that_spares_the_sources(
    project, base, expected
):
    project.write("a/committed/index.js", "")
    project.git("init")
    project.git("add", ".")
    project.write("a/dist/index.js", "")
    files = {
        "package.json": {"scripts": {"types": "tsc -b"}},
        "tsconfig.json": '{"files": [], "references": [{"path": "b"}]}',
        "base.json": base,
        "a/tsconfig.json": '{"extends": "../base"}',
        "b/package.json": {},
        "b/tsconfig.json": '{"extends": "../base.json", "references": [{"path": "../a"},]}',
    }
    assert found_in(project, files)[0] == expected


def test_prek_runs_a_hook_where_pre_commit_is_missing(project):
    found, result = found_in(project, hooks({"id": "check-toml"}), "python prek")
    assert (found, result.passed_over) == ({"check-toml": "prek run check-toml --all-files"}, [])


def test_a_tool_that_is_not_installed_is_passed_over(project):
    found, result = found_in(project, {"pyproject.toml": "[tool.ruff]\n[tool.pytest]"}, "python")
    assert not found
    assert [each.why.partition(". ")[0] for each in result.passed_over] == [
        "ruff is not in .venv, in node_modules or on PATH",
        "pytest is not installed for .venv/bin/python",
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_file_counts_however_it_was_saved(project, encoding):
    files = {
        "pyproject.toml": "[tool.black]\r\n",
        "setup.cfg": "[isort]\r\n",
        "package.json": '{"scripts":\r\n{"a": "jest"}}',
        ".pre-commit-config.yaml": "repos:\r\n- hooks:\r\n  - id: check-ast\r\n",
    }
    found, _ = found_in(project, {name: text.encode(encoding) for name, text in files.items()})
    assert list(found) == ["black", "isort", "jest", "check-ast"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("pyproject.toml", "[tool.ruff", "not valid TOML"),
        ("package.json", '{"a": 1,}', "not valid JSON"),
        ("package.json", "[]", "must hold a mapping"),
        ("setup.cfg", "a = 1", "not valid INI"),
        ("Cargo.toml", b"\xe9", "not UTF-8"),
        (".pre-commit-config.yaml", "repos: [", "YAML"),
    ],
)
def test_a_file_that_does_not_parse_is_named_and_the_rest_is_found(project, name, content, message):
    found, result = found_in(project, {name: content, "ty.toml": ""})
    (problem,) = result.problems
    assert (problem.path, list(found)) == (name, ["ty"]) and message in problem.message
