"""Answers and grades that were stored in format 1 were paid for, so every later release takes them.

Never make `answers_format_1.sql` or `grades_format_1/` anew. The first is the dump of a store, less
the inputs that were of one machine, such as its interpreter's files.
"""

import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.checkouts import standing

HERE = Path(__file__).parent
APP = """
import json, os

def answer(ticket):
    os.listdir("data")
    call = {"name": "lookup", "arguments": {"plan": ticket["plan"]}}
    output = {"team": json.load(open("data/teams.json"))[ticket["plan"]], "said": ticket["text"]}
    assert os.environ["SOME_API_KEY"] and os.environ["REGION"]
    return {"output": output, "tool_calls": [call], "tokens": 12, "cost_usd": 0.5}
"""
ROWS = "id,plan,text,expected\na,pro,Héllo,sales\nb,free,BAD,sales\n"


def lay_out(project, grader="http://127.0.0.1:1/v1"):
    project.config(f'[grader]\nbase_url = "{grader}"\nmodel = "m"\n')
    project.write(".venv/bin/python", f'#!/bin/sh\nexec "{sys.executable}" "$@"\n').chmod(0o755)
    project.write("app.py", APP)
    project.write("data/teams.json", '{"pro": "sales", "free": "support"}')
    project.write("rows.csv", ROWS)
    project.check("d", type="dataset", dataset="rows.csv", call="app:answer", select="team")
    project.check("r", type="rubric", of="d", rubric="It is good.")
    project.check("t", type="tool_call", of="d", tool="lookup")
    project.env |= {"SOME_API_KEY": "a-key-of-some-length", "REGION": "north"}


@pytest.mark.version
def test_every_answer_and_grade_in_format_1_is_taken_and_followed(project):
    lay_out(project)
    (folder := project.cache_home / "eb-daemon").mkdir()
    with closing(sqlite3.connect(folder / "answers-v1.sqlite")) as store:
        store.executescript((HERE / "answers_format_1.sql").read_text("utf-8"))
    project.env["EVAL_BANANA_CACHE_URL"] = (HERE / "grades_format_1").as_uri()
    daemon = project.start()
    status = daemon.call("run", stale=True)
    assert {v["check_id"]: (*standing(v), v["reason"]) for v in status["checks"]} == {
        "d": ("current", "failed", "machine", 'b: Expected "sales", got "support"'),
        "r": ("current", "failed", "team", "b: It is bad."),
        "t": ("current", "passed", "run", "2 of 2 subjects passed"),
    }
    assert status["checks"][0]["details"] == {"tokens": 24, "cost_usd": 1}
    assert not status["problems"]
    for path, text in (("app.py", APP.replace("0.5", "0.6")), ("data/teams.json", "{}")):
        before = (project.root / path).read_text()
        project.write(path, text)
        assert daemon.verdict("d")["cases"]["stale"] == 2
        project.write(path, before)
        assert daemon.verdict("d")["state"] == "current"
