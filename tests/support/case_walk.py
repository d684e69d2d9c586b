"""The random walk, for checks with `for_each`: each case is held to a fresh run."""

import json
import os
import shutil

from tests.support.oracle import fresh_copy, fresh_run
from tests.support.walk import PATIENCE, Walk
from tests.support.watching import Gate

_OPENING = "import json, os, sys\npage = json.load(open(sys.argv[1]))['case']\n"


class CaseWalk(Walk):
    def __init__(self, project, *arguments, **options):
        self.gate = Gate(project.root.parent)
        super().__init__(project, *arguments, **options)

    def check_daemon(self):
        verdicts = self.daemon.status(timeout_seconds=PATIENCE)["checks"]
        assert {verdict["state"] for verdict in verdicts} == {"current"}, verdicts
        self._compare(
            {v["check_id"]: (v, self.daemon.cases(v["check_id"]).values()) for v in verdicts}
        )

    def check_cached_run(self):
        output = self.root.with_name("report")
        shutil.rmtree(output, ignore_errors=True)
        self.project.cli("eb", "run", "--cached", "--flat-output", "--output-dir", output)
        checks = json.loads((output / "report.json").read_text())["checks"]
        self._compare({check["check_id"]: (check, check["cases"]) for check in checks})

    def _compare(self, shown):
        copy = fresh_copy(self.project)
        assert shown.keys() == self.sources.keys()
        for name, (verdict, cases) in shown.items():
            fresh = {}
            for page in _pages(copy):
                code, said = fresh_run(
                    self.project, copy, self.sources[name], self.python, case=page
                )
                fresh[page] = "current", "failed" if code else "passed", said
            assert {c["id"]: (c["state"], c["status"], c["reason"]) for c in cases} == fresh, name
            passes = fresh and all(status == "passed" for _, status, _ in fresh.values())
            assert verdict["status"] == ("passed" if passes else "failed")

    def edit_what_all_cases_read(self):
        self._write("notes")

    def kill_half_way(self):
        """The case `x` of `reads` hangs, while some of the others have been saved to disk."""
        self.restore_everything()
        self.restore_definitions()
        self._configure(slots=4)
        self.check_daemon()
        self.project.write("hold", "")
        self.edit_what_all_cases_read()
        self.gate.await_arrival()
        self.daemon.call("run", checks=["reads"], case="a/x", timeout_seconds=PATIENCE)
        self.overwrite()
        self.daemon.kill()
        self.gate.release()
        self._delete("hold")
        self.chance.choice([self.edit_what_all_cases_read, self.add_a_file, self.delete])()
        self.start()

    def _define(self, name, like):
        hold = f"if page == 'x' and os.path.exists('hold'): {self.gate.line}\n" * (name == "reads")
        self.sources[name] = _OPENING + hold + self.scripts[like]
        self.project.script(name, self.sources[name], for_each=["a/**", "b/?", "x"], ignore="*.tmp")


def _pages(root):
    """What those globs match, found without them."""
    below_a = (f"{at}/{name}" for at, _, names in os.walk(root / "a") for name in names)
    in_b = (f"{root}/b/{name}" for name in next(os.walk(root / "b"), [[]] * 3)[2] if len(name) == 1)
    found = [*below_a, *in_b, *([root / "x"] if os.path.lexists(root / "x") else [])]
    return [os.path.relpath(path, root) for path in found]
