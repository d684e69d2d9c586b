"""The `harness_judge` kind: a coding agent looks at the project and gives the verdict."""

from collections.abc import Iterator, Mapping, Sequence

from eb_daemon.kinds.base import Job, Traits
from eb_daemon.kinds.for_each import ForEachKind
from eb_daemon.kinds.judge.agent_files import named_files
from eb_daemon.kinds.judge.agents import (
    agent_line,
    agent_table,
    configured_words,
    instruction_files,
)
from eb_daemon.kinds.judge.agents.command_line import BadAgent
from eb_daemon.kinds.judge.definition import Judge, judge_of
from eb_daemon.model.calls import InstructionFiles
from eb_daemon.model.check import Check
from eb_daemon.model.outcome import Outcome
from eb_daemon.model.problem import Problem
from eb_daemon.model.project import Project
from eb_daemon.model.secrets import ENV_REFERENCE
from eb_daemon.model.trace import Trace
from eb_daemon.paths import CONFIG


class JudgeKind(ForEachKind):
    definition = Judge
    traits = Traits(
        "judges", metered=True, cancellable=False, uses_tools=False, failures_differ_by="file"
    )

    def key_material(self, check: Check) -> object:
        # A verdict was paid for. Comments, tags and the file's place must not cost another.
        judge = judge_of(check)
        return judge.description, judge.instructions, judge.inputs

    def settings(self, check: Check, project: Project, environment: Mapping[str, str]) -> object:
        try:
            line = agent_line(project.config, judge_of(check).model)
        except BadAgent as fault:
            return str(fault)
        harness = project.config.harness
        votes = judge_of(check).votes or harness.votes
        variables = _literal({**line.provider_env, **harness.env}), line.model_env_vars
        chosen = line.model, line.effort, line.permissions, line.tools, votes
        return harness.agent, line.argv("", {}), *chosen, variables

    def shared_settings(self, check: Check, project: Project) -> object:
        # Not the command line, since the flags that we give a built-in agent change with us.
        config, judge = project.config, judge_of(check)
        try:
            line = agent_line(config, judge.model)
        except BadAgent:
            return None
        harness, own = config.harness, agent_table(config)
        tools, votes = line.tools != "none", judge.votes or harness.votes
        settings = harness.agent, own, line.model, line.effort, harness.access, tools, votes
        # Stores know a judge without such variables by the shorter key.
        return (*settings, variables) if (variables := _literal(harness.env)) else settings

    def command(self, project: Project) -> tuple[str, ...]:
        return configured_words(project.config)

    def own_files(self, command: Sequence[str], root: str) -> list[str]:
        return named_files(command, root)

    def named_paths(self, check: Check, root: str) -> tuple[str, ...]:
        return judge_of(check).named_paths(root)

    def instruction_files(self, details: Mapping[str, object]) -> InstructionFiles | None:
        return instruction_files(str(details.get("agent_type")))

    def config_errors(self, check: Check, project: Project) -> Iterator[Problem]:
        try:
            agent_line(project.config, None)
        except BadAgent as fault:
            yield Problem("error", str(fault), CONFIG)

    async def run(self, job: Job) -> tuple[Outcome, Trace]:
        from eb_daemon.kinds.judge.run import run_judge

        return await run_judge(job)


def _literal(variables: Mapping[str, str]) -> dict[str, str]:
    """Any of them may choose the model. One that is passed on whole is how a key is given."""
    return {name: value for name, value in variables.items() if not ENV_REFERENCE.fullmatch(value)}


KIND = JudgeKind()
