"""Files that may hold secrets reach a judge's model only if git tracks or the check names them."""

import re

import pytest

from eb_daemon.calls.naming import named_paths
from tests.support.tools import Tools

SECRET = "classified"


def write(project, *names):
    for name in names:
        project.write(name, f"{SECRET} {name}\n")


def commit(project, *paths):
    project.git("add", "-f", *paths)
    project.git("commit", "-m", "A change")


def served(tools, *names):
    """Those that can be read. Every tool must agree, by the file's path and by its folders'."""
    found = []
    for name in names:
        text, is_error = tools.respond("read_file", {"path": name})
        assert ("is withheld" in text) == is_error == (SECRET not in text), text
        assert tools.respond("search", {"path": name, "pattern": "."})[1] == is_error, name
        parts = name.split("/")
        for path in ("/".join(parts[:n]) or "." for n in range(len(parts))) if is_error else ():
            lines = tools.respond("search", {"path": path, "pattern": SECRET})[0].split("\n")
            assert not any(line.startswith(f"{name}:") for line in lines), path
            listed = tools.respond("list_files", {"path": path, "glob": "**"})[0].split("\n")
            assert name not in listed or (tools.root / name).is_symlink(), path
        found += [] if is_error else [name]
    return found


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("Is .env complete?", ".env"),
        ("See **.env**, (./a/.env.local) and @b.txt:12.", ".env a/.env.local b.txt"),
        ("Compare .env.example with os.environ.", ".env.example os.environ"),
        ("No secrets are in the build.", ""),
        ("Read build/, `out` and the dist folder.", "build dist out"),
        ('Read "my notes/a b.md"', "b.md my notes/a b.md notes/a"),
        ("See /p/logs/a.log, /etc/passwd and ../.env", "logs/a.log"),
        ("Look at ., ./, `.`, /p, /, **, *, .*, *.json and **/*.", ""),
        ("Each of `out/*.{a,b}` is fine", "out/*.a out/*.b out/*.{a"),
    ],
)
def test_only_a_real_mention_names_a_path(text, named):
    assert " ".join(named_paths("/p", text, ())) == named


@pytest.mark.parametrize(
    ("text", "inputs", "names"),
    [
        ("Compare .env.example with os.environ.", ("**", ".", "*", "**/*.json", ".*"), ""),
        ("Read .env.", (), ".env"),
        ("Read out/a.json.", (), "out/a.json"),
        ("Read out/.", (), "out/a.json out/deep/b.json out/.env"),
        ("", ("out/**/*.json",), "out/a.json out/deep/b.json"),
        ("", ("**/.env",), ".env out/.env"),
    ],
)
def test_what_the_check_names_is_served(project, text, inputs, names):
    files = (".env", "out/a.json", "out/deep/b.json", "out/.env", "outer/a.json")
    write(project, *files)
    project.write(".gitignore", "out*/\n")
    tools = Tools(project, text=text, inputs=inputs)
    assert served(tools, *files) == names.split()
    listed, is_error = tools.respond("list_files", {"path": "out", "glob": "*.json"})
    assert is_error == ("out/" not in names)
    assert re.findall(r"\S+json", listed) == re.findall(r"\S+json", names)


@pytest.mark.parametrize("has_git", [True, False])
def test_an_env_file_is_withheld_unless_git_tracks_it(project, tools, has_git):
    files = (".env", ".ENV.local", "a/b/.envrc", ".envs/prod/db", ".env.example", "a.env")
    write(project, *files)
    project.write(".gitignore", "!.env\n")
    if has_git:
        project.git("init")
        project.git("add", ".env.example")
    assert served(tools, *files) == [*([".env.example"] if has_git else []), "a.env"]
    assert "the check has to name `.env`" in tools.error("read_file", path=".env")
    assert "does not exist" in tools.error("read_file", path=".env.absent")


def test_all_of_gits_ways_to_ignore_count_and_a_tracked_file_is_served(project):
    """The project is the folder `app` of its repository."""
    project.git("init")
    project.git("config", "core.ignoreCase", "true")
    project.write(".gitignore", "*.top\n/app/build/\n")
    project.write(".git/info/exclude", "*.info\n")
    project.write("../.gitconfig", "[include]\npath = more\n")
    project.write("../more", "[core]\nexcludesFile = ~/ignored\n")
    project.write("../ignored", "*.user\n")
    project.write("app/src/.gitignore", "*.near\n!back.top\n")
    kept = ["a.near", "src/back.top", "tracked.top", "build/tracked", "inner/tracked.top"]
    withheld = ["a.top", "A.TOP", "a.info", "a.user", "src/a.near", "build/a", "build/clone/a"]
    withheld += ["inner/a.top", "inner/a.own", "inner/.env"]
    write(project, *(f"app/{name}" for name in kept + withheld))
    project.git("add", "-f", "app/tracked.top", "app/build/tracked")
    for clone, file in {"app/inner": "tracked.top", "app/build/clone": "a"}.items():
        project.git("init", clone)
        project.git("-C", clone, "add", file)
    project.write("app/inner/.git/info/exclude", "*.own\n")
    tools = Tools(project, "app")
    assert served(tools, *kept, *withheld) == kept
    assert tools.answer("list_files", glob="**").split() == sorted([*kept, "src/.gitignore"])


def test_a_project_that_its_repository_ignores_whole_can_be_judged(project):
    project.git("init")
    project.write(".gitignore", "*\n")
    write(project, "app/a.py", "app/.env")
    assert served(Tools(project, "app"), "a.py", ".env") == ["a.py"]


def test_a_link_is_no_way_round(project):
    write(project, ".env", "keys/a", ".eval-banana/config.toml", "plain")
    project.write(".gitignore", "keys/\n")
    links = {"l1": ".env", "l2": "keys", "l3": ".eval-banana", ".env.dev": "plain", "l4": "plain"}
    for name, target in links.items():
        (project.root / name).symlink_to(target)
    names = ("l1", "l2/a", "l3/config.toml", ".env.dev", "l4")
    assert served(Tools(project, text="`l1`, l2/ and l3/"), *names) == ["l4"]
    assert served(Tools(project, text=".env and keys/"), *names) == ["l1", "l2/a", "l4"]


def test_nothing_of_ours_is_served_though_it_is_named_and_tracked(project):
    files = (".eval-banana/config.toml", "a/.eval-banana/runs/r.jsonl", "b/.Eval-Banana/x")
    write(project, *files)
    project.git("init")
    commit(project, ".")
    assert served(Tools(project, text=" ".join(files), inputs=files), *files) == []


@pytest.mark.parametrize("folder", ["", "app/"])
def test_git_shows_no_line_of_a_withheld_file(project, folder):
    config, env, code = (folder + name for name in (".eval-banana/config.toml", ".env", "a.py"))
    project.git("init", "-b", "main")
    write(project, config, env, f"{folder}conf/a.key")
    project.write(code, "first\n")
    commit(project, ".")
    blob, tree = (project.git("rev-parse", f"HEAD:{p}").strip() for p in (config, folder))
    project.git("mv", env, f"{folder}moved")
    project.git("rm", "--cached", f"{folder}conf/a.key")
    project.write(f"{folder}conf/.gitignore", "*.key\n")
    project.write(f"{folder}moved", "")
    commit(project, f"{folder}moved", f"{folder}conf/.gitignore")
    project.git("checkout", "-b", "side")
    for branch in ("main", "side"):
        project.write(config, f"{SECRET} {branch} {'old' if branch == 'main' else 'new'}\n")
        commit(project, config)
        project.git("checkout", "main")
    project.git("merge", "--no-commit", "-s", "ours", "side")
    project.write(config, f"{SECRET} merged\n")
    commit(project, config)
    project.write(config, f"{SECRET} edited \n")
    project.write(code, "second\n")
    tools = Tools(project, folder, text=".eval-banana/config.toml")
    for args, words in {
        "diff": "+second",
        "diff --word-diff -U0 HEAD~3": "second",
        "diff --check": "[Withheld: 1 file, such as .eval-banana/config.toml.",
        "diff -- .eval-banana": "Withheld",
        "show": "ithheld",
        "show HEAD~1": "A change",
        "show HEAD~3 HEAD:a.py": "+first",
        "log -p --first-parent --graph --format=%s --no-prefix": "+first",
        "log -pm --all": "+first",
        "log -p -2 -- .": "ithheld",
        f"log -S{SECRET} --format=%s -- .eval-banana/": "Withheld",
        "log -p --follow -- .env": "is withheld",
        "show HEAD:.eval-banana/config.toml": "is withheld",
        "show :conf/../.eval-banana/config.toml": "is withheld",
        "show HEAD~3:.env": "is withheld",
        "diff HEAD:a.py HEAD~3:conf/a.key": "is withheld",
        "diff HEAD:conf HEAD~3:conf": "is no file",
        f"diff HEAD:a.py..{blob}": "is no file",
        f"show {blob[:7]}": "is no commit",
        f"diff {blob}..{blob}": "is no commit",
        f"show {tree}:.env": "is no commit",
    }.items():
        answer = tools.respond("git", {"args": args.split()})[0]
        assert words in answer and SECRET not in answer, (args, answer)
    assert "Withheld" not in tools.git("log", "--stat") + tools.git("diff", "a.py")
    assert SECRET in Tools(project, folder, text="Was .env there?").git("show", "HEAD~3:.env")
