"""A dataset whose function looks its answers up in a prompt, and notes each call."""

import json
import os

_APP = """\
import json, os

def answer(text):
    os.write(os.open(LOG, os.O_WRONLY | os.O_APPEND), b".")
    reply = json.load(open("prompt.json")).get(text, "yes")
    if reply.startswith("raise"):
        raise RuntimeError(reply)
    return reply
"""


class Triage:
    """Each row expects `yes`, and gets it unless the prompt says otherwise.

    The file that `counts` the calls is an input that they change, so no first answer would join.
    """

    def __init__(self, project, rows="abcd", *, counts=True, **fields):
        self._project, self._log = project, project.root.parent / "calls"
        self._log.touch()
        project.write("app.py", _APP.replace("LOG", repr(str(self._log) if counts else os.devnull)))
        project.check("triage", type="dataset", dataset="rows.csv", call="app:answer", **fields)
        self.rows(rows)
        self.prompt()

    def rows(self, ids, **expected):
        lines = (f"{each},{each},{expected.get(each, 'yes')}\n" for each in ids)
        self._project.write("rows.csv", "id,input,expected\n" + "".join(lines))

    def prompt(self, **replies):
        self._project.write("prompt.json", json.dumps(replies))

    def add_judges(self):
        """A predicate and a rule that agree with the dataset, and quote the answer."""
        script = "def check(run):\n    assert run['output'] == 'yes', run['output']\n"
        self._project.check("holds", type="predicate", of="triage", script=script)
        self._project.check("rule", type="regex", of="triage", pattern="^yes$")

    @property
    def calls(self):
        return self._log.stat().st_size
