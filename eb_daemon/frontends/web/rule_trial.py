"""Asks the daemon what it makes of a drafted rule, and words the answer for the form."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

from eb_daemon.client.wording import plural
from eb_daemon.frontends.async_client import ask
from eb_daemon.frontends.web.rule_draft import BAD_ID, BadRule, Draft, Fault
from eb_daemon.frontends.web.rule_faults import placed
from eb_daemon.frontends.web.rule_folder import name_faults

if TYPE_CHECKING:
    from eb_daemon.client.messages import DryRunReport

_UNNAMED = {"id": "_unnamed_draft", "description": "None yet."}
_ANY_JSON = "Any JSON fits this schema, so only an output that is not JSON can fail."


async def require_loadable(root: str, draft: Draft, verdict: bool = False) -> DryRunReport:
    """Raises `BadRule` if the daemon would not load it, or its file's name is taken."""
    file_name = draft.require_complete()
    report = await ask(root, "try_rule", yaml=draft.to_yaml(), limit=0, verdict=verdict)
    if faults := _with_name_faults(root, file_name, _errors(draft, report)):
        raise BadRule(*faults)
    return report


async def review(root: str, draft: Draft) -> dict[str, Any]:
    """What is wrong with the fields that have been filled in so far. It judges no run."""
    named = {"description": draft.text("description"), "id": draft.file_name and draft.text("id")}
    whole = Draft(draft.type, draft.fields | {k: v or _UNNAMED[k] for k, v in named.items()})
    warnings, files_digest = [], None
    try:
        report = await ask(root, "try_rule", yaml=whole.to_yaml(), limit=0)
    except BadRule as unreadable:
        # A fault with a line is JSON that does not parse, as all does while it is being typed.
        faults = [fault for fault in unreadable.faults if fault.line is None]
    else:
        faults, warnings = _errors(whole, report), _doubts(draft)
        files_digest = report["files_digest"]
    name = draft.file_name
    faults = _with_name_faults(root, name, faults) if name else [BAD_ID, *faults]
    filled_in = [fault for fault in faults if fault.field and draft.text(fault.field)]
    return {"faults": filled_in, "warnings": warnings, "files_digest": files_digest}


async def trial(root: str, draft: Draft) -> dict[str, Any]:
    """The verdict that the rule would get if it were saved now, with `warnings`."""
    report = await require_loadable(root, draft, verdict=True)
    warnings = [*placed(draft, report["problems"]), *_doubts(draft), *await _left_out(root, draft)]
    verdict = {key: value for key, value in report.items() if key != "problems"}
    return {**verdict, "warnings": warnings}


def _errors(draft: Draft, report: DryRunReport) -> list[Fault]:
    return placed(draft, (each for each in report["problems"] if each["severity"] == "error"))


def _with_name_faults(root: str, file_name: str, faults: list[Fault]) -> list[Fault]:
    """An id that is taken mostly has a file of its name, which need not be said too."""
    is_said = any(fault.field == "id" for fault in faults)
    return faults if is_said else [*name_faults(root, file_name), *faults]


def _doubts(draft: Draft) -> list[Fault]:
    """For a draft that can be written. The daemon allows such a schema, as a demand for JSON."""
    schema = json.loads(draft.text("schema") or "null")
    is_empty = isinstance(schema, dict) and schema.keys() <= {"$schema", "$comment"}
    return [Fault(_ANY_JSON, "schema")] if is_empty or schema is True else []


async def _left_out(root: str, draft: Draft) -> list[Fault]:
    """A rule reads run files or submitted runs, and its agent may have both."""
    if not (agent := draft.text("agent")):
        return []
    for stats in (await ask(root, "stats", agent=agent))["agents"]:
        submitted, in_files = stats["submitted"], stats["runs"] - stats["submitted"]
        if submitted and draft.text("runs"):
            message = f"This leaves out {plural(submitted, 'submitted run')}. "
            return [Fault(message + "A rule with no run files judges those instead.", "runs")]
        if in_files and not draft.text("runs"):
            globs = ", ".join(source["glob"] for source in stats["sources"])
            message = f"This leaves out {plural(in_files, 'run')} in {globs}. "
            return [Fault(message + "With no run files, a rule judges submitted runs.", "runs")]
    return []
