"""What a run's page marks, and which run it shows, in a real browser."""

import json

import pytest
from playwright.sync_api import expect

from tests.support.rules import jsonl

BEFORE_THE_MARK = """(mark) => {
  const range = document.createRange();
  range.setStart(mark.closest(".line"), 0);
  range.setEndBefore(mark);
  return String(range).trim();
}"""
CAT = "🐈 concatenate the cat"


@pytest.mark.parametrize(
    ("output", "select", "before"),
    [
        (CAT, None, ["🐈 concatenate the"]),
        (f"\ufeffa\r\nb\r\n{CAT}", None, ["a\r\nb\r\n🐈 concatenate the"]),
        ({"concat": CAT}, None, ['"concat": "🐈 concatenate the']),
        ({"a": "cat", "b": ['"concat"\ncat']}, "b[0]", ['"\\"concat\\"\\n']),
        ({"a": [*["concat"] * 4000, "my cat"]}, None, ['"my']),
        (json.dumps({"a": CAT}), None, ['"a": "🐈 concatenate the', "concatenate the"]),
    ],
    ids=["text", "crlf", "json", "selected", "far down", "json in text"],
)
def test_the_match_is_marked(project, dashboard, page, output, select, before):
    rule = {"pattern": r"\bcat\b", "must_match": False} | ({"select": select} if select else {})
    project.check("no_cat", type="regex", agent="bot", **rule)
    project.start().call("submit", run={"id": "r", "agent": "bot", "output": output})
    page.goto(f"{dashboard.url}#run?id=r")
    marks = page.locator("mark:not(.line)")
    expect(marks).to_have_text(["cat"] * len(before))
    for mark, text in zip(marks.all(), before, strict=True):
        assert mark.evaluate(BEFORE_THE_MARK).endswith(text)
    page.get_by_role("button", name="Show where").click()
    expect(marks.first).to_be_in_viewport()


def test_a_forbidden_call_is_shown_wherever_it_is(project, dashboard, page):
    project.check("kind", type="tool_call", agent="bot", tool="refund", called=False)
    calls = [{"name": "refund" if n == 140 else "look", "arguments": {"n": n}} for n in range(150)]
    run = {"id": "r", "agent": "bot", "output": "", "tool_calls": calls}
    project.start().call("submit", run=run)
    page.goto(f"{dashboard.url}#run?id=r")
    forbidden = page.locator(".call[data-tone=failed]")
    expect(forbidden).to_contain_text('"n": 140')
    page.get_by_role("button", name="Show where").click()
    expect(forbidden).to_be_in_viewport()
    page.get_by_role("button", name="Show more (49 left)").click()
    expect(page.locator(".call")).to_have_count(150)


@pytest.mark.parametrize("link", [".incident a:has(b)", "a.run"])
def test_a_run_without_an_id_is_not_taken_for_the_next_on_its_line(project, dashboard, page, link):
    project.check("small", type="numeric_range", runs="log.jsonl", select="n", max=5)
    project.write("log.jsonl", jsonl({"agent": "bot", "output": {"n": 7}}))
    project.start()
    page.goto(f"{dashboard.url}#agents")
    page.locator(".incident summary").click()
    page.locator(link).click()
    expect(page.locator(".result .got")).to_have_text("7")
    project.write("log.jsonl", jsonl({"agent": "bot", "output": {"n": 88}}))
    for _ in range(2):
        expect(page.locator("main")).to_contain_text("The run is gone from log.jsonl:1")
        page.reload()
