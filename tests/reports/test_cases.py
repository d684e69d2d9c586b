"""Cases in what `eb run` prints and writes."""

import json
from xml.etree import ElementTree

from tests.support.pages import ODD, pages_check
from tests.support.rules import jsonl


class Run:
    def __init__(self, project, *arguments):
        env = {**project.env, "GITHUB_ACTIONS": "true"}
        result = project.cli("eb", "run", "--junit", "junit.xml", *arguments, env=env)
        self.code, self.said = result.returncode, result.stdout
        self.folder = project.root / result.stdout.partition("Report: ")[2].split("/report.md")[0]
        report = json.loads((self.folder / "report.json").read_text())
        self.entries = {entry["check_id"]: entry for entry in report["checks"]}
        self.markdown = (self.folder / "report.md").read_text()
        self.suite = ElementTree.parse(project.root / "junit.xml").getroot()[0]
        self.tests = {
            test.get("name"): [each.tag for each in test if not each.tag.startswith("system")]
            for test in self.suite
        }
        self.annotations = [line for line in self.said.splitlines() if line.startswith("::")]


def test_each_case_is_reported_and_a_failure_leads_to_its_output(project):
    pages_check(project, {"a": "ok", "b": "bad", ODD: "odd"})
    project.script("plain", "pass")
    project.script("none", "pass", for_each="nothing/*")
    run = Run(project)
    shown = f"{ODD}.md".replace("\n", "\\n").replace("\x1b", "\\x1b")

    entry = run.entries["pages"]
    assert [case["id"] for case in entry["cases"]] == [f"{ODD}.md", "b.md", "a.md"]
    assert (entry["case_counts"]["total"], entry["case_counts"]["failed"]) == (3, 2)
    assert run.entries["plain"].keys() == entry.keys() - {"cases", "case_counts"}
    path = entry["cases"][1]["stdout_path"]
    assert (run.folder / path).read_text() == "saw b.md\n"

    assert "- 3 cases: 2 failed, 1 passed\n" in run.markdown
    assert f"  - `b.md` failed: `b.md:1: is bad` [stdout]({path})" in run.markdown
    assert f"  - `` {shown} `` failed" in run.markdown
    failure = ["failure"]
    assert run.tests == {"none": failure, shown: failure, "b.md": failure, "a.md": [], "plain": []}
    assert run.suite.find("testcase[@name='b.md']/system-out").text == "saw b.md\n"
    assert "::error file=b.md,line=1,title=pages failed%3A b.md::is bad" in run.annotations
    assert ("  failed b.md: b.md:1: is bad\n" in run.said, "\x1b" in run.said) == (True, False)


def test_reports_with_cases_are_indented_like_any_json(project):
    pages_check(project, {"a": "ok", "b": "bad", ODD: "odd"})
    project.script("plain", "print('two\\nlines')")
    folder = Run(project).folder
    for name in ("report.json", "checks/pages.json", "checks/plain.json"):
        text = (folder / name).read_text()
        assert text == json.dumps(json.loads(text), indent=2, ensure_ascii=False) + "\n"


def test_a_tolerated_failure_is_shown_and_fails_nothing(project):
    pages_check(project, {"a": "ok", "b": "bad"}, min_pass_rate=0.5)
    project.script("broken", "raise SystemExit(1)")
    run = Run(project)
    assert run.tests == {"broken": ["failure"], "b.md": ["skipped"], "a.md": []}
    assert [run.suite.get(name) for name in ("tests", "failures", "skipped")] == ["3", "1", "1"]
    assert [line.split()[0] for line in run.annotations] == ["::error", "::warning"]
    assert "`b.md` failed" in run.markdown


def test_a_rule_lists_its_failures_first_and_up_to_a_bound(project):
    runs = [{"id": f"r{n}", "output": "no" if n % 2 else "yes"} for n in range(2400)]
    project.write("runs.jsonl", jsonl(*runs))
    project.check("rule", type="regex", runs="runs.jsonl", pattern="yes")
    run = Run(project)
    entry = run.entries["rule"]
    assert [case["id"] for case in entry["cases"]] == [f"r{n}" for n in range(1, 2000, 2)]
    assert (entry["case_counts"]["total"], len(run.tests)) == (2400, 1001)
    assert "1400 of them have no test case" in "".join(run.suite[-1].itertext())
    assert "And 1150 more that do not pass" in run.markdown

    project.start().status()
    live = json.loads((project.root / ".eval-banana/results/live/report.json").read_text())
    assert len(live["checks"][0]["cases"]) == 20


def test_a_run_of_one_subject_is_not_taken_for_the_rules(project):
    project.write("runs.jsonl", jsonl({"id": "a", "output": "yes"}, {"output": "no"}))
    project.check("rule", type="regex", runs="runs.jsonl", pattern="yes")

    def only(case):
        return Run(project, "--cached", "--check-id", "rule", "--case", case)

    assert (only("a").code, only("runs.jsonl:2").tests) == (0, {"runs.jsonl:2": ["failure"]})
    assert "'rule' has no case 'b'" in only("b").said
    assert Run(project, "--cached").tests == {"runs.jsonl:2": ["failure"], "a": []}
