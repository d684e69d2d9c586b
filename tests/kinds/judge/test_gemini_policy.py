"""gemini's own tools get the files that ours would serve."""

import json
import tomllib

import re2

from eb_daemon.calls.gate import Gate
from eb_daemon.calls.view import View
from eb_daemon.kinds.judge.agents.gemini_policy import policy


def test_it_reads_and_searches_only_what_is_served(project):
    project.write(".gitignore", "*.key\nout/\n__pycache__/\n")
    files = (".env", "a/b/(é).key", "a/c/d.py", "a/c/__pycache__/d.pyc", "out/named", "out/other")
    long = f"{'x' * 250}/{'y' * 250}.key"
    for name in (*files, long, *(f"many/{n}.key" for n in range(200))):
        project.write(name, "")
    for name, target in {"bad": ".env", "good": "a/c/d.py", "folder": "a"}.items():
        (project.root / name).symlink_to(target)
    root = str(project.root)
    rules = tomllib.loads(policy(Gate(View(root, f"{root}/results"), {}, ("out/named",))))["rule"]

    assert max(len(rule.get("argsPattern", "")) for rule in rules) <= 2048

    def allows(tool, **arguments):
        text = json.dumps(arguments, ensure_ascii=False, separators=(",", ":"))
        matching = [
            rule
            for rule in rules
            if rule["toolName"] in ("*", tool) and re2.search(rule.get("argsPattern", ""), text)
        ]
        return max(matching, key=lambda rule: rule["priority"])["decision"] == "allow"

    served = ["a/c/d.py", "./a/c/d.py", f"{root}/a/c/d.py", "good", "out/named", "absent"]
    withheld = [".env", "./.ENV", f"{root}/.env", "a/../.env", "@.env", "%2eenv", "a//b/(é).key"]
    withheld += ["a/b/(é).key", "bad", "folder/b/(é).key", "out/other", ".eval-banana/config.toml"]
    withheld += [long, "many/0.key", "many/99.key", "/etc/passwd", "../x", f"file://{root}/.env"]
    assert [p for p in served + withheld if allows("read_file", file_path=p)] == served
    served += ["a/c", "a/c/", f"{root}/a/c"]
    withheld += ["", ".", "./", root, f"{root}/", "a", "a/", "a/b", "a/c/..", "out", "folder"]
    assert [p for p in served + withheld if allows("grep_search", dir_path=p)] == served
    assert not allows("grep_search", pattern="x", more={"dir_path": "a/c"})
    others = ("grep_search", "read_many_files", "write_file", "glob", "list_directory")
    assert list(filter(allows, others)) == ["glob", "list_directory"]
