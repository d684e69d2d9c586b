"""A response of OpenAI's Chat Completions, or of a server that imitates it."""

from eb_daemon.agent_runs.formats.base import Fields, mapping, mappings
from eb_daemon.agent_runs.formats.endings import ending_of
from eb_daemon.agent_runs.formats.responses.base import Response, check_alternatives, run_of
from eb_daemon.agent_runs.formats.usage import nested, reply_tokens, total_cost
from eb_daemon.agent_runs.record import read_amount, read_name, read_time


def read(value: Fields) -> Response:
    choice, *others = mappings(value, "choices") or [{}]
    message = mapping(choice, "message")
    ending = ending_of(choice.get("finish_reason")) if message else "failed"
    run = run_of(message, read_name(value, "id"), ending)
    run.started_at = run.finished_at = read_time(value, "created", run)
    run.timed = False
    run.tokens, run.cost_usd = reply_tokens(value), _cost(nested(value, "usage"))
    if others:
        check_alternatives((mapping(other, "message") for other in others), run)
    return Response(run, continues=bool(message.get("tool_calls") or message.get("function_call")))


def _cost(usage: Fields) -> float | None:
    """OpenRouter's. With the caller's own key it is only a fee: the provider bills the rest."""
    cost = read_amount(usage, "cost")
    if cost is None or not usage.get("is_byok"):
        return cost
    upstream = read_amount(nested(usage, "cost_details"), "upstream_inference_cost")
    return total_cost(cost, upstream)
