"""Recorded calls hold exactly while they would get the same answers, if on other lines."""

import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eb_daemon.calls import search
from eb_daemon.calls.instructions import instructions_for, read_instructions
from eb_daemon.calls.patterns import line_regex, line_regex_set
from eb_daemon.calls.view import View
from eb_daemon.inputs.affected import Edit
from eb_daemon.inputs.call_inputs import call_inputs
from eb_daemon.inputs.ignore import Ignore
from eb_daemon.inputs.index import Changes, InputIndex
from eb_daemon.inputs.moves import with_moves
from eb_daemon.kinds.judge.agents import instruction_files
from eb_daemon.model.outcome import Location, Outcome
from eb_daemon.model.record import HOLDS
from tests.support.project import Sandbox
from tests.support.tools import Tools

BODY = "".join(f"line {n}\n" for n in range(1, 21))
SWAPPED = BODY.replace("line 5\nline 6", "line 6\nline 5")
APART = "the lines seen in a have moved by different amounts"


class Judge:
    """Makes calls, and then follows them as the daemon does."""

    def __init__(self, project, *calls, ignore=(), prompt=None, folder="", text="", agent=None):
        self.project, self.tools = project, Tools(project, folder, text)
        self.ignore = Ignore(str(self.tools.root), self.tools.results, ())
        for tool, arguments in calls:
            self.tools.respond(tool, arguments)
        records = self.tools.session.records
        if prompt is not None:
            view = View(self.ignore.root, self.ignore.results)
            records = [
                read_instructions(view, instructions_for(view, prompt, instruction_files(agent)))
            ]
        self.inputs = call_inputs(records, self.ignore.root, ignore)
        self.index = InputIndex(self.ignore, self.tools.environment)
        self.index.track("j", self.inputs)
        assert self.difference() is None

    def difference(self):
        """Also checks that a daemon that starts only now finds the same."""
        self.changes = Changes()
        self.index.refresh(None, self.changes)
        restarted = InputIndex(self.ignore, self.tools.environment)
        restarted.track("j", self.inputs)
        for input_ in self.inputs:
            assert self.index.fingerprint(input_) == restarted.fingerprint(input_)
            assert self.index.comparison(input_).moves == restarted.comparison(input_).moves
        changed = (input_ for input_ in self.inputs if self.index.fingerprint(input_) != HOLDS)
        return next((self.index.comparison(input_).difference for input_ in changed), None)

    def affected_by(self, path):
        return Edit(str(self.tools.root / path), self.ignore, frozenset()).changes_any(self.inputs)


def read(offset=1, limit=2000, path="a"):
    return "read_file", {"path": path, "offset": offset, "limit": limit}


def find(pattern, **arguments):
    return "search", {"pattern": pattern, **arguments}


def git(line):
    return "git", {"args": line.split()}


@pytest.mark.parametrize(
    ("calls", "content", "words"),
    [
        ([read(5, 3)], "new\n" + BODY + "new\n", None),
        ([read(5, 3)], BODY.replace("line 12", "edited"), None),
        ([read(5, 3)], BODY.replace("line 6", "edited"), "lines 5-7 were edited"),
        ([read(5, 3)], BODY.replace("line 6", "new\nline 6"), "lines 5-7 were edited"),
        ([read(1, 3)], BODY + "new\n", None),
        ([read(1, 3)], "new\n" + BODY, "at an end of the file"),
        ([read(18)], "new\n" + BODY, None),
        ([read(18)], BODY + "new\n", "at an end of the file"),
        ([read()], BODY.replace("\n", "\r\n"), None),
        ([read()], BODY + BODY, "at an end of the file"),
        ([read(1, 10), read(11)], BODY.replace("line 11", "new\nline 11"), "lines 1-20"),
        ([read(9, 2), read(3, 2), read(5, 4)], BODY.replace("line 9", "new\nline 9"), "lines 3-10"),
        ([read(3, 2), read(9, 2)], BODY.replace("line 7", "new\nline 7"), APART),
        ([read(3, 2), read(9, 2)], "new\n" + BODY.replace("line 7", "edited"), None),
        ([find("line 5"), find("line 6")], SWAPPED, APART),
        ([find("line 5"), read(6, 1)], SWAPPED, APART),
        ([find("line 5"), find("line 6")], "new\n" + BODY, None),
        ([find("line [57]")], BODY.replace("line 6\n", ""), APART),
        ([find("line [57]")], "new\n" + BODY.replace("line 9\n", ""), None),
        ([read(1, 2), find("line 9")], BODY.replace("line 6\n", ""), APART),
        ([read(50)], BODY.replace("line 6", "edited"), None),
        ([read(50)], BODY * 3, "and now gives lines 50-60"),
        ([read()], None, "and now gives an error (a does not exist)"),
        ([read()], "\0\0binary\0", "binary"),
        ([read(path="b")], "", None),
        ([find("line 5")], "new\n" + BODY, None),
        ([find("line 5")], BODY + "line 5\n", "gives other lines of a"),
        ([find("line 5")], BODY.replace("line 6", "edited"), None),
        ([find("line 5", context=1)], BODY.replace("line 6", "edited"), "other lines of a"),
        ([find("line 5")], "", "no longer matches in a"),
        ([find("TODO")], "TODO", "now matches in a"),
        ([find("TODO", glob="*.py")], "TODO", None),
        ([("list_files", {})], "edited", None),
        ([("list_files", {})], None, "no longer lists a"),
    ],
)
def test_an_edit_counts_only_if_it_changes_an_answer(project, calls, content, words):
    file = project.write("a", BODY)
    judge = Judge(project, *calls)
    file.unlink() if content is None else project.write("a", content)
    difference = judge.difference()
    assert words in difference if words else difference is None
    assert judge.changes.by_owner.keys() == ({"j"} if words else set())
    project.write("a", BODY)
    assert judge.difference() is None


def test_each_file_may_move_by_its_own_amount_and_an_ignored_one_anyhow(project):
    for name in "abc":
        project.write(name, BODY)
    judge = Judge(project, find("line 5"), find("line 6"), ignore=("c",))
    for name, content in {"a": "\n" + BODY, "b": "\n\n" + BODY, "c": SWAPPED}.items():
        project.write(name, content)
    assert judge.difference() is None


def test_the_spacing_of_lines_is_followed_without_its_calls_as_for_a_witness(project):
    project.write("a", BODY)
    judge = Judge(project, find("line 5"), read(6, 1))
    judge.inputs = judge.inputs[-1:]
    judge.index.track("j", judge.inputs)
    project.write("a", SWAPPED)
    assert judge.difference() == APART
    judge.index.track("j", ())
    assert judge.index.folders() == set()


@pytest.mark.parametrize(
    ("glob", "new", "words"),
    [
        ("", "src/new", None),
        ("", "src/deep/new", None),
        ("", "empty/ignored.log", None),
        ("", "new", "now lists new"),
        ("", "empty/new", "now lists empty/"),
        ("**", "src/deep/new", "now lists src/deep/new"),
    ],
)
def test_a_listing_without_a_glob_depends_on_one_level(project, glob, new, words):
    project.write("src/a", "")
    project.write(".gitignore", "*.log")
    (project.root / "empty").mkdir()
    judge = Judge(project, ("list_files", {"glob": glob}))
    assert judge.affected_by(new) == bool(words)
    project.write(new, "")
    assert judge.difference() == words


def test_a_copy_does_not_stand_in_for_a_line_that_was_edited(project):
    project.write("a", "def a():\n  return True\ndef b():\n  return True\nend\n")
    judge = Judge(project, read(2, 1))
    project.write("a", "def a():\n  return False\ndef b():\n  return True\nend\n")
    assert "were edited" in judge.difference()


def test_links_and_gitignore_are_followed_as_they_change(project):
    for name in ("one/a", "two/a"):
        project.write(name, name)
    link = project.root / "link"
    link.symlink_to("one")
    reader, searcher = Judge(project, read(path="link/a")), Judge(project, find("two", path="two"))
    link.unlink()
    link.symlink_to("two")
    assert reader.difference() and not searcher.difference()
    project.write(".gitignore", "a")
    assert searcher.difference() == "no longer matches in two/a"


def test_only_the_edited_file_is_searched_again(project, monkeypatch):
    for name in "abc":
        project.write(f"src/{name}", BODY)
    judge, searched = Judge(project, find("line 5")), []
    update = search.Searcher.update
    monkeypatch.setattr(
        search.Searcher,
        "update",
        lambda s, path, text: searched.append(path) or update(s, path, text),
    )
    project.write("src/.b.new", "new\n" + BODY).rename(project.root / "src/b")
    judge.index.refresh(None, changes := Changes())
    assert (searched, changes.moved, changes.by_owner) == (["src/b"], {"j"}, {})
    judge.index.track("j", ())
    assert judge.index.folders() == set()


def test_what_a_check_ignores_changes_no_answer(project):
    judge = Judge(project, find("TODO"), ("list_files", {}), ignore=("notes/**",))
    project.write("notes/a", "TODO")
    assert judge.difference() is None
    project.write("a", "TODO")
    assert judge.difference() == "now matches in a"


def test_locations_and_the_reason_move_with_their_lines(project):
    project.write("a", BODY)
    project.write("src/a", BODY)
    judge = Judge(project, read(5, 3), find("line 1[05]", path="src"))
    project.write("a", "new\n" + BODY)
    project.write("src/a", BODY.replace("line 2\n", ""))
    assert judge.difference() is None
    places = (Location("a", 6, None, "see a:6"), Location("src/a", 10), Location("src/a", 15))
    outcome = Outcome(status="failed", reason="./a:5-7, src/a:15, b/a:6, a:19", locations=places)
    moved = with_moves(outcome, [m for i in judge.inputs for m in judge.index.comparison(i).moves])
    assert moved.reason == "./a:6-8, src/a:14, b/a:6, a:19"
    assert [(at.line, at.message) for at in moved.locations] == [(7, "see a:7"), (9, ""), (14, "")]


def test_git_is_asked_again_when_the_repository_or_a_file_that_it_sees_changes(project):
    project.git("init", "-b", "main")
    for name, content in {"a": "a", "kept.log": "log", ".gitignore": "*.log\nout/"}.items():
        project.write(name, content)
    (project.root / "empty").mkdir()
    project.git("add", "-f", ".")
    project.git("commit", "-m", "First")
    lines = ("diff", "diff --cached", "status --short", "log --oneline --all")
    judges = {line: Judge(project, git(line)) for line in lines}

    def stale():
        return [line for line, judge in judges.items() if judge.difference()]

    project.write("out/x", "x")
    os.utime(project.root / "a")
    project.git("status")
    assert stale() == []
    project.write("empty/new", "")
    assert stale() == ["status --short"]
    project.write("kept.log", "edited")
    assert stale() == ["diff", "status --short"]
    project.git("add", "-f", ".gitignore", "kept.log", "empty")
    assert stale() == ["diff --cached", "status --short"]
    project.git("commit", "-m", "Second")
    assert stale() == ["log --oneline --all"]
    assert judges["diff"].affected_by("a") and not judges["diff"].affected_by("out/x")
    assert not judges["log --oneline --all"].affected_by("a")


@pytest.mark.parametrize("call", [read(path="d/a"), find("5"), find("5", path="d")])
@pytest.mark.parametrize(
    "rules", [".gitignore", "d/.gitignore", ".git/info/exclude", "../.config/git/ignore", "../own"]
)
def test_a_file_is_followed_as_it_becomes_ignored_and_tracked(project, call, rules):
    project.git("init")
    project.write("d/a", BODY)
    served, named = Judge(project, call), Judge(project, read(path="d/a"), text="See d/a.")
    project.write(rules, "a\n")
    if rules == "../own":
        assert served.difference() is None
        project.write("../.gitconfig", "[core]\nexcludesFile = ~/own\n")
    assert served.difference() and named.difference() is None
    withheld = Judge(project, call)
    project.write("d/a", BODY * 2)
    assert withheld.difference() is None and named.difference()
    project.write("d/a", BODY)
    project.git("add", "-f", "d/a")
    assert served.difference() is None and withheld.difference()


def test_checks_that_name_different_files_get_their_own_answers_to_one_call(project):
    project.write(".env", "KEY=1")
    told, untold = (Judge(project, read(path=".env"), text=text) for text in ("See .env", ""))
    told.index.track("untold", untold.inputs)
    project.write(".env", "KEY=2")
    assert told.difference() and told.index.fingerprint(untold.inputs[0]) == HOLDS
    assert told.affected_by(".env") and not untold.affected_by(".env")


def test_history_is_asked_again_when_one_of_its_files_becomes_ignored(project):
    project.git("init")
    project.write("d/a", "a")
    for command in ("add d", "commit -m Added", "rm --cached d/a"):
        project.git(*command.split())
    judge = Judge(project, git("log -p"))
    judge.index.track("another", Judge(project, git("log")).inputs)
    project.write("d/.gitignore", "a")
    assert judge.difference()


@pytest.mark.parametrize(
    ("path", "counts"),
    [
        *((name, True) for name in ("AGENTS.md", "app/GEMINI.md", "app/.claude/rules/new.md")),
        *((name, True) for name in ("app/docs/style.md", "app/docs/deep.md", "app/linked.md")),
        *((name, True) for name in ("app/design.md", "app/rules/new.md")),
        *((name, False) for name in ("app/README.md", "app/docs/other.md", "app/src/AGENTS.md")),
    ],
)
def test_instruction_files_and_what_they_import_are_inputs(project, path, counts):
    project.write(".git/HEAD", "")
    project.write("app/linked.md", "Follow @docs/style.md, and write to a@README.md.")
    (project.root / "app/CLAUDE.md").symlink_to("linked.md")
    project.write("app/docs/style.md", "@deep.md @../CLAUDE.md")
    project.write("app/opencode.json", '{"instructions": ["rules/*.md"]}')
    judge = Judge(project, prompt="Compare with @design.md.", folder="app")
    assert judge.affected_by(project.root / path) == counts
    project.write(path, "edited")
    assert bool(judge.difference()) == counts


INSTRUCTIONS = {
    **dict.fromkeys(("AGENTS.md", "CLAUDE.md", "GEMINI.md"), "See @imported.md"),
    ".codex/config.toml": 'model_instructions_file = "../base.md"',
    ".gemini/settings.json": '{"context": {"fileName": "own.md"}}',
    **dict.fromkeys(("imported.md", "base.md", "own.md", "named.md", ".claude/rules/a"), "Text"),
    **dict.fromkeys((".pi/SYSTEM.md", "opencode.json", ".agents/skills/a"), "{}"),
}


@pytest.mark.parametrize(
    ("agent", "counted"),
    [
        ("codex", "AGENTS.md .codex/config.toml base.md .agents/skills/a"),
        ("claude", "AGENTS.md CLAUDE.md imported.md named.md .claude/rules/a"),
        ("gemini", "GEMINI.md .gemini/settings.json imported.md own.md named.md"),
        ("opencode", "AGENTS.md named.md opencode.json"),
        ("pi", "AGENTS.md named.md .pi/SYSTEM.md"),
    ],
)
def test_only_the_instruction_files_that_the_agent_reads_count(project, agent, counted):
    for name, text in INSTRUCTIONS.items():
        project.write(name, text)
    judge, found = Judge(project, prompt="Use $a on @named.md", agent=agent), []
    for name, text in INSTRUCTIONS.items():
        (project.root / name).unlink()
        found += [name] if judge.difference() else []
        project.write(name, text)
    assert found == counted.split()


def test_an_instruction_file_counts_until_another_takes_its_place(project):
    project.write("CLAUDE.md", "Be fair.")
    judge = Judge(project, prompt="", agent="pi")
    project.write("CLAUDE.md", "Be strict.")
    assert judge.difference() == "edited: CLAUDE.md"
    project.write("AGENTS.md", "Be fair.")
    assert judge.difference() == "new: AGENTS.md"


def test_rules_that_a_link_led_to_are_missed_once_it_is_gone(project):
    project.write("shared/a.md", "Be fair.")
    (link := project.write(".claude/x", "").with_name("rules")).symlink_to("../shared")
    judge = Judge(project, prompt="", agent="claude")
    link.unlink()
    assert judge.difference() == "removed: shared/a.md"


@pytest.mark.parametrize(
    ("call", "reached", "spared"),
    [
        (read(path="src/a.py"), "src/a.py src .", "src/new.py docs"),
        (read(path="new/b"), "new/b", "src/a.py"),
        (find("x", path="src", glob="*.py"), "src/a.py src/c/new.py src", "src/b.md a.py docs"),
        (find("x"), "docs/b.md .gitignore docs/.gitignore", "out/new .venv/new"),
        (("list_files", {"path": "src"}), "src/new src", "src/a.py docs/new"),
    ],
)
def test_affected_names_the_calls_that_an_edit_could_change(project, call, reached, spared):
    for name in ("src/a.py", "docs/b.md", ".gitignore"):
        project.write(name, "out/")
    judge = Judge(project, call)
    assert [p for p in f"{reached} {spared}".split() if judge.affected_by(p)] == reached.split()


NAMES = st.sampled_from(["a", "d/a", "d/b", "d/e/a", ".gitignore", "d/.gitignore"])
TEXTS = st.lists(st.sampled_from(["a", "b", "e/", "x", ""]), max_size=6).map("\n".join)
FOLDERS = st.sampled_from([".", "d", "d/e", "d/a"])
CALLS = st.one_of(
    st.builds(find, st.sampled_from(["a", "x|b", "^$"]), path=FOLDERS, context=st.integers(0, 1)),
    st.tuples(st.just("list_files"), st.fixed_dictionaries({"path": FOLDERS})),
    st.builds(read, path=NAMES),
)
EDITS = st.tuples(NAMES | st.sampled_from(["d", "d/e"]), TEXTS | st.none())


@settings(max_examples=60)
@given(
    st.dictionaries(NAMES, TEXTS),
    st.lists(CALLS, min_size=1, max_size=4),
    st.lists(EDITS, max_size=5),
)
def test_a_call_holds_exactly_when_asking_it_again_gives_the_same_text(files, calls, edits):
    def answers(project):
        texts = (Tools(project).respond(*call)[0] for call in calls)
        return [re.sub(r"([:-])\d+\1", r"\1", text) for text in texts]

    with tempfile.TemporaryDirectory() as folder, Sandbox(Path(folder, "project")) as project:
        for name, text in files.items():
            project.write(name, text)
        judge, before = Judge(project, *calls), answers(project)
        records = judge.tools.session.records
        for name, text in edits:
            path = project.root / name
            if text is None or name in ("d", "d/e"):
                shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
            else:
                project.write(name, text)
            judge.difference()
            holds = [judge.index.fingerprint(input_) == HOLDS for input_ in judge.inputs]
            same = dict(zip(records, map(str.__eq__, before, answers(project)), strict=True))
            assert holds[: len(same)] == list(same.values())


PIECES = st.sampled_from(
    ["a", "É", "^", "$", r"\b", r"\z", r"\A", ".*", r"\s", "[^a]", "|", r"\Q("]
)
PATTERNS = st.tuples(st.lists(PIECES, min_size=1, max_size=4).map("".join), st.booleans())


@settings(max_examples=300)
@given(st.lists(PATTERNS, min_size=2, max_size=5), st.text("aAé (\n", max_size=8))
def test_searching_for_many_patterns_at_once_misses_none(patterns, text):
    matching = line_regex_set(tuple(patterns))(text.encode())
    assert {n for n, p in enumerate(patterns) if line_regex(*p).search(text.encode())} == matching


def test_recorded_calls_hold_in_another_checkout(project, tmp_path):
    project.write("a", BODY)
    project.write("AGENTS.md", "Be strict.")
    project.git("init", "-b", "main")
    project.git("add", ".")
    project.git("commit", "-m", "First")
    absolute = str(project.root / "a")
    calls = read(path=absolute), read(path="no"), find("5", path=absolute), ("list_files", {})
    judge = Judge(project, *calls, git("log -p"), git("status"), git("show nothing"))
    inputs = [*judge.inputs, *Judge(project, prompt=f"See @{absolute}").inputs]
    assert str(tmp_path) not in repr([input_.call for input_ in inputs]) and len(inputs) == 9
    copy = str(shutil.copytree(project.root, tmp_path / "elsewhere"))
    index = InputIndex(Ignore(copy, f"{copy}/results", ()), judge.tools.environment)
    index.track("j", inputs)
    assert {index.fingerprint(input_) for input_ in inputs} == {HOLDS}
