"""Tests, files and rows as children of their checks, in a real VS Code."""

import json
import re

from playwright.sync_api import expect

from tests.support.daemon import eventually
from tests.support.watching import Gate
from tests.vscode.steps import MARKS, are_level, expect_counts, expect_state

pytestmark = MARKS

CART = """\
import pytest


def test_total():
    assert 1 + 1 == 2


class TestDiscount:
    def test_half(self):
        assert 8 / 2 == 4

    @pytest.mark.parametrize("code", ["a::b", "c/d"])
    def test_code(self, code):
        assert code
"""


def cases_run_by(daemon, check, action):
    with daemon.subscribe(cases=True) as events:
        action()
        events.until(lambda event: event["event"] == "settled")
    changed = (case for e in events.events if e.get("check_id") == check for case in e["cases"])
    return {case["id"].partition("::")[2] for case in changed if case["state"] == "running"}


def test_a_newcomer_breaks_a_test_and_jumps_to_it_while_the_suite_runs(
    project, open_window, tmp_path
):
    gate = Gate(tmp_path)
    project.write("tests/test_cart.py", CART)
    project.check("suite", type="pytest")
    daemon = project.start()
    window = open_window(project.root)
    page = window.page
    window.show_checks()
    window.show_problems()
    expect_counts(window, "1 passed")
    window.open("test_cart.py")
    page.keyboard.press("ControlOrMeta+End")
    page.keyboard.insert_text(f"def test_slow(): {gate.line}")
    expect(page.locator(".tab.dirty")).to_be_visible()
    window.command("Go to Line/Column...")
    page.keyboard.type("5\n")
    page.keyboard.press("End")
    page.keyboard.press("Backspace")
    page.keyboard.type("3")
    page.keyboard.press("ControlOrMeta+s")
    expect(page.locator(".tab.dirty")).to_have_count(0)
    window.command("View: Close All Editors")
    gate.await_arrival()

    expect(window.problems).to_have_text([re.compile(r"test_total: assert \(1 \+ 1\) == 3.*Ln 5")])
    expect(window.item("suite")).to_contain_text("1 failed, 1 pending, 3 passed")
    expect_counts(window, "1 failing")
    window.expand("suite", "test_cart.py")
    expect_state(window, "test_total", "Failed")
    expect_state(window, "test_slow", "Running")
    window.problems.dblclick()
    expect(window.cursor).to_contain_text("Ln 5,")
    window.command("View: Close All Editors")
    window.item("test_total").click()
    expect(window.peek).to_contain_text("assert (1 + 1) == 3")
    expect(window.cursor).to_contain_text("Ln 5,")
    window.command("View: Close All Editors")
    window.open("test_cart.py")
    failed = page.locator(".testing-run-glyph.codicon-testing-failed-icon")
    eventually(lambda: are_level(failed, window.line("def test_total")))
    window.choose("test_total", "Show Check Output")
    expect(window.editor).to_contain_text(re.compile(r"test_total:\sfailed.*AssertionError"))
    assert daemon.call("status")["checks"][0]["state"] == "running"
    gate.release()
    expect_state(window, "test_slow", "Passed")
    expect_state(window, "suite", "Failed")

    project.write("tests/test_cart.py", CART)
    expect_state(window, "suite", "Passed")
    expect(window.item("test_slow")).to_have_count(0)
    expect(window.problems).to_have_count(0)


def test_a_test_a_class_and_a_file_each_run_alone_and_icons_follow_their_lines(
    project, open_window
):
    project.write("tests/test_cart.py", CART)
    project.write("tests/unit/test_tax.py", "def test_rate(): pass\n")
    project.check("suite", type="pytest")
    daemon = project.start()
    window = open_window(project.root)
    window.show_checks()
    expect_counts(window, "1 passed")
    window.expand("suite", "unit", "test_cart.py", "TestDiscount", "test_code")
    names = ["suite", "test_cart.py", "test_total", "TestDiscount", "test_half", "test_code"]
    names += ["test_code[a::b]", "test_code[c/d]", "unit", "test_tax.py"]
    expect(window.items).to_have_text([re.compile(rf"^{re.escape(n)}\d") for n in names])
    eventually(lambda: daemon.call("explain", check="suite")["calibration"]["state"] == "done")

    def run_by(label):
        return cases_run_by(daemon, "suite", lambda: window.press(label, "Run Test"))

    discount = {f"TestDiscount::test_{name}" for name in ("half", "code[a::b]", "code[c/d]")}
    assert run_by("test_half") == {"TestDiscount::test_half"}
    assert run_by("TestDiscount") == discount
    assert run_by("test_cart.py") == {*discount, "test_total"}

    def has_icon(text):
        icons = window.page.locator(".testing-run-glyph")
        return any(are_level(icon, window.line(text)) for icon in icons.all())

    window.open("test_cart.py")
    for comments in (0, 3):
        project.write("tests/test_cart.py", "# A comment.\n" * comments + CART)
        expect(window.line("A comment")).to_have_count(comments)
        texts = ("def test_total", "class TestDiscount", "def test_half", "def test_code")
        eventually(lambda texts=texts: all(map(has_icon, texts)))
        expect(window.page.locator(".testing-run-glyph")).to_have_count(4)

    project.write("tests/test_cart.py", "def test_total(:\n")
    expect(window.item("test_cart.py")).to_contain_text("SyntaxError")
    expect_state(window, "test_cart.py", "Failed")
    expect(window.item("test_total")).to_have_count(0)


def test_rows_are_paged_every_failure_is_marked_and_their_text_stays_text(project, open_window):
    odd = "$(zap) **a** [b](command:c)"
    rows = [{"id": f"row {n}.", "input": "same", "expected": "same"} for n in range(1, 1201)]
    for row in rows[600:630]:
        row["expected"] = "other"
    rows.insert(2, {"id": odd, "input": "$(bug) **x**\0\x1b[31m", "expected": "y"})
    project.write("rows.jsonl", "".join(f"{json.dumps(row)}\n" for row in rows))
    project.write("echo.py", "def echo(text):\n    return text\n")
    project.check("answers", type="dataset", dataset="rows.jsonl", call="echo:echo")
    for name in ("docs/\x1b[31ma\n.md", "docs/more/b.md"):
        project.write(name, "# Title\n")
    titled = 'import json, sys\nassert open(json.load(open(sys.argv[1]))["case"]).read()[0] == "#"'
    project.script("titles", titled, for_each="docs/**/*.md")
    daemon = project.start()
    daemon.call("run", stale=True)
    window = open_window(project.root)
    window.show_checks()
    window.show_problems()
    expect(window.problem_count).to_have_text(re.compile(r"^\s*31\s"))

    window.expand("titles", "more")
    project.write("docs/more/b.md", "No title\n")
    expect_state(window, "b.md", "Failed")
    expect_state(window, r"a\n.md", "Passed")
    expect(window.problem_count).to_have_text(re.compile(r"^\s*32\s+0"))
    project.script("titles", titled, for_each="docs/**/*.md", min_pass_rate=0.5)
    expect(window.item("titles")).to_contain_text("passed, with 1 failed, 1 passed")
    expect(window.problem_count).to_have_text(re.compile(r"^\s*31\s+1"))
    window.expand("titles")  # It closes.

    window.expand("answers")
    expect(window.item("row 500. … row 999.")).to_contain_text("30 failed, 470 passed")
    expect_state(window, "row 500. … row 999.", "Failed")
    expect_state(window, "row 1000. … row 1200.", "Passed")
    window.expand(f"{odd} … row 499")
    row = window.item(odd).filter(has_not_text="row 499")
    expect(row).to_contain_text("$(bug) **x**")
    expect(window.items.locator(".label .codicon, .label a, .label strong")).to_have_count(0)
    expect_state(window, "row 12.", "Passed")
    row.click()
    expect(window.cursor).to_contain_text("Ln 3,")
    expect(window.page.locator(".testing-run-glyph.codicon-testing-passed-icon")).not_to_have_count(
        0
    )
    expect(window.peek).to_contain_text("$(bug) **x**")
    window.page.mouse.move(0, 0)
    window.item("row 12.").click()
    expect(window.cursor).to_contain_text("Ln 13,")

    with daemon.subscribe(cases=True) as events:
        window.page.mouse.move(0, 0)
        row.hover()
        row.get_by_label("Run Test", exact=True).click()
        expect(window.dialog).to_contain_text("answers: 1 of 1,201 cases")
        window.dialog.get_by_role("button", name="Run", exact=True).click()
        assert [c["id"] for c in events.until(lambda e: "cases" in e)["cases"]] == [odd]

    daemon.stop()
    expect(row).to_contain_text("stale: no daemon")
    expect(window.problems).to_have_count(0)
    project.write("rows.jsonl", f"{json.dumps(rows[0])}\n")
    project.start()
    expect_state(window, "answers", "Passed")
    expect(window.item("row ")).to_have_text([re.compile(r"^row 1\.(\d+ ms)?$")])
