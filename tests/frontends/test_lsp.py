import pytest

from tests.support.editor import Editor
from tests.support.pages import pages_check
from tests.support.shown import EB_CLIENT, slow_check, todo_check

ERROR, HINT = 1, 4


def editor_on(project, folder=None, **capabilities):
    return Editor([EB_CLIENT, "lsp"], project.env, folder or project.root, capabilities)


def errors(editor, path):
    return [each for each in editor.on(path) if each["severity"] == ERROR]


@pytest.mark.parametrize(
    ("encodings", "start", "end"), [([], 4, 8), (["utf-8"], 7, 11), (["utf-32"], 3, 7)]
)
def test_columns_after_emoji_are_in_the_agreed_units(project, encodings, start, end):
    project.write("notes.txt", "first\r\n😀é TODO\r\n".encode())
    todo_check(project)
    project.start()
    with editor_on(project, general={"positionEncodings": encodings}) as editor:
        [diagnostic] = editor.until(lambda: errors(editor, project.root / "notes.txt"))
    assert diagnostic["range"] == {
        "start": {"line": 1, "character": start},
        "end": {"line": 1, "character": end},
    }
    assert (diagnostic["message"], diagnostic["code"]) == ("unfinished", "no_todo")


def test_diagnostics_clear_when_fixed_renamed_or_deleted(project):
    checks, notes = project.root / "eval_checks", project.root / "notes.txt"
    project.write("notes.txt", "TODO")
    todo_check(project)
    project.script("bare", "raise SystemExit('no place')")
    project.write("eval_checks/broken.yaml", "schema_version: 1\nid: a: b\n")
    project.start()
    with editor_on(project) as editor:
        editor.until(lambda: errors(editor, notes))
        [bare] = editor.until(lambda: errors(editor, checks / "bare.yaml"))
        assert bare["message"] == "no place"
        lines = (checks / "bare.yaml").read_text().splitlines()
        assert lines[bare["range"]["start"]["line"]].startswith("id:")
        assert errors(editor, checks / "broken.yaml")[0]["range"]["start"]["line"] == 1

        project.write("notes.txt", "done")
        (checks / "bare.yaml").rename(checks / "moved.yaml")
        (checks / "broken.yaml").unlink()
        remaining = [(checks / "moved.yaml").as_uri()]
        editor.until(lambda: [uri for uri, any in editor.diagnostics.items() if any] == remaining)


def test_diagnostics_use_the_names_the_editor_knows(project, tmp_path):
    name = "my notes #1 100%.txt"
    project.write(name, "TODO")
    todo_check(project, path=name)
    link = tmp_path / "a link"
    link.symlink_to(project.root)
    alias = tmp_path / "alias.txt"
    alias.symlink_to(project.root / name)
    project.start()
    with editor_on(project, link) as editor:
        editor.until(lambda: errors(editor, link / name))
        editor.open(alias)
        editor.until(lambda: errors(editor, alias))
        assert editor.on(link / name) == []


def test_no_old_verdict_is_shown_as_current(project):
    notes = project.root / "notes.txt"
    project.write("notes.txt", "TODO")
    todo_check(project, trigger="manual")
    with editor_on(project) as editor:
        editor.until(lambda: editor.params_of("window/logMessage"))
        daemon = project.start()
        daemon.call("run", checks=["no_todo"])
        editor.until(lambda: errors(editor, notes))
        daemon.kill()
        editor.until(lambda: editor.on(notes) == [])
        project.start().call("run", checks=["no_todo"])
        editor.until(lambda: errors(editor, notes))
        project.write("notes.txt", "TODO still")
        editor.until(lambda: not errors(editor, notes))
        [note] = editor.on(notes)
        assert (note["severity"], note["message"]) == (HINT, "Out of date: unfinished")


def test_a_lens_shows_the_status_and_runs_the_check(project):
    project.script("manual", "pass", trigger="manual")
    project.start().status()
    path = project.root / "eval_checks/manual.yaml"
    document = {"uri": path.as_uri()}

    def lens_once(word):
        while True:
            seen = len(editor.params_of("workspace/codeLens/refresh"))
            lenses = editor.request("textDocument/codeLens", textDocument=document)
            if lenses and word in lenses[0]["command"]["title"]:
                return lenses[0]
            editor.until(lambda n=seen: editor.params_of("workspace/codeLens/refresh")[n:])

    with editor_on(project, workspace={"codeLens": {"refreshSupport": True}}) as editor:
        editor.open(path)
        lens = lens_once("stale")
        [action] = editor.request(
            "textDocument/codeAction",
            textDocument=document,
            range=lens["range"],
            context={"diagnostics": []},
        )
        assert action == {**lens["command"], "title": "Run check manual"}
        editor.request("workspace/executeCommand", command=action["command"], arguments=["manual"])
        assert lens_once("passed")["command"]["title"].endswith("Run")


def test_lenses_are_withdrawn_when_the_daemon_dies(project):
    project.script("bad", "raise SystemExit(1)")
    daemon = project.start()
    daemon.status()
    path = project.root / "eval_checks/bad.yaml"
    document = {"uri": path.as_uri()}
    with editor_on(project, workspace={"codeLens": {"refreshSupport": True}}) as editor:
        editor.until(lambda: errors(editor, path))
        editor.open(path)
        assert editor.request("textDocument/codeLens", textDocument=document)
        editor.received.clear()
        daemon.kill()
        editor.until(lambda: editor.params_of("workspace/codeLens/refresh"))
        assert editor.request("textDocument/codeLens", textDocument=document) == []


def test_progress_lasts_while_checks_run(project):
    def progress():
        return [each["value"] for each in editor.params_of("$/progress")]

    slow_check(project)
    project.start()
    with editor_on(project, window={"workDoneProgress": True}) as editor:
        editor.until(lambda: len(progress()) >= 2)
        assert (progress()[0]["kind"], progress()[1]["message"]) == ("begin", "slow")
        project.write("go", "")
        editor.until(lambda: progress()[-1]["kind"] == "end")


def test_the_server_leaves_when_told_even_while_a_run_is_awaited(project):
    slow_check(project)
    project.start()
    with editor_on(project) as editor:
        run = {"command": "eb-daemon.run", "arguments": ["slow"]}
        editor.send(id="run", method="workspace/executeCommand", params=run)
        editor.request("shutdown")
        editor.send(method="exit")
        assert editor.process.wait(30) == 0


def test_each_failing_case_is_marked_in_its_own_file(project):
    pages_check(project, {"a": "odd", "b": "bad"})
    project.start().status()
    with editor_on(project) as editor:
        for name, message in (("a.md", "is odd"), ("b.md", "is bad")):
            [diagnostic] = editor.until(lambda: errors(editor, project.root / name))  # noqa: B023
            assert (diagnostic["message"], diagnostic["code"]) == (message, "pages")
