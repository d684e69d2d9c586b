"""What `read_file`, `search` and `list_files` tell a model."""

import os
import re

import pytest

from eb_daemon.calls.answer import MAX_CHARACTERS
from tests.support.tools import Tools

TEXT = "café one\ntwo\n\nthree\n"


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode(),
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.rstrip().encode(),
    ],
)
def test_text_reads_the_same_however_it_was_saved(project, tools, content):
    project.write("a.txt", content)
    assert tools.answer("read_file", path="a.txt") == "1\tcafé one\n2\ttwo\n3\t\n4\tthree"
    assert tools.answer("search", pattern="^caf. one$|^$") == "a.txt:1:café one\na.txt:3:"


def test_a_stray_byte_does_not_hide_a_file(project, tools):
    project.write(os.fsdecode(b"caf\xe9.txt"), b"caf\xe9 one\n")
    assert tools.answer("search", pattern="one") == "caf\\xe9.txt:1:caf\ufffd one"
    assert tools.answer("list_files", glob="*.txt") == "caf\\xe9.txt"


def test_a_long_file_comes_in_pages_that_say_how_to_go_on(project, tools):
    lines = [f"line {n} {'x' * 60}" for n in range(1500)]
    project.write("long", "\n".join(lines))
    seen, offset = [], 1
    while offset:
        page = tools.answer("read_file", path="long", offset=offset)
        assert len(page) < MAX_CHARACTERS + 100
        seen += re.findall(r"(?m)^\d+\t(.*)", page)
        offset = (more := re.search(r"offset=(\d+)", page)) and int(more[1])
    assert seen == lines
    assert tools.answer("read_file", path="long", offset="7", limit=1).startswith("7\tline 6 ")


def test_any_part_of_a_very_long_line_can_be_seen(project, tools):
    project.write("min.js", "a" * 100_000 + "needle" + "b" * 100_000)
    assert "`search` shows any part" in tools.answer("read_file", path="min.js")
    assert re.fullmatch(
        r"min.js:1:\[...] a+needleb+ \[...]", tools.answer("search", pattern="needle")
    )


def test_search_shows_context_in_groups(project, tools):
    project.write("a", "1\nHIT\n3\nhit\n5\n6\n7\nhit\n")
    project.write("b", "hit\n")
    assert tools.answer("search", pattern="hit", ignore_case=True, context=1).split("\n") == [
        *(
            "a-1-1",
            "a:2:HIT",
            "a-3-3",
            "a:4:hit",
            "a-5-5",
            "--",
            "a-7-7",
            "a:8:hit",
            "--",
            "b:1:hit",
        )
    ]
    assert tools.answer("search", pattern=r"1\s+HIT|1[^x]HIT") == "No matches."


def test_long_answers_are_cut_and_account_for_the_rest(project, tools):
    for n in range(1200):
        project.write(f"src/part{n % 3}/module_number_{n}.py", "hit\nhit\n")
    found = tools.answer("search", pattern="hit")
    rest = int(re.search(r"\[([\d,]+) more matching lines .* Narrow", found)[1].replace(",", ""))
    assert found.count(":hit") + rest == 2400 and len(found) < MAX_CHARACTERS
    listed = tools.answer("list_files", path="src", glob="**")
    rest = sum(map(int, re.findall(r"src/part\d/ \((\d+)\)", listed)))
    assert listed.count(".py") + rest == 1200 and 0 < len(listed) < MAX_CHARACTERS and rest


def test_a_pattern_that_backtracks_elsewhere_is_answered(project, tools):
    project.write("a" * 200, "a" * 100_000)
    assert tools.answer("search", pattern="(a+)+b") == "No matches."
    assert tools.answer("list_files", glob="*a" * 30 + "*b") == "No files."


@pytest.mark.parametrize(
    ("path", "glob", "names"),
    [
        (".", "*.py", "a.py src/b.py src/c/d.py"),
        (".", "./*.py", "a.py"),
        (".", "src/**/*.{py,ts}", "src/b.py src/c/d.py src/e.ts"),
        ("src", "c/*.py", "src/c/d.py"),
        ("./src/", "src/*.py", "src/b.py"),
        ("src", "!*.py", "src/e.ts"),
        ("ROOT/src/c", "", "src/c/d.py"),
        ("", "ROOT/*.py", "a.py"),
        (".", "", "a.py src/"),
        ("src", "", "src/b.py src/c/ src/e.ts"),
        ("src/b.py", "", "src/b.py"),
    ],
)
def test_paths_and_globs_as_models_write_them(project, tools, path, glob, names):
    for name in ("a.py", "src/b.py", "src/c/d.py", "src/e.ts"):
        project.write(name, "")
    path, glob = (text.replace("ROOT", str(project.root)) for text in (path, glob))
    assert tools.answer("list_files", path=path, glob=glob).split() == names.split()
    assert str(project.root) not in tools.log.read_text()


@pytest.mark.parametrize(
    ("outer", "inner"),
    [
        ("*.log\nbuild/\n/top\n", "!keep.log\n"),
        ("*\n!*/\n!*.py\n", ""),
        ("[!a]*.l?g\n**/build/[[:alpha:]].py\nsrc/**/top", "\\top"),
        ("src/*\n!src/deep\n", "*.py\n"),
        ("**/deep/**\r\n# note\r\n\r\n\\\n[z-a]\n!\ntop \n", "/a.py"),
    ],
)
def test_gitignore_is_read_as_git_reads_it(project, tools, outer, inner):
    for folder in ("", "build/", "src/", "src/build/", "src/deep/"):
        for name in ("a.py", "x.log", "keep.log", "top"):
            project.write(folder + name, "")
    project.write(".gitignore", outer)
    project.write("src/.gitignore", inner)
    project.git("init")
    expected = sorted(project.git("ls-files", "--others", "--exclude-standard").split())
    assert tools.answer("list_files", glob="**").split() == expected


def test_a_folder_that_is_left_out_is_searched_when_named(project, tools):
    for name in ("build/a", "node_modules/a", "env/pyvenv.cfg", ".eval-banana/results/a", ".b.swp"):
        project.write(name, "hit")
    project.write(".gitignore", "build/")
    assert tools.answer("search", pattern="hit") == "No matches."
    told = Tools(project, text="See build/.")
    assert told.answer("search", pattern="hit", path="build") == "build/a:1:hit"
    assert tools.answer("search", pattern="hit", path="node_modules") == "node_modules/a:1:hit"


@pytest.fixture
def awkward(project):
    project.write("../secret", "classified")
    project.write("text", "one\n")
    project.write("image.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
    project.write("clip.mp4", b"\0\0\0 ftypisom\0\0\2\0")
    project.write("big", "one\n" + "x" * (5 << 20))
    project.write("huge", "x" * (17 << 20))
    project.write(".git/config", "classified")
    project.write(".eval-banana/results/live/report.json", "classified")
    links = {
        "out": "../secret",
        "up": project.root.parent,
        "loop": "loop",
        "in": project.root / "text",
    }
    for name, target in links.items():
        (project.root / name).symlink_to(target)
    os.mkfifo(project.root / "pipe")


def test_bad_input_gets_an_error_that_says_what_to_do(awkward, project, tools):
    both = {
        "../secret": "outside the project",
        str(project.root.parent / "secret"): "outside the project",
        f"{project.root}/../secret": "outside the project",
        "~/secret": "outside the project",
        "out": "leads out of the project",
        "up/secret": "leads out of the project",
        "loop": "loop of links",
        "absent": "Use `list_files`",
        "text/below": "does not exist",
        "image.png": "binary",
        "clip.mp4": "binary",
        "huge": "larger than",
        "pipe": "not a regular file",
        ".git/config": "Use the `git` tool",
        ".eval-banana/results/live/report.json": "a report of the checks",
        "a\0b": "null character",
        "x" * 300: "",
    }
    for path, words in both.items():
        assert words in tools.error("read_file", path=path), path
        assert words in tools.error("search", path=path, pattern="."), path
    for tool, arguments, words in [
        ("list_files", {"path": "up"}, "leads out"),
        ("list_files", {"glob": "../*"}, "not valid"),
        ("read_file", {"path": "."}, "is a folder"),
        ("read_file", {"path": "big"}, "Use `search`"),
        ("read_file", {"path": "text", "offset": 5}, "only 1 line"),
        ("read_file", {"path": "text", "offset": 0}, ">= 1"),
        ("read_file", {"file": "text"}, "takes: path, offset, limit"),
        ("search", {"pattern": "foo("}, "missing ): foo("),
        ("search", {"pattern": "(?<=a)b"}, "without lookaround"),
        ("search", {"pattern": r"a\nb"}, "one at a time"),
        ("write_file", {}, "Use one of read_file"),
    ]:
        assert words in tools.error(tool, **arguments), arguments
    assert str(project.root.parent) not in tools.log.read_text()


def test_a_search_names_what_it_did_not_look_in(awkward, tools):
    found = tools.answer("search", pattern="one|classified|PNG")
    assert found.startswith("big:1:one\ntext:1:one\n[Not searched: 5 files.]\nhuge is larger")
    assert tools.answer("read_file", path="in") == "1\tone"


def test_an_answer_that_cannot_be_logged_is_not_given(project, tools):
    project.write("a", "classified")
    tools.log.mkdir()
    assert "could not be recorded" in tools.error("read_file", path="a")
