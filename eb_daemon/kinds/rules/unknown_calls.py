"""How a rule fails on a run whose tool calls are unknown."""

from eb_daemon.agent_runs.evaluation.violation import Violation, literal
from eb_daemon.agent_runs.jsontext import cut
from eb_daemon.agent_runs.record import AgentRun


def unknown_calls(run: AgentRun, expected: str) -> Violation:
    cause = "this transcript leaves tool calls out"
    if run.not_understood:
        cause = f"the calls are unknown: the run has {literal(cut(run.not_understood))}"
    template = "expected {expected}, but " + cause
    return Violation("not recorded", expected, None, template, place="tool_calls")
