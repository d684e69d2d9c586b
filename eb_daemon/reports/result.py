"""The `--result-out` document: one run's verdict, tied to the commit that it judged."""

import json
import time
from collections.abc import Mapping
from typing import Any

import msgspec

from eb_daemon import __version__
from eb_daemon.reports import markdown
from eb_daemon.reports.ending import Ending
from eb_daemon.reports.records import iso_time

_FENCE_INFO = "eval-banana-result v1"
"""What readers of the Markdown form look for."""


class Observed(msgspec.Struct):
    commit_before: str | None
    commit_after: str | None
    dirty_tree_digest: str | None
    dirty_tree_algorithm: str | None


def render(
    ending: Ending, observed: Observed, provenance: Mapping[str, str | None], form: str
) -> bytes:
    config = ending.project.config
    efforts = (_text(outcome.details, "reasoning_effort") for _, outcome in ending.results)
    document = {
        "schema_version": 1,
        "tool_version": __version__,
        "status": ending.standing,
        "run_passed": ending.passed,
        "pass_threshold": config.core.pass_threshold,
        "harness": {"family": config.harness.agent, "effort": next(filter(None, efforts), None)},
        "observed": msgspec.structs.asdict(observed),
        "produced_at": iso_time(time.time()),
        "provenance": dict(provenance),
        "checks": [
            {
                "id": check.id,
                "status": outcome.status,
                "reason": outcome.reason,
                "model": _text(outcome.details, "model"),
            }
            for check, outcome in ending.results
        ],
        "error": "\n".join(map(str, ending.errors)) or None,
    }
    text = json.dumps(document, indent=2, ensure_ascii=False) + "\n"
    if form == "md":
        # Readers cut the block at the next three backticks, which a judge's reason may well hold.
        text = "```{}\n{}```\n".format(_FENCE_INFO, text.replace("```", "\\u0060" * 3))
        if ending.run is not None:
            text += "\n" + markdown.render(ending.run, ending.results)
    # An argument that was not UTF-8 comes out as a JSON escape.
    return text.encode("utf-8", "backslashreplace")


def _text(details: Mapping[str, Any], key: str) -> str | None:
    value = details.get(key)
    return value if isinstance(value, str) else None
