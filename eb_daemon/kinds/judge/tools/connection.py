"""How an agent starts our MCP server, and how the calls get back to us."""

import os
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from eb_daemon.calls.git_process import GIT_VARIABLES
from eb_daemon.model.calls import RecordedCall
from eb_daemon.model.trace import TOOL_SERVER_MARK

SCRIPT_NAME = "eb-judge-tools.sh"
TOOL_NAMES = ("read_file", "search", "list_files", "git")
_ENTRY = '{"command": "/bin/sh", "args": [{server}], "env": {}}'
MCP_CONFIG = {"mcp_config.json": f'{{"mcpServers": {{"eb": {_ENTRY}}}}}'}
"""The file that most agents take, for `CommandLine.files`."""

_MODULE = "eb_daemon.kinds.judge.tools"
# These decide whether our own interpreter starts, finds our package and reads names as we do.
_PYTHON_VARIABLES = (
    *("PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "PYTHONUTF8", "LD_LIBRARY_PATH"),
    *("LANG", "LC_ALL", "LC_CTYPE"),
)


class ToolServer:
    """The files in `folder` through which one agent starts the server, and we hear back."""

    def __init__(self, folder: Path) -> None:
        self.script = folder / SCRIPT_NAME
        self._started = folder / TOOL_SERVER_MARK
        self._log = folder / "calls.jsonl"

    def write_script(
        self, root: str, results: str, named: Sequence[str], environment: Mapping[str, str]
    ) -> None:
        """A script, since each agent filters and expands a server's settings in its own way."""
        values = {name: os.environ.get(name) for name in _PYTHON_VARIABLES}
        values |= {name: environment.get(name) for name in GIT_VARIABLES}
        lines = [
            f"unset {name}" if value is None else f"export {name}={shlex.quote(value)}"
            for name, value in values.items()
        ]
        # Without -P, a module of the project could take the place of one of ours.
        python = (sys.executable, "-P", "-m", _MODULE, root, results, str(self._log), *named)
        lines += [f": >{shlex.quote(str(self._started))}", f"exec {shlex.join(python)}\n"]
        self.script.write_bytes(os.fsencode("\n".join(lines)))

    def failed_to_start(self) -> bool:
        """The server creates its log when it is first asked for its tools."""
        return self._started.exists() and not self._log.exists()

    def calls(self) -> list[RecordedCall] | None:
        """None if the log is damaged, so that a call may be missing from it."""
        try:
            return msgspec.json.Decoder(RecordedCall).decode_lines(self._log.read_bytes())
        except FileNotFoundError:
            return []
        except (OSError, msgspec.DecodeError):
            return None


def append_to_log(log: str, *records: RecordedCall) -> None:
    with open(log, "ab") as file:
        file.write(msgspec.json.Encoder().encode_lines(records))
