"""Judges rules in a folder through the real loader and a real worker, without a daemon."""

import json
import os
import shutil
from contextlib import contextmanager

from anyio.from_thread import start_blocking_portal

from eb_daemon.agent_runs.evaluation.lazy_pool import open_rule_pool
from eb_daemon.execution.executor import open_executor
from eb_daemon.kinds import DEFINITIONS, kind_of
from eb_daemon.kinds.base import Job
from eb_daemon.project.loader import Loader


def jsonl(*values):
    return "".join(json.dumps(value) + "\n" for value in values)


class Workbench:
    def __init__(self, root, portal, executor, rule_pool):
        self.root, self.portal, self.shared = root, portal, (executor, rule_pool)
        self.trace = None

    def clear(self):
        for entry in self.root.iterdir():
            shutil.rmtree(entry) if entry.is_dir() and not entry.is_symlink() else entry.unlink()

    def write(self, name, content, mode="wb"):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path, mode) as file:
            file.write(content if isinstance(content, bytes) else content.encode())
        return path

    def append(self, name, content):
        return self.write(name, content, "ab")

    def rule(self, type, id="rule", **fields):
        head = {"schema_version": 1, "id": id, "type": type, "description": "A rule."}
        lines = (f"{k}: {json.dumps(v, ensure_ascii=False)}\n" for k, v in (head | fields).items())
        self.write(f"eval_checks/{id}.yaml", "".join(lines))

    def load(self):
        return Loader(self.root, DEFINITIONS, environment={}).load(None)

    def start(self, id="rule", is_watched=False):
        """A future of the outcome and the trace."""
        project = self.load()
        assert not project.problems
        (check,) = (check for check in project.checks if check.id == id)
        job = Job(check, project, *self.shared, os.environ, self.root, self.root, None, True)
        job.is_watched = is_watched
        return self.portal.start_task_soon(kind_of(check).run, job)

    def outcome(self, id="rule", is_watched=False):
        outcome, self.trace = self.start(id, is_watched).result()
        json.dumps(outcome.details, allow_nan=False, ensure_ascii=False).encode()
        return outcome

    def judge(self, type, **fields):
        self.rule(type, **fields)
        return self.outcome()

    def judge_outputs(self, type, outputs, **fields):
        """Each output's failure, or `None`, as the output of a run."""
        self.write("runs.jsonl", jsonl(*({"output": output} for output in outputs)))
        details = self.judge(type, runs="runs.jsonl", **fields).details
        assert details["subjects"] == len(outputs)
        failures = {failure["line"]: failure for failure in details["failures"]}
        assert len(failures) == details["failed"]
        return [failures.get(line) for line in range(1, len(outputs) + 1)]

    def passes(self, type, outputs, **fields):
        return [failure is None for failure in self.judge_outputs(type, outputs, **fields)]


@contextmanager
def open_workbench(root):
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(open_executor()) as executor,
        portal.wrap_async_context_manager(open_rule_pool(executor.launcher)) as rule_pool,
    ):
        yield Workbench(root.resolve(), portal, executor, rule_pool)
