"""The `harness_judge` kind: a coding agent looks at the project and gives the verdict."""

from collections.abc import Iterator, Mapping

from eb_daemon.kinds.judge.agents import BadAgent, agent_line
from eb_daemon.kinds.judge.definition import Judge, judge_of
from eb_daemon.kinds.kind import Job, Kind
from eb_daemon.locate import CONFIG
from eb_daemon.model.check import Check
from eb_daemon.model.outcome import Outcome
from eb_daemon.model.problem import Problem
from eb_daemon.model.project import Project
from eb_daemon.model.trace import Trace


class JudgeKind(Kind):
    definition = Judge
    pool = "judges"

    def essence(self, check: Check) -> object:
        # A verdict was paid for. Comments, tags and the file's place must not cost another.
        judge = judge_of(check)
        return judge.description, judge.instructions, judge.inputs

    def settings(self, check: Check, project: Project, environment: Mapping[str, str]) -> object:
        try:
            line = agent_line(project.config, judge_of(check).model)
        except BadAgent as fault:
            return str(fault)
        return line.argv("", ""), line.model, line.effort, line.permissions

    def obstacles(self, check: Check, project: Project) -> Iterator[Problem]:
        try:
            agent_line(project.config, None)
        except BadAgent as fault:
            yield Problem("error", str(fault), CONFIG)

    async def run(self, job: Job) -> tuple[Outcome, Trace]:
        from eb_daemon.kinds.judge.hearing import run_judge

        return await run_judge(job)


KIND = JudgeKind()
