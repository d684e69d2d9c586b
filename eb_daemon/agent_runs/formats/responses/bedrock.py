"""A response of Amazon Bedrock's Converse API."""

from eb_daemon.agent_runs.formats.base import Fields, mapping, text
from eb_daemon.agent_runs.formats.endings import ending_of
from eb_daemon.agent_runs.formats.responses.base import Response, run_of
from eb_daemon.agent_runs.formats.usage import duration, nested, reply_tokens


def recognises(value: Fields) -> bool:
    """With an `id` or an `agent`, it is a record that someone made from a response."""
    output = value.get("output")
    is_response = "stopReason" in value and type(output) is dict and "message" in output
    return is_response and "id" not in value and "agent" not in value


def read(value: Fields) -> Response:
    ending = ending_of(value.get("stopReason"))
    name = text(mapping(value, "ResponseMetadata", "$metadata"), "RequestId", "requestId")
    run = run_of(mapping(mapping(value, "output"), "message"), name or None, ending)
    run.tokens, run.seconds = reply_tokens(value), duration(nested(value, "metrics"), "latencyMs")
    return Response(run, continues=ending == "calls")
