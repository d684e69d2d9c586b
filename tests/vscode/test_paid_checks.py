"""What a real VS Code says about money, before a paid run starts and before one is ended."""

import re

from playwright.sync_api import expect

from tests.support.fake_agent import FakeAgent
from tests.vscode.steps import MARKS, UNTIL_RELEASED, expect_counts, expect_state

pytestmark = MARKS


def test_judges_run_only_after_their_cost_was_shown(project, open_window, tmp_path):
    agent = FakeAgent(tmp_path / "agent")
    project.config(agent.config())
    project.write("page.md", "fine\n")
    for name, cost in (("clear", 0.25), ("kind", 0.5)):
        project.check(name, type="harness_judge", instructions=f"@read page.md\n@cost {cost}")
    project.script("free", "open('page.md').read()", trigger="manual")
    daemon = project.start()
    daemon.call("run", stale=True)
    window = open_window(project.root)
    window.show_checks()
    expect(window.item("clear")).to_have_text(re.compile(r"\d m?s$"))
    project.write("page.md", "fine\nbad\n")
    expect_counts(window, "3 stale")
    expect(window.item("clear")).to_have_text(
        "clearstale, about $0.25 to run: page.md changed; last status: passed"
    )

    window.command("eb-daemon: Run Stale Checks")
    expect(window.dialog).to_contain_text("Run 2 paid checks")
    expect(window.dialog).to_contain_text("Last time: 2,000 tokens, $0.75.")
    window.dialog.get_by_role("button", name="Skip Paid Checks").click()
    expect_counts(window, "2 stale, 1 passed")

    window.press("clear", "Run Test")
    expect(window.dialog).to_contain_text("clear: page.md changed (1,000 tokens, $0.25)")
    window.dialog.get_by_role("button", name="Cancel").click()
    window.command("eb-daemon: Run Stale Checks")
    expect(window.dialog).to_contain_text("Run 2 paid checks")
    assert len(agent.calls) == 2
    window.dialog.get_by_role("button", name="Run", exact=True).click()
    expect_state(window, "kind", "Failed")
    expect_counts(window, "2 failed, 1 passed")
    assert len(agent.calls) == 4

    agent.program.write_text("#!/bin/sh\nexit 1\n")
    daemon.call("run", checks=["clear"])
    expect_state(window, "clear", "Errored")
    window.press("clear", "Run Test")
    expect(window.dialog).to_contain_text("Last time: 1,000 tokens, $0.25.")
    expect(window.dialog).to_contain_text("clear: it is current (1,000 tokens, $0.25)")
    window.dialog.get_by_role("button", name="Cancel").click()


def test_cases_are_counted_before_a_run_and_ending_a_paid_run_asks_first(
    project, open_window, tmp_path
):
    project.config(FakeAgent(tmp_path / "agent").config())
    for name in "abc":
        project.write(f"{name}.md", "fine")
    orders = "@shell while [ -e hold ]; do sleep 0.1; done\n@cost 0.25\n{file}"
    project.check("clear", type="harness_judge", for_each="*.md", instructions=orders)
    for name in ("one", "two"):
        project.script(name, UNTIL_RELEASED, trigger="manual")
    daemon = project.start()
    daemon.call("run", checks=["clear"], max_runs=1)
    window = open_window(project.root)
    window.show_checks()
    expect(window.item("clear")).to_contain_text("stale, about $0.50 to run")
    project.write("hold", "")
    window.press("clear", "Run Test")
    expect(window.dialog).to_contain_text("Run 1 paid check, with 3 cases, in")
    expect(window.dialog).to_contain_text("$0.25 for 1 of them")
    window.dialog.get_by_role("button", name="Run", exact=True).click()
    daemon.call("run", checks=["one", "two"], timeout_seconds=0)
    expect_counts(window, "3 pending")

    def pending():
        checks = daemon.call("status")["checks"]
        return {v["check_id"] for v in checks if v["state"] in ("queued", "running")}

    window.press("one", "Cancel")
    expect_counts(window, "2 pending, 1 stale")
    assert pending() == {"clear", "two"}

    window.command("Test: Cancel Test Run")
    expect(window.dialog).to_contain_text("End 1 paid check")
    window.dialog.get_by_role("button", name="End Only the Others").click()
    expect_counts(window, "1 pending, 2 stale")
    expect_state(window, "clear", "Running")
    assert pending() == {"clear"}

    window.press("clear", "Cancel")
    window.dialog.get_by_role("button", name="Cancel").click()
    window.press("clear", "Cancel")
    assert pending() == {"clear"}
    window.dialog.get_by_role("button", name="End", exact=True).click()
    expect_counts(window, "3 stale")
