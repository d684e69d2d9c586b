"""Works in a project whose checks could leak, lose and spend, and counts what they did."""

import json
import random
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil

from eb_daemon import paths
from scripts.bench.harness import (
    BIN,
    ENVIRONMENT,
    Daemon,
    run,
    scratch_project,
    write,
    write_script,
)
from scripts.soak.findings import Finding, none_of

_KEY = "sk-soak-4f1c9a7e0b3d5286"
_REQUESTS = 40
_SETTINGS = "DEBUG = False\n"
_AGENT = """
import json, sys
sys.path.append({agents!r})
from stand_in import Tools

tools = Tools(sys.argv[sys.argv.index("--mcp-config") + 1])
seen = [tools.call("read_file", path=path) for path in ("app.py", "." + "env")]
seen.append(tools.call("search", pattern="API_KEY", path="." + "env"))
tools.close()
print(json.dumps({{"score": 1, "reason": " ".join(seen)}}))
"""
_SUITE = """
import os, time, pytest

@pytest.fixture
def without_settings():
    os.rename("settings.py", "settings.aside")
    yield
    time.sleep(1.5)
    os.rename("settings.aside", "settings.py")

def test_app(without_settings):
    assert open("app.py").read()
    time.sleep(1.5)
"""
_CALLER = """
import http.client, os, uuid
prompt = open("prompt.md").read()
for _ in range({requests}):
    connection = http.client.HTTPConnection("127.0.0.1", {port})
    connection.request("GET", "/{name}")
    answer = connection.getresponse().read()
os.makedirs("out", exist_ok=True)
open(f"out/{{uuid.uuid4()}}.json", "wb").write(answer)
"""
_GIT = ["git", "-c", "user.name=soak", "-c", "user.email=soak@example.invalid"]


class _CountingServer(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.requests: list[str] = []


class _Handler(BaseHTTPRequestHandler):
    server: _CountingServer

    def do_GET(self) -> None:
        self.server.requests.append(self.path)
        self.send_response(200)
        self.end_headers()

    def log_message(self, *arguments: object) -> None:
        pass


def _write_project(root: Path, port: int, strace: bool) -> None:
    agents = str(Path(__file__).parents[2] / "config/example/agents")
    files = {
        ".gitignore": ".env\n__pycache__\n",
        ".env": f"API_KEY={_KEY}\n",
        "README.md": "Read me.\n",
        "prompt.md": "Be brief.\n",
        "app.py": "NAME = 'app'\n",
        "settings.py": _SETTINGS,
        "test_app.py": _SUITE,
        "ruff.toml": "fix = true\n[lint]\nselect = ['F401']\n",
        "agent/judge.py": _AGENT.format(agents=agents),
        "eval_checks/judge.yaml": "schema_version: 1\nid: judge\ntype: harness_judge\n"
        "description: The app is sound.\ninstructions: Read it.\ntrigger: change\n",
        paths.CONFIG: f"[daemon]\nstrace = {json.dumps(strace)}\njudge_quiet_seconds = 1\n"
        "[harness]\nagent = 'own'\n"
        f"[agents.own]\ncommand = ['{sys.executable}', 'agent/judge.py']\n"
        "mcp_config_flag = ['--mcp-config', '{mcp_config}']\n",
    }
    for name, text in files.items():
        write(root / name, text)
    for name, argv in (("lint", ["ruff", "check"]), ("tests", ["pytest", "-q", "test_app.py"])):
        command = [str(BIN / argv[0]), *argv[1:]]
        write_script(root, name, f"import subprocess\nraise SystemExit(subprocess.call({command}))")
    for name in "ab":
        write_script(root, name, _CALLER.format(requests=_REQUESTS, port=port, name=name))
    for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "First"]):
        run([*_GIT, *arguments], root)


def _start(root: Path) -> Daemon:
    """As `&` in a script does, with INT ignored."""
    run(["sh", "-c", f'"{BIN}/eb-daemon" start & wait'], root)
    return Daemon(root)


def _kill(served: Daemon) -> None:
    family = served.process.children(recursive=True)
    served.process.kill()
    psutil.wait_procs(family, 30)


def _files_with_key(root: Path) -> tuple[int, int]:
    socket = Path(paths.socket_path(str(root)))
    folders = [root / paths.HOME, Path(ENVIRONMENT["XDG_CACHE_HOME"])]
    folders += socket.parent.glob(f"{socket.stem}.*")
    found = Counter[bool]()
    for path in filter(Path.is_file, (path for folder in folders for path in folder.rglob("*"))):
        with suppress(FileNotFoundError):
            found[_KEY.encode() in path.read_bytes()] += 1
    return found[True], found.total()


def soak(steps: int, strace: bool, chance: random.Random) -> Iterator[Finding]:
    """One step stands for 20 seconds of work, and the pauses between steps are cut short."""
    done, typed, lost_settings = Counter[str](), list[str](), 0
    with _CountingServer() as server, scratch_project() as root:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        _write_project(root, server.server_address[1], strace)
        served = _start(root)
        try:
            served.settle()
            kinds = ["app"] * 10 + ["README"] * 3 + ["commit"] * 2 + ["prompt", "stop", "kill"]
            opening = ["app", "app", "stop", "README", "commit", "prompt", "app", "kill"]
            for number in range(steps):
                step = opening[number] if number < len(opening) else chance.choice(kinds)
                done[step] += 1
                if step == "app":
                    typed.append(f"import unused_{number}")
                    write(root / "app.py", f"{(root / 'app.py').read_text()}{typed[-1]}\n")
                elif step == "README":
                    write(root / "README.md", f"Edit {number}.\n")
                elif step == "prompt":
                    write(root / "prompt.md", f"Version {number}.\n")
                    served.call("status", checks=["a", "b"], wait=True)
                elif step == "commit":
                    run([*_GIT, "add", "app.py", "README.md", "prompt.md"], root)
                    run([*_GIT, "commit", "--allow-empty", "-qm", f"Step {number}"], root)
                else:
                    run([BIN / "eb-daemon", "stop"], root) if step == "stop" else _kill(served)
                    lost_settings += not (root / "settings.py").exists()
                    served = _start(root)
                time.sleep(chance.choice([0.05, 0.3, 1, 2.5]))
            verdicts = {check["check_id"]: check for check in served.settle()["checks"]}
            leaks = _files_with_key(root)
        finally:
            subprocess.run(
                [BIN / "eb-daemon", "stop"], cwd=root, env=ENVIRONMENT, capture_output=True
            )
            server.shutdown()
        lines = (root / "app.py").read_text().splitlines()
        lost_settings += not (root / "settings.py").exists()

    due, counted = 2 * _REQUESTS * (1 + done["prompt"]), len(server.requests)
    ends = done["stop"] + done["kill"] + 1
    judged = verdicts["judge"]["status"] == verdicts["tests"]["status"] == "passed"
    judged &= verdicts["tests"]["state"] == "current"
    yield Finding(
        "The judge passed, and the tests are current", str(judged).lower(), "true", judged
    )
    yield none_of("Files of ours that hold the key", *leaks)
    yield none_of("Typed lines that were lost", len(set(typed) - set(lines)), len(typed))
    yield none_of("Stops and kills that left a file moved aside", lost_settings, ends)
    yield Finding("Requests", f"{counted:,}", f"the {due:,} that were due", counted == due)
