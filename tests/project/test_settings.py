"""How `config.toml`, variables and flags become a config."""

import re
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eb_daemon.extras import how_to_get
from eb_daemon.model.config import Agent, Config
from eb_daemon.project.settings import read_config
from eb_daemon.project.shapes import fields_of

REPOSITORY = Path(__file__).parents[2]
TABLES = {
    name: Agent if name == "agents" else f.annotation for name, f in fields_of(Config).items()
}


def read(text, environment=None, overrides=None):
    content = text.encode() if isinstance(text, str) else text
    return read_config(content, environment or {}, overrides or {})


def test_no_file_gives_the_defaults():
    assert read("") == (Config(), ())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_saved_on_windows_is_read(encoding):
    config, _ = read('[core]\r\noutput_dir = "é"\r\n'.encode(encoding))
    assert config.core.output_dir == "é"


@pytest.mark.parametrize(
    ("table", "key", "variable", "values"),
    [
        ("core", "output_dir", "OUTPUT_DIR", ("a", "b", "c")),
        ("core", "pass_threshold", "PASS_THRESHOLD", (0, 0.2, 0.3)),
        ("core", "max_parallel_checks", "MAX_PARALLEL_CHECKS", (1, 2, 3)),
        ("core", "llm_max_input_chars", "LLM_MAX_INPUT_CHARS", (1, 2, 3)),
        ("harness", "agent", "HARNESS_AGENT", ("a", "b", "c")),
        ("harness", "model", "HARNESS_MODEL", ("a", "b", "c")),
        ("harness", "reasoning_effort", "HARNESS_REASONING_EFFORT", ("a", "b", "c")),
        ("harness", "timeout_seconds", "HARNESS_TIMEOUT_SECONDS", (1, 2, 3)),
    ],
)
def test_a_flag_beats_a_variable_which_beats_the_file(table, key, variable, values):
    text = f"[{table}]\n{key} = {values[0]!r}"
    environment = {f"EVAL_BANANA_{variable}": str(values[1])}
    readings = (
        read(text),
        read(text, environment),
        read(text, environment, {(table, key): values[2]}),
    )
    assert tuple(getattr(getattr(config, table), key) for config, _ in readings) == values


def test_an_empty_variable_clears_the_agent_and_leaves_a_number_alone():
    environment = {"EVAL_BANANA_HARNESS_AGENT": "", "EVAL_BANANA_PASS_THRESHOLD": ""}
    config, _ = read("core.pass_threshold = 0.5\nharness.agent = 'pi'", environment)
    assert (config.harness.agent, config.core.pass_threshold) == (None, 0.5)


def test_a_bad_variable_or_flag_is_named():
    config, problems = read(
        "", {"EVAL_BANANA_MAX_PARALLEL_CHECKS": "many"}, {("core", "pass_threshold"): 80.0}
    )
    assert config is None
    assert [problem.message for problem in problems] == [
        'EVAL_BANANA_MAX_PARALLEL_CHECKS must be a whole number (at least 1), not "many".',
        "--pass-threshold must be a number (at least 0 and at most 1), not 80.0.",
    ]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("\n[core\n", 2, "Not valid TOML"),
        ("[core]\noutput_dir = '''x\n", 2, "Not valid TOML"),
        ("# é".encode("latin-1"), 1, "not UTF-8"),
        ("[core]\n\npass_threshold = '0.5'", 3, 'not "0.5"'),
        ("[core]\rpass_threshold =\xa01", 2, "U+00A0"),
        ("[core]\nmax_parallel_checks = true", 2, "whole number"),
        ("[core]\n[llm]\nmodel = 'x'", 2, "[harness] and [agents.*]"),
        ("[harness]\nskip = true", 2, "removed"),
        ("[harness]\nagnet = 'pi'", 2, "Did you mean `agent`?"),
        ("[harness]\n[harness.env]\nN = 1", 2, "strings"),
        ("[daemon]\npass_threshold = 1", 2, "belongs under [core]"),
        ("\ncore = 1", 2, "must be a table"),
        ("\nagents = 1", 2, "must be a table"),
        (
            '[agents.x]\ncommand = ["x"]\n[agents."a.b"]\ncommand = "pytest -q"',
            4,
            "a list of strings",
        ),
        ('[daemon]\npython = "a\\u0000"', 2, "zero character"),
        ("[core]\npass_treshold = 0.5", 2, "Did you mean `pass_threshold`?"),
        ("\n[deamon]", 2, "Did you mean `daemon`?"),
        ("\npass_threshold = 0.5", 2, "belongs under [core]"),
        ("[core]\npass_threshold = nan", 2, "`pass_threshold` must be"),
        ("[daemon]\ntimeout_seconds = inf", 2, "`timeout_seconds` must be"),
        ("[core]\noutput_dir = ''", 2, "`output_dir` must not be empty"),
        ("[daemon]\npython = ' '", 2, "`python` must not be empty"),
        ("[alerts]\ncommand = ['']", 2, "`command` must not be empty"),
        ("[agents.x]\ncommand = ['', 'a']", 2, "`command` must not be empty"),
        ("a = " + "[" * 5000, 1, "nested"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_fault_is_an_error_with_its_line(text, line, cause):
    config, (problem,) = read(text)
    assert config is None
    assert (problem.severity, problem.path) == ("error", ".eval-banana/config.toml")
    assert problem.line == line
    assert cause in problem.message


def test_an_empty_path_from_a_flag_is_an_error():
    config, (problem,) = read("", overrides={("core", "output_dir"): ""})
    assert (config, problem.message) == (None, "--output-dir must not be empty.")


def test_keys_that_eval_banana_overlooks_are_warnings():
    config, problems = read("[core]\ncolour = 1\n[mine]\n[harness]\nskills_dir = 'x'")
    assert config == Config()
    assert [(problem.severity, problem.line) for problem in problems] == [
        ("warning", 2),
        ("warning", 3),
    ]


def test_alert_urls_without_their_extra_are_a_warning(monkeypatch):
    text = "[alerts]\nurls = ['json://localhost/hook']"
    assert read(text)[1] == ()
    monkeypatch.setitem(sys.modules, "apprise", None)
    config, (problem,) = read(text)
    assert config.alerts.urls and (problem.severity, problem.line) == ("warning", 2)
    assert how_to_get("alerts") in problem.message


def test_the_annotated_config_shows_every_key_with_a_valid_value():
    template = (REPOSITORY / "config" / "config.toml").read_text()
    text = re.sub(r"(?m)^# (?=\w+ = |\[agents\.mine)", "", template)
    config, problems = read(text)
    assert problems == ()
    assert (config.core, config.discovery) == (Config().core, Config().discovery)
    keys = {key for table in TABLES.values() for key in fields_of(table)}
    assert keys - set(re.findall(r"(?m)^(\w+) = ", text)) == {"llm_max_input_chars"}


def test_the_manual_names_every_key():
    manual = (REPOSITORY / "docs" / "configuration.md").read_text()
    keys = [key for table in TABLES.values() for key in fields_of(table)]
    assert [key for key in keys if f"`{key}`" not in manual] == []


@settings(derandomize=True, deadline=None, max_examples=500)
@given(st.data())
def test_any_value_for_any_key_gives_a_config_or_an_error(data):
    name = data.draw(st.sampled_from(list(TABLES)))
    key = data.draw(st.sampled_from(list(fields_of(TABLES[name]))))
    values = ["1", "-1", "nan", "''", "[]", "[1]", "{a = 1}", "2024-01-01", "9" * 400, "9" * 5000]
    header = data.draw(st.sampled_from([name, f"{name}.x", f"[{name}]"]))
    config, problems = read(f"[{header}]\n{key} = {data.draw(st.sampled_from(values))}")
    assert (config is None) == any(problem.severity == "error" for problem in problems)
