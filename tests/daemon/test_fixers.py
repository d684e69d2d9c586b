"""Checks that rewrite their user's files do not run by themselves."""

import pytest

from tests.support.project import BIN
from tests.support.watching import Gate, Tally, outcome

CLEAN, TYPED = "x = 1\n", "import json\nx = 1\n"
RUFF = f"import subprocess as s\nraise SystemExit(s.call([{str(BIN / 'ruff')!r}, 'check', *%r]))"
FIX = "[tool.ruff]\nfix = true\n"
READS = "text = open('app.py').read()\nfixed = text.replace('import json\\n', '')\n"


@pytest.fixture(autouse=True)
def app(project):
    path = project.write("app.py", CLEAN)
    project.git("init", "-q")
    project.git("add", "-A")
    project.git("commit", "-qm", "Work")
    return path


def standing(daemon):
    status = daemon.status()
    return status["checks"][0]["state"], " ".join(p["message"] for p in status["problems"])


def test_ruff_with_fix_in_its_config_never_deletes_a_typed_line(project, either_tracer, app):
    project.write("pyproject.toml", FIX)
    project.script("c", RUFF % [])
    daemon = project.start()
    assert outcome(daemon) == "passed"
    project.write(app, TYPED)
    state, warning = standing(daemon)
    assert (state, app.read_text()) == ("stale", TYPED)
    assert "`fix = true` in pyproject.toml" in warning and "app.py" in warning
    daemon.kill()
    daemon = project.start()
    assert (standing(daemon)[0], app.read_text()) == ("stale", TYPED)
    project.write("pyproject.toml", "")
    assert (outcome(daemon), standing(daemon)[1], app.read_text()) == ("failed", "", TYPED)
    project.write("pyproject.toml", FIX)
    assert (standing(daemon)[0], app.read_text()) == ("stale", TYPED)
    assert daemon.call("run", checks=["c"])["run_passed"] and app.read_text() == CLEAN


@pytest.mark.parametrize("name", ["app.py", "new.py"])
def test_a_first_run_is_stopped_before_it_fixes_what_git_does_not_have(
    project, either_tracer, name
):
    edited = project.write(name, TYPED)
    project.write("Makefile", f"RUFF = {BIN / 'ruff'}\nlint:\n\t@$(RUFF) check --fix .\n")
    project.script("c", "import os\ntry:\n  os.system('make lint')\nfinally:\n  open('done', 'w')")
    daemon = project.start()
    state, warning = standing(daemon)
    assert (state, daemon.verdict("c")["status"], edited.read_text()) == ("stale", None, TYPED)
    assert f"`ruff check --fix`, which could rewrite {name}" in warning
    assert (project.root / "done").exists()
    assert project.cli("eb", "run").returncode == 0 and edited.read_text() == CLEAN


def test_a_check_that_says_trigger_change_or_only_reports_runs_on_each_save(project, app):
    project.write("pyproject.toml", FIX)
    project.script("c", RUFF % ["--no-fix"])
    daemon = project.start()
    daemon.status()
    project.write(app, TYPED)
    assert (outcome(daemon), standing(daemon)[1]) == ("failed", "")
    project.script("c", RUFF % [], trigger="change")
    assert (outcome(daemon), standing(daemon)[1], app.read_text()) == ("passed", "", CLEAN)


@pytest.mark.parametrize(
    "write",
    [
        "open('app.py', 'w').write(fixed)",
        "open('draft', 'w').write(fixed); __import__('os').replace('draft', 'app.py')",
        "f = open('app.py', 'r+'); f.write(fixed); f.truncate(); f.close()",
    ],
)
def test_a_script_that_rewrites_a_tracked_file_does_so_once_and_the_save_is_kept(
    project, app, write
):
    project.config("[daemon]\nstrace = false\n")
    project.script("c", f"{READS}if fixed != text: {write}")
    daemon = project.start()
    assert outcome(daemon) == "passed"
    project.write("saved", TYPED).replace(app)
    _, warning = standing(daemon)
    copy = ".eval-banana/state/rewritten/app.py.saved"
    assert f"it rewrote app.py. What it overwrote is in {copy}" in warning
    assert (project.root / copy).read_text() == TYPED
    daemon.kill()
    project.write(app, f"{TYPED}y = 2\n")
    project.script("c", f"{READS}if fixed != text: {write}", tags=["new"])
    daemon = project.start()
    assert (standing(daemon)[0], app.read_text()) == ("stale", f"{TYPED}y = 2\n")
    project.script("c", f"{READS}assert fixed == text")
    daemon.call("run", checks=["c"])
    project.write(app, CLEAN)
    assert (outcome(daemon), standing(daemon)[1]) == ("passed", "")


def test_what_a_first_run_overwrites_is_kept_also_if_it_was_saved_meanwhile(project, app, tmp_path):
    gate = Gate(tmp_path)
    project.write(app, TYPED)
    project.script(
        "c", f"{READS}open('app.py', 'w').write('')\n{gate.line}\nopen('app.py', 'w').write(fixed)"
    )
    daemon = project.start()
    gate.await_arrival()
    project.write(app, "mine = 1\n")
    gate.release()
    assert "What it overwrote is in .eval-banana/state/rewritten." in standing(daemon)[1]
    copies = sorted((project.root / ".eval-banana/state/rewritten").iterdir())
    assert [copy.read_text() for copy in copies] == [TYPED, "mine = 1\n"]


def test_a_fixer_that_comes_late_in_a_recipe_never_starts_unasked(project):
    project.write("Makefile", f"lint:\n\ttouch began\n\t{BIN / 'ruff'} format\n")
    project.script("c", "import os\nos.system('make lint')")
    state, warning = standing(project.start())
    assert (state, (project.root / "began").exists()) == ("stale", False)
    assert "it starts `ruff format`" in warning


@pytest.mark.needs("strace")
def test_strace_shows_any_program_that_rewrites(project, app):
    project.script("c", "import os\nos.system('sort -r -o app.py app.py')")
    project.write(app, "a\nb\n")
    state, warning = standing(project.start())
    assert state == "stale" and "it rewrote app.py" in warning


@pytest.mark.parametrize(
    "use",
    [
        "open('app.py').read()",
        "open('app.py', 'r+').read()",
        "os.system('cat app.py')",
        "os.rename('app.py', 'aside'); os.rename('aside', 'app.py')",
        "open('app.py').read(); os.utime('app.py', (1, 1))",
    ],
)
def test_a_users_saves_during_runs_make_no_check_manual(project, either_tracer, app, tmp_path, use):
    gate = Gate(tmp_path)
    project.script("c", f"import os\n{use}\nif os.path.exists('../hold'): {gate.line}")
    hold = tmp_path / "hold"
    hold.touch()
    daemon = project.start()
    gate.await_arrival()
    project.write(app, TYPED)
    hold.unlink()
    gate.release()
    assert (outcome(daemon), standing(daemon)[1], app.read_text()) == ("passed", "", TYPED)


def test_a_save_that_the_checks_own_write_hides_gets_a_run_of_its_own(project, tmp_path):
    gate, tally = Gate(tmp_path), Tally(tmp_path)
    notes = project.write("notes", "..")
    source = f"""
        {tally.line}
        text = open('notes').read()
        if text.startswith('.'):
            open('notes', 'w').write(text[1:])
        if text == '.':
            {gate.line}
        assert 'bad' not in text
        """
    project.script("c", source)
    daemon = project.start()
    gate.await_arrival()  # The second run in a row that passes, and that changes the file.
    project.write(notes, "bad")
    gate.release()
    assert (outcome(daemon), tally.runs) == ("failed", 3)


def test_a_save_that_the_check_reads_and_writes_back_gives_no_verdict(project, tmp_path):
    project.config("[daemon]\npoll = true\n")
    gate, hold = Gate(tmp_path), tmp_path / "hold"
    notes = project.write("notes", "tidy")
    source = f"""
        import os
        if os.path.exists({str(hold)!r}): {gate.line}
        if open('notes').read() != 'tidy':
            open('notes', 'w').write('tidy')
            raise SystemExit('tidied')
        """
    project.script("c", source, ignore=[str(hold)])
    daemon = project.start()
    assert outcome(daemon) == "passed"
    hold.touch()
    daemon.call("run", checks=["c"], timeout_seconds=0)
    gate.await_arrival()
    hold.unlink()
    project.write(notes, "mess")
    gate.release()
    assert outcome(daemon) == "passed"
