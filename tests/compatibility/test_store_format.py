"""Verdicts that were stored in format 1 were paid for, so every later release must take them.

Never make `store_format_1/` anew. A new format gets a folder and a test of its own.
"""

import json
from pathlib import Path

from eb_daemon.engine.state.spec import spec_of
from eb_daemon.kinds.judge.definition import Judge
from eb_daemon.model.check import Check
from eb_daemon.model.config import Config, Harness
from eb_daemon.model.project import Project
from tests.support.checkouts import standing

STORE = Path(__file__).parent / "store_format_1"
CONFIG = """
    [harness]
    agent = "fake"
    [agents.fake]
    command = ["fake-agent"]
    mcp_config_flag = ["--mcp-config", "{mcp_config}"]
"""
JUDGES = {
    "calls": {
        "instructions": '@call read_file {"path": "docs/a.md"}\n'
        '@call read_file {"path": "missing"}\n'
        '@call list_files {"path": "docs"}\n'
        '@call search {"pattern": "bad", "path": "docs"}'
    },
    "globs": {"instructions": "@read docs/a.md", "inputs": ["docs/a.*"]},
    "project": {"instructions": "@read docs/a.md"},
    "traced": {"instructions": "@read docs/a.md\n@list docs\n@stat AGENTS.md\n@read missing"},
}


def lay_out(project):
    project.config(CONFIG)
    project.write("AGENTS.md", "Be fair.\n")
    project.write("docs/a.md", "Héllo.\n")
    project.write("docs/b.md", "This\nis bad.\n")
    for name, fields in JUDGES.items():
        head = {"schema_version": 1, "id": name, "type": "harness_judge", "description": name}
        project.write(f"eval_checks/{name}.yaml", json.dumps(head | fields))


def test_every_verdict_of_a_store_in_format_1_is_taken_and_followed(project):
    lay_out(project)
    project.env["EVAL_BANANA_CACHE_URL"] = STORE.as_uri()
    daemon = project.start()
    status = daemon.call("run", stale=True)
    assert {v["check_id"]: (*standing(v), v["reason"]) for v in status["checks"]} == {
        "calls": ("current", "failed", "team", "docs/b.md:2 is bad"),
        "globs": ("current", "passed", "team", "All is well."),
        "project": ("current", "passed", "team", "All is well."),
        "traced": ("current", "failed", "team", "missing is missing"),
    }
    assert not status["problems"]
    project.write("docs/a.md", "Edited.\n")
    assert {verdict["state"] for verdict in daemon.status()["checks"]} == {"stale"}


def test_the_key_of_a_judge_with_a_built_in_agent_stays_as_it_was():
    judge = Judge(schema_version=1, id="j", description="True.", instructions="Look.")
    config = Config(harness=Harness(agent="codex", model="a-model", reasoning_effort="low"))
    spec = spec_of(Check(judge, Path("/p/j.yaml"), "j.yaml", b""), Project(Path("/p"), config), {})
    assert spec.shared_key == "7724b2f8356a8c6dc2a46ebd8c9852ee"
