"""Stands in for every coding agent: says what `reply.txt` holds, and notes how it was called."""

import json
import os
import signal
import sys
import time
from pathlib import Path

_NOTED = ("SEEN_", "EVAL_BANANA_", "CI", "PYTHONUNBUFFERED")


def main(name: str, *arguments: str) -> int:
    # Agents that we run read-only get other arguments on purpose.
    if name in ("own", "grok", "openhands"):
        call = {
            "arguments": ["PROMPT" if "tone friendly" in word else word for word in arguments],
            "environment": {k: v for k, v in os.environ.items() if k.startswith(_NOTED)},
        }
        Path("call.json").write_text(json.dumps(call))
    if Path("slow").exists():
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # We end it with INT, and it says nothing.
        time.sleep(30)
    sys.stdout.write(Path("reply.txt").read_text())
    return int(Path("status.txt").read_text())


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
