"""`for_each` on a script: each file is a case that runs, fails and is remembered by itself."""

import pytest

from tests.support.daemon import ErrorReply
from tests.support.watching import Gate, Tally

PAGE = 'import json, sys\ncontext = json.load(open(sys.argv[1]))\npage = context["case"]\n'
TITLED = 'assert open(page).read().startswith(open("mark").read()), f"{page}:1: no title"'


@pytest.fixture
def tally(tmp_path):
    return Tally(tmp_path)


@pytest.fixture
def pages(project, tally):
    def define(source=TITLED, **fields):
        project.script(
            "pages", f"{PAGE}{tally.line}\n{source}", **{"for_each": "docs/**/*.md"} | fields
        )

    for name in ("a", "b", "sub/c"):
        project.write(f"docs/{name}.md", "# Title")
    project.write("mark", "# ")
    define()
    return define


def counts(daemon):
    return {name: count for name, count in daemon.verdict("pages")["cases"].items() if count}


def statuses(daemon, **arguments):
    return [(name, case["status"]) for name, case in daemon.cases("pages", **arguments).items()]


def test_saving_a_file_runs_its_case_alone_and_a_shared_file_runs_all(project, pages, tally):
    daemon = project.start()
    assert (counts(daemon), tally.runs) == ({"total": 3, "passed": 3}, 3)
    assert daemon.verdict("pages")["reason"] == "3 of 3 cases passed"

    project.write("docs/b.md", "untitled")
    verdict = daemon.verdict("pages")
    assert (verdict["status"], verdict["state"], tally.runs) == ("failed", "current", 4)
    assert verdict["reason"] == "AssertionError: docs/b.md:1: no title"
    assert verdict["cause"] == {"kind": "changed", "paths": ["docs/b.md"]}
    assert ("docs/b.md", 1) in [(at["path"], at["line"]) for at in verdict["locations"]]

    project.write("docs/b.md", "# Title")
    assert (counts(daemon), tally.runs) == ({"total": 3, "passed": 3}, 4)
    project.write("mark", "!")
    assert (
        daemon.verdict("pages")["reason"]
        == "AssertionError: docs/a.md:1: no title (and 2 more cases)"
    )
    assert tally.runs == 7


def test_cases_come_and_go_and_the_others_keep_their_results(project, pages, tally):
    daemon = project.start()
    counts(daemon)
    project.write("docs/new/d.md", "untitled")
    (project.root / "docs/a.md").unlink()
    expected = [("docs/new/d.md", "failed"), ("docs/b.md", "passed"), ("docs/sub/c.md", "passed")]
    assert (statuses(daemon), tally.runs) == (expected, 4)
    project.write("docs/a.md", "# Title")
    (project.root / "docs/new/d.md").unlink()
    assert (counts(daemon), tally.runs) == ({"total": 3, "passed": 3}, 4)


def test_another_glob_or_pass_rate_runs_only_the_new_cases(project, pages, tally):
    pages(min_pass_rate=1)
    daemon = project.start()
    counts(daemon)
    project.write("docs/notes.txt", "untitled")
    pages(for_each="docs/**", min_pass_rate=0.75)
    verdict = daemon.verdict("pages")
    assert (verdict["status"], verdict["reason"]) == (
        "passed",
        "3 of 4 cases passed (75% must pass)",
    )
    pages(for_each="docs/**", min_pass_rate=0.8)
    assert (daemon.verdict("pages")["status"], tally.runs) == ("failed", 4)


@pytest.mark.parametrize("ignore", [[], ["docs/**"]])
def test_the_file_is_an_input_even_if_the_script_never_reads_it(project, pages, tally, ignore):
    pages("pass", ignore=ignore)
    project.write("elsewhere", "1")
    (project.root / "docs/link.md").symlink_to("../elsewhere")
    daemon = project.start()
    counts(daemon)
    project.write("docs/a.md", "edited")
    project.write("elsewhere", "2")
    assert (counts(daemon), tally.runs) == ({"total": 4, "passed": 4}, 6)


def test_a_restart_runs_only_what_changed_meanwhile(project, pages, tally):
    daemon = project.start()
    counts(daemon)
    daemon.stop()
    daemon = project.start()
    assert (daemon.verdict("pages")["cached"], tally.runs) == (True, 3)
    daemon.stop()
    project.write("docs/a.md", "untitled")
    project.write("docs/d.md", "# New")
    assert (counts(project.start()), tally.runs) == ({"total": 4, "passed": 3, "failed": 1}, 5)


def test_after_a_restart_the_cause_is_the_file_that_went(project, pages):
    daemon = project.start()
    counts(daemon)
    daemon.stop()
    (project.root / "docs/b.md").unlink()
    assert project.start().verdict("pages")["cause"] == {"kind": "changed", "paths": ["docs/b.md"]}


def test_a_check_file_that_is_broken_for_a_moment_costs_no_run(project, pages, tally):
    daemon = project.start()
    counts(daemon)
    project.write("eval_checks/pages.yaml", "id: [")
    assert not daemon.status()["checks"]
    pages()
    assert (counts(daemon), tally.runs) == ({"total": 3, "passed": 3}, 3)


def test_no_match_fails_unless_that_is_allowed(project, pages):
    pages(for_each=["doc/*.md", "none"])
    daemon = project.start()
    verdict = daemon.verdict("pages")
    assert (verdict["status"], verdict["cases"]["total"]) == ("failed", 0)
    assert "no file matches doc/*.md or none" in verdict["reason"]
    pages(for_each="doc/*.md", allow_empty=True)
    assert daemon.verdict("pages")["status"] == "passed"
    project.write("doc/x.md", "untitled")
    assert daemon.verdict("pages")["status"] == "failed"


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"for_each": " "}, "In `for_each`, a glob must not be empty"),
        ({"for_each": []}, "`for_each`"),
        ({"for_each": None}, "`for_each`"),
        ({"for_each": "!docs/a.md"}, "`for_each` needs a glob"),
        ({"for_each": "{a,b}" * 9}, "at most 256 alternatives"),
        ({"min_pass_rate": 95}, "min_pass_rate"),
    ],
)
def test_a_bad_definition_is_refused_at_its_line(project, pages, fields, said):
    pages(**fields)
    done = project.cli("eb", "validate")
    assert done.returncode == 1 and said in done.stderr and "pages.yaml:" in done.stderr


def test_a_pass_rate_without_for_each_is_refused(project):
    project.script("plain", "pass", min_pass_rate=0.5)
    assert "`min_pass_rate` is for a check that has" in project.cli("eb", "validate").stderr


def test_a_glob_can_leave_files_out_and_one_that_matches_none_is_named(project, pages):
    pages(for_each=["docs", "!docs/sub", "!**/a.*", "scr/*.py"])
    daemon, said = project.start(), "`scr/*.py` in the `for_each` of 'pages' matches no file."
    assert list(daemon.cases("pages")) == ["docs/b.md"]
    assert [problem["message"] for problem in daemon.status()["problems"]] == [said]
    assert said in project.cli("eb", "run").stderr


def test_too_many_cases_are_a_problem_and_run_nothing(project, pages, tally):
    many = project.root / "many"
    many.mkdir()
    for number in range(1000):
        (many / str(number)).touch()
    (project.root / "links").mkdir()
    for number in range(101):
        (project.root / f"links/{number}").symlink_to(many)
    pages(for_each="links/*/*")
    status = project.start().status()
    said = "'pages' has 101,000 cases, and a check may have at most 100,000."
    assert (status["checks"][0]["status"], status["run_passed"]) == ("error", False)
    assert [(p["severity"], p["message"][: len(said)]) for p in status["problems"]] == [
        ("error", said)
    ]
    done = project.cli("eb", "run")
    assert (done.returncode, said in done.stdout, tally.runs) == (1, True, 0)


def test_a_case_that_times_out_makes_the_check_an_error(project, pages):
    pages("import time\ntime.sleep(600 * ('b.md' in page))", timeout_seconds=3, min_pass_rate=0.1)
    verdict = project.start().verdict("pages")
    assert (verdict["status"], verdict["reason"]) == ("error", "docs/b.md: Timed out after 3 s")
    assert verdict["cases"]["passed"] == 2


def test_each_case_has_a_folder_of_its_own_that_goes_with_it(project, pages):
    pages("import os\nassert not os.listdir(context['output_dir'])\n"
          "open(context['output_dir'] + '/seen', 'w').write(page)")  # fmt: skip
    daemon = project.start()
    folder = project.root / ".eval-banana/results/live/checks/pages"

    def seen():
        counts(daemon)
        return sorted(path.read_text() for path in folder.glob("*/seen"))

    assert seen() == ["docs/a.md", "docs/b.md", "docs/sub/c.md"]
    (project.root / "docs/a.md").unlink()
    assert seen() == ["docs/b.md", "docs/sub/c.md"]


def test_any_file_name_is_a_case_and_stays_text(project, pages):
    names = ["-x.md", "a b'$(x)\".md", "two\nlines.md", "a::b.md", "é.md", "\\xff.md", "\udcff.md"]
    for name in names:
        project.write(f"docs/{name}", "# Title")
    daemon = project.start()
    cases = daemon.cases("pages")
    assert len(cases) == 10 and {case["status"] for case in cases.values()} == {"passed"}
    project.write("docs/\udcff.md", "untitled")
    assert statuses(daemon, status="failed") == [("docs/\\xff.md", "failed")]
    assert daemon.call("explain", check="pages", case="docs/a::b.md")["case"] == "docs/a::b.md"


def test_a_check_with_many_cases_holds_up_a_small_one_by_one_run(project, pages, tally, tmp_path):
    gate = Gate(tmp_path)
    project.config("[core]\nmax_parallel_checks = 1")
    pages(gate.line)
    project.script("small", "import time\ntime.sleep(0.2)\nprint(open('mark').read())")
    daemon = project.start()
    gate.let_through_until(lambda: daemon.status(wait=False)["settled"])
    daemon.call("run", checks=["pages"], timeout_seconds=0)
    gate.await_arrival()
    project.write("mark", "new")
    daemon.status(wait=False)
    gate.release()
    assert daemon.verdict("small")["reason"] == "new"
    assert daemon.status(wait=False)["checks"][0]["cases"]["pending"] == 2


def test_cases_are_listed_by_status_text_and_page(project, pages):
    project.write("docs/sub/c.md", "untitled")
    daemon = project.start()
    assert list(daemon.cases("pages")) == ["docs/sub/c.md", "docs/a.md", "docs/b.md"]
    assert list(daemon.cases("pages", status="passed", offset=1)) == ["docs/b.md"]
    assert list(daemon.cases("pages", search="NO TITLE")) == ["docs/sub/c.md"]
    page = daemon.call("cases", check="pages", limit=1)
    fields = {"id", "state", "status", "reason", "locations", "duration_ms", "cause"}
    assert (page["total"], [case.keys() for case in page["cases"]]) == (3, [fields])
    with pytest.raises(ErrorReply, match=r"bad_request.*limit"):
        daemon.call("cases", check="pages", limit=1001)


def test_run_explain_and_output_take_a_case(project, pages, tally):
    pages(f"print('on', page)\n{TITLED}")
    project.write("docs/b.md", "untitled")
    daemon = project.start()
    counts(daemon)
    daemon.call("run", checks=["pages"], case="docs/a.md")
    assert tally.runs == 4
    daemon.call("run", failed=True)
    assert tally.runs == 5
    daemon.call("run", checks=["pages"])
    assert tally.runs == 8
    assert daemon.call("output", check="pages", case="docs/a.md")["stdout"] == "on docs/a.md\n"
    assert daemon.call("output", check="pages")["case"] == "docs/b.md"
    inputs = {
        each["path"] for each in daemon.call("explain", check="pages", case="docs/a.md")["inputs"]
    }
    assert {"docs/a.md", "mark", "docs/**/*.md"} <= inputs and "docs/b.md" not in inputs
    affected = daemon.call("affected", paths=["docs/b.md", "docs/new.md", "other"])["checks"]
    assert [check["paths"] for check in affected] == [["docs/b.md", "docs/new.md"]]


def test_an_unknown_case_is_refused_with_the_nearest(project, pages):
    project.script("plain", "pass")
    daemon = project.start()
    for op in ("run", "cancel", "explain", "output"):
        for check, said in (("pages", "Did you mean 'docs/a.md'"), ("plain", "not made of cases")):
            with pytest.raises(ErrorReply, match=f"unknown_case: .*{said}"):
                daemon.call(op, check=check, checks=[check], case="doc/a.md")
    with pytest.raises(ErrorReply, match="name exactly one"):
        daemon.call("run", case="docs/a.md")


def test_cancelling_a_case_leaves_the_others_to_run(project, pages, tmp_path):
    gate = Gate(tmp_path)
    pages(f"if 'a.md' in page: {gate.line}")
    daemon = project.start()
    gate.await_arrival()
    assert daemon.call("cancel", checks=["pages"], case="docs/a.md") == {"cancelled": ["pages"]}
    assert counts(daemon) == {"total": 3, "passed": 2, "stale": 1}
    assert (daemon.verdict("pages")["state"], daemon.verdict("pages")["status"]) == ("stale", None)
    gate.release()


def test_only_a_subscriber_that_asks_is_told_of_cases(project, pages):
    daemon = project.start()
    known = daemon.cases("pages")
    asking, other = daemon.subscribe(cases=True), daemon.subscribe()
    project.write("docs/b.md", "untitled")
    project.write("docs/d.md", "# New")
    (project.root / "docs/a.md").unlink()
    last = daemon.status()["seq"]
    for subscription in (asking, other):
        subscription.until(lambda event: event["seq"] == last)
    for event in (event for event in asking.events if event["event"] == "cases"):
        known |= {case["id"]: case for case in event["cases"]}
        known = {name: case for name, case in known.items() if name not in event["removed"]}
    assert known == daemon.cases("pages")
    assert other.events == [event for event in asking.events if event["event"] != "cases"]


def test_history_has_only_the_statuses_that_the_whole_check_had(project, pages):
    daemon = project.start()
    for mark in ("!", "# T"):
        counts(daemon)
        project.write("mark", mark)
    counts(daemon)
    entries = daemon.call("history", check="pages")["entries"]
    assert [entry["status"] for entry in entries] == ["passed", "failed", "passed"]


def test_files_that_a_needed_check_makes_are_collected_after_it(project, pages):
    project.script("zmake", "for n in open('names').read(): open(f'docs/{n}.md', 'w').write('# ')")
    project.write("names", "x")
    pages(needs=["zmake"])
    assert project.cli("eb", "run").returncode == 0
    daemon = project.start()
    assert counts(daemon) == {"total": 4, "passed": 4}
    project.write("names", "xyz")
    assert counts(daemon) == {"total": 6, "passed": 6}


def test_cases_that_keep_making_cases_are_stopped(project, pages):
    pages("open(page + '.md', 'w').close()", for_each="docs/a*.md")
    status = project.start().status()
    assert (status["checks"][0]["state"], status["checks"][0]["cases"]["total"]) == ("stale", 6)
    assert "stopped rerunning" in status["problems"][0]["message"]


def test_without_strace_inputs_narrow_a_tool_and_its_unseen_writes_still_count(
    project, pages, tally
):
    project.config("[daemon]\nstrace = false\npoll = true\n[core]\nmax_parallel_checks = 1")
    pages("import os\nos.system(f'sh < {page}')", inputs=[], for_each="docs/*.md")
    project.script("reader", "print(open('docs/a.md').read())", needs=["pages"])
    daemon = project.start()
    counts(daemon)
    before = tally.runs
    project.write("docs/b.md", "# Edited")
    assert (counts(daemon), tally.runs) == ({"total": 2, "passed": 2}, before + 1)
    project.write("docs/b.md", "echo '# Written' > docs/a.md")
    assert daemon.verdict("reader")["reason"] == "# Written"

    daemon.stop()
    project.write("docs/b.md", "echo '# Again' > docs/a.md")
    project.cli("eb", "run", "--cached", "--flat-output", "--output-dir", "../report")
    assert (project.root / "../report/checks/reader.stdout.txt").read_text().strip() == "# Again"


def test_a_plain_check_that_gains_and_loses_for_each_shows_no_old_pass(project, pages):
    daemon = project.start()
    counts(daemon)
    project.script("pages", "raise SystemExit(1)", trigger="manual")
    verdict = daemon.verdict("pages")
    assert (verdict["state"], verdict["status"], verdict["cases"]) == ("stale", None, None)
    pages()
    assert counts(daemon) == {"total": 3, "passed": 3}


def test_eb_run_reuses_case_by_case_and_shares_with_the_daemon(project, pages, tally):
    def run(*arguments):
        before, done = tally.runs, project.cli("eb", "run", *arguments)
        return done.returncode, tally.runs - before

    assert [run("--cached"), run("--cached"), run()] == [(0, 3), (0, 0), (0, 3)]
    project.write("docs/b.md", "untitled")
    project.write("docs/d.md", "# New")
    assert run("--cached") == (1, 2)
    assert run("--check-id", "pages", "--case", "docs/a.md") == (0, 1)
    before = tally.runs
    assert (counts(project.start())["failed"], tally.runs) == (1, before)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--check-id", "pages", "--case", "docs/z.md"], "'pages' has no case 'docs/z.md'"),
        (["--check-id", "plain", "--case", "x"], "'plain' is not made of cases"),
    ],
)
def test_eb_run_refuses_an_unknown_case(project, pages, tally, arguments, said):
    project.script("plain", tally.line)
    done = project.cli("eb", "run", *arguments)
    assert (done.returncode, tally.runs) == (1, 0) and said in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("eb run --case a", "exactly one --check-id"),
        ("eb-client run c --case a --case=b", "only once"),
    ],
)
def test_a_case_that_would_be_passed_over_is_wrong_usage(project, command, said):
    done = project.cli(*command.split())
    assert done.returncode == 2 and said in done.stderr


def test_an_undo_is_the_newest_thing_in_the_history(project, pages):
    daemon = project.start()
    for text in ("untitled", "# Title"):
        counts(daemon)
        project.write("docs/a.md", text)
    counts(daemon)
    entries = daemon.call("history", check="pages")["entries"]
    assert [entry["at"] for entry in entries] == sorted({e["at"] for e in entries}, reverse=True)
    assert [entry["cause"]["paths"] for entry in entries] == [["docs/a.md"], ["docs/a.md"], []]


def test_several_cases_are_listed_planned_run_and_cancelled_in_one_request(project):
    for name in "abc":
        project.write(f"{name}.md", "")
    waits = "import os, time\nwhile os.path.exists('hold'): time.sleep(0.02)"
    project.script("pages", waits, for_each="*.md", trigger="manual")
    daemon, two = project.start(), ["a.md", "c.md"]
    assert list(daemon.cases("pages", cases=[*two, "gone.md"])) == two
    planned = daemon.call("plan", checks=["pages"], cases=two)["cases"]["pages"]
    assert [case["id"] for case in planned] == two
    daemon.call("run", checks=["pages"], cases=two)
    assert list(daemon.cases("pages", status="passed")) == two

    project.write("hold", "")
    events = daemon.subscribe()
    daemon.call("run", checks=["pages"], timeout_seconds=0)
    events.until(lambda event: event.get("verdict", {}).get("cases", {}).get("pending") == 3)
    daemon.call("cancel", checks=["pages"], cases=two)
    pending = daemon.call("cases", check="pages", status="pending")["cases"]
    assert [case["id"] for case in pending] == ["b.md"]
    for wrong, code in (([], "bad_request"), (["a.md", "gone.md"], "unknown_case")):
        with pytest.raises(ErrorReply, match=code):
            daemon.call("run", checks=["pages"], cases=wrong)
