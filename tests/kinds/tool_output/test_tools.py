"""A failure's reason is the first finding in the tool's own words, and each finding has a place."""

import cProfile
import json
import pstats
import re
from itertools import chain, zip_longest
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eb_daemon.kinds.tool_output import read_failure
from eb_daemon.model.trace import Program

CAPTURED = Path(__file__).with_name("captured")
FILES = """a.py app/main.py packages/api/app/main.py tests/test_sum.py tests/test_broken.py
tests/check_unit.py src/shop.py web/a.ts web/b.js web/sum.test.js web/sum.spec.mjs main.rs
gomod/calc/calc_test.go gomod/calc_test.go gomod/bad/bad.go crate/src/lib.rs order.py differ.py
noisy.py chained.py group.py .venv/lib/python3.11/site-packages/pydantic/main.py
sh/run.sh fmt/one.py fmt/pkg/two.py syntax/bad.py spell/notes.md types/shop.py old/a.py bio/a.js
bio/b.css bio2/a.js bio2/b.js bio2/c.js bio3/a.js bio4/a.js bio4/bad.js broken/bad.js node/lib.cjs
node/main.cjs node/main.mjs node/check.mjs node/missing.cjs node/missing.mjs node/syntax.mjs
node/text.cjs node/caught.cjs cov2/test_calc.py jscov/calc.js vcov/calc.mjs vsame/same.test.mjs
vlog/log.test.mjs same/test_same.py gom/same/same_test.go gom/calc/calc.go rs/src/lib.rs hooks/a.py
hooks/b.txt hooks/c.md hooks/b.json hooks/b.toml hooks/c.yaml hooks/d.yaml
mono/src/index.ts mono/packages/web/src/index.ts
mono/packages/web/src/index.mjs mono/packages/api/src/index.ts mono/packages/api/src/index.mjs
mono/worktrees/copy/packages/web/src/index.ts"""
PACKAGES = {
    "mono": "mono",
    "mono/packages/web": "web",
    "mono/packages/api": "@shop/api",
    "mono/worktrees/copy/packages/web": "web",
}
# Where a tool ran, by the first pattern that fits the start of its capture's name.
FOLDERS = {
    "mypy": "packages/api",
    "go-same|go-vet|gofmt": "gom",
    "go": "gomod",
    "cargo-test": "crate",
    "cargo": "rs",
    "ruff-(format|diff$|old)|flake8": "fmt",
    "ruff-warning": "old",
    "biome-small": "bio2",
    "biome-ci|oxlint-colour": "bio3",
    "prettier-mixed": "bio4",
    "(biome|oxlint|prettier)-syntax": "broken",
    "biome|oxlint|oxfmt|prettier": "bio",
    "pre-commit|prek": "hooks",
    ".*-run-": "mono/packages/web",
    "turbo|p?npm|concurrently": "mono",
}

PYTEST = "test_sum: assert '4' == 4 (and 1 more)", "tests/test_sum.py:14 src/shop.py:2"
RUFF = "F401 `os` imported but unused (and 1 more)", "a.py:1:8 a.py:2:8"
MYPY = (
    'Incompatible return value type (got "str", expected "int") [return-value] (and 1 more)',
    "packages/api/app/main.py:2 packages/api/app/main.py:5",
)
TSC = (
    "TS2322: Type 'string' is not assignable to type 'number'. (and 2 more)",
    "web/a.ts:2:14 web/a.ts:3:14 web/a.ts:3:31",
)
GO = (
    "TestAdd: Add(2, 2) = 5, want 4 (and 1 more)",
    "gomod/calc/calc_test.go:8 gomod/calc/calc_test.go:9",
)
DEBUGGER = "This is an unexpected use of the debugger statement. (lint/suspicious/noDebugger)"
EQUALS = (
    "Using == may be unsafe if you are relying on type coercion. (lint/suspicious/noDoubleEquals)"
)
OXLINT = "eslint(no-debugger): `debugger` statement is not allowed"
UNSORTED = "Imports are incorrectly sorted and/or formatted. (and 1 more)"
UNCOVERED = "Coverage for lines (75%) does not meet global threshold (90%)"
TOOLS = {
    **dict.fromkeys(["pytest", "pytest-short", "pytest-line", "pytest-native"], PYTEST),
    "pytest-no": (PYTEST[0], "tests/test_sum.py tests/test_sum.py"),
    "pytest-colour": ("test_sum: assert '4' == 4", "tests/test_sum.py:14"),
    "pytest-collection": (
        "ModuleNotFoundError: No module named 'nowhere'",
        "tests/test_broken.py:1",
    ),
    "unittest": (
        "Sums.test_one: AssertionError: 4 != 5 (and 1 more)",
        "tests/check_unit.py:6 tests/check_unit.py:9",
    ),
    **dict.fromkeys(["ruff", "ruff-concise"], RUFF),
    **dict.fromkeys(["mypy", "mypy-colour", "mypy-pretty"], MYPY),
    **dict.fromkeys(["tsc", "tsc-pretty"], TSC),
    "eslint": (
        "'console' is not defined (no-undef) (and 2 more)",
        "web/b.js:2:1 web/b.js:3:7 web/b.js:4:1",
    ),
    "jest": (
        "sum › adds: expect(received).toBe(expected) // Object.is equality; Expected: 5;"
        " Received: 4 (and 1 more)",
        "web/sum.test.js:3:19 web/sum.test.js:7:10",
    ),
    "vitest": (
        "sum > adds: expected 4 to be 5 // Object.is equality (and 1 more)",
        "web/sum.spec.mjs:4:19 web/sum.spec.mjs:8:10",
    ),
    **dict.fromkeys(["go-test", "go-test-verbose"], GO),
    "go-panic": (
        "TestPanic: panic: runtime error: index out of range [1] with length 0",
        "gomod/calc/calc_test.go:14",
    ),
    "go-build": ("undefined: missing", "gomod/bad/bad.go:3:23"),
    "cargo-test": (
        "adds: assertion `left == right` failed; left: 4; right: 5",
        "crate/src/lib.rs:4:5",
    ),
    "rustc": ("E0308: mismatched types", "main.rs:3:18"),
    **dict.fromkeys(
        ["shellcheck", "shellcheck-gcc"],
        (
            "SC2086: Double quote to prevent globbing and word splitting. (and 3 more)",
            "sh/run.sh:3:6 sh/run.sh:3:12 sh/run.sh:3:12 sh/run.sh:4:1",
        ),
    ),
    "biome-check": (f"{EQUALS} (and 2 more)", "bio/a.js:3:7 bio/a.js:4:2 bio/a.js:6"),
    "biome-lint": (f"{EQUALS} (and 1 more)", "bio/a.js:3:7 bio/a.js:4:2"),
    "biome-ci": (DEBUGGER, "bio3/a.js:1:1"),
    "biome-format": ("Formatter would have printed other content", "bio/a.js:6"),
    "biome-small": (
        "Formatter would have printed other content (and 2 more)",
        "bio2/a.js:2 bio2/b.js:1:1 bio2/c.js:3",
    ),
    "biome-syntax": (
        "Expected an identifier, an array pattern, or an object pattern but instead found '= 2'."
        " (and 3 more)",
        "broken/bad.js:2:7 broken/bad.js:2:10 broken/bad.js",
    ),
    "black": ("would reformat two.py (and 1 more)", "fmt/pkg/two.py fmt/one.py"),
    "black-diff": (
        "would reformat two.py (and 2 more)",
        "fmt/pkg/two.py:5 fmt/one.py:9 fmt/one.py:24",
    ),
    "black-syntax": ("cannot parse bad.py: ParseError: bad input", "syntax/bad.py:2"),
    "black-old-syntax": ("cannot format bad.py: Cannot parse: 2:6: def f(:", "syntax/bad.py:2"),
    "isort": (UNSORTED, "fmt/one.py fmt/pkg/two.py"),
    "isort-diff": (UNSORTED, "fmt/one.py:1 fmt/pkg/two.py:3"),
    "ruff-format": (
        "unformatted: File would be reformatted (and 1 more)",
        "fmt/one.py:9:15 fmt/pkg/two.py:5:1",
    ),
    "ruff-old-format": ("Would reformat: one.py (and 1 more)", "fmt/one.py fmt/pkg/two.py"),
    "ruff-diff": (
        "Diff in one.py: `return [a,b,c]` becomes `return [a, b, c]` (and 2 more)",
        "fmt/one.py:9 fmt/one.py:24 fmt/pkg/two.py:5",
    ),
    "ruff-diff-syntax": (
        "Expected a parameter or the end of the parameter list",
        "syntax/bad.py:2:7",
    ),
    "ruff-warning": ("F401 `os` imported but unused", "old/a.py:1:8"),
    **dict.fromkeys(
        ["ruff-notebook", "ruff-notebook-concise"],
        (
            "F401 `os` imported but unused (cell 2) (and 1 more)",
            "nb/study.ipynb:18 nb/study.ipynb:29",
        ),
    ),
    "ruff-notebook-format": (
        "unformatted: File would be reformatted (cell 3)",
        "nb/study.ipynb:29",
    ),
    "ruff-notebook-diff": (
        "Diff in study.ipynb (cell 3): `print( missing )` becomes `print(missing)`",
        "nb/study.ipynb:29",
    ),
    "flake8": (
        "E231 missing whitespace after ',' (and 2 more)",
        "fmt/one.py:9:14 fmt/one.py:9:16 fmt/one.py:24:2",
    ),
    "codespell": ("recieve ==> receive (and 1 more)", "spell/notes.md:3 spell/notes.md:3"),
    "pyright": (
        'Import "nowhere" could not be resolved (reportMissingImports) (and 1 more)',
        "types/shop.py:1:8 types/shop.py:5:12",
    ),
    "prettier": ("Code style issues found in a.js (and 1 more)", "bio/a.js bio/b.css"),
    "vitest-none": ("No test files found", ""),
    "oxfmt": ("Format issues found in a.js", "bio/a.js"),
    "prettier-syntax": ("SyntaxError: Unexpected token", "broken/bad.js:2:7"),
    "prettier-mixed": ("Code style issues found in a.js (and 1 more)", "bio4/a.js bio4/bad.js:1:7"),
    **dict.fromkeys(["oxlint-error", "oxlint-agent", "oxlint-unix"], (OXLINT, "bio/a.js:4:2")),
    "oxlint-syntax": ("Unexpected token", "broken/bad.js:2:7"),
    "node-cjs": (
        "TypeError: Cannot read properties of undefined (reading 'length')",
        "node/lib.cjs:2:21",
    ),
    "node-esm": ("Error: the cart is empty", "node/main.mjs:2:7"),
    "node-assert": ("Expected values to be strictly equal: 4 !== 5", "node/check.mjs:3:8"),
    "node-missing": ("Error: Cannot find module 'nowhere'", "node/missing.cjs:2:1"),
    "node-import": (
        "Error [ERR_MODULE_NOT_FOUND]: Cannot find package 'nowhere'",
        "node/missing.mjs",
    ),
    "node-syntax": ("SyntaxError: Unexpected token '='", "node/syntax.mjs:2"),
    "node-text": ("no cart", "node/text.cjs:2"),
    "coverage": ("Coverage failure: total of 75 is less than fail-under=90", ""),
    **dict.fromkeys(
        ["pytest-cov", "pytest-cov-quiet"],
        ("Required test coverage of 90% not reached. Total coverage: 75.00%", ""),
    ),
    "jest-coverage": (
        'Coverage for branches (50%) does not meet "global" threshold (90%) (and 1 more)',
        "",
    ),
    "jest-coverage-file": (
        'Coverage for branches (50%) does not meet "./calc.js" threshold (90%) (and 1 more)',
        "jscov/calc.js jscov/calc.js",
    ),
    "vitest-coverage": (UNCOVERED, ""),
    "vitest-coverage-file": (f"{UNCOVERED} for calc.mjs", "vcov/calc.mjs"),
    "vitest-log": ("logs: expected +0 to be 1 // Object.is equality", "vlog/log.test.mjs:5:13"),
    "go-vet": ('fmt.Printf format %d has arg "a" of wrong type string', "gom/calc/calc.go:6:14"),
    "gofmt": ("Diff in calc.go: `x:=1` becomes `x := 1`", "gom/calc/calc.go:7"),
    "cargo-fmt": ("Diff in lib.rs: `return k+1;` becomes `return k + 1;`", "rs/src/lib.rs:5"),
    "cargo-clippy": (
        "unneeded `return` statement (and 1 more)",
        "rs/src/lib.rs:5:5 rs/src/lib.rs:1:13",
    ),
    "pre-commit": ("F401 `os` imported but unused (and 1 more)", "hooks/a.py:1:8 hooks/b.txt"),
    "pre-commit-modified": ("trailing-whitespace: files were modified by this hook", "hooks/b.txt"),
    "pre-commit-diff": ("tidy: files were modified by this hook (and 1 more)", "hooks/b.txt:1"),
    "pre-commit-yaml": (
        'found duplicate key "a" with value "2" (original value: "1") (and 1 more)',
        "hooks/c.yaml:2:1 hooks/d.yaml:2:5",
    ),
    "prek": (
        "Expecting value (and 3 more)",
        "hooks/b.json:2:7 hooks/b.toml:2:5 hooks/d.yaml:2:5 hooks/c.yaml:2:1",
    ),
    "pre-commit-own": ("gate: the gate is shut (and 2 more)", "hooks/c.md:2"),
}
WEB, API = "mono/packages/web/src/index", "mono/packages/api/src/index"
MISSING = "TS2304: Cannot find name 'missing'."
PACKAGE_SCRIPTS = {
    **dict.fromkeys(
        ["turbo-lint", "pnpm-lint", "concurrently"],
        ("'other' is not defined (no-undef) (and 1 more)", f"{API}.mjs:3:1 {WEB}.mjs:2:1"),
    ),
    **dict.fromkeys(
        ["turbo-github", "pnpm-types", "pnpm-new-types", "pnpm-serial", "npm-workspaces"],
        ("TS2304: Cannot find name 'other'. (and 1 more)", f"{API}.ts:3:1 {WEB}.ts:2:1"),
    ),
    "turbo-types": (f"{MISSING} (and 1 more)", f"{WEB}.ts:2:1 {API}.ts:3:1"),
    **dict.fromkeys(
        ["npm-run-types", "pnpm-run-types", "pnpm-new-run-types", "pnpm-bail"],
        (MISSING, f"{WEB}.ts:2:1"),
    ),
    "npm-workspaces-gate": (MISSING, f"{WEB}.ts:2:1"),
    "turbo-gate": ("web:gate: the gate is shut", ""),
    **dict.fromkeys(["pnpm-gate", "pnpm-new-bail"], ("packages/web gate: the gate is shut", "")),
    **dict.fromkeys(["npm-run-gate", "pnpm-run-gate"], ("the gate is shut", "")),
    **dict.fromkeys(["npm-run-mute", "pnpm-run-mute", "pnpm-new-run-mute"], (None, "")),
    "npm-run-absent": ('Missing script: "absent"', ""),
    **dict.fromkeys(["pnpm-run-absent", "pnpm-new-run-absent"], ("Missing script: absent", "")),
}
MINOR = {
    "oxlint-colour": (OXLINT, "bio3/a.js:1:1"),
    "node-caught": (
        "SyntaxError: Expected property name or '}' in JSON at position 1 (line 1 column 2)",
        "node/caught.cjs:2:8",
    ),
}
# How many findings there are, and the tests among them that have a location.
FAILED_TESTS = {
    "pytest-same": (3, ["test_f[1]", "test_f[2]"]),
    **dict.fromkeys(
        ["pytest", "pytest-line", "pytest-no"], (2, ["test_sum", "TestCart.test_total[prices0]"])
    ),
    "unittest-same": (3, ["Sums.test_one", "Sums.test_two (n=0)", "Sums.test_two (n='')"]),
    "vitest-same": (2, ["has a", "has b"]),
    "jest": (2, ["sum › adds", "sum › throws"]),
    "go-same": (3, ["TestAll/a", "TestAll/b"]),
    "cargo-same": (4, ["tests::four", "tests::one", "tests::two"]),
}
SCRIPTS = {
    "order": (
        "1 validation error for Order: quantity: Input should be a valid integer, unable to parse"
        " string as an integer",
        "order.py:8",
    ),
    "differ": ("answers differ: want: a; got: b", "differ.py:1"),
    "noisy": ("3 answers are wrong", ""),
    "chained": ("RuntimeError: the answer is not JSON", "chained.py:6"),
    "group": (
        "ExceptionGroup: two things (2 sub-exceptions); ValueError: one; KeyError: 'two'",
        "group.py:1",
    ),
}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("tools")
    for name in FILES.split():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    for folder, name in PACKAGES.items():
        (root / folder / "package.json").write_text(json.dumps({"name": name}))
    (root / "nb").mkdir()
    (root / "nb/study.ipynb").write_text((CAPTURED / "study.json").read_text())
    return root


def captured(name, root):
    paths = (CAPTURED / f"{name}.{stream}" for stream in ("stdout", "stderr"))
    return [p.read_text().replace("/project", str(root)) if p.exists() else "" for p in paths]


def started(name, root):
    tool = name.partition("-")[0]
    folder = next((path for start, path in FOLDERS.items() if re.match(start, name)), "")
    program = Program(f"/bin/{tool}", f"{root}/{folder}")
    return (
        [Program("/bin/git", str(root)), program]
        if name.startswith(("mypy", "go", "cargo"))
        else [program]
    )


def summary(report):
    places = ((each.path, each.line, each.column) for each in report.locations)
    return report.reason, " ".join(":".join(map(str, filter(None, place))) for place in places)


def raised(statement, exception):
    frame = f'  File "/tmp/check.py", line 3, in <module>\n    {statement}\n'
    return f"Traceback (most recent call last):\n{frame}{exception}\n"


REPORTS = TOOLS | SCRIPTS | PACKAGE_SCRIPTS | MINOR


@pytest.mark.parametrize("name", REPORTS)
def test_the_reason_is_the_first_finding_and_each_has_its_place(root, name):
    report = read_failure(*captured(name, root), root, started(name, root))
    assert summary(report) == REPORTS[name]
    if name not in ("pre-commit-own", "pre-commit-diff"):  # Their first hook names no file.
        assert all(report.reason.startswith(each.message) for each in report.locations[:1])


@pytest.mark.parametrize("name", FAILED_TESTS)
def test_each_failed_test_is_a_finding_with_its_name(root, name):
    count, tests = FAILED_TESTS[name]
    report = read_failure(*captured(name, root), root, started(name, root))
    assert report.reason.endswith(f"(and {count - 1} more)")
    assert [each.message.partition(": ")[0] for each in report.locations] == tests


@pytest.mark.parametrize("prefix", ["app:lint: ", "tools/app lint: ", "[app] ", "app-1  | "])
@pytest.mark.parametrize("name", TOOLS)
def test_a_prefix_and_another_tasks_lines_in_between_change_nothing(root, name, prefix):
    stdout, stderr = captured(name, root)
    lines = [prefix + line for line in (stdout + stderr).splitlines()]
    others = [prefix.replace("app", "docs") + "built a page"] * (len(lines) - 1)
    text = "\n".join(chain.from_iterable(zip_longest(lines, others, fillvalue="")))
    reason, places = summary(read_failure(text, "", root, started(name, root)))
    assert (reason, places) == TOOLS[name]


def test_what_a_task_that_passed_has_printed_is_no_finding(root):
    stdout, stderr = captured("turbo-types", root)
    stdout = stdout.replace("@shop/api#types, ", "")
    report = read_failure(stdout, stderr, root, started("turbo", root))
    assert summary(report) == (MISSING, f"{WEB}.ts:2:1")


def test_a_runners_output_that_a_test_printed_is_no_finding(root):
    printed = captured("pre-commit", root)[0] + "web:lint: a.py:1:1: E501 too long\n"
    stdout = captured("pytest", root)[0].replace("src/shop.py:1: only a log line\n_", printed + "_")
    assert printed in stdout and summary(read_failure(stdout, "", root)) == PYTEST


@pytest.mark.parametrize(
    "text",
    [
        "[warn] a.py\n[warn] the cache is cold",
        "ERROR:root: the gate is shut",
        "[gate] 3 answers are wrong",
        "the schema" + "." * 70 + "Failed",
        "--- expected\n+++ actual\n@@ -1 +1 @@\n-a\n+b",
        "In a.py line 3:\nthe price is missing",
        "Error: the gate is shut",
        "Warning: 3 answers are wrong",
    ],
)
def test_a_scripts_lines_that_only_look_like_a_tools_stay_its_own(root, text):
    assert summary(read_failure("loaded\n", text, root)) == (text.split("\n")[-1], "")


@pytest.mark.parametrize(
    ("hunk", "line", "change"),
    [
        ("@@ -4,4 +4,4 @@\n \n \n \n-a\n+b", 7, "`a` becomes `b`"),
        ("@@ -1,2 +1,3 @@\n a\n b\n+c", 2, "adds `c`"),
        ("@@ -0,0 +1 @@\n+c", 1, "adds `c`"),
        ("@@ -1,2 +1 @@\n--- a.py\n b", 1, "removes `-- a.py`"),
        ("@@ -3 +3 @@\n-a\n\\ No newline at end of file\n+a", 3, "white space changes"),
    ],
)
def test_a_hunk_is_found_at_its_first_changed_line(root, hunk, line, change):
    report = read_failure(f"--- a/main.rs\n+++ b/main.rs\n{hunk}\n", "", root)
    assert summary(report) == (f"Diff in main.rs: {change}", f"main.rs:{line}")


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda text: json.dumps(json.loads(text)),
        lambda text: text.replace('"x = 1\\n",\n', '"x = 1\\n", '),
        lambda text: text.replace('"metadata": {}', '"metadata": {\n"source": []}', 1),
        lambda text: text[:-9],
        lambda text: '{"cells": []}',
    ],
)
def test_a_cells_line_that_cannot_be_found_in_the_notebook_gives_the_file_alone(tmp_path, rewrite):
    (tmp_path / "study.ipynb").write_text(rewrite((CAPTURED / "study.json").read_text()))
    report = read_failure(*captured("ruff-notebook-format", tmp_path), tmp_path)
    assert summary(report) == (TOOLS["ruff-notebook-format"][0], "study.ipynb")


@pytest.mark.parametrize("name", TOOLS)
def test_a_script_that_ends_with_a_message_of_its_own_keeps_it(root, name):
    stdout, stderr = captured(name, root)
    for ending, reason in [
        ("the gate is shut\n", "the gate is shut"),
        (raised("assert ok, 'shut'", "AssertionError: shut"), "AssertionError: shut"),
    ]:
        report = read_failure(stdout, stderr + ending, root, started(name, root))
        assert summary(report) == (reason, TOOLS[name][1])
    if not stderr:
        assert read_failure(stdout + "the gate is shut\n", "", root).reason == "the gate is shut"


@pytest.mark.parametrize("name", TOOLS)
def test_however_a_script_passes_on_a_tools_failure_the_finding_is_the_reason(root, name):
    stdout, stderr = captured(name, root)
    failed = "subprocess.CalledProcessError: Command 'x' returned non-zero exit status 1."
    for out, err in [
        (stdout, stderr + raised("run(check=True)", failed)),
        (stdout, stderr + raised("assert not process.returncode", "AssertionError")),
        (stdout, stderr + "make: *** [Makefile:2: test] Error 1\n"),
        (stdout + "Running the tool\n", stderr),
        ("", raised("assert ok, process.stdout", f"AssertionError: {stdout}{stderr}")),
    ]:
        assert summary(read_failure(out, err, root, started(name, root))) == TOOLS[name]


def test_findings_of_several_tools_and_of_the_script_add_up(root):
    outputs = [captured(name, root)[0] for name in ("ruff", "tsc")]
    passing = "Success: no issues found in 3 source files\n"
    reason, places = summary(
        read_failure("main.rs:7: mine\n" + "".join(outputs) + passing, "", root)
    )
    assert reason == "F401 `os` imported but unused (and 4 more)"
    assert places == f"{RUFF[1]} {TSC[1]} main.rs:7"


def test_a_message_after_a_printed_traceback_is_not_part_of_it(root):
    printed = raised('raise ValueError(f"bad {case}")', "ValueError: bad 1")
    assert read_failure("", printed + "1 case failed\n", root).reason == "1 case failed"
    listed = raised('assert not bad, "\\n".join(bad)', "AssertionError: a is off\nb is off")
    assert read_failure("", listed, root).reason == "a is off; b is off"


@pytest.mark.parametrize(
    ("programs", "places"),
    [
        ([("python3", "packages/api")], MYPY[1]),
        ([("git", ""), ("python3", "packages/api")], ""),
        ([("sh", "")], ""),
        ([], "app/main.py:2 app/main.py:5"),
    ],
)
def test_a_name_that_could_be_several_files_is_no_location(root, programs, places):
    programs = [Program(f"/bin/{name}", f"{root}/{folder}") for name, folder in programs]
    assert summary(read_failure(*captured("mypy", root), root, programs)) == (MYPY[0], places)


def test_behind_a_shell_the_only_file_that_fits_is_the_location(root):
    report = read_failure(*captured("go-vet", root), root, [Program("/bin/sh", str(root))])
    assert summary(report) == TOOLS["go-vet"]


LINES = sorted({line for path in CAPTURED.glob("*.std*") for line in path.read_text().split("\n")})


@given(st.lists(st.sampled_from(LINES), max_size=30))
def test_any_mix_of_tools_lines_gives_a_reason_and_real_places(root, lines):
    text = "\n".join([*lines, "end"]).replace("/project", str(root))
    report = read_failure(text, text, root)
    assert report.reason and "\x1b" not in report.reason and "\n" not in report.reason
    assert all((root / each.path).is_file() for each in report.locations)


@pytest.mark.parametrize("name", REPORTS | FAILED_TESTS)
def test_the_work_grows_no_faster_than_the_output(root, name):
    """Counts calls. Without its last lines, a report tempts a reader to search to the end."""
    lines = "".join(captured(name, root)).rstrip().split("\n")
    unfinished = "\n".join(lines[: -1 - len(lines) // 10][:40]) + "\n"

    def calls(times):
        with cProfile.Profile() as profile:
            read_failure("", unfinished * times, root)
        return pstats.Stats(profile).total_calls

    assert calls(40) < 4.5 * calls(10)
