"""A check's cases and a dataset's rows in a real browser, against a real daemon."""

import json
import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.support import datasets
from tests.support.chat_server import ChatServer, completion, usual
from tests.support.pages import pages_check
from tests.support.rules import jsonl
from tests.support.shown import REPOSITORY

MARKUP = "<img src=x onerror=alert(1)>"
ECHO = "def answer(text):\n    return open('prompt.txt').read() + text\n"


@pytest.fixture
def server():
    with ChatServer() as server:
        yield server


def expect_cases(page, *ids):
    expect(page.locator(".case .head b")).to_have_text(list(ids))


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def text(page, label):
    return page.locator(f"[data-text='{label}'] dd")


def case(page, case_id):
    return page.locator(".case", has=page.locator(".head").get_by_text(case_id, exact=True))


def echo_dataset(project, *rows):
    project.write("app.py", ECHO)
    project.write("prompt.txt", "")
    project.write("rows.jsonl", jsonl(*rows))
    datasets.define(project, dataset="rows.jsonl")
    daemon = project.start()
    daemon.call("run", checks=["d"])
    return daemon


def test_a_newcomer_edits_the_examples_prompt_and_reads_what_got_worse(project, dashboard, page):
    shutil.copytree(REPOSITORY / "config/example", project.root, dirs_exist_ok=True)
    make_run = [sys.executable, "-m", "scripts.demo", project.root]
    options = {"cwd": REPOSITORY, "env": project.env, "stdin": subprocess.DEVNULL}
    subprocess.run(make_run, check=True, capture_output=True, **options)
    project.attach()
    page.goto(dashboard.url)
    expect(page.locator(".pulse")).to_contain_text("passing")
    prompt = project.root / "prompts/reply.md"
    prompt.write_text(prompt.read_text().replace("timeout", "timeout, export"))

    # Only what stands out is pressed: the page's one yellow button, and then the dialog's.
    expect(page.locator(".detail .reason").first).to_contain_text("prompts/reply.md changed")
    page.locator("button.primary").click()
    page.locator("dialog button.primary").click()
    page.get_by_role("link", name="3 rows got worse").click()
    expect_cases(page, "export-how", "export-where", "export-who")
    row = case(page, "export-how")
    expect(row).to_be_in_viewport()
    expect(row.locator("dd")).to_have_text(
        ["How do I export my contacts?", "support", "engineering", "support"]
    )
    press(page, "2 better")
    expect_cases(page, "export-hangs", "export-empty")


def test_cases_are_paged_searched_and_filtered_from_the_address(project, dashboard, page):
    pages_check(project, {f"p{n:02}": "bad" if n in (7, 27) else "ok" for n in range(30)})
    project.script("other", "pass")
    project.start().status()
    page.goto(dashboard.url)
    expect(page.locator(".cases footer")).to_contain_text("1–25 of 30 cases")
    failures = page.locator(".why[data-tone=failed]")
    expect(failures).to_have_text(["p07.md:1: is bad", "p27.md:1: is bad"])
    press(page, "Next")
    expect_cases(page, "p24.md", "p25.md", "p26.md", "p28.md", "p29.md")
    page.reload()
    expect(page.locator(".cases footer")).to_contain_text("26–30 of 30 cases")
    press(page, "2 failed")
    expect_cases(page, "p07.md", "p27.md")
    page.get_by_label("Search cases").fill("P2")
    expect_cases(page, "p27.md")
    page.reload()
    expect_cases(page, "p27.md")
    project.write("p27.md", "ok")
    expect(page.locator(".cases footer")).to_contain_text("No case matches.")

    page.locator(".row", has_text="other").click()
    page.locator(".row", has_text="pages").click()
    expect(page.locator(".case")).to_have_count(25)
    page.goto(f"{dashboard.url}#checks?check=pages&p=9&status=nonsense&change=constructor")
    expect(page.locator(".cases footer")).to_contain_text("26–30 of 30 cases")


def test_one_case_is_found_read_and_run_by_keyboard(project, dashboard, page):
    pages_check(project, {"a": "ok", "b": "bad\nworse", "c": "ok"})
    daemon = project.start()
    daemon.status()
    page.goto(dashboard.url)
    expect_cases(page, "b.md", "a.md", "c.md")
    page.keyboard.type("l.md\n")
    expect(case(page, "b.md").locator(".head")).to_be_focused()
    page.keyboard.press("j")
    expect(case(page, "a.md").locator(".head")).to_be_focused()
    page.keyboard.type("k\n")
    expect(page.locator(".detail h2")).to_have_text("b.md")
    expect(page.get_by_role("region", name="Locations")).to_contain_text("b.md:2is worse")
    expect(page.get_by_role("region", name="Standard output")).to_contain_text("saw b.md")

    page.keyboard.press("r")
    expect(page.locator(".facts")).to_contain_text("manual run")
    causes = {name: each["cause"]["kind"] for name, each in daemon.cases("pages").items()}
    assert causes == {"b.md": "requested", "a.md": "new", "c.md": "new"}
    expect(page.get_by_role("link", name="All cases of pages")).to_be_focused()
    page.keyboard.press("Enter")
    expect(case(page, "b.md").locator(".head")).to_be_focused()
    expect(page.get_by_label("Search cases")).to_have_value(".md")

    page.go_back()
    (project.root / "b.md").unlink()
    expect(page.locator(".detail")).to_contain_text("No such case")


def test_counts_move_and_a_failure_shows_while_the_check_runs(project, server, dashboard, page):
    datasets.lay_out(project, server, "abcd", concurrency=1)
    datasets.write_rows(project, "abcd", b="other")
    server.answer_only(2)
    project.start()
    page.goto(dashboard.url)
    expect(page.get_by_role("button", name="4 stale")).to_be_visible()
    press(page, "Run…")
    press(page, "Run")
    expect(page.get_by_role("region", name="Rows")).to_contain_text("2 of 4 rows done")
    chips = page.locator(".cases").get_by_role("group", name="Show only").get_by_role("button")
    expect(chips).to_have_text(["1 failed", "2 pending", "1 passed"])
    expect(case(page, "b").locator("mark")).to_have_text(["other", "B"])
    press(page, "2 pending")
    expect_cases(page, "c", "d")
    press(page, "Cancel")
    expect(page.get_by_role("button", name="Run 2 stale…")).to_be_visible()


def test_only_the_words_that_differ_are_marked_however_far_in(project, dashboard, page):
    start = "word " * 300
    row = {"id": "r", "input": f"{start}the red cat sat down", "expected": f"{start}a red dog sat"}
    echo_dataset(project, row)
    page.goto(dashboard.url)
    expect(text(page, "Expected").locator("mark")).to_have_text(["a", "dog"])
    expect(text(page, "Got").locator("mark")).to_have_text(["the", "cat", "down"])
    expect(text(page, "Got").locator("mark").last).to_be_in_viewport()
    page.locator(".case .head").click()
    expect(page.locator(".detail h2")).to_have_text("r")
    expect(text(page, "Got")).to_have_text(row["input"])


def test_rows_are_compared_with_a_baseline_that_is_taken_or_chosen(
    project, server, dashboard, page
):
    project.config(datasets.grader(server))
    datasets.lay_out(project, server, "abc")
    project.write("rows.csv", "id,input\na,a\nb,b\nc,c\n")
    project.check("tone", type="rubric", of="d", rubric="It is kind.")
    project.check("short", type="length", of="d", max=9)

    def answer(**changed):
        def script(request):
            if request.is_grading:
                return usual(request)
            return completion(changed.get(request.text[-1], "is fine"))

        server.script = script
        project.write("prompt.txt", json.dumps(changed))
        daemon.status()

    daemon = project.start()
    page.goto(f"{dashboard.url}#checks?check=d")
    answer(b="is BAD")
    daemon.call("run", stale=True)
    daemon.call("baseline", name="old")
    answer(a="is BAD", c="is far too long")
    expect(page.get_by_role("button", name="3 stale").first).to_be_visible()
    page.keyboard.press("s")
    expect(page.get_by_role("dialog", name="Run paid checks")).to_contain_text("tone will pay")
    press(page, "Run")

    expect(page.get_by_role("button", name="2 worse")).to_be_visible()
    page.keyboard.press("w")
    expect_cases(page, "a", "c")
    row = case(page, "a")
    expect(row.locator("dt")).to_have_text(["Input", "Got", "At the baseline"])
    expect(row.locator("mark")).to_have_text(["BAD", "fine"])
    expect(row.locator(".grades")).to_contain_text("tone↓ worseIt is bad.")
    expect(case(page, "c").locator(".grades")).to_contain_text("short↓ worse")

    press(page, "Take baseline")
    expect(page.get_by_role("button", name="0 worse")).to_be_visible()
    expect_cases(page, "a", "b", "c")
    page.get_by_label("Baseline", exact=True).select_option("old")
    press(page, "1 better")
    page.reload()
    expect_cases(page, "b")
    case(page, "b").get_by_role("link", name="tone").click()
    expect(page.get_by_role("link", name="All cases of tone")).to_be_visible()
    expect(page.locator(".texts dd")).to_have_text(["b", "is fine", "is BAD"])

    page.goto(f"{dashboard.url}#checks?check=short&since=old&change=worse")
    expect(page.locator(".case dd")).to_have_text(["c", "is far too long", "is fine"])
    page.goto(f"{dashboard.url}#checks?check=d&since=lost")
    expect(page.locator(".cases .fault")).to_contain_text("lost")
    page.get_by_label("Baseline", exact=True).select_option("old")
    expect_cases(page, "a", "b", "c")


def test_a_rows_texts_stay_text_and_fit_a_phone(project, dashboard, page):
    ids = ["a/../b", "a#b", "a?case=b&c", "100%25 +", MARKUP, "x\u202ey\x1b"]
    noise, shown = f"{MARKUP}\x1b[31m\u202e{'w' * 200}", f"{MARKUP}\\x1b[31m\\u202e{'w' * 200}"
    echo_dataset(project, *({"id": i, "input": noise, "expected": "<i>no</i>"} for i in ids))
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(dashboard.url)
    page.locator(".row").click()
    for case_id in [*ids[:-1], "x\\u202ey\\x1b"]:
        expect(page.locator("main :is(img, script, i)")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        case(page, case_id).locator(".head").click()
        page.reload()
        expect(page.locator(".detail h2")).to_have_text(case_id)
        expect(page.locator(".detail h2")).to_be_in_viewport()
        expect(page.locator(".texts dd")).to_have_text([shown, "<i>no</i>", shown])
        expect(page.locator("main :is(img, script, i)")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.get_by_role("link", name="All rows of d").click()


def test_a_rule_lists_its_subjects_and_says_when_they_are_too_many_to_compare(
    project, dashboard, page
):
    project.check("short", type="length", runs="log.jsonl", max=1)
    project.write("log.jsonl", jsonl({"id": "fine", "output": "a"}))
    daemon = project.start()
    daemon.status()
    page.goto(dashboard.url)
    press(page, "Take baseline")
    expect(page.get_by_role("button", name="0 worse")).to_be_visible()
    project.write("log.jsonl", jsonl(*({"id": f"r{n}", "output": "long"} for n in range(10_001))))
    expect(page.locator(".since")).to_contain_text("Not counted: short.")
    page.get_by_label("Search cases").fill("r10000")
    case(page, "r10000").locator(".head").click()
    expect(page.locator(".facts")).to_contain_text("log.jsonl:10001")
    expect(page.get_by_role("region", name="Standard output")).to_contain_text("long")


def test_a_suites_tests_lead_to_their_lines_and_tracebacks(project, dashboard, page):
    source = "def test_fine():\n    pass\n\n\ndef test_sum():\n    assert 1 + 1 == 3\n"
    project.write("test_it.py", source)
    project.check("suite", type="pytest")
    project.start().status()
    page.goto(dashboard.url)
    expect_cases(page, "test_it.py::test_sum", "test_it.py::test_fine")
    page.locator(".case .head").first.click()
    expect(page.locator(".facts")).to_contain_text("test_it.py:5")
    expect(page.locator(".detail pre").first).to_contain_text("assert 1 + 1 == 3")
