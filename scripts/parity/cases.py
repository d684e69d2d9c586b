"""The projects and command lines that both programs are given."""

from scripts.parity.case import CONFIG, Case, Files, head, inline, judge, script

A = "eval_checks/a.yaml"
ONE = script("a")
MIXED = {
    **script("a", "print('fine')", "tags: [fast, docs]\n"),
    **script("b", "import sys\nprint('3 rows', file=sys.stderr)\nsys.exit(3)", "tags: [slow]\n"),
    **script("c", extra="tags: [fast]\n"),
}
SPREAD: Files = {
    "eval_checks/a.yaml": inline("top"),
    "eval_checks/a/b.yml": inline("nested"),
    "eval_checks/a-b/c.yaml": inline("dashed"),
    "eval_checks/.hidden.yaml": inline("hidden"),
    "eval_checks/build/x.yaml": inline("excluded_inside"),
    "eval_checks/notes.txt": "not a check",
    "pkg/eval_checks/d.yaml": inline("in_package"),
    "node_modules/x/eval_checks/e.yaml": inline("excluded"),
    "checks/f.yaml": inline("elsewhere"),
    ".eval-banana/eval_checks/g.yaml": inline("in_home"),
}
CONTEXT = """\
import json, os, sys
context = json.load(open(sys.argv[1]))
assert os.listdir(context.pop("output_dir")) == []
print(context, os.getcwd(), len(sys.argv), __name__, os.environ["SHADE"])"""
ARTIFACT = """\
import json, pathlib, sys
pathlib.Path(json.load(open(sys.argv[1]))["output_dir"], "made.txt").write_text("x")"""
EXTERNAL: Files = {
    A: f"{head('a')}script_path: tools/a.py\n",
    "eval_checks/tools/a.py": "import sys, near\nprint(__file__, sys.argv[0], sys.path[0], near.N)",
    "eval_checks/tools/near.py": "N = 7",
}
YES, NO = '{"score": 1, "reason": "Warm."}', '{"score": 0, "reason": "Curt, with a } in it."}'
OWN_AGENT = '[harness]\nagent = "own"\n[agents.own]\ncommand = ["own", "go"]\n'
FULL_AGENT = f"""{OWN_AGENT}shared_flags = ["--quiet"]
prompt_flag = "--ask"
prompt_position = "after_command"
model_flag = "-m"
model_env_vars = ["SEEN_MODEL"]
default_model = "small"
reasoning_effort = "low"
reasoning_effort_flag = ["--effort={{effort}}"]
provider_env = {{ SEEN_KEY = "key-{{env:SHADE}}" }}
[harness.env]
SEEN_EXTRA = "1"
"""
OWN = {CONFIG: OWN_AGENT}
COMMIT = "git init -q . && git add . && git commit -qm first"
JSON_RESULT = "run --result-out result.json --result-format json"
HALF = {CONFIG: "[core]\npass_threshold = 0.5\n"}
FULL_ACCESS = {"EVAL_BANANA_HARNESS_ACCESS": "full"}
TEAL = {"SHADE": "teal"}

SCRIPTS = [
    Case("one passing check", ONE),
    Case("passes and a failure", MIXED),
    Case("a failed assertion", script("a", "assert 1 == 2, 'one is not two'")),
    Case("a syntax error", script("a", "def (")),
    Case("ended by a signal", script("a", "import os\nos.kill(os.getpid(), 9)")),
    Case("context.json", script("a", CONTEXT), environment=TEAL),
    Case("an artifact", script("a", ARTIFACT)),
    Case("long output", script("a", "print('é123456789' * 500)")),
    Case("long error output", script("a", "import sys\nsys.exit('0123456789' * 500)")),
    Case("script_path", EXTERNAL),
    Case("a missing script_path", {A: f"{head('a')}script_path: gone.py\n"}),
    Case("an error under a threshold of 0", {A: EXTERNAL[A]}, "run --pass-threshold 0"),
    Case("ids that differ by case", {**ONE, "eval_checks/b.yaml": inline("A", "print(1)")}),
    Case("a very long id", {A: inline("x" * 300, "print(1)")}),
]
SELECTION = [
    Case("discovery", SPREAD),
    Case("list", SPREAD, "list"),
    Case("list by tag", MIXED, "list --tag slow --tag docs"),
    Case("list nothing", {}, "list"),
    Case("validate", SPREAD, "validate"),
    Case("validate nothing", {}, "validate"),
    Case("run nothing", {}),
    Case("one tag", MIXED, "run --tag fast"),
    Case("two tags", MIXED, "run --tag docs --tag slow"),
    Case("a tag that nothing has", MIXED, "run --tag none"),
    Case("one id", MIXED, "run --check-id b"),
    Case("an id and another's tag", MIXED, "run --check-id b --tag fast"),
    Case("an unknown id", MIXED, "run --check-id z"),
    Case("an id that begins with a dash", {A: inline("-a")}, "run --check-id -a"),
    Case("one id beside a broken file", {**ONE, "eval_checks/z.yaml": "["}, "run --check-id a"),
    Case("one id used twice", {**ONE, "eval_checks/z.yaml": inline("a")}, "run --check-id a"),
    Case("--check-dir", SPREAD, "run --check-dir checks"),
    Case(
        "--check-dir from below", {**SPREAD, CONFIG: ""}, "run --check-dir checks", start_in="pkg"
    ),
    Case("a missing --check-dir", ONE, "validate --check-dir gone"),
    Case("from a subfolder", {**SPREAD, CONFIG: ""}, start_in="pkg"),
    Case("--cwd", {**ONE, "pkg/eval_checks/b.yaml": inline("b")}, "run --cwd pkg"),
    Case("--no-project-config", {**SPREAD, CONFIG: "["}, "run --cwd pkg --no-project-config"),
    Case("from inside eval_checks", ONE, start_in="eval_checks"),
    Case("a linked folder", {**ONE, "x/b.yaml": inline("b")}, setup="ln -s ../x eval_checks/x"),
    Case(
        "a linked check file",
        {**ONE, "x/b.yaml": f"{head('b')}script_path: b.py\n", "x/b.py": "print(1)"},
        setup="ln -s ../x/b.yaml eval_checks/b.yaml",
    ),
]
CHECK_FILES = [
    Case("a byte-order mark and CRLF", {A: "\ufeff" + inline("a").replace("\n", "\r\n")}),
    Case("document marks", {A: f"---\n{inline('a')}...\n"}),
    Case("a merge key", {A: inline("a", extra="<<: {tags: [x], id: b}\n")}),
    Case("padded text", {A: inline('" a "').replace('About " a ".', '"  padded  "')}),
    Case("A dangling link", ONE, setup="ln -s gone eval_checks/b.yaml"),
    Case("Latin-1", {A: inline("a", "'é'").encode("latin-1")}),
    Case("an empty file", {A: ""}),
    Case("two documents", {A: f"{inline('a')}---\n{inline('b')}"}),
    Case("no schema_version", {A: inline("a").partition("\n")[2]}, "validate"),
    Case("schema_version 2", {A: inline("a").replace(": 1", ": 2")}, "validate"),
    Case("an id with a dot", {A: inline("a.b")}, "validate"),
    Case("an unknown field", script("a", extra="target_paths: [x]\n"), "list"),
    Case("both kinds of script", script("a", extra="script_path: a.py\n"), "validate"),
    Case("no script", {A: head("a")}, "validate"),
    Case("an empty script", {A: f"{head('a')}script: ''\n"}, "validate"),
    Case("blank instructions", {**OWN, A: f"{head('a', 'harness_judge')}instructions: ' '\n"}),
    Case("llm_judge", {A: f"{head('a', 'llm_judge')}instructions: x\n"}, "validate"),
    Case("an id used twice", {**ONE, "eval_checks/z.yaml": inline("a")}),
]
SETTINGS = [
    Case("a threshold in the file", {**MIXED, **HALF}),
    Case("a variable beats it", {**MIXED, **HALF}, environment={"EVAL_BANANA_PASS_THRESHOLD": "1"}),
    Case(
        "a flag beats both", MIXED, "run --pass-threshold .6", {"EVAL_BANANA_PASS_THRESHOLD": "1"}
    ),
    Case("a threshold just missed", MIXED, "run --pass-threshold 0.667"),
    Case("output_dir in the file", {**ONE, CONFIG: '[core]\noutput_dir = "out/x"\n'}),
    Case("output_dir in a variable", ONE, environment={"EVAL_BANANA_OUTPUT_DIR": "out"}),
    Case("--output-dir", {**SPREAD, CONFIG: ""}, "run --output-dir pkg", start_in="checks"),
    Case("--flat-output", MIXED, "run --output-dir {root}/out --flat-output"),
    Case("--flat-output, not empty", {**ONE, "out/x": ""}, "run --output-dir out --flat-output"),
    Case("--flat-output, a link", ONE, "run --output-dir o --flat-output", setup="ln -s gone o"),
    Case("--flat-output alone", ONE, "run --flat-output"),
    Case("one at a time", MIXED, "run --max-parallel-checks 1 --verbose"),
    Case("none at a time", ONE, "run --max-parallel-checks 0"),
    Case("a bad variable", ONE, environment={"EVAL_BANANA_MAX_PARALLEL_CHECKS": "many"}),
    Case("exclude_dirs", {**SPREAD, CONFIG: '[discovery]\nexclude_dirs = ["pkg"]\n'}),
    Case(
        "unused keys", {**ONE, CONFIG: "[core]\nllm_max_input_chars=9\n[harness]\nskills_dir='s'"}
    ),
    Case("unknown keys", {**ONE, CONFIG: "[core]\ncolour = 1\n[mine]\nx = 1\n"}),
    Case("an unknown [harness] key", {**ONE, CONFIG: "[harness]\nagnet = 'codex'\n"}),
    Case("[llm]", {**ONE, CONFIG: "[llm]\nmodel = 'x'\n"}),
    Case("a command as a string", {**ONE, CONFIG: "[agents.x]\ncommand = 'x -q'\n"}),
    Case("broken TOML", {**ONE, CONFIG: "[core\n"}),
    Case("an unknown flag", ONE, "run --check"),
    Case("init", {}, "init"),
    Case("init again", {CONFIG: ""}, "init"),
    Case("init --force", {CONFIG: "["}, "init --force"),
]
JUDGES = [
    Case("a judge passes", {**OWN, **judge(YES)}),
    Case("a judge fails", {**OWN, **judge(f"A draft: {YES}\nBut:\n```json\n{NO}\n```")}),
    Case("no verdict", {**OWN, **judge("Looks fine to me.")}),
    Case("a silent agent", {**OWN, **judge("")}),
    Case("a score of 2", {**OWN, **judge('{"score": 2, "reason": "Great."}')}),
    Case("a verdict, then exit 1", {**OWN, **judge(YES, 1)}),
    Case("a missing agent", {**judge(YES), CONFIG: OWN_AGENT.replace('["own"', '["gone"')}),
    Case("a slow agent", {**OWN, **judge(YES), "slow": ""}, "run --harness-timeout-seconds 1"),
    Case("every agent key", {CONFIG: FULL_AGENT, **judge(YES)}, JSON_RESULT, TEAL),
    Case(
        "model and effort by flag",
        {CONFIG: FULL_AGENT, **judge(YES)},
        "run --harness-model large --harness-reasoning-effort high",
        {
            **TEAL,
            "EVAL_BANANA_HARNESS_MODEL": "medium",
            "EVAL_BANANA_HARNESS_TIMEOUT_SECONDS": "77",
        },
    ),
    Case("the check's own model", {**OWN, **judge(YES, extra="model: mine\n")}),
    Case(
        "an effort with no flag for it", {**OWN, **judge(YES)}, "run --harness-reasoning-effort x"
    ),
    Case("no agent", judge(YES)),
    Case("no agent, in validate", judge(YES), "validate"),
    Case("an agent for validate", judge(YES), "validate --harness-agent claude"),
    Case("no agent, and no judge selected", {**judge(YES), **ONE}, "run --check-id a"),
    Case("the agent cleared", {**OWN, **judge(YES)}, environment={"EVAL_BANANA_HARNESS_AGENT": ""}),
    Case("an unknown agent", judge(YES), f"{JSON_RESULT} --harness-agent nobody"),
    *(
        Case(f"built-in {name}", judge(YES), f"run --harness-agent {name}")
        for name in ("claude", "codex", "gemini", "opencode", "pi")
    ),
    *(
        Case(f"built-in {name}", judge(YES), f"run --harness-agent {name}", environment=FULL_ACCESS)
        for name in ("grok", "openhands")
    ),
]
RESULT_DOCUMENTS = [
    Case("a result outside git", MIXED, JSON_RESULT),
    Case("a result in a clean tree", ONE, JSON_RESULT, setup=COMMIT),
    Case(
        "a result in a dirty tree",
        {**ONE, "staged": "1", "edited": "1"},
        JSON_RESULT,
        setup=rf"{COMMIT}; echo 2 >staged; git add staged; printf 'caf\351\r\n' >edited; : >new",
    ),
    Case(
        "a Markdown result with provenance",
        MIXED,
        "run --result-out a/result.md --provenance-attempt 7 --provenance-field k=a=b",
    ),
    Case("a result from a subfolder", {**SPREAD, CONFIG: ""}, JSON_RESULT, start_in="pkg"),
    Case("a result with no checks", HALF, JSON_RESULT),
    Case("a result with a broken config", {CONFIG: "["}, f"{JSON_RESULT} --pass-threshold 0.3"),
    Case("a result with a broken check", {A: "["}, "run --result-out result.md"),
    Case("a result with an unknown id", ONE, f"{JSON_RESULT} --check-id z"),
    Case("a result with no agent", judge(YES), JSON_RESULT),
    Case("bad provenance", ONE, f"{JSON_RESULT} --provenance-field =x"),
]


def _differs(row: str, statuses: tuple[int, int], files: Files, **more: str) -> Case:
    return Case(row, files, difference=row, statuses=statuses, environment={}, **more)


DIFFERENCES = [
    _differs("UTF-16", (1, 0), {A: inline("a").encode("utf-16")}),
    _differs("A bare `---` at the end", (1, 0), {A: f"{inline('a')}---\n"}),
    _differs("Scalars", (1, 0), {A: inline("007", extra="tags: fast\n")}),
    _differs("The same key twice", (0, 1), script("a", extra="script: exit(1)\n")),
    _differs("`a.YAML`", (0, 1), {**ONE, "eval_checks/b.YAML": inline("b", "exit(1)")}),
    _differs("Editors' files", (1, 0), {**ONE, "eval_checks/._a.yaml": b"\0\5\26\7"}),
    _differs("A linked git worktree", (1, 0), ONE, setup=f"{COMMIT} && git worktree add -q w"),
    _differs("Repeated `--check-id`", (0, 1), MIXED, command="run --check-id b --check-id a"),
    _differs(
        "A bare `.eval-banana/`", (1, 0), {**ONE, ".eval-banana/x": "", "s/x": ""}, start_in="s"
    ),
    _differs("A `--cwd` that is no folder", (0, 1), {**ONE, CONFIG: ""}, command="run --cwd gone"),
    _differs("An ill-typed setting", (0, 1), {**ONE, CONFIG: "[core]\npass_threshold = '0.5'\n"}),
    _differs("A threshold outside 0 to 1", (0, 1), ONE, command="run --pass-threshold=-1"),
    _differs("A mistyped key", (0, 1), {**ONE, CONFIG: "[core]\npass_treshold = 0.5\n"}),
    _differs("An empty path", (0, 1), {**ONE, CONFIG: "[core]\noutput_dir = ''\n"}),
    _differs("An unknown agent", (0, 1), judge(YES), command="validate --harness-agent nobody"),
    _differs("grok and openhands", (0, 1), judge(YES), command="run --harness-agent grok"),
    _differs(
        "A flag that lifts an agent's limits",
        (0, 1),
        {**judge(YES), CONFIG: "[agents.gemini]\nshared_flags = ['--yolo']\n"},
        command="run --harness-agent gemini",
    ),
    _differs("An unused agent with no `command`", (1, 0), {**ONE, CONFIG: "[agents.x]\n"}),
    _differs("Output that is not UTF-8", (1, 0), script("a", "import os\nos.write(1, b'\\xff')")),
    _differs('`"score": true`', (0, 1), {**OWN, **judge('{"score": true, "reason": "Yes."}')}),
]

CASES = [*SCRIPTS, *SELECTION, *CHECK_FILES, *SETTINGS, *JUDGES, *RESULT_DOCUMENTS, *DIFFERENCES]
