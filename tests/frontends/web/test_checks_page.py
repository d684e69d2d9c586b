"""The checks page in a real browser, against a real daemon."""

import os
import re
import signal

import pytest
from playwright.sync_api import expect

from tests.support.dashboard import Dashboard
from tests.support.fake_agent import FakeAgent

ROWS = "import sys\ntext = open('data.txt').read()\nsys.exit(None if text == 'good' else text)"
MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"


@pytest.fixture
def daemon(project):
    project.write("data.txt", "good")
    project.script("alpha", "pass")
    project.script("beta", "pass", tags=["smoke"])
    project.script("rows", ROWS)
    daemon = project.start()
    daemon.status()
    return daemon


def badge(page, check_id):
    return page.locator(f".row[href$='={check_id}'] .badge")


def expect_rows(page, *check_ids):
    expect(page.locator(".row b")).to_have_text(list(check_ids))


def expect_nothing_current(page, advice):
    expect(page.get_by_role("alert")).to_contain_text(advice)
    expect(page.locator(".pulse")).to_have_text("Not connected")
    expect(page.locator(".row .badge")).to_have_text(["was passed"] * 3)
    expect(page.get_by_role("button", name="Run again")).to_be_disabled()
    assert "passing" not in page.title()


def test_an_edit_shows_with_its_reason_output_history_and_inputs(project, daemon, dashboard, page):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(dashboard.url)
    expect(page.locator(".pulse")).to_have_text("3 of 3 checks passing")

    project.write("data.txt", "only 3 rows")
    expect(page.locator(".pulse")).to_have_text("1 of 3 checks failing")
    expect_rows(page, "rows", "alpha", "beta")
    expect(page.locator(".reason")).to_have_text("only 3 rows")
    expect(page.get_by_role("region", name="Standard error")).to_contain_text("only 3 rows")
    expect(page.locator(".history .badge")).to_have_text(["failed", "passed"])
    expect(page.locator(".facts")).to_contain_text("Run here")
    since = page.get_by_role("region", name="Changed since it last passed")
    expect(since).to_contain_text("data.txt")
    expect(page.locator(".history li").first).to_contain_text("data.txt changed")
    is_cut = "words => words.some((word) => word.scrollWidth > word.clientWidth)"
    assert not page.locator(".history .badge > span").evaluate_all(is_cut)
    expect(page.get_by_role("region", name="Inputs")).to_contain_text("data.txt")
    assert all(url.startswith(f"http://127.0.0.1:{dashboard.port}/") for url in requested)


def test_a_broken_file_becomes_a_problem_and_leaves_the_list(project, daemon, dashboard, page):
    page.goto(dashboard.url)
    expect_rows(page, "alpha", "beta", "rows")
    project.write("eval_checks/beta.yaml", "id: [")
    expect_rows(page, "alpha", "rows")
    expect(page.get_by_label("Problems")).to_contain_text("eval_checks/beta.yaml:")
    expect(page.locator(".pulse")).to_have_text("1 problem")


def test_a_running_check_does_not_show_its_old_status(project, daemon, dashboard, page):
    page.goto(f"{dashboard.url}#checks?check=alpha")
    expect(badge(page, "alpha")).to_have_text("passed")
    project.script("alpha", "import signal\nsignal.pause()")
    expect(badge(page, "alpha")).to_have_text("running")
    expect(page.locator(".reason")).to_contain_text("Last known: passed.")
    expect(page.locator(".pulse")).to_have_text("1 of 3 checks pending")


def test_it_works_by_keyboard_alone(project, daemon, dashboard, page):
    project.script("slow", "pass", trigger="manual")
    page.goto(dashboard.url)
    expect_rows(page, "slow", "alpha", "beta", "rows")
    page.keyboard.press("s")
    expect(badge(page, "slow")).to_have_text("passed")

    for key in ("j", "ArrowDown", "ArrowDown", "k"):
        page.keyboard.press(key)
    expect(page.locator(".detail h2")).to_have_text("rows")
    page.keyboard.press("r")
    expect(page.locator(".facts")).to_contain_text("manual run")
    assert daemon.verdict("rows")["cause"]["kind"] == "requested"

    project.write("data.txt", "bad")
    expect_rows(page, "rows", "alpha", "beta", "slow")
    expect(page.locator(".row").first).to_be_focused()

    page.keyboard.type("/smoke")
    expect_rows(page, "beta")
    page.keyboard.press("ArrowDown")
    expect(page.locator(".detail h2")).to_have_text("beta")

    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_be_visible()
    page.keyboard.press("Escape")
    page.keyboard.press("a")
    expect(page.get_by_text("No agent runs yet")).to_be_visible()


def test_markup_and_escapes_stay_text(project, dashboard, page):
    noise = f"{MARKUP}\x1b[31m\u202e"
    project.script("loud", f"raise SystemExit({noise!r})", description=MARKUP, tags=[MARKUP])
    project.write("eval_checks/<i>.yaml", "id: [")
    project.start()
    page.goto(dashboard.url)
    shown = f"{MARKUP}\\x1b[31m\\u202e"
    expect(page.locator(".detail pre")).to_have_text(shown)
    expect(page.locator(".description")).to_have_text(MARKUP)
    expect(page.get_by_label("Problems")).to_contain_text("<i>.yaml")
    expect(page.locator("main :is(img, script, i)")).to_have_count(0)


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_it_outlives_the_daemon(project, daemon, dashboard, page, end):
    page.goto(dashboard.url)
    expect(badge(page, "rows")).to_have_text("passed")
    getattr(daemon, end)()
    expect_nothing_current(page, "eb-daemon start")

    project.write("data.txt", "bad")
    os.remove(project.root / "eval_checks/beta.yaml")
    project.start()
    expect(badge(page, "rows")).to_have_text("failed")
    expect_rows(page, "rows", "alpha")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_it_says_when_its_own_server_is_gone_or_replaced(project, daemon, dashboard, page):
    page.goto(dashboard.url)
    expect(badge(page, "rows")).to_have_text("passed")
    dashboard.process.kill()
    dashboard.process.wait()
    expect_nothing_current(page, "eb-client web")
    with Dashboard(project.root, project.env, dashboard.port):
        expect_nothing_current(page, "Open the new address")


def test_a_frozen_server_is_noticed_by_its_silence(daemon, dashboard, page):
    page.clock.install()
    page.goto(dashboard.url)
    expect(page.get_by_role("region", name="Inputs")).to_be_visible()
    dashboard.process.send_signal(signal.SIGSTOP)
    page.clock.fast_forward(13_000)
    expect_nothing_current(page, "does not answer")
    dashboard.process.send_signal(signal.SIGCONT)
    expect(badge(page, "rows")).to_have_text("passed")


def test_a_suspended_daemon_is_noticed_by_its_silence(daemon, dashboard, page):
    pid = daemon.pid
    page.goto(dashboard.url)
    expect(badge(page, "rows")).to_have_text("passed")
    os.kill(pid, signal.SIGSTOP)
    try:
        expect_nothing_current(page, "eb-daemon restart")
    finally:
        os.kill(pid, signal.SIGCONT)
    expect(badge(page, "rows")).to_have_text("passed")


def test_a_hidden_tab_claims_nothing_and_catches_up(project, daemon, dashboard, page):
    set_hidden = """hidden => {
        Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"));
    }"""
    page.goto(dashboard.url)
    expect(page).to_have_title(re.compile("passing"))
    page.evaluate(set_hidden, True)
    assert "passing" not in page.title()
    project.write("data.txt", "bad")
    page.evaluate(set_hidden, False)
    expect(badge(page, "rows")).to_have_text("failed")


def test_a_long_list_comes_in_batches_and_is_filtered_whole(project, dashboard, page):
    for number in range(105):
        project.script(f"c{number:03}", "pass", trigger="manual")
    project.start()
    page.goto(dashboard.url)
    expect(page.locator(".row")).to_have_count(100)
    page.get_by_label("Filter checks").fill("c104")
    expect_rows(page, "c104")
    page.get_by_label("Filter checks").fill("")
    page.get_by_role("button", name="Show more (5 left)").click()
    expect(page.locator(".row")).to_have_count(105)


def test_a_narrow_window_shows_one_pane_at_a_time(daemon, dashboard, page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(dashboard.url)
    badge(page, "beta").click()
    expect(page.locator(".detail h2")).to_have_text("beta")
    expect(page.locator(".rows")).to_be_hidden()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.get_by_role("link", name="All checks").click()
    expect(page.locator(".detail")).to_be_hidden()


def test_the_theme_follows_the_system_until_one_is_chosen(dashboard, page):
    def dark():
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return max(map(int, re.findall(r"\d+", colour))) < 64

    page.goto(dashboard.url)
    assert not dark()
    page.emulate_media(color_scheme="dark")
    assert dark()
    page.get_by_role("button", name="Switch theme").click()
    page.reload()
    assert not dark()


def test_a_stale_judge_shows_the_call_that_changed(project, daemon, dashboard, page, tmp_path):
    project.config(FakeAgent(tmp_path / "agent").config(tools=True))
    project.check("j", type="harness_judge", instructions='@call read_file {"path": "data.txt"}')
    daemon.call("run", stale=True)
    project.write("data.txt", "edited")
    page.goto(dashboard.url)
    page.locator(".row[href$='=j']").click()
    call = page.locator(".calls li", has_text="data.txt")
    expect(call).to_contain_text("Changed: lines 1-1 were")


def test_what_judges_cost_is_summed(project, daemon, dashboard, page, tmp_path):
    project.config(FakeAgent(tmp_path / "agent").config())
    for name in ("one", "two"):
        project.check(name, type="harness_judge", instructions="@cost 0.25")
    daemon.call("run", stale=True)
    page.goto(dashboard.url)
    expect(page.locator(".summary")).to_contain_text("used 2,000 tokens, $0.50.")
    page.locator(".row[href$='=one']").click()
    expect(page.locator(".facts")).to_contain_text("1,000 tokens, $0.25")


def test_keys_act_on_the_check_that_a_filter_shows(daemon, dashboard, page):
    page.goto(dashboard.url)
    badge(page, "alpha").click()
    page.keyboard.type("/smoke")
    expect(page.locator(".detail h2")).to_have_text("beta")
    page.keyboard.press("Tab")
    page.keyboard.press("r")
    expect(page.locator(".facts")).to_contain_text("manual run")
    assert daemon.verdict("alpha")["cause"]["kind"] == "new"

    page.get_by_label("Filter checks").fill("rows")
    page.keyboard.press("Enter")
    expect(page.locator(".row")).to_be_focused()
    page.reload()
    expect_rows(page, "rows")
    expect(page.locator(".row")).to_be_focused()


def test_the_failing_check_on_show_turns_green_in_place(project, daemon, dashboard, page):
    project.write("data.txt", "bad")
    project.script("zeta", "raise SystemExit(1)")
    daemon.status()
    page.goto(f"{dashboard.url}#checks?show=failed")
    expect(page.locator(".detail h2")).to_have_text("rows")
    project.write("data.txt", "good")
    expect(badge(page, "rows")).to_have_text("passed")
    expect_rows(page, "rows", "zeta")
    expect(page.locator(".detail h2")).to_have_text("rows")
    badge(page, "zeta").click()
    expect_rows(page, "zeta")


def test_a_typo_in_the_open_checks_file_shows_with_its_line(project, daemon, dashboard, page):
    project.write("data.txt", "bad")
    file = project.root / "eval_checks/other-name.yaml"
    (project.root / "eval_checks/beta.yaml").rename(file)
    page.goto(f"{dashboard.url}#checks?check=beta")
    expect(page.locator(".facts")).to_contain_text("other-name.yaml")
    sound = file.read_text()
    file.write_text(sound.replace("description:", "description"))
    for _ in range(2):
        expect(page.locator(".detail")).to_contain_text("other-name.yaml:4:1 A colon and a space")
        expect(page.locator(".top")).to_contain_text("other-name.yaml:4")
        page.reload()
    file.write_text(sound)
    expect(page.locator(".detail header .badge")).to_have_text("passed")


def test_a_failed_command_is_forgotten_with_its_daemon(project, daemon, dashboard, page):
    page.goto(dashboard.url)
    expect(badge(page, "alpha")).to_have_text("passed")
    daemon.process.suspend()
    with page.expect_response("**/api/daemon/plan"):
        page.keyboard.press("r")
        daemon.kill()
    expect_nothing_current(page, "eb-daemon start")
    project.start()
    expect(badge(page, "alpha")).to_have_text("passed")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_programs_and_project_files_come_first_and_the_rest_is_folded(project, dashboard, page):
    project.git("init")
    project.write("src/data.txt", "")
    source = "import subprocess\nopen('src/data.txt').read()\nsubprocess.run(['git', 'status'])"
    project.script("clean", source)
    project.start().status()
    page.goto(dashboard.url)
    inputs = page.get_by_role("region", name="Inputs")
    expect(inputs.locator(".groups > div").first).to_have_text(re.compile(r"Programs.*git"))
    expect(inputs.get_by_text("data.txt", exact=True)).to_be_visible()
    expect(inputs.locator("#other-inputs:not([open])")).to_contain_text(".git/")
    inputs.get_by_text("Every input, with its kind").click()
    expect(inputs.get_by_text("It read the file.")).to_be_visible()


def test_judges_run_only_after_a_preview(project, daemon, dashboard, page, tmp_path):
    agent = FakeAgent(tmp_path / "agent")
    project.config(agent.config())
    project.check("judge", type="harness_judge", instructions="@cost 0.25", votes=3)
    project.script("slow", "pass", trigger="manual")
    daemon.status()
    page.goto(f"{dashboard.url}#checks?check=judge")
    dialog = page.get_by_role("dialog", name="Run judges")
    expect(badge(page, "judge")).to_have_text("stale")
    page.keyboard.press("s")
    expect(dialog).to_contain_text("No earlier run says what it costs.")
    dialog.get_by_role("button", name="Run without judges").click()
    expect(badge(page, "slow")).to_have_text("passed")
    assert agent.calls == []

    page.keyboard.press("r")
    expect(dialog).to_be_visible()
    page.keyboard.press("Enter")
    expect(page.locator(".votes .badge")).to_have_text(["passed"] * 2)
    page.keyboard.press("r")
    expect(dialog).to_contain_text("about 2,000 tokens, $0.50")
    page.keyboard.press("Escape")
    expect(dialog).to_have_count(0)
    daemon.status()
    assert len(agent.calls) == 2


def test_the_preview_knows_a_cost_after_the_agent_failed(project, dashboard, page, tmp_path):
    agent = FakeAgent(tmp_path / "agent")
    project.config(agent.config())
    project.check("judge", type="harness_judge", instructions="@cost 0.25")
    daemon = project.start()
    daemon.call("run", checks=["judge"])
    agent.program.write_text("#!/bin/sh\nexit 1\n")
    daemon.call("run", checks=["judge"])
    page.goto(dashboard.url)
    page.get_by_role("button", name="Run again…").click()
    expect(page.locator(".preview td").last).to_have_text("1,000 tokens, $0.25")
    expect(page.locator(".preview")).not_to_contain_text("unknown")


def test_the_preview_counts_the_cases_that_would_run(project, daemon, dashboard, page, tmp_path):
    project.config(FakeAgent(tmp_path / "agent").config())
    for name in "abc":
        project.write(f"{name}.md", "fine")
    project.check("judge", type="harness_judge", for_each="*.md", instructions="@cost 0.25\n{file}")
    daemon.call("run", stale=True)
    for name in "ad":
        project.write(f"{name}.md", "edited")
    page.goto(f"{dashboard.url}#checks?check=judge")
    expect(badge(page, "judge")).to_have_text("stale")
    daemon.status()
    page.keyboard.press("s")
    dialog = page.get_by_role("dialog", name="Run judges")
    expect(dialog).to_contain_text("Run 1 judge, with 2 cases?")
    expect(dialog).to_contain_text("$0.25, plus 1 case whose cost is unknown")
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Run 2 stale…").click()
    expect(dialog).to_contain_text("Run 1 judge, with 2 cases?")


def test_a_run_can_be_cancelled(project, daemon, dashboard, page):
    project.script("stuck", "import signal\nsignal.pause()", trigger="manual")
    page.goto(f"{dashboard.url}#checks?check=stuck")
    page.get_by_role("button", name="Run", exact=True).click()
    expect(badge(page, "stuck")).to_have_text("running")
    page.get_by_role("button", name="Cancel").click()
    expect(badge(page, "stuck")).to_have_text("stale")


def test_a_verdict_from_the_store_says_so(project, dashboard, page, tmp_path):
    project.config(FakeAgent(tmp_path / "agent").config())
    project.check("judge", type="harness_judge", instructions="@cost 0.25")
    assert project.cli("eb", "run").returncode == 0
    project.start()
    page.goto(dashboard.url)
    expect(page.locator(".facts")).to_contain_text("This machine's store")
    expect(page.locator(".row small")).to_have_text("stored")


def test_a_filter_clears_while_a_check_is_selected(daemon, dashboard, page):
    page.goto(dashboard.url)
    page.get_by_label("Filter checks").fill("smoke")
    badge(page, "beta").click()
    page.get_by_label("Filter checks").fill("")
    expect_rows(page, "alpha", "beta", "rows")
    expect(page.locator(".detail h2")).to_have_text("beta")


def test_a_broken_file_is_found_at_phone_width_and_by_an_id_that_is_not_its_name(
    project, daemon, dashboard, page
):
    project.write("eval_checks/other-name.yaml", "schema_version: 1\nid: lost\ndescription x\na: 1")
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(f"{dashboard.url}#checks?check=alpha")
    page.locator(".broken").click()
    expect(page.locator("main").get_by_text("other-name.yaml:3:1")).to_be_visible()
    page.goto(f"{dashboard.url}#checks?check=lost")
    expect(page.locator(".detail")).to_contain_text("other-name.yaml:3:1 A colon and a space")
    os.remove(project.root / "eval_checks/other-name.yaml")
    expect(page.locator(".detail")).to_contain_text("No such check")


def test_the_count_of_a_judges_inputs_is_the_sum_of_their_list(project, dashboard, page, tmp_path):
    project.config(FakeAgent(tmp_path / "agent").config(tools=True))
    project.write("data.txt", "good")
    project.check("j", type="harness_judge", instructions='@call read_file {"path": "data.txt"}')
    project.start().call("run", stale=True)
    page.goto(dashboard.url)
    inputs = page.get_by_role("region", name="Inputs")
    total = int(inputs.locator("header .note").inner_text().split(",")[0])
    assert total == inputs.locator("#every-input li").count()
    assert total == sum(map(int, inputs.locator(".groups .size").all_text_contents()))


def test_a_cancelled_run_leaves_the_old_verdicts_cause(project, dashboard, page):
    project.write("b.md", "")
    source = "import os, signal\nif os.path.exists('hang'): signal.pause()"
    project.script("pages", source, for_each="*.md", ignore=["hang"])
    daemon = project.start()
    # After the undo, a.md has a stored result, which is older than that of b.md.
    for name, text in [("a", "first"), ("a", "second"), ("a", "first"), ("b", "edited")]:
        project.write(f"{name}.md", text)
        daemon.status()
    project.write("hang", "")
    page.goto(dashboard.url)
    expect(page.locator(".facts")).to_contain_text("b.md changed")
    daemon.connect().send(op="run", checks=["pages"], case="a.md")
    expect(badge(page, "pages")).to_have_text("running")
    expect(page.locator(".reason")).to_contain_text("Running because a manual run was requested.")
    expect(page.locator(".facts")).not_to_contain_text("manual run")
    page.get_by_role("button", name="Cancel").click()
    expect(badge(page, "pages")).to_have_text("passed")
    expect(page.locator(".facts")).to_contain_text("b.md changed")
