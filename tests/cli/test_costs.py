"""What judges cost, in `eb run`'s summary and reports."""

import shutil

from tests.support.fake_agent import FakeAgent
from tests.support.reports import only_run


def test_eb_run_sums_what_it_spent_and_leaves_out_what_the_cache_saved(project, tmp_path):
    project.config(FakeAgent(tmp_path / "agent").config())
    project.script("free", "pass")
    project.check("a", type="harness_judge", instructions="@cost 0.25", inputs=["eval_checks/a*"])
    project.check("b", type="harness_judge", instructions="@cost 0.5", votes=3)
    done, run = project.cli("eb", "run", "--cached"), only_run(project)
    assert "Paid checks used 3,000 tokens, $1.25." in done.stdout
    assert "1,000 tokens, $0.25)" in done.stderr
    assert "Paid checks used 3,000 tokens, $1.25." in (run.folder / "report.md").read_text()
    assert (run.report["tokens"], run.report["cost_usd"]) == (3000, 1.25)
    assert run.check("b")["details"]["cost_usd"] == 1

    shutil.rmtree(run.folder)
    project.check("b", type="harness_judge", instructions="@cost 0.75")
    done = project.cli("eb", "run", "--cached")
    assert "used 1,000 tokens, $0.75.\nThe cache saved 1,000 tokens, $0.25." in done.stdout
    assert only_run(project).report["cost_usd"] == 0.75


def test_a_cost_that_nobody_reported_is_not_shown_as_zero(project, tmp_path):
    project.config(FakeAgent(tmp_path / "agent").config())
    project.check("a", type="harness_judge", instructions="Look.")
    assert "used" not in project.cli("eb", "run").stdout
    assert not {"tokens", "cost_usd"} & only_run(project).report.keys()
