"""The packaged extension in a real VS Code, against real daemons.

A window takes many seconds to open, so each test follows one story through several steps.
"""

import json
import posixpath
import re
import shutil
import zipfile
from contextlib import ExitStack

import psutil
import pytest
from playwright.sync_api import expect

from scripts.code_server import PACKAGE
from tests.support.daemon import await_exit, eventually, is_alive
from tests.support.processes import descendants
from tests.support.project import Sandbox
from tests.vscode.steps import MARKS, UNTIL_RELEASED, are_level, expect_counts, expect_state

pytestmark = MARKS

NO_TODO = """
    import sys
    print("read the notes")
    for number, line in enumerate(open("notes.txt", encoding="utf-8"), 1):
        if "TODO" in line:
            sys.exit(f"notes.txt:{number}:{line.index('TODO') + 1}: unfinished")
"""


def has_daemon(project):
    return project.cli("eb-client", "status").returncode != 4


def test_a_save_shows_in_the_tree_the_gutter_the_problems_and_the_status_bar(project, open_window):
    project.write("notes.txt", "fine\n😀 ")
    project.script("no_todo", NO_TODO)
    project.script("other", "pass")
    project.start()
    window = open_window(project.root)
    page = window.page
    window.show_checks()
    window.show_problems()
    expect_state(window, "no_todo", "Passed")
    expect_counts(window, "2 passed")

    window.open("notes.txt")
    page.keyboard.press("ControlOrMeta+End")
    page.keyboard.type("TODO")
    page.keyboard.press("ControlOrMeta+s")
    expect_state(window, "no_todo", "Failed")
    expect_counts(window, "1 failed, 1 passed")
    # The emoji is one column to the script, and two to the editor.
    expect(window.problems).to_have_text([re.compile(r"unfinished.*no_todo.*Ln 2, Col 4")])
    inline = page.locator(".test-error-content-widget")
    expect(inline).to_have_text(["unfinished"])

    window.choose("no_todo", "Show Check Output")
    expect(window.editor).to_contain_text(re.compile(r"no_todo:\sfailed.*read\sthe\snotes"))
    project.write("notes.txt", "done\n")
    expect(window.editor).to_contain_text("no_todo: passed")
    expect_state(window, "no_todo", "Passed")
    expect(window.problems).to_have_count(0)

    window.command("eb-daemon: Explain Check")
    window.pick("no_todo")
    expect(window.editor).to_contain_text(re.compile(r"notes.txt\schanged.*Inputs:.*notes.txt"))

    window.open("no_todo.yaml")
    icon = page.locator(".testing-run-glyph.codicon-testing-passed-icon")
    id_line = page.locator(".view-line", has_text="id: no_todo")
    eventually(lambda: are_level(icon, id_line))

    window.open("notes.txt")
    expect(window.editor).to_contain_text("done")
    expect(inline).to_have_count(0)
    # A verdict can come before the editor has read the file again. An unsaved edit makes sure.
    page.keyboard.type("x")
    expect(page.locator(".tab.dirty")).to_be_visible()
    project.write("notes.txt", "TODO\n")
    expect(inline).to_have_count(1)
    window.command("File: Revert File")
    todo_line = page.locator(".view-line", has_text="TODO")
    expect(todo_line).to_be_visible()
    eventually(lambda: are_level(page.locator(".squiggly-error"), todo_line))
    expect(inline).to_have_count(1)
    (project.root / "eval_checks/no_todo.yaml").unlink()
    expect(window.item("no_todo")).to_have_count(0)
    expect(inline).to_have_count(0)

    project.write("many.txt", "a\nb\nc\n")
    project.script("other", r"raise SystemExit('many.txt:1: first\nmany.txt:3: last')")
    expect_state(window, "other", "Failed")
    window.item("other").click()
    expect(window.peek).to_contain_text("first")

    copy = project.root / "eval_checks/other copy.yaml"
    shutil.copy(project.root / "eval_checks/other.yaml", copy)
    expect(window.items).to_have_text([re.compile("^eval_checks/other copy"), re.compile("^other")])
    copy.unlink()

    project.script("other", "pass", descripton="A typo.")
    expect_counts(window, "1 problem")
    expect(window.problems).to_have_text([re.compile(r"Unknown field `descripton`.*Ln 5, Col 1")])
    expect(window.items).to_have_text([re.compile(r"other.yaml.*Unknown field")])
    expect_state(window, "eval_checks/other.yaml", "Errored")
    window.items.click()
    expect(window.peek).to_contain_text("Unknown field `descripton`")
    expect(window.cursor).to_contain_text("Ln 5,")
    expect(window.items.get_by_label("Run Test")).to_have_count(0)


def test_an_outdated_result_is_never_shown_as_current(project, open_window):
    project.write("notes.txt", "TODO\n")
    project.script("by_hand", NO_TODO, trigger="manual")
    project.script("slow", UNTIL_RELEASED)
    daemon = project.start()
    window = open_window(project.root)
    window.show_checks()
    window.open("notes.txt")
    window.show_problems()
    expect(window.item("by_hand")).to_contain_text("stale: has not run yet")
    daemon.call("run", stale=True)
    expect(window.problems).to_have_count(1)

    project.write("notes.txt", "done\n")
    project.write("hold", "")
    expect_state(window, "slow", "Running")
    expect_state(window, "by_hand", "Skipped")
    expect(window.item("by_hand")).to_contain_text("notes.txt changed; last status: failed")
    expect_counts(window, "1 pending, 1 stale")
    expect(window.problems).to_have_count(0)
    expect(window.page.locator(".squiggly-hint")).to_have_count(1)
    expect(window.page.locator(".test-error-content-widget")).to_have_count(0)
    (project.root / "hold").unlink()
    expect_state(window, "slow", "Passed")

    daemon.process.suspend()
    expect_counts(window, "no daemon")
    expect_state(window, "slow", "Skipped")
    daemon.process.resume()
    expect_state(window, "slow", "Passed")

    daemon.kill()
    expect_counts(window, "no daemon")
    expect(window.item("slow")).to_contain_text("stale: no daemon")
    expect(window.page.locator(".squiggly-hint")).to_have_count(0)
    (project.root / "eval_checks/by_hand.yaml").unlink()
    project.script("slow", "raise SystemExit('changed meanwhile')")
    expect(window.page.locator(".sidebar .title").get_by_label("Start Daemon")).to_be_visible()
    window.press("No daemon", "Start Daemon")
    expect_state(window, "slow", "Failed")
    project.attach()
    expect(window.items).to_have_count(1)
    expect(window.problems).to_have_text([re.compile("changed meanwhile.*Ln 2")])


def test_checks_are_run_and_cancelled_from_the_testing_view(project, open_window):
    project.script("slow", UNTIL_RELEASED, trigger="manual")
    project.script("red", "raise SystemExit('no')")
    project.script("green", r"print('\x1b[32mall\x1b[0m \x07well')")
    daemon = project.start()
    window = open_window(project.root)
    window.show_checks()
    expect_counts(window, "1 failed, 1 stale, 1 passed")

    def checks_run_by(action):
        before = {v["check_id"]: v["started_at"] for v in daemon.status()["checks"]}
        with daemon.subscribe() as events:
            action()
            events.until(lambda event: event["event"] == "settled")
        after = daemon.status()["checks"]
        return {v["check_id"] for v in after if v["started_at"] != before[v["check_id"]]}

    assert checks_run_by(lambda: window.press("green", "Run Test")) == {"green"}
    window.command("Test: Show Output")
    expect(window.page.locator(".test-output-peek-message-container")).to_contain_text(
        r"all \u0007well"
    )
    assert checks_run_by(lambda: window.command("eb-daemon: Run Failed Checks")) == {"red"}
    assert checks_run_by(lambda: window.command("Test: Run All Tests")) == {"red", "green"}

    project.write("hold", "")
    window.press("slow", "Run Test")
    expect_state(window, "slow", "Running")
    window.command("Test: Cancel Test Run")
    expect_counts(window, "1 failed, 1 stale, 1 passed")
    expect_state(window, "slow", "Skipped")
    assert daemon.verdict("slow")["state"] == "stale"

    for cancel in ("Test: Cancel Test Run", "eb-daemon: Cancel Running Checks"):
        daemon.call("run", checks=["slow"], timeout_seconds=0)
        expect_state(window, "slow", "Running")
        window.command(cancel)
        expect_counts(window, "1 failed, 1 stale, 1 passed")
        expect_state(window, "slow", "Skipped")
        assert daemon.verdict("slow")["state"] == "stale"


def test_icons_stay_right_after_more_runs_than_vs_code_remembers(project, open_window):
    project.script("quiet", "pass")
    project.script("slow", f"{UNTIL_RELEASED}    raise SystemExit('no')", trigger="manual")
    project.script("busy", "raise SystemExit(int(open('number').read()) % 2)")
    project.write("number", "0")
    project.start()
    window = open_window(project.root)
    window.show_checks()
    for number in range(1, 136):
        project.write("number", str(number))
        counts = "1 failed, 1 stale, 1 passed" if number % 2 else "1 stale, 2 passed"
        window.wait_for_status(f"Checks: {counts}")
    expect_state(window, "busy", "Failed")
    expect_state(window, "quiet", "Passed")

    # From now on, VS Code stops listening to a run when a newer one opens.
    hold = project.write("hold", "")
    window.press("slow", "Run Test")
    expect_state(window, "slow", "Running")
    project.write("number", "1000")
    expect_state(window, "busy", "Passed")
    hold.unlink()
    expect_state(window, "slow", "Failed")


def test_checks_are_grouped_and_a_rule_shows_expected_beside_got(project, open_window):
    project.write("out.json", '{"severity": 9}')
    fields = {"files": "out.json", "select": "severity", "min": 1, "max": 5}
    rule = project.check("severity", type="numeric_range", tags=["agent"], **fields)
    project.write("eval_checks/triage/severity.yaml", rule.read_text())
    rule.unlink()
    project.script("plain", "pass", tags=["code"])
    project.script("waits", "pass", tags=["code"], trigger="manual")
    project.start()
    window = open_window(project.root)
    page = window.page
    window.show_checks()
    expect_state(window, "triage", "Failed")
    window.item("triage").click()
    window.item("severity").click()
    expect(page.locator(".editor.original .view-lines")).to_have_text("1-5")
    expect(page.locator(".editor.modified .view-lines:not(.line-delete)")).to_have_text("9")

    window.command("eb-daemon: Group Checks by Folder or Tag")
    expect_state(window, "agent", "Failed")
    expect(window.item("code")).to_contain_text("1 stale")
    expect(window.item("triage")).to_have_count(0)
    window.command("eb-daemon: Group Checks by Folder or Tag")
    expect_state(window, "triage", "Failed")

    page.locator(".testing-filter-wrapper .view-lines").click()
    page.keyboard.insert_text("@eb:code")
    expect(window.items).to_have_text([re.compile("^plain"), re.compile("^waits")])


def test_each_folder_has_its_own_daemon_which_starts_only_when_asked(
    project, open_window, tmp_path
):
    project.write("notes.txt", "TODO\n")
    project.script("no_todo", NO_TODO)
    project.start().status()
    (tmp_path / "link").symlink_to(project.root)
    # A copy carries the pointer to the original's daemon.
    shutil.copytree(project.root, tmp_path / "copy")
    workspace = tmp_path / "both.code-workspace"
    workspace.write_text(json.dumps({"folders": [{"path": "link"}, {"path": "copy"}]}))
    with Sandbox(tmp_path / "copy") as copy, ExitStack() as cleanup:
        cleanup.callback(copy.cli, "eb-daemon", "stop")
        copy.write("notes.txt", "done\n")
        copy.write(".vscode/settings.json", '{"ebDaemon.path": "tools/eb-daemon"}')
        window = open_window(workspace)
        expect_counts(window, "1 failed, no daemon for 1 project")
        window.show_problems()
        expect(window.page.locator(".markers-panel")).to_contain_text(re.compile("notes.txt.*link"))

        window.command("eb-daemon: Start Daemon")
        expect(window.notifications).to_contain_text("tools/eb-daemon: it was not found")
        assert not has_daemon(copy)
        copy.write("tools/eb-daemon", '#!/bin/sh\nexec eb-daemon "$@"\n').chmod(0o755)
        window.status.click()
        window.pick("Start Daemon")
        expect_counts(window, "1 failed, 1 passed")
        daemon = copy.attach()
        assert not [name for name in daemon.process.environ() if name.startswith("VSCODE_")]
        window.show_checks()
        expect_state(window, "project checks", "Failed")
        expect_state(window, "copy checks", "Passed")
        broken = copy.write("eval_checks/broken.yaml", "id: [")
        expect_state(window, "copy checks", "Errored")
        broken.unlink()

        window.command("eb-daemon: Open Dashboard")
        with window.page.context.expect_page() as opened:
            window.pick(str(project.root))
        with opened.value as dashboard:
            expect(dashboard.locator("body")).to_contain_text("no_todo")
            server = dashboard_process(project)

        window.command("eb-daemon: Stop Daemon")
        window.pick(str(copy.root))
        expect_counts(window, "1 failed, no daemon for 1 project")
        await_exit(daemon.process)
        workspace.write_text(json.dumps({"folders": [{"path": "link"}]}))
        expect_counts(window, "1 failed")

        assert is_alive(server)
        window.page.goto("about:blank")
        await_exit(server)


def dashboard_process(project):
    wanted = ["web", "--cwd", str(project.root)]
    return next(p for p, argv in descendants(psutil.Process()).items() if argv[-3:] == wanted)


def test_the_notice_of_a_missing_program_opens_its_setting(project, open_window):
    project.script("green", "pass")
    project.write(".vscode/settings.json", '{"ebDaemon.path": "tools/eb-daemon"}')
    window = open_window(project.root)
    expect(window.status).to_contain_text("no daemon")
    window.command("eb-daemon: Start Daemon")
    window.notifications.get_by_role("button", name="Open Setting").click()
    expect(window.page.locator(".settings-editor [data-key='ebDaemon.path']")).to_be_visible()


@pytest.mark.usefixtures("address")
def test_the_package_holds_the_schema_that_it_offers_to_the_yaml_extension(project):
    with zipfile.ZipFile(PACKAGE) as package:
        manifest = json.loads(package.read("extension/package.json"))
        [offer] = manifest["contributes"]["yamlValidation"]
        schema = json.loads(package.read(posixpath.normpath(f"extension/{offer['url']}")))
    assert schema == json.loads(project.cli("eb", "schema").stdout)


def test_nothing_starts_in_an_untrusted_workspace(project, open_window):
    project.script("green", "pass")
    project.write(".venv/bin/eb-daemon", "#!/bin/sh\ntouch started\n").chmod(0o755)
    window = open_window(project.root, trust=False)
    window.command("eb-daemon: Start Daemon")
    expect(window.notifications).to_contain_text("Trust this workspace to start a daemon")
    window.command("eb-daemon: Open Dashboard")
    expect(window.notifications).to_contain_text("Trust this workspace to open the dashboard")
    assert not has_daemon(project) and not (project.root / "started").exists()

    project.start()
    expect_counts(window, "1 passed")
    window.command("eb-daemon: Run Stale Checks")
    expect(window.notifications).to_contain_text("Trust this workspace to run checks")
