"""Reading back what `eb run` wrote."""

import json


class Run:
    def __init__(self, folder):
        self.folder = folder
        self.report = json.loads((folder / "report.json").read_text())
        self.ids = [check["check_id"] for check in self.report["checks"]]

    def check(self, check_id):
        return self.report["checks"][self.ids.index(check_id)]


def only_run(project):
    (report,) = project.root.glob(".eval-banana/results/*/report.json")
    return Run(report.parent)
