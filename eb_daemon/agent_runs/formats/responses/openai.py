"""A response of OpenAI's Responses API."""

from eb_daemon.agent_runs.formats.base import Fields, mappings, text
from eb_daemon.agent_runs.formats.messages import is_refusal, read_reply
from eb_daemon.agent_runs.formats.parts import read_part
from eb_daemon.agent_runs.formats.responses.base import Response
from eb_daemon.agent_runs.formats.usage import reply_tokens
from eb_daemon.agent_runs.record import AgentRun, read_name, read_time

# The calls that the caller carries out. The API runs the other tools within one response.
_CALLERS_TOOLS = {
    *("function_call", "custom_tool_call", "computer_call"),
    *("local_shell_call", "shell_call", "apply_patch_call", "mcp_approval_request"),
}
_STATUSES = {"": "success", "completed": "success", "queued": "running", "in_progress": "running"}


def read(value: Fields) -> Response:
    status = "error" if value.get("error") else _STATUSES.get(text(value, "status"), "error")
    run, continues = AgentRun("", id=read_name(value, "id"), status=status), False
    for item in mappings(value, "output"):
        kind = text(item, "type")
        if kind != "message":
            read_part(item, run)
            by_caller = item.get("execution") == "client" and kind.endswith("_call")
            continues = continues or by_caller or kind in _CALLERS_TOOLS
        elif (said := read_reply(item, run)) and item.get("phase") != "commentary":
            run.output += said
            if run.status == "success" and (is_refusal(item) or item.get("status") == "incomplete"):
                run.status = "error"
    run.started_at = read_time(value, "created_at", run)
    run.finished_at = read_time(value, "completed_at", run)
    run.tokens = reply_tokens(value)
    return Response(run, continues, text(value, "previous_response_id"))
