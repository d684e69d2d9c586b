"""The judge kind, with a fake agent under each built-in name."""

import json
import os
import shutil
import tempfile
import tomllib
from pathlib import Path

import anyio
import msgspec
import pytest

from eb_daemon.agent_runs.evaluation.lazy_pool import open_rule_pool
from eb_daemon.execution.executor import open_executor
from eb_daemon.kinds.base import Job
from eb_daemon.kinds.judge import KIND
from eb_daemon.kinds.judge.agents import BUILT_IN
from eb_daemon.kinds.judge.definition import Judge
from eb_daemon.model.check import Check
from eb_daemon.model.config import Config
from eb_daemon.model.project import Project
from tests.support.fake_agent import FakeAgent
from tests.support.strace import needs_strace


class Court:
    def __init__(self, folder):
        self.folder, self.root = folder, folder / "project"
        self.root.mkdir()
        self.agent = FakeAgent(folder / "bin", ("fake-agent", *BUILT_IN))
        # Nothing else is on this PATH, so no real agent can be started by mistake.
        for tool in filter(None, map(shutil.which, ("strace", "cat", "head", "sleep", "true"))):
            (folder / "bin" / os.path.basename(tool)).symlink_to(tool)
        self.environment = {"PATH": str(folder / "bin"), "HOME": str(folder)}

    def write(self, name, text=""):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def project(self, config):
        return Project(self.root, msgspec.convert(tomllib.loads(config), Config))

    def check(self, instructions="Look.", **fields):
        fields = {"schema_version": 1, "id": "j", "description": "It is good.", **fields}
        return Check(
            Judge(instructions=instructions, **fields), self.root / "j.yaml", "j.yaml", b""
        )

    def run(self, instructions="Look.", config=None, traced=False, resists=False, **fields):
        async def main(scratch):
            async with open_executor() as executor, open_rule_pool(executor.launcher) as rules:
                check = self.check(instructions, **fields)
                project = self.project(config or self.agent.config())
                output = self.folder / "checks/j"
                job = Job(
                    check, project, executor, rules, self.environment, output, scratch, 1e-3, traced
                )
                job.tracer_notes = ("resists strace",) if resists else ()
                return await KIND.run(job)

        outcome, self.trace = anyio.run(main, Path(tempfile.mkdtemp(dir=self.folder)))
        msgspec.json.encode(outcome)
        return outcome

    def call(self, config, **fields):
        self.outcome = self.run(config=config, **fields)
        assert self.outcome.status == "passed", self.outcome
        return self.agent.calls[-1]

    def seen(self):
        return {os.path.relpath(access.path, self.root) for access in self.trace.accesses}


@pytest.fixture
def court(tmp_path):
    return Court(tmp_path.resolve())


def test_a_failure_has_its_reason_place_prompt_and_details(court):
    court.write("a.md", "fine\nbad\n")
    outcome = court.run("@read a.md", court.agent.config('model = "m"'))
    assert (outcome.status, outcome.reason, outcome.exit_code) == ("failed", "a.md:2 is bad", 0)
    assert [(place.path, place.line) for place in outcome.locations] == [("a.md", 2)]
    assert "It is good." in outcome.prompt and "@read a.md" in outcome.prompt
    assert outcome.details == {
        "agent_type": "fake",
        "model": "m",
        "reasoning_effort": None,
        "timeout_seconds": 300,
        "raw_response_path": str(court.folder / "checks/j.stdout.txt"),
    }
    [call] = court.agent.calls
    assert (call["argv"], call["stdin"]) == (["--model", "m", outcome.prompt], "")
    assert call["cwd"] == call["environment"]["EVAL_BANANA_PROJECT_ROOT"] == str(court.root)
    assert call["environment"]["EVAL_BANANA_HARNESS_AGENT"] == "fake"
    assert call["environment"]["CI"] == call["environment"]["PYTHONUNBUFFERED"] == "1"


@pytest.mark.parametrize(
    ("agent", "line"),
    [
        (
            "codex",
            "exec --sandbox read-only --json --skip-git-repo-check --ephemeral --model gpt-5.6-sol "
            "-c model_reasoning_effort=high",
        ),
        (
            "claude",
            "-p --output-format stream-json --verbose --no-session-persistence --permission-mode "
            "dontAsk --strict-mcp-config --setting-sources user --tools Read,Grep,Glob",
        ),
        ("opencode", "run --format json"),
        ("pi", "--print --no-session --mode json --tools read,grep,find,ls"),
    ],
)
def test_built_in_agents_are_read_only_and_get_the_prompt_on_stdin(court, agent, line):
    call = court.call(f'harness = {{agent = "{agent}", tools = "agent"}}')
    assert (" ".join(call["argv"]), call["stdin"]) == (line, court.outcome.prompt)


def test_gemini_gets_a_policy_that_allows_only_reading(court):
    *flags, policy = court.call('harness.agent = "gemini"')["argv"]
    assert flags[-3:] == ["--approval-mode", "default", "--policy"]
    rules = tomllib.loads(Path(policy).read_text())["rule"]
    allowed = {rule["toolName"] for rule in rules if rule["decision"] == "allow"}
    assert (rules[0]["toolName"], rules[0]["decision"]) == ("*", "deny")
    assert allowed == {"read_file", "list_directory", "glob", "grep_search"}


def test_only_full_access_lifts_opencodes_limits(court):
    config = "harness = {agent = 'opencode', env.OPENCODE_PERMISSION = 'x', access = '%s'}"
    assert '"*":"deny"' in court.call(config % "read-only")["environment"]["OPENCODE_PERMISSION"]
    assert court.call(config % "full")["environment"]["OPENCODE_PERMISSION"] == '{"*":"allow"}'


@pytest.mark.parametrize("agent", ["codex", "claude", "gemini", "pi"])
def test_full_access_drops_the_read_only_flags(court, agent):
    call = court.call(f'harness = {{agent = "{agent}", access = "full"}}')
    assert not {"--tools", "--sandbox", "--policy"} & set(call["argv"])
    assert call["stdin"] == court.outcome.prompt


def test_grok_and_openhands_get_the_prompt_as_an_argument(court):
    assert court.call('harness = {agent = "grok", access = "full"}')["argv"] == [
        *("--always-approve", "--no-auto-update", "--model", "grok-4.5"),
        *("--reasoning-effort", "high", "-p", court.outcome.prompt),
    ]
    call = court.call('harness = {agent = "openhands", model = "m", access = "full"}')
    assert call["argv"] == [
        "--headless",
        "--json",
        "--override-with-envs",
        "-t",
        court.outcome.prompt,
    ]
    assert call["environment"]["LLM_MODEL"] == "m"


def test_a_table_overlays_our_line(court):
    config = (
        'harness = {agent = "codex", tools = "agent"}\n'
        '[agents.codex]\ndefault_model = ""\nreasoning_effort = "low"\n'
    )
    assert " ".join(court.call(config)["argv"]) == (
        "exec --sandbox read-only --json --skip-git-repo-check --ephemeral "
        "-c model_reasoning_effort=low"
    )
    call = court.call(config + 'prompt_position = "after_command"')
    assert call["argv"][:4] == ["exec", court.outcome.prompt, "--sandbox", "read-only"]
    assert call["stdin"] == ""


def test_the_checks_model_wins_and_variables_are_layered(court):
    court.environment["KEY"] = "secret"
    call = court.call(
        '[harness]\nagent = "claude"\nmodel = "m"\nreasoning_effort = "max"\nenv = {B = "ours"}\n'
        '[agents.claude]\nprovider_env = {A = "{env:KEY}/{env:UNSET}", B = "theirs"}',
        model="own",
    )
    assert call["argv"][-4:] == ["--model", "own", "--effort", "max"]
    values = [call["environment"][name] for name in ("ANTHROPIC_MODEL", "A", "B")]
    assert values == ["own", "secret/", "ours"]


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ('harness = {agent = "pi", model = "m"}\nagents.pi.model_flag = ""', "model_flag"),
        ('harness = {agent = "gemini", reasoning_effort = "low"}', "reasoning_effort_flag"),
        ('harness.agent = "x"\nagents.x.command = ["absent"]', "Install it"),
    ],
)
@pytest.mark.parametrize("traced", [False, True])
def test_an_agent_that_cannot_be_called_as_asked_is_an_error(court, config, words, traced):
    outcome = court.run(config=config, traced=traced)
    assert outcome.status == "error" and words in outcome.error_detail
    assert court.agent.calls == []


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("", "[harness] agent"),
        ('harness.agent = "cladue"', "Did you mean 'claude'?"),
        ('harness.agent = "x"\n[agents.x]', "needs a command"),
        ('harness.agent = "gemini"\nagents.gemini.mcp_config_flag = ["--mcp"]', "{mcp_config}"),
        ('harness.agent = "grok"', 'access = "full"'),
    ],
)
def test_a_missing_or_unknown_agent_is_an_obstacle(court, config, words):
    [problem] = KIND.config_errors(court.check(), court.project(config))
    assert problem.severity == "error" and words in problem.message


@pytest.mark.parametrize(
    ("instructions", "words"),
    [
        ("@say Rate limit reached\n@exit 1", "status 1: Rate limit reached"),
        ('@say {"score": 1}\n@shell echo Crashed >&2\n@exit 3', "status 3: Crashed"),
        ("@say I cannot tell.", "no valid JSON verdict"),
        ('@say {"type": "result", "subtype": "success", "is_error": true, "result": "401"}', "401"),
        ("@shell kill -KILL $PPID", "signal 9"),
    ],
)
def test_an_agent_that_fails_is_an_error_with_its_last_words(court, instructions, words):
    outcome = court.run(instructions)
    assert outcome.status == "error" and words in outcome.reason
    assert len(court.agent.calls) == 1


def test_an_agent_that_echoes_its_prompt_has_given_no_verdict(court):
    config = 'harness.agent = "x"\nagents.x.command = ["/bin/echo"]'
    assert court.run(config=config).status == "error"


def test_the_checks_time_limit_comes_before_the_harnesss(court):
    outcome = court.run("@shell sleep 600", timeout_seconds=0.2)
    assert (outcome.status, outcome.exit_code) == ("error", None)
    assert "timed out after 0.2 s" in outcome.reason
    outcome = court.run("@shell sleep 600", court.agent.config("timeout_seconds = 1"))
    assert "timed out after 1 s" in outcome.reason


def test_the_verdict_is_found_after_megabytes_and_the_output_is_bounded(court):
    outcome = court.run("@shell head -c 40000000 /dev/zero")
    assert outcome.status == "passed" and len(outcome.stdout) < 270_000


def test_half_a_character_in_a_reason_stays_sendable(court):
    assert court.run('@say {"score": 1, "reason": "\\ud800"}').reason == "\\ud800"


def test_a_verdict_depends_on_the_prompt_and_the_line_and_nothing_else(court):
    def key(config='harness.agent = "codex"', environment=None, **fields):
        check = court.check(**fields)
        return KIND.key_material(check), KIND.settings(
            check, court.project(config), environment or {}
        )

    harness = '[harness]\nagent = "codex"\n'
    assert key() == key(tags=("a",), timeout_seconds=5) == key(environment={"A": "b"})
    assert key() == key(harness + 'timeout_seconds = 5\nenv = {KEY = "{env:A}"}', {"A": "b"})
    others = [key(), key(instructions="x"), key(description="x"), key(model="x")]
    others += [key(harness + line) for line in ('access = "full"', 'reasoning_effort = "low"')]
    others += [key('harness.agent = "claude"'), key(votes=3), key(harness + 'tools = "agent"')]
    others += [key(harness + f'env.MODEL = "{model}"') for model in ("a", "b", "b-{env:A}")]
    others += [key(harness + '[agents.codex]\nprovider_env.MODEL = "c"')]
    assert len(set(map(msgspec.json.encode, others))) == len(others)


def test_the_stores_key_has_literal_variables_and_none_that_are_passed_on(court):
    def key(env):
        return KIND.shared_settings(court.check(), court.project(court.agent.config(env)))

    assert key("") == key('env.KEY = "{env:A}"') != key('env.MODEL = "a"') != key('env.MODEL = "b"')
    court.environment["A"] = "rotated"
    assert court.call(court.agent.config('env.KEY = "{env:A}"'))["environment"]["KEY"] == "rotated"


@pytest.mark.parametrize(
    ("words", "files"),
    [
        (["ask", "src", "--model", "it's"], ""),
        (["my prompt.md", "--rules=rules.txt"], "my prompt.md,rules.txt"),
        (["sh -c", "cat @rules.txt|judge 'my prompt.md'"], "my prompt.md,rules.txt"),
        (["ROOT/src/agent.py"], "src/agent.py,src/lib/__init__.py,src/lib/a.py,src/lib/b.py"),
        (["-m", "pkg"], "pkg/__main__.py"),
        ([".venv/bin/agent", "node_modules/agent", "../bin/fake-agent"], ""),
    ],
)
def test_the_projects_files_that_the_command_names_are_inputs(court, words, files):
    for name in ("my prompt.md", "rules.txt", "pkg/__main__.py", "src/lib/b.py", "src/unused.py"):
        court.write(name)
    for name in (
        ".venv/pyvenv.cfg",
        ".venv/bin/agent",
        "node_modules/agent",
        "src/lib/__init__.py",
    ):
        court.write(name)
    court.write("src/agent.py", "import os, lib.a")
    court.write("src/lib/a.py", "from . import b")
    flags = json.dumps(words).replace("ROOT", str(court.root))
    court.call(court.agent.config().replace("[harness]", f"shared_flags = {flags}\n[harness]"))
    assert ",".join(sorted(court.seen())) == files


def test_an_agent_with_its_own_tools_depends_on_its_instruction_files_too(court):
    court.write("GEMINI.md")
    court.write("CLAUDE.md")
    court.call('harness.agent = "gemini"', inputs=("src/**",))
    assert [part.path for call in court.trace.calls for part in call.files] == ["GEMINI.md"]


def test_with_strace_turned_off_the_trace_is_inexact_and_says_so(court):
    court.run(config=court.agent.config("[daemon]\nstrace = false"), traced=True)
    assert court.trace.inexact_because and "strace = true" in court.trace.remedy


@needs_strace
def test_a_folder_that_the_agent_opened_but_never_listed_is_no_input(court):
    court.write("synced/a")
    court.write("opened")
    court.run("@shell exec 3<synced 4<opened", traced=True)
    assert court.seen() == {"opened"}


@needs_strace
def test_inputs_are_the_project_files_that_the_agent_saw(court):
    for name in ("read", "sized", "d/f", ".git/index", ".git/HEAD", "../outside", "../target"):
        court.write(name)
    (court.root / "link").symlink_to("../target")
    orders = "@read read\n@stat sized\n@list d\n@read absent\n@read link\n@read ../outside\n"
    orders += "@shell cat .git/index .git/HEAD"
    court.run(orders, 'harness = {agent = "pi", tools = "agent"}', traced=True)
    assert court.seen() == {"read", "sized", "d", "absent", "link", ".git/HEAD"}
    court.run(orders, traced=True)  # An agent of the user's own may judge by what git says.
    assert ".git/index" in court.seen()
    assert not (court.trace.inexact_because or court.trace.variables or court.trace.writes)


@needs_strace
@pytest.mark.parametrize(
    ("home", "seen"), [("..", {"f", "home/notes"}), (".", {"f", "home/notes"}), ("home", {"f"})]
)
def test_the_agents_home_is_no_input_wherever_it_lies(court, home, seen):
    court.environment["HOME"] = str(court.root / home)
    court.run(f"@read f\n@read home/notes\n@read {home}/.codex/auth.json", traced=True)
    assert court.seen() == seen


@needs_strace
def test_an_agent_that_resists_strace_is_not_run_twice_and_goes_without_next_time(court):
    shutil.copy(shutil.which("true"), court.root / "sudo")
    (court.root / "sudo").chmod(0o4755)
    outcome = court.run("@shell ./sudo", traced=True)
    assert "without strace" in outcome.warnings[0]
    assert court.trace.tracer_notes and len(court.agent.calls) == 1
    outcome = court.run("@shell cat /proc/self/status", traced=True, resists=True)
    assert "TracerPid:\t0" in outcome.stdout and not outcome.warnings
    assert court.trace.tracer_notes and court.trace.inexact_because


@needs_strace
@pytest.mark.parametrize("access", ["read-only", "full"])
def test_a_commit_concerns_claude_only_when_it_can_run_git(court, access):
    config = f'harness = {{agent = "claude", access = "{access}"}}'
    court.run("@read .git/refs/heads/main", config, traced=True)
    told_of_git = "CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS" not in court.agent.calls[0]["environment"]
    assert bool(court.seen()) == told_of_git == (access == "full")
