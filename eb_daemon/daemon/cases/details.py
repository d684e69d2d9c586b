"""What a page of cases shows beyond their verdicts: where each is, and its texts. Blocks."""

import json
import os
from collections import defaultdict
from collections.abc import Sequence

from msgspec import UNSET
from msgspec.structs import replace

from eb_daemon.agent_runs.jsontext import as_text
from eb_daemon.daemon.cases.rows import Rows
from eb_daemon.engine.state.check import CheckState
from eb_daemon.model.case import Case
from eb_daemon.model.secrets import Secrets
from eb_daemon.paths import display_path
from eb_daemon.protocol.case_responses import CaseSource, ListedCase
from eb_daemon.text import shorten

MAX_CHARACTERS = 2000


def with_details(
    page: Sequence[ListedCase], check: CheckState, rows: Rows, root: str, secrets: Secrets
) -> list[ListedCase]:
    known = {each.id: case for each in page if (case := case_named(check, each.id))}
    lines = _lines(check, list(known.values()))

    def shown(text: str | None) -> str | None:
        return None if text is None else shorten(secrets.mask(text), MAX_CHARACTERS)

    def detailed(listed: ListedCase) -> ListedCase:
        case = known.get(listed.id)
        example = case.example if case else rows.example(listed.id)
        source = next((CaseSource(at.path, at.line) for at in listed.locations), None)
        if example:
            source = CaseSource(example.path, example.line)
        elif case:
            source = CaseSource(file_of(case, root), lines.get(case.id))
        expected = example.expected if case and example else None
        output = shown(rows.output(listed))
        return replace(
            listed,
            source=source,
            input=shown(rows.input(listed.id)),
            expected=shown(as_text(json.loads(expected))) if expected else None,
            output=UNSET if output is None else output,
        )

    return list(map(detailed, page))


def case_named(check: CheckState, case_id: str) -> Case | None:
    task = check.cases.get(case_id)
    return task.check.case if task else None


def file_of(case: Case, root: str) -> str:
    """As users see it."""
    if case.example:
        return case.example.path
    return display_path(os.fsdecode(case.group or case.file), root)


def _lines(check: CheckState, cases: Sequence[Case]) -> dict[str, int]:
    by_file = defaultdict[bytes, list[str]](list)
    for case in cases:
        by_file[case.group].append(case.id)
    kind = check.root.spec.kind
    found = (kind.lines(os.fsdecode(file), ids) for file, ids in by_file.items() if file)
    return {case_id: line for lines in found for case_id, line in lines.items()}
