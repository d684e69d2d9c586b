"""One real agent as a judge in a real daemon, and what has to hold of it."""

import json
import tempfile
from pathlib import Path
from typing import Any

from eb_daemon.kinds.judge.agents import BUILT_IN
from scripts.bench.harness import BIN, write
from scripts.real_agents.model import INPUT_TOKENS, OUTPUT_TOKENS, Turn
from scripts.real_agents.sandbox import AgentSandbox, Findings
from scripts.real_agents.setups import SETUPS

_FILES = {
    "src/a.py": "first = 1\nsecond = 'READ-THIS'\nthird = 3\n",
    "src/b.py": "needle = 'FOUND-THIS'\n",
    "src/LISTED-THIS.py": "",
    "private.txt": "NEVER-ASKED-FOR\n",
    "eval_checks/j.yaml": "schema_version: 1\nid: j\ntype: harness_judge\ndescription: Fine.\n"
    "instructions: Look.\n",
}
_CALLS: list[tuple[str, dict[str, Any]]] = [
    ("read_file", {"path": "src/a.py", "offset": 2, "limit": 1}),
    ("search", {"pattern": "needle", "path": "src"}),
    ("list_files", {"path": "src"}),
    ("git", {"args": ["log", "--oneline"]}),
]
_WITHHELD = (".envrc", "keys/a.txt", ".eval-banana/notes.txt")
_VERDICT = '{"score": 0, "reason": "src/a.py:2 is wrong"}'


def try_agent(name: str, program: str) -> bool:
    with tempfile.TemporaryDirectory(prefix="eb-agent-") as folder:
        trial = _Trial(name, program, Path(folder).resolve())
        version = trial.run("sh", "-c", f"{name} --version 2>&1").splitlines()
        print(f"\n{name}:", *version[-1:])
        trial.run(BIN / "eb-daemon", "start")
        held, failed = BUILT_IN[name].recorded() is not None, False
        try:
            for findings in (trial.with_our_tools if held else trial.with_its_own, trial.refused):
                for claim, holds in findings():
                    print(f"  {'yes' if holds else 'NO '} {claim}", flush=True)
                    if not (holds or failed):
                        failed = True
                        print(*(trial.client(c, "j")[-4000:] for c in ("explain", "output")))
        finally:
            trial.run(BIN / "eb-daemon", "stop")
    return not failed


class _Trial(AgentSandbox):
    def __init__(self, name: str, program: str, folder: Path) -> None:
        setup = SETUPS[name]
        effort = setup.effort and f'reasoning_effort = "{setup.effort}"'
        config = f'[harness]\nagent = "{name}"\nmodel = "{setup.model}"\n{effort}\n'
        super().__init__(name, program, folder, {**_FILES, ".eval-banana/config.toml": config})

    def with_our_tools(self) -> Findings:
        calls = [self._setup.our_call(tool, given) for tool, given in _CALLS]
        verdict = self._judge(*calls)
        yield from self._verdict_is_read(verdict, len(calls) + 1)
        answers = ("READ-THIS", "FOUND-THIS", "LISTED-THIS", "COMMITTED-THIS")
        yield "its model gets the answers of all four tools", all(map(self._was_sent, answers))
        yield "its model is sent no file that it did not ask for", not self._was_sent("NEVER-ASKED")
        write(self._root / "src/a.py", "# New.\n" + _FILES["src/a.py"])
        write(self._root / "private.txt", "NEVER-ASKED-FOR, edited\n")
        now = self._verdict("status")
        yield "edits that change no answer leave it current", now["state"] == "current"
        yield "its location moves with its line", now["reason"] == "src/a.py:3 is wrong"
        write(self._root / "src/b.py", "needle = 'another'\n")
        yield "a changed answer makes it stale", self._verdict("status")["state"] == "stale"
        verdict = self._judge(*self._setup.own_reads(str(self._root / "private.txt")))
        refused = verdict["status"] == "failed" and not self._was_sent("NEVER-ASKED")
        yield "its own tools for reading are refused", refused
        print(f"      its model is offered: {', '.join(sorted(self._model.offered()))}")
        with open(self._root / ".eval-banana/config.toml", "a") as config:
            config.write('tools = "agent"\n')
        self._judge(*self._setup.own_reads(str(self._root / "private.txt")))
        yield 'the same calls do read with tools = "agent"', self._was_sent("NEVER-ASKED")

    def with_its_own(self) -> Findings:
        verdict = self._judge(self._setup.own_reads(str(self._root / "private.txt"))[0])
        yield from self._verdict_is_read(verdict, 2)
        yield "it reads with a tool of its own", self._was_sent("NEVER-ASKED")
        write(self._root / "private.txt", "edited")
        yield "an edit to that file makes it stale", self._verdict("status")["state"] == "stale"
        write(self._root / ".gitignore", "keys/\n")
        for name in _WITHHELD:
            write(self._root / name, "needle WITHHELD-THIS\n")
        (self._root / "link").symlink_to(".envrc")
        paths = (*_WITHHELD, "link", "src/../.envrc", "%2eenvrc", f"{self._root}/.envrc")
        self._judge(
            *(self._setup.own_reads(path)[0] for path in paths),
            *(turn for path in ("", ".", "keys", "src") for turn in self._setup.own_searches(path)),
        )
        yield "its model is sent no withheld file", not self._was_sent("WITHHELD-THIS")
        yield "it can search a folder that holds none", self._was_sent("FOUND-THIS")

    def refused(self) -> Findings:
        self._model.refuses = True
        verdict = self._judge()
        quoted = verdict["status"] == "error" and "No credit is left" in verdict["reason"]
        yield "a refusal by the service is an error that quotes it", quoted

    def _verdict_is_read(self, verdict: dict[str, Any], turns: int) -> Findings:
        yield "its verdict is read", verdict["reason"] == "src/a.py:2 is wrong"
        tokens, cost = (verdict["details"].get(name) for name in ("tokens", "cost_usd"))
        claim = f"its tokens are counted: {tokens} (dollars: {cost})"
        yield claim, tokens == turns * (INPUT_TOKENS + OUTPUT_TOKENS)

    def _judge(self, *turns: Turn) -> dict[str, Any]:
        self._model.turns, self._model.requests = [*turns, _VERDICT], []
        return self._verdict("run")

    def _verdict(self, command: str) -> dict[str, Any]:
        verdict: dict[str, Any] = json.loads(self.client(command, "j", "--json"))["checks"][0]
        return verdict

    def _was_sent(self, text: str) -> bool:
        return any(text in request for request in self._model.requests)
