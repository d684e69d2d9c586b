"""Gives a project the real linters and test runners that `make_tools.sh` has installed."""

import os
import shutil
from pathlib import Path

from tests.support.needs import unavailable

VARIABLE = "EB_TEST_TOOLS"

_FILES = {
    ".gitignore": "/.venv\n/node_modules\n.*_cache\n.coverage\nhtmlcov\ncoverage\n*.tsbuildinfo\n",
    "pyproject.toml": '[tool.pytest.ini_options]\npythonpath = ["src"]\n',
    "src/shop.py": "def price() -> int:\n    return 1\n",
    "tests/test_shop.py": "from shop import price\n\n\ndef test_one():\n    assert price() == 1\n",
    "package.json": '{\n  "type": "module",\n  "scripts": {\n    "test": "vitest run"\n  }\n}\n',
    "eslint.config.mjs": 'export default [{ rules: { "no-debugger": "error" } }];\n',
    "vitest.config.ts": "export default {};\n",
    "tsconfig.json": '{ "compilerOptions": { "incremental": true }, "files": ["web/cart.ts"] }\n',
    "web/cart.ts": "export const size = (): number => 1;\n",
    "web/page.js": "export const title = 1;\n",
    "web/cart.test.ts": (
        'import { expect, test } from "vitest";\nimport { size } from "./cart";\n\n'
        'test("size", () => expect(size()).toBe(1));\n'
    ),
    "run.sh": "#!/bin/sh\necho hello\n",
}


def tools_folder():
    if not (os.environ.get(VARIABLE) and shutil.which("shellcheck")):
        unavailable(f"needs shellcheck, and {VARIABLE} to name what make_tools.sh has filled")
    return Path(os.environ[VARIABLE])


def lay_out(project):
    """A repository with Python and TypeScript, in which every tool passes."""
    tools = tools_folder()
    project.env["npm_config_cache"] = str(project.root.with_name("npm"))
    (project.root / ".venv").symlink_to(tools / ".venv")
    # A folder of its own, since the tools keep their caches there.
    (modules := project.root / "node_modules").mkdir()
    for package in (tools / "node_modules").iterdir():
        (modules / package.name).symlink_to(package)
    for name, text in _FILES.items():
        project.write(name, text)
    project.git("init")
    project.git("add", ".")
    project.git("commit", "-m", "Start")
