"""A response of Anthropic's Messages API."""

from eb_daemon.agent_runs.formats.base import Fields
from eb_daemon.agent_runs.formats.endings import ending_of
from eb_daemon.agent_runs.formats.responses.base import Response, run_of
from eb_daemon.agent_runs.formats.usage import reply_tokens
from eb_daemon.agent_runs.record import read_name


def read(value: Fields) -> Response:
    ending = ending_of(value.get("stop_reason"))
    run = run_of(value, read_name(value, "id"), ending)
    run.tokens = reply_tokens(value)
    return Response(run, ending in ("calls", "paused"))
