"""The config's secrets are masked in all that we write."""

import json
import tomllib
from pathlib import Path

import msgspec
import pytest
import structlog

from eb_daemon.daemon.logs import configure_logs, mask_logs
from eb_daemon.model.config import Config
from eb_daemon.model.project import Project
from eb_daemon.model.secrets import Secrets
from eb_daemon.project.settings import read_config
from tests.support.checkouts import judge
from tests.support.daemon import eventually
from tests.support.fake_agent import FakeAgent
from tests.support.strace import needs_strace

KEY = "sk-0123456789abcdefghij"
AWKWARD = 'pä"ss\\wo/rd and more'
CONFIG = f"""
[harness.env]
A = "{KEY}"
B = {json.dumps(AWKWARD)}
DB_PASSWORD = "hunter2"
DEBUG = "1"
COLOUR = "true"
REGION = "eu-west"
LIMIT = "100000000"
TOOLS = "/usr/bin"
EMPTY = ""
[agents.unused]
provider_env = {{C = "Bearer {{env:TOKEN}}", D = "{{env:UNSET}}"}}
[alerts]
urls = ["json://me:swordfish@example.invalid/T0ken9876?to=all"]
command = ["notifier-program", "--verbose", "--key=a1b2c3d4e5"]
"""


def secrets():
    config = msgspec.convert(tomllib.loads(CONFIG), Config)
    return Secrets.of(Project(Path("/absent"), config), {"TOKEN": "from-environment"})


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        (f"a={KEY}, b={KEY}", "a=***, b=***"),
        ("hunter2 and from-environment", "*** and ***"),
        (AWKWARD, "***"),
        (repr(AWKWARD), "'***'"),
        (json.dumps(AWKWARD), '"***"'),
        (json.dumps(AWKWARD, ensure_ascii=False).replace("/", "\\/"), '"***"'),
        (json.dumps(json.dumps(AWKWARD)), '"\\"***\\""'),
        ("json://me:swordfish@example.invalid/T0ken9876?to=all", "***"),
        ("404 for /T0ken9876, as swordfish, a1b2c3d4e5", "404 for /***, as ***, ***"),
        (f"{KEY[:14]}…", "***…"),
        (
            f"{KEY[:10]}\n[... 3 bytes left out ...]\n{KEY[13:]}",
            "***\n[... 3 bytes left out ...]\n***",
        ),
        ("1 true eu-west 100000000 /usr/bin/git Bearer sk-01234x", None),
        ("notifier-program --verbose example.invalid", None),
    ],
)
def test_values_are_masked_in_every_form_and_trivial_ones_are_not(text, masked):
    assert secrets().mask(text) == (masked or text)


def test_without_secrets_nothing_is_copied():
    value = {"a": [KEY]}
    assert Secrets.of(Project(Path("/"), Config()), {}).mask(value) is value


@pytest.mark.parametrize(
    "line",
    [
        'alerts = "KEY"',
        'alerts.urls = "KEY"',
        'alerts.urls = [["KEY"]]',
        'alerts.command = "notify KEY"',
        'harness.env = "A=KEY"',
        'agents.a.provider_env = "A=KEY"',
    ],
)
def test_a_mistake_in_the_config_is_told_without_its_value(line):
    _, problems = read_config(line.replace("KEY", KEY).encode(), {}, {})
    assert "must be" in problems[0].message and "sk-" not in repr(problems)


def test_a_problem_that_quotes_a_check_file_is_masked(project):
    project.config(f'harness.env.A = "{KEY}"')
    project.script("a", "pass", trigger=KEY)
    said = project.cli("eb", "validate").stderr
    assert "***" in said and KEY not in said


def test_a_verdict_that_is_older_than_the_secret_is_masked_in_the_live_report(project):
    project.script("a", f"print({KEY[:5]!r} + {KEY[5:]!r})")
    project.start().status()
    files = [
        project.root / ".eval-banana/results/live" / n for n in ("report.json", "checks/a.json")
    ]
    eventually(lambda: all(file.exists() and KEY in file.read_text() for file in files))
    project.config(f'harness.env.A = "{KEY}"')
    eventually(lambda: all("***" in file.read_text() for file in files))


def test_the_log_is_masked_with_its_tracebacks(tmp_path):
    configure_logs(str(tmp_path / "log"))
    try:
        mask_logs(secrets)
        structlog.get_logger().error("crashed", why=KEY, exc_info=ValueError(AWKWARD))
    finally:
        structlog.reset_defaults()
    line = json.loads((tmp_path / "log").read_text())
    assert (line["why"], line["exception"]) == ("***", "ValueError: ***")


@pytest.mark.parametrize("strace", ["false", pytest.param("true", marks=needs_strace)])
def test_no_file_that_we_write_holds_one(project, tmp_path, strace):
    """Every kind of check quotes the key, a judge searches for it, and an alert fails with it."""
    project.env |= {"TEAM_KEY": KEY, "EVAL_BANANA_CACHE_URL": f"file://{tmp_path}/written/team"}
    project.env |= {"EVAL_BANANA_CACHE_WRITE": "1", "XDG_CACHE_HOME": f"{tmp_path}/written/cache"}
    alert = json.dumps(["sh", "-c", f"cat >{tmp_path}/written/alert; echo $TEAM_KEY >&2; exit 1"])
    rest = f"[daemon]\nstrace = {strace}\n[alerts]\ncommand = {alert}"
    config = FakeAgent(tmp_path / "agent").config(rest, tools=True)
    project.config(config.replace("[harness]", 'provider_env = {K = "{env:TEAM_KEY}"}\n[harness]'))
    project.script("script", "import os\nprint(key := os.environ['TEAM_KEY'])\nassert not key, key")
    says = r"""@shell printf '{"score": 0, "reason": "Has %s"}' $K; echo $K >&2"""
    judge(project, instructions=f'@call search {{"pattern": "{KEY}"}}\n{says}\n@exit 0')
    project.check("rule", type="regex", agent="a", pattern="^fine$")
    (tmp_path / "written").mkdir()
    daemon = project.start()
    daemon.call("submit", run={"agent": "a", "output": f"It is {KEY}"})
    status = daemon.call("run", stale=True)
    assert [(v["status"], "***" in v["reason"]) for v in status["checks"]] == [("failed", True)] * 3
    [problem] = eventually(lambda: daemon.status(wait=False)["problems"])
    assert problem["message"].endswith("retried: ***")
    project.cli("eb-daemon", "stop")
    exports = ("--junit", "../written/junit.xml", "--result-out", "../written/result.md")
    done = project.cli("eb", "run", *exports)
    assert "***" in done.stdout and KEY not in done.stdout + done.stderr
    written = [*(tmp_path / "written").rglob("*"), *project.root.glob(".eval-banana/*/**/*")]
    assert {"incidents.json", "daemon.log", "junit.xml", "alert"} <= {path.name for path in written}
    holding = [path for path in written if path.is_file() and KEY.encode() in path.read_bytes()]
    assert [path.suffix for path in holding] == [".jsonl"]  # The run, as it was submitted.


@pytest.mark.parametrize("place", [".env", "api/.env.staging", "the environment"])
def test_a_key_that_a_script_loads_and_prints_is_in_no_file_of_ours(project, place):
    key = "sk-made-up-9f8e7d6c5b4a"
    if place == "the environment":
        project.env["MODEL_API_KEY"] = key
        loads = "os.environ['MODEL_API_KEY']"
    else:
        project.write(place, f'\ufeffexport MODEL_API_KEY="{key}"\r\nDB_PASSWORD=postgres\r\n')
        loads = f"open({place!r}).read().split(chr(34))[1]"
    project.script("c", f"import os\nraise SystemExit('postgres refused ' + {loads})")
    assert project.start().verdict("c")["reason"] == "postgres refused ***"
    ours = [path for path in (project.root / ".eval-banana").rglob("*") if path.is_file()]
    assert ours and not [path for path in ours if key.encode() in path.read_bytes()]
