"""A STAND-IN for a coding agent, so that the example's judge runs with no account. It is no AI.

It knows one question, the one in eval_checks/departments_are_routed.yaml, and ignores its prompt.
It looks at the project as a real agent does: through the tools that `--mcp-config` names.
It costs nothing, and reports a made-up cost so that you can see where a real one shows.
"""

import json
import re
import subprocess
import sys
from typing import Any

PROMPT_FILE = "prompts/triage.md"
MADE_UP_USAGE = {"input": 4000, "output": 200, "cost": {"total": 0.02}}


class Tools:
    """The least that an MCP client can be."""

    def __init__(self, config_path: str) -> None:
        with open(config_path, encoding="utf-8") as file:
            server = json.load(file)["mcpServers"]["eb"]
        argv, pipe = [server["command"], *server["args"]], subprocess.PIPE
        self._server = subprocess.Popen(argv, stdin=pipe, stdout=pipe, encoding="utf-8")
        client = {"name": "stand-in", "version": "1"}
        self._ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        self._send(method="notifications/initialized")

    def call(self, tool: str, **arguments: object) -> str:
        return str(self._ask("tools/call", name=tool, arguments=arguments)["content"][0]["text"])

    def close(self) -> None:
        self._server.communicate()

    def _send(self, **message: object) -> None:
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self._server.stdin, flush=True)

    def _ask(self, method: str, **params: object) -> Any:
        self._send(id=1, method=method, params=params)
        assert self._server.stdout is not None
        return json.loads(self._server.stdout.readline())["result"]


def find_fault(tools: Tools) -> str:
    offer = re.search(r"(?m)^(\d+)\t- `department`:(.*)", tools.call("read_file", path=PROMPT_FILE))
    if offer is None:
        return f"{PROMPT_FILE}:1: it offers no departments"
    for name in re.findall(r"`(\w+)`", offer[2]):
        if not tools.call("search", pattern=f'"{name}"', path="helpdesk").startswith("helpdesk/"):
            return f"{PROMPT_FILE}:{offer[1]}: no code sends a ticket to {name}"
    return ""


if __name__ == "__main__":
    tools = Tools(sys.argv[sys.argv.index("--mcp-config") + 1])
    fault = find_fault(tools)
    tools.close()
    reason = f"{fault or 'The code routes to every department'} (stand-in: no AI, made-up cost)"
    # An agent of your own reports its cost in the events of a built-in one. This is pi's.
    message = {"role": "assistant", "content": [], "usage": MADE_UP_USAGE}
    print(json.dumps({"type": "message_end", "message": message}))
    print(json.dumps({"score": 0 if fault else 1, "reason": reason}))
