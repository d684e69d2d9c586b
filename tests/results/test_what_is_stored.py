"""Of all that an agent prints, the stores get its final message alone."""

import json

import pytest
from msgspec.structs import replace

from eb_daemon.results.entry import decode, encode
from tests.support.checkouts import entries, judge

READ = json.dumps({"type": "user", "message": {"content": "WHAT-IT-READ"}})
MESSAGE = 'I looked. {"score": 1, "reason": "Fine."}'
RESULT = json.dumps({"type": "result", "result": MESSAGE})
VERDICT = '{"score": 1, "reason": "Fine."}\n'


@pytest.fixture
def team(project, tmp_path):
    project.env |= {"EVAL_BANANA_CACHE_URL": f"file://{tmp_path}/team"}
    project.env |= {"EVAL_BANANA_CACHE_WRITE": "true"}
    return lambda: sorted((tmp_path / "team").rglob("*.json"))


def test_neither_events_nor_stderr_are_stored(project, agent, team, tmp_path):
    cases = {
        "stream": (f"{READ}\n{RESULT}\n", 1, MESSAGE),
        "votes": (f"{READ}\n{RESULT}\n", 3, f"[vote 1]\n{MESSAGE}\n[vote 2]\n{MESSAGE}\n"),
        "long": (f"{READ}\n" * 9000 + f"{RESULT}\n" + f"{READ}\n" * 9000, 1, MESSAGE),
        "unknown": (f'{{"event": "WHAT-IT-READ"}}\n{MESSAGE}\n', 1, VERDICT),
    }
    (project.root / "eval_checks/j.yaml").unlink()
    for name, (output, votes, _) in cases.items():
        file = project.write(tmp_path / name, output)
        judge(
            project, name, votes=votes, instructions=f"@shell cat {file}; cat {file} >&2\n@exit 0"
        )
    assert project.cli("eb", "run", "--flat-output", "--output-dir", "../out").returncode == 0
    for files in (entries(project), team()):
        stored = [file.read_text() for file in files]
        assert "WHAT-IT-READ" not in "".join(stored)
        assert sorted(json.loads(e)["stdout"] for e in stored) == sorted(
            c[2] for c in cases.values()
        )
    assert "WHAT-IT-READ" in (tmp_path / "out/checks/stream.stdout.txt").read_text()


def test_an_entry_of_the_last_release_is_cleaned_before_it_is_sent_on(project, agent, team):
    project.config(agent.config('env = {KEY = "sk-0123456789"}', tools=True))
    project.cli("eb", "run", env={**project.env, "EVAL_BANANA_CACHE_URL": ""})
    [file] = entries(project)
    new = decode(file.parent.name, file.name, file.read_bytes())
    old = replace(new, stdout=f"{READ}\n{RESULT}", stderr=READ, reason="Has sk-0123456789.")
    name, content = encode(replace(old, final_only=False))
    file.unlink()
    file.with_name(name).write_bytes(content)
    for _ in range(2):
        assert project.cli("eb", "run", "--cached").returncode == 0
        [sent], [kept] = team(), entries(project)
        assert sent.read_text() == kept.read_text() and "WHAT-IT-READ" not in sent.read_text()
        assert json.loads(sent.read_text())["stdout"] == '{"score": 1, "reason": "Has ***."}\n'
    reports = (project.root / ".eval-banana/results").rglob("*.json")
    assert len(agent.calls) == 1 and not any("sk-0123" in file.read_text() for file in reports)
