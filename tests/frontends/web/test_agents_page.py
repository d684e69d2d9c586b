"""The agents page and the rule form in a real browser, against a real daemon."""

import json

import pytest
import yaml
from playwright.sync_api import expect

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
    expect(page.locator(".figures dd")).to_have_text(["4", "75%", "3", "$1.00", "$0.33"])
    expect(page.locator(".bars b")).to_have_text(["1", "3"])
    expect(page.locator(".bars span")).to_have_text(["0%", "100%"])
    expect(region(page, "Rules")).to_contain_text("75%")
    expect(page.locator(".run .badge")).to_have_text(["failed", "passed", "passed", "passed"])

    page.keyboard.press("j")
    page.keyboard.press("Enter")
    expect(page.locator(".run[open] .expected")).to_have_text("1-5")
    expect(page.locator(".run[open] .got")).to_have_text("7")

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
    expect(page.locator(".run summary b")).to_have_text(["run-2", "run-1"])
    expect(page.get_by_role("button", name="Older")).to_be_focused()
    page.get_by_role("button", name="failed").click()
    expect(page.locator(".run summary b")).to_have_text(["run-4"])


def test_an_agents_text_stays_as_it_was_written(project, dashboard, page):
    agent = f"{MARKUP}/../?a=1&b#%"
    project.check("small", type="numeric_range", agent=agent, select="severity", max=5)
    runs = [run(1, MARKUP, agent=agent, id=MARKUP), run(2, 2**63 - 1, agent=agent)]
    project.start().call("submit", runs=[*runs, run(3, 1, agent="!first")])
    page.goto(f"{dashboard.url}#agents")
    page.get_by_role("link", name=agent).click()
    expect(page.locator(".run .got")).to_have_text([str(2**63 - 1), f'"{MARKUP}"'])
    expect(page.locator(".run summary b")).to_have_text(["run-2", MARKUP])
    expect(page.locator("main img")).to_have_count(0)


def test_a_rule_is_written_corrected_tried_and_saved(project, daemon, dashboard, page):
    page.goto(f"{dashboard.url}#agents")
    page.get_by_role("link", name="New rule").press("n")
    page.get_by_role("radio", name="Pattern").check()
    page.get_by_label("Id", exact=True).fill("calm")
    page.get_by_label("Description").fill("Nothing: is #urgent")
    pattern = page.get_by_role("textbox", name="Pattern")
    pattern.fill("[47")
    page.get_by_label("It must").select_option("not be found")
    expect(region(page, "YAML")).to_contain_text("must_match: false")

    page.get_by_role("button", name="Save rule").click()
    expect(pattern).to_have_attribute("aria-invalid", "true")
    expect(pattern).to_be_focused()
    page.keyboard.press("End")
    page.keyboard.type("]\n")
    expect(region(page, "Trial")).to_contain_text("2 of the newest 4 runs passed")
    assert not (project.root / "eval_checks/calm.yaml").exists()

    page.get_by_role("button", name="Save rule").click()
    expect(page.locator(".detail h2")).to_have_text("calm")
    expect(page.locator(".detail header .badge")).to_have_text("failed")
    assert yaml.safe_load((project.root / "eval_checks/calm.yaml").read_text()) == {
        "schema_version": 1,
        "id": "calm",
        "type": "regex",
        "description": "Nothing: is #urgent",
        "agent": "triage",
        "pattern": "[47]",
        "must_match": False,
    }


@pytest.mark.parametrize("record", [{"agent": "logged", "output": "hi"}, {"output": "hi"}])
def test_the_form_finds_runs_that_come_from_files(project, dashboard, page, record):
    project.write("logs/a.jsonl", json.dumps(record) + "\n")
    project.check("short", type="length", max=9, runs="logs/*.jsonl")
    project.start()
    page.goto(f"{dashboard.url}#agents")
    page.get_by_role("link", name="New rule").click()
    expect(page.get_by_label("Run files")).to_have_value("logs/*.jsonl")
    page.get_by_role("radio", name="Length").check()
    for label, text in {"Id": "long", "Description": "Not curt.", "Minimum": "3"}.items():
        page.get_by_label(label, exact=True).fill(text)
    page.keyboard.press("Enter")
    expect(region(page, "Trial")).to_contain_text("0 of the newest 1 run passed")


def test_runs_without_a_cost_are_not_shown_as_free(daemon, dashboard, page):
    daemon.call("submit", runs=[run(number, 2, cost_usd=None) for number in range(1, 5)])
    page.goto(f"{dashboard.url}#agents")
    expect(page.locator(".figures dd")).to_have_text(["4", "100%", "4", "\u2013", "\u2013"])
    expect(page.locator("article")).not_to_contain_text("$0.00")
