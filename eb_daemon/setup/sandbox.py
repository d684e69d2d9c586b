"""Settings that let `eb-client` out of an agent's sandbox, which refuses the daemon's socket.

They name the command, not the socket: its path differs between machines, and on Linux these
sandboxes can only allow all sockets or none.
"""

import json
import shlex

from eb_daemon.setup.json_document import JsonDocument

_ASKING = ("status", "cases", "explain", "output", "history", "affected")
"""Not `run`, which can start judges that cost money, nor the commands that serve."""


def claude_exclusions(text: str, program: str) -> str:
    document, path = JsonDocument(text), ["sandbox", "excludedCommands"]
    present = document.get(path, list) or []
    for command in _ASKING:
        entry = f"{shlex.quote(program)} {command} *"
        if not any(each in present for each in (entry, f"eb-client {command} *", "eb-client *")):
            document.append(path, entry)
    return document.text


def codex_rules(text: str, program: str) -> str:
    """Once the file is there, it is the user's."""
    return text or (
        "prefix_rule(\n"
        f"    pattern = {json.dumps([program, _ASKING], ensure_ascii=False)},\n"
        '    decision = "allow",\n'
        '    justification = "It asks eb-daemon over a Unix socket, which the sandbox refuses.",\n'
        ")\n\n"
        "# Otherwise the rule would also hold for a file of this name in any folder.\n"
        'host_executable(name = "eb-client", paths = [])\n'
    )
