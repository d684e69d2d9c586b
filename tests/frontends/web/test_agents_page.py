"""The agents page and a run's page in a real browser, against a real daemon."""

import pytest
from playwright.sync_api import expect

from tests.support.rules import jsonl

FIGURES = ".figures dd:not(.remark)"
MARKUP = "<img src=x onerror=alert(1)>"


def run(number, severity, **fields):
    record = {"id": f"run-{number}", "agent": "triage", "output": {"severity": severity}}
    return record | {"cost_usd": 0.25, **fields}


@pytest.fixture
def daemon(project):
    project.check("severity", type="numeric_range", agent="triage", select="severity", min=1, max=5)
    daemon = project.start()
    daemon.call("submit", runs=[run(1, 2), run(2, 3), run(3, 4), run(4, 7)])
    return daemon


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def test_figures_plots_rules_and_runs_agree_with_the_runs(daemon, dashboard, page):
    page.goto(f"{dashboard.url}#agents")
    expect(page.locator(FIGURES)).to_have_text(["4", "75%", "0", "3", "$1.00", "$0.33"])
    expect(page.locator(".bars b")).to_have_text(["1", "3"])
    expect(page.locator(".bars span")).to_have_text(["0%", "100%"])
    expect(region(page, "Rules")).to_contain_text("75%")
    expect(page.locator(".run .badge")).to_have_text(["failed", "passed", "passed", "passed"])

    page.keyboard.press("j")
    page.keyboard.press("Enter")
    expect(page.locator(".result .expected")).to_have_text("1-5")
    expect(page.locator(".result .got")).to_have_text("7")
    page.go_back()

    daemon.call("submit", runs=[run(number, 1) for number in range(5, 11)])
    rate, _, cost = (page.locator("figcaption").nth(index) for index in range(3))
    expect(rate).to_contain_text("100% over 5 runs")
    expect(cost).to_contain_text("$0.25 over 5 runs")
    page.get_by_role("slider", name="Pass rate").press("ArrowLeft")
    expect(rate).to_contain_text("80% over 5 runs")
    expect(cost).to_contain_text("$0.31 over 5 runs")


def test_an_incident_resolves_live_and_is_not_vouched_for_offline(daemon, dashboard, page):
    page.goto(f"{dashboard.url}#agents")
    expect(page.locator(".incident .badge")).to_have_text("open")
    page.locator(".incident summary").click()
    expect(page.locator(".incident .got")).to_have_text("7")

    daemon.call("submit", runs=[run(number, 1) for number in range(5, 10)])
    expect(page.locator(".incident .badge")).to_have_text("resolved")
    expect(page.locator(".incident .got")).to_be_visible()

    daemon.stop()
    expect(page.locator(".incident .badge")).to_have_text("was resolved")
    expect(page.locator(".badge:not([data-tone=unknown])")).to_have_count(0)


def test_runs_are_paged_and_filtered_by_badge(daemon, dashboard, page):
    daemon.call("submit", runs=[run(number, 1) for number in range(5, 28)])
    page.goto(f"{dashboard.url}#agents")
    expect(region(page, "Runs")).to_contain_text("1–25 of 27")
    page.get_by_role("button", name="Older").click()
    expect(page.locator(".run > b")).to_have_text(["run-2", "run-1"])
    expect(page.get_by_role("button", name="Older")).to_be_focused()
    page.get_by_role("button", name="failed", exact=True).click()
    expect(page.locator(".run > b")).to_have_text(["run-4"])


def test_an_agents_text_stays_as_it_was_written(project, dashboard, page):
    agent = f"{MARKUP}/../?a=1&b#%"
    project.check("small", type="numeric_range", agent=agent, select="severity", max=5)
    runs = [run(1, MARKUP, agent=agent, id=MARKUP), run(2, 2**63 - 1, agent=agent)]
    project.start().call("submit", runs=[*runs, run(3, 1, agent="!first")])
    page.goto(f"{dashboard.url}#agents")
    page.get_by_role("link", name=agent).click()
    expect(page.locator(".run > b")).to_have_text(["run-2", MARKUP])
    for row, got in enumerate([str(2**63 - 1), f'"{MARKUP}"']):
        page.locator(".run").nth(row).click()
        expect(page.locator(".got")).to_have_text(got)
        expect(page.locator("mark")).to_contain_text(got)
        expect(page.locator("main img")).to_have_count(0)
        page.go_back()
    expect(page.locator("main img")).to_have_count(0)


def test_runs_without_a_cost_are_not_shown_as_free(daemon, dashboard, page):
    daemon.call("submit", runs=[run(number, 2, cost_usd=None) for number in range(1, 5)])
    page.goto(f"{dashboard.url}#agents")
    expect(page.locator(FIGURES)).to_have_text(["4", "100%", "0", "4", "\u2013", "\u2013"])
    expect(page.locator("article")).not_to_contain_text("$0.00")


def expect_runs(page, *numbers):
    expect(page.locator(".run > b")).to_have_text([f"run-{number}" for number in numbers])


def test_an_incident_leads_to_each_run_in_full_at_its_own_address(project, daemon, dashboard, page):
    project.check("kind", type="tool_call", agent="triage", tool="refund", called=False)
    project.check("polite", type="regex", agent="triage", pattern="stupid", must_match=False)
    essay = "x" * 2800 + " stupid end"
    calls = [
        {"name": "lookup", "arguments": '{"invoice": "A-17"}'},
        {"name": "refund", "arguments": {"amount": 49.5}},
    ]
    long = run(9, 0, tool_calls=calls) | {"output": {"notes": {"severity": essay}, "severity": 9}}
    daemon.call("submit", runs=[run(5, 8), run(6, "high"), run(7, 8), long])
    page.goto(f"{dashboard.url}#agents")
    incident = page.locator(".incident", has_text="4 runs")
    incident.locator("summary").click()
    incident.get_by_role("link", name="run-9").click()
    page.reload()
    output = page.get_by_role("group", name="Output")
    expect(output).to_contain_text(essay)
    assert f'    "severity": "{essay}"' in output.inner_text().splitlines()
    expect(output.locator("mark")).to_have_text(["stupid", '"severity": 9'])
    expect(page.locator(".call").first).to_contain_text('"invoice": "A-17"')
    expect(page.locator(".call[data-tone=failed]")).to_contain_text('"amount": 49.5')

    page.go_back()
    incident.get_by_role("link", name="Show all 4 runs").click()
    expect_runs(page, 9, 7, 5, 4)
    expect(page.locator(".run").first).to_be_in_viewport()
    page.get_by_label("Leave the incident").click()
    page.get_by_label("Failing rule").select_option("severity")
    expect_runs(page, 9, 7, 6, 5, 4)
    page.keyboard.press("Escape")
    page.keyboard.type("/RUN-6 ")
    expect_runs(page, 6)


def test_a_failing_rule_leads_to_its_runs(daemon, dashboard, page):
    page.goto(f"{dashboard.url}#checks?check=severity")
    page.get_by_role("link", name="run-4", exact=True).click()
    expect(page.locator(".run-page h2")).to_have_text("run-4")
    page.go_back()
    page.get_by_role("link", name="All failing runs").click()
    expect_runs(page, 4)


def test_crashes_stand_out_though_they_break_no_rule(project, dashboard, page):
    project.check("short", type="length", agent="triage", max=99)
    project.start().call("submit", runs=[run(number, 1, status="error") for number in range(7)])
    page.goto(f"{dashboard.url}#agents")
    expect(page.locator(".run .badge[data-tone=error]")).to_have_text(["error"] * 7)
    expect(page.get_by_role("navigation", name="Agents")).to_contain_text("7 errored")
    expect(page.locator(".plot .errors")).to_have_count(2)
    page.locator(".figures [data-tone=error]").get_by_role("link", name="7 error").click()
    expect(page.get_by_label("Status")).to_have_value("error")


def test_what_is_absent_is_said_in_words(project, dashboard, page):
    project.check("shape", type="json_schema", agent="triage", schema={"required": ["team"]})
    project.check("brief", type="length", agent="triage", select="note", max=9)
    silent = {"id": "run-2", "agent": "triage", "status": "timeout"}
    project.start().call("submit", runs=[run(1, 1), silent])
    page.goto(f"{dashboard.url}#agents")
    expect(page.locator(".run").first).to_contain_text("No output")
    page.locator(".run").first.click()
    expect(region(page, "Output")).to_contain_text("This run has no output.")
    page.goto(f"{dashboard.url}#run?agent=triage&id=run-1")
    expect(page.locator(".got")).to_have_text(["nothing there", "no such field"])
    expect(page.locator(".remark")).to_have_text(
        ["brief $.note is missing", "shape $.team is missing"]
    )
    page.goto(f"{dashboard.url}#run?agent=triage&id=run-3")
    expect(page.locator("main")).to_contain_text("No such run")


def test_a_large_output_is_shown_whole_with_its_mark(project, dashboard, page):
    project.check("small", type="numeric_range", agent="triage", select="$['a b'][*]", max=9000)
    project.start().call("submit", run=run(1, 0) | {"output": {"a b": list(range(9003))}})
    page.goto(f"{dashboard.url}#run?id=run-1")
    expect(page.locator("mark")).to_have_text("9001,")
    assert len(page.get_by_role("group", name="Output").inner_text().splitlines()) == 9008


def test_a_page_past_the_end_of_a_shrunken_log_becomes_the_last(project, dashboard, page):
    project.check("severity", type="numeric_range", runs="log.jsonl", select="severity", max=5)
    project.write("log.jsonl", jsonl(*(run(number, 7) for number in range(120))))
    project.start()
    page.goto(f"{dashboard.url}#agents?badge=failed&p=5")
    expect(region(page, "Runs")).to_contain_text("101–120 of 120")
    project.write("log.jsonl", jsonl(*(run(number, 7) for number in range(27))))
    expect_runs(page, 1, 0)


def test_filter_page_scroll_and_focus_outlast_reloads_visits_and_new_runs(daemon, dashboard, page):
    daemon.call("submit", runs=[run(number, 7) for number in range(5, 80)])
    page.goto(f"{dashboard.url}#agents")
    page.locator(".incident summary").click()
    page.get_by_role("button", name="failed", exact=True).click()
    page.get_by_role("button", name="Older").click()
    row = page.locator(".run", has_text="run-35")
    row.focus()
    scrolled = page.evaluate("scrollY")
    assert scrolled > 0

    def expect_all_kept():
        expect(region(page, "Runs")).to_contain_text("26–50 of 76")
        expect(row).to_be_focused()
        expect(page.locator(".incident[open]")).to_have_count(1)
        page.wait_for_function("y => scrollY === y", arg=scrolled)

    page.reload()
    expect_all_kept()
    for leave in (page.go_back, lambda: page.keyboard.press("a")):
        page.keyboard.press("Enter")
        expect(page.locator(".run-page h2")).to_have_text("run-35")
        leave()
        expect_all_kept()
    daemon.call("submit", run=run(80, 7))
    expect(region(page, "Runs")).to_contain_text("26–50 of 77")
    expect(row).to_be_focused()


# The address changes at once and `hashchange` comes later, so a frame can fall between the two.
FOLLOW_AND_DRAW = """async (link) => {
  const { drawNow } = await import("/static/js/redraw.js");
  link.click();
  drawNow();
}"""


def test_a_position_outlasts_a_draw_between_a_click_and_its_event(daemon, dashboard, page):
    daemon.call("submit", runs=[run(number, 7) for number in range(5, 30)])
    page.goto(f"{dashboard.url}#agents")
    page.locator(".incident summary").click()
    row = page.locator(".run", has_text="run-10")
    row.focus()
    scrolled = page.evaluate("scrollY")
    assert scrolled > 0

    row.evaluate(FOLLOW_AND_DRAW)
    expect(page.locator(".run-page h2")).to_have_text("run-10")
    page.locator("a.return").evaluate(FOLLOW_AND_DRAW)

    expect(row).to_be_focused()
    expect(page.locator(".incident[open]")).to_have_count(1)
    page.wait_for_function("y => scrollY === y", arg=scrolled)


def test_enter_in_the_search_waits_for_its_results(daemon, dashboard, page):
    page.goto(f"{dashboard.url}#agents")
    expect_runs(page, 4, 3, 2, 1)
    daemon.process.suspend()
    page.keyboard.type("/run-2\n\n")
    expect(page.get_by_label("Search runs")).to_be_focused()
    daemon.process.resume()
    expect(page.locator(".run", has_text="run-2")).to_be_focused()


def test_the_list_gives_the_reason_at_phone_width(daemon, dashboard, page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(f"{dashboard.url}#agents")
    expect(page.locator(".run").get_by_text("expected 1-5, got 7")).to_be_visible()
    is_whole = "gist => gist.scrollWidth <= gist.clientWidth"
    assert page.locator(".incident summary .gist").evaluate(is_whole)
    assert page.evaluate("document.documentElement.scrollWidth") == 360


LEAVE_UNDRAWN = """() => {
  location.hash = "#checks";
  dispatchEvent(new Event("pagehide"));
  return JSON.parse(sessionStorage.getItem("eb-daemon positions")).map(([hash]) => hash);
}"""


def test_a_position_is_noted_under_the_address_that_was_drawn(daemon, dashboard, page):
    page.goto(f"{dashboard.url}#agents?agent=triage")
    expect_runs(page, 4, 3, 2, 1)
    assert page.evaluate(LEAVE_UNDRAWN) == ["#agents?agent=triage"]
