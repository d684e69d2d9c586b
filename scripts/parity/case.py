"""One project and command line to compare on, and short ways to write its files."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field

CONFIG = ".eval-banana/config.toml"

Files = Mapping[str, str | bytes]


@dataclass(frozen=True)
class Case:
    name: str
    files: Files
    command: str = "run"
    """Split as a shell would. `{root}` stands for the project's folder."""
    environment: Mapping[str, str] = field(default_factory=dict)
    start_in: str = "."
    setup: str = ""
    """Shell commands to run in the project first."""
    difference: str | None = None
    """The row of docs/migrating.md that this case shows. Without one, the answers must be equal."""
    statuses: tuple[int, int] | None = None
    """With a `difference`: the exit statuses that eval-banana and we must give."""


def head(check_id: str, kind: str = "deterministic") -> str:
    return f"schema_version: 1\nid: {check_id}\ntype: {kind}\ndescription: About {check_id}.\n"


def inline(check_id: str, source: str = "pass", extra: str = "") -> str:
    return f"{head(check_id)}{extra}script: |\n{textwrap.indent(source, '  ')}\n"


def script(check_id: str, source: str = "pass", extra: str = "") -> dict[str, str | bytes]:
    return {f"eval_checks/{check_id}.yaml": inline(check_id, source, extra)}


def judge(reply: str, status: int = 0, extra: str = "") -> dict[str, str | bytes]:
    """A judge whose stand-in agent prints `reply` and exits with `status`."""
    check = f"{head('tone', 'harness_judge')}{extra}instructions: Is the tone friendly?\n"
    return {"eval_checks/tone.yaml": check, "reply.txt": reply, "status.txt": str(status)}
