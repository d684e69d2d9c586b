"""The rule form in a real browser, against a real daemon."""

import json

import pytest
import yaml
from playwright.sync_api import expect

from tests.support.rules import jsonl


def run(number, severity, agent="triage"):
    output = {"severity": severity, "team": ["billing", "support"][number % 2]}
    return {"id": f"run-{number}", "agent": agent, "output": output}


@pytest.fixture
def daemon(project):
    project.check("severity", type="numeric_range", agent="triage", select="severity", min=1, max=5)
    daemon = project.start()
    daemon.call("submit", runs=[run(1, 2), run(2, 3), run(3, 4), run(4, 7)])
    return daemon


def trial(page):
    return page.get_by_role("region", name="Trial")


def fill(page, **fields):
    for name, text in {"id": "new", "description": "It holds.", **fields}.items():
        page.locator(f"#rule-{name}").fill(text)


def press(page, name):
    page.get_by_role("button", name=name).click()


def test_a_rule_is_written_corrected_tried_and_saved(project, daemon, dashboard, page):
    page.goto(f"{dashboard.url}#agents")
    page.get_by_role("link", name="New rule").press("n")
    page.get_by_role("radio", name="Pattern").check()
    fill(page, id="severity", description="Nothing: is #urgent", pattern="[47")
    page.get_by_label("It must").select_option("not be found")
    page.reload()
    expect(page.get_by_role("region", name="YAML")).to_contain_text("must_match: false")

    press(page, "Save rule")
    expect(page.locator("#rule-id-hint")).to_contain_text("is taken")
    expect(page.locator("#rule-pattern-hint")).to_contain_text("not a regular expression")
    expect(page.locator("#rule-id")).to_be_focused()
    page.locator("#rule-id").fill("calm")
    page.locator("#rule-pattern").press("End")
    page.keyboard.type("]\n")
    expect(trial(page)).to_contain_text("would fail2 of 4 subjects failed")
    assert not (project.root / "eval_checks/calm.yaml").exists()

    press(page, "Save rule")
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


@pytest.mark.parametrize("agent", ["logged", None])
def test_the_form_finds_the_file_of_an_agent_that_has_no_rule(project, dashboard, page, agent):
    project.write("logs/a.jsonl", jsonl(run(1, 1, agent)))
    project.check("short", type="length", max=9, runs="logs/*.jsonl", agent="other")
    project.start()
    page.goto(f"{dashboard.url}#agents")
    page.get_by_role("link", name="New rule").click()
    expect(page.get_by_label("Run files")).to_have_value("logs/*.jsonl")
    page.get_by_role("radio", name="Length").check()
    fill(page, min="300")
    page.keyboard.press("Enter")
    expect(trial(page)).to_contain_text("1 of 1 subject failed")


def test_runs_that_a_rule_would_leave_out_are_named(project, daemon, dashboard, page):
    project.write("log.jsonl", jsonl(run(10, 1), run(11, 1)))
    project.check("short", type="length", max=99, runs="log.jsonl")
    page.goto(f"{dashboard.url}#new-rule?agent=triage")
    expect(page.get_by_label("Run files")).to_have_value("log.jsonl")
    fill(page, schema='{"properties": {"severity": {"maximum": 5}}}')
    press(page, "Try the rule")
    expect(trial(page)).to_contain_text("This leaves out 4 submitted runs.")
    expect(trial(page).locator(".badge")).to_have_attribute("data-tone", "error")
    fill(page, runs="")
    press(page, "Try the rule")
    expect(trial(page)).to_contain_text("This leaves out 2 runs in log.jsonl.")
    expect(trial(page).locator(".badge")).to_have_text("would fail")
    fill(page, min_pass_rate="0.75")
    press(page, "Try the rule")
    expect(trial(page).locator(".badge")).to_have_text("would pass")


def test_a_schema_that_checks_nothing_is_not_saved(project, daemon, dashboard, page):
    page.goto(f"{dashboard.url}#new-rule?agent=triage")
    hint = page.locator("#rule-schema-hint")
    fill(page, schema='{"severity": 2, "team": "billing"}')
    press(page, "Save rule")
    expect(hint).to_contain_text("The schema checks nothing")
    fill(page, schema='{\n"type": "object",\n"requird": ["team"]}')
    press(page, "Save rule")
    expect(hint).to_contain_text("Line 3: `requird` is no keyword")
    assert not (project.root / "eval_checks/new.yaml").exists()
    fill(page, schema='{"format": "phone"}')
    press(page, "Save rule")
    expect(hint).to_contain_text('The format "phone" cannot be checked')
    page.get_by_label("Formats").select_option("false")
    page.get_by_label("While there are no runs").select_option("true")
    fill(page, agent="later")
    press(page, "Save rule")
    expect(trial(page)).to_contain_text("would pass, judging nothing")
    press(page, "Save anyway")
    expect(page.locator(".detail header .badge")).to_have_text("passed")


def test_a_schema_is_drafted_from_recent_runs_and_a_slip_in_it_is_selected(daemon, dashboard, page):
    daemon.call("submit", runs=[*(run(number, 1) for number in range(5, 15)), run(15, "high")])
    page.goto(f"{dashboard.url}#new-rule?agent=triage")
    fill(page)
    press(page, "Draft from recent runs")
    expect(page.get_by_text("Drafted from 13 runs")).to_be_visible()
    drafted = page.locator("#rule-schema").input_value()
    assert json.loads(drafted) == {
        "type": "object",
        "required": ["severity", "team"],
        "properties": {"severity": {"type": "integer"}, "team": {"enum": ["billing", "support"]}},
    }
    fill(page, schema=drafted.replace("integer", "intger"))
    press(page, "Try the rule")
    expect(page.locator("#rule-schema-hint")).to_contain_text("Line 5: ")
    expect(page.locator("#rule-schema-hint")).to_contain_text("is not one of array, boolean,")
    assert page.evaluate("String(getSelection())") == '"severity": {"type": "intger"},'


def test_a_trial_judges_all_that_the_saved_rule_will(project, dashboard, page):
    project.start().call("submit", runs=[run(n, 7 if n < 15 else 1) for n in range(20)])
    page.goto(f"{dashboard.url}#new-rule?agent=triage")
    fill(page, schema='{"properties": {"severity": {"maximum": 5}}}')
    press(page, "Try the rule")
    expect(trial(page)).to_contain_text("would fail15 of 20 subjects failed")
    press(page, "Save rule")
    expect(page.locator(".detail .reason")).to_contain_text("15 of 20 subjects failed")


@pytest.mark.parametrize("runs", ["", "log.jsonl"], ids=["submitted", "in an unwatched file"])
def test_a_new_run_outdates_a_trial_and_save_tries_again(project, dashboard, page, runs):
    def record(*severities):
        records = [run(number, severity) for number, severity in enumerate(severities)]
        if runs:
            project.write(runs, jsonl(*records))
        else:
            daemon.call("submit", runs=records)

    daemon = project.start()
    record(1)
    page.goto(f"{dashboard.url}#new-rule?agent=triage")
    fill(page, schema='{"properties": {"severity": {"maximum": 5}}}', runs=runs)
    press(page, "Try the rule")
    expect(trial(page).locator(".badge")).to_have_text("would pass")
    record(1, 7)
    expect(trial(page).locator(".badge")).to_have_text("outdated")
    press(page, "Save rule")
    expect(trial(page).locator(".badge")).to_have_text("would fail")
    assert not (project.root / "eval_checks/new.yaml").exists()
    press(page, "Save rule")
    expect(page.locator(".detail header .badge").first).to_have_text("failed")


def test_what_is_wrong_shows_at_its_field_while_it_is_typed(project, daemon, dashboard, page):
    project.check("other", type="length", agent="triage", max=99).rename(
        project.root / "eval_checks/mine.yaml"
    )
    page.goto(f"{dashboard.url}#new-rule?agent=triage")
    for name, text, words in [
        ("schema", "{}", "Any JSON fits this schema"),
        ("schema", "null", "`null` says nothing"),
        ("id", "mine", "eval_checks/mine.yaml exists"),
        ("schema", '{"requird": []}', "`requird` is no keyword"),
        ("id", "severity", "is taken"),
        ("id", "a b", "Use 1 to 100 letters"),
        ("schema", "true", "Any JSON fits this schema"),
    ]:
        page.locator(f"#rule-{name}").fill(text)
        expect(page.locator(f"#rule-{name}-hint")).to_contain_text(words)
        expect(page.locator("#rule-description")).not_to_have_attribute("aria-invalid", "true")
    fill(page)
    press(page, "Save rule")
    expect(trial(page).locator(".badge")).to_have_attribute("data-tone", "error")
    assert not (project.root / "eval_checks/new.yaml").exists()
