"""Entries that 0.1.0 stored are taken wherever they hold under the present rules, and only there.

Never make `store_format_1_calls/` anew. It was written by that release, for the projects below.
"""

import shutil
import time
from pathlib import Path

import pytest

from eb_daemon.engine.state.spec import spec_of
from eb_daemon.inputs.ignore import Ignore
from eb_daemon.inputs.index import InputIndex
from eb_daemon.kinds import DEFINITIONS
from eb_daemon.model.config import Cache
from eb_daemon.project.loader import Loader
from eb_daemon.results.lookup import ResultCache
from eb_daemon.results.stores.stores import Stores

STORE = Path(__file__).parent / "store_format_1_calls/v1"
CODE = "def f():\n    check_auth()\n    delete()\n"
FILES = {
    "src/a.py": CODE,
    "src/deep/b.py": "",
    "AGENTS.md": "Be fair.\n",
    "CLAUDE.md": "See @style.md\n",
    "GEMINI.md": "Be kind.\n",
    "style.md": "Be brief.\n",
    ".claude/rules/a.md": "Be exact.\n",
    "agent.sh": 'exec fake-agent "$@"\n',
}
INSTRUCTIONS = (
    '@call search {"pattern": "check_auth", "path": "src"}\n'
    '@call search {"pattern": "delete", "path": "src"}\n'
    '@call list_files {"path": "src"}'
)
OWN = 'command = ["sh", "agent.sh"]\nmcp_config_flag = ["--mcp-config", "{mcp_config}"]'
CONFIGS = {
    "codex": 'harness.agent = "codex"',
    "claude": 'harness.agent = "claude"',
    "traced": f'harness.agent = "traced"\n[agents.traced]\n{OWN}',
    "untraced": f'harness.agent = "untraced"\ndaemon.strace = false\n[agents.untraced]\n{OWN}',
}


def lay_out(project, agent):
    project.config(CONFIGS[agent])
    project.check("j", type="harness_judge", instructions=INSTRUCTIONS)
    for name, text in FILES.items():
        project.write(name, text)


@pytest.mark.parametrize(
    ("agent", "path", "text", "holds"),
    [
        ("codex", "src/a.py", "# A note.\n" + CODE, True),
        ("codex", "src/a.py", "def f():\n    delete()\n    check_auth()\n", False),
        ("codex", "src/deep/new.py", "", False),
        ("codex", "CLAUDE.md", "\n", True),
        ("codex", "CLAUDE.md", None, True),
        ("codex", "style.md", None, True),
        ("codex", "AGENTS.md", "\n", False),
        ("codex", "AGENTS.md", None, False),
        ("claude", "GEMINI.md", None, True),
        ("claude", "style.md", None, False),
        ("claude", ".claude/rules/a.md", None, False),
        ("traced", "unrelated", "", True),
        ("traced", "GEMINI.md", "\n", False),
        ("traced", "agent.sh", "exit", False),
        ("untraced", "agent.sh", "exit", False),
    ],
)
def test_an_entry_is_found_and_held_to_the_present_rules(project, agent, path, text, holds):
    lay_out(project, agent)
    (project.root / path).unlink() if text is None else project.write(path, text)
    loaded = Loader(project.root, DEFINITIONS, environment={}).load()
    spec, ignore = spec_of(loaded.checks[0], loaded, {}), Ignore.of(loaded)
    index = InputIndex(ignore, {})
    shutil.copytree(STORE, project.cache_home / "eb-daemon/verdicts/v1")
    results = ResultCache(index, stores := Stores(Cache(), project.env), None)
    assert bool(results.look_up(spec, None, None, time.time())) == holds
    assert stores.cache.store.names(spec.shared_key) and not stores.problems
