"""A project whose function asks the scripted server, with a dataset for it."""

import json
import textwrap

MODEL = """
import http.client, json

def ask(text):
    connection = http.client.HTTPConnection("127.0.0.1", {port})
    body = {{"messages": [{{"role": "user", "content": text}}]}}
    connection.request("POST", "/v1/chat/completions", json.dumps(body))
    response = connection.getresponse()
    content = response.read()
    connection.close()
    if response.status != 200:
        raise RuntimeError(f"status {{response.status}}")
    return json.loads(content)
"""
APP = """
from model import ask

def answer(text):
    return ask(open("prompt.txt").read() + text)

def unused():
    return 1
"""


def lay_out(project, server, words="abc", app=APP, **fields):
    project.write("model.py", MODEL.format(port=server.server_address[1]))
    project.write("app.py", textwrap.dedent(app))
    project.write("prompt.txt", "")
    write_rows(project, words)
    define(project, **fields)


def define(project, **fields):
    fields = {"dataset": "rows.csv", "call": "app:answer", **fields}
    project.check("d", type="dataset", **fields)


def write_rows(project, words, **expected):
    rows = (f"{word},{word},{expected.get(word, word.upper())}\n" for word in words)
    project.write("rows.csv", "id,input,expected\n" + "".join(rows))


def grader(server, more=""):
    return f'[grader]\nbase_url = "{server.url}"\nmodel = "m"\n{more}\n'


def counts(daemon, check_id="d"):
    return {name: count for name, count in daemon.verdict(check_id)["cases"].items() if count}


def reasons(daemon, check_id="d"):
    """Of the cases that do not pass."""
    cases = daemon.cases(check_id).items()
    return {i: (case["status"], case["reason"]) for i, case in cases if case["status"] != "passed"}


def eb_run(project, *arguments):
    """What the report has for each check."""
    done = project.cli("eb", "run", *arguments)
    assert "Traceback" not in done.stderr, done.stderr
    reports = (project.root / ".eval-banana/results").glob("2*/report.json")
    newest = max(reports, key=lambda path: path.stat().st_mtime_ns)
    return {check["check_id"]: check for check in json.loads(newest.read_text())["checks"]}
