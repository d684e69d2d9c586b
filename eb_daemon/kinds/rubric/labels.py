"""Reads a rubric's labels, and gives each to the subject that it is about."""

import json
import os
from typing import Any, NamedTuple

from anyio.to_thread import run_sync
from msgspec.structs import replace

from eb_daemon.agent_runs.evaluation.subject import Subject, digest_of
from eb_daemon.agent_runs.jsontext import quoted
from eb_daemon.kinds.base import Job
from eb_daemon.kinds.dataset.comparison import truth_of
from eb_daemon.kinds.dataset.files import read_fields, unreadable
from eb_daemon.kinds.dataset.rows import id_of
from eb_daemon.kinds.subjects import SubjectsKind
from eb_daemon.model.outcome import Outcome
from eb_daemon.model.trace import Access, Trace
from eb_daemon.project.source import Unreadable
from eb_daemon.text import first_few

_WORDS = {"pass": True, "passed": True, "y": True, "fail": False, "failed": False, "n": False}


class _Labelled(NamedTuple):
    id: str
    output: str | None
    """Its digest, if the label is about one output only."""


async def collect_labelled(kind: SubjectsKind, job: Job, file: str) -> tuple[Outcome, Trace]:
    path, file = str(job.project.root / file), os.path.normpath(file)
    try:
        labels = await run_sync(_read, path)
    except Unreadable as fault:
        return unreadable(file, fault), Trace([Access("content", path)])
    unknown = dict.fromkeys(each.id for each in labels)

    def label_of(subject: Subject) -> str | None:
        unknown.pop(subject.id, None)
        label = labels.get(_Labelled(subject.id, subject.output_digest))
        label = labels.get(_Labelled(subject.id, None)) if label is None else label
        return None if label is None or subject.fault else json.dumps(label)

    outcome, trace = await kind.collect_with(job, label_of)
    trace.accesses.append(Access("content", path))
    if unknown and outcome.collected:
        warning = f"{file} labels {first_few(list(unknown))}, which '{job.check.id}' does not have."
        outcome = replace(outcome, warnings=(*outcome.warnings, warning))
    return outcome, trace


def _read(path: str) -> dict[_Labelled, bool]:
    labels: dict[_Labelled, tuple[bool, int]] = {}
    for line, fields in read_fields(path, ("id", "pass", "output")):
        if missing := next((name for name in ("id", "pass") if name not in fields), None):
            raise Unreadable(f"The row has no `{missing}`. Labels have `id` and `pass`.", line)
        if fields["pass"] in ("", None):
            continue  # Nobody has labelled it yet.
        output = digest_of(fields["output"]) if fields.get("output") not in ("", None) else None
        about, label = _Labelled(id_of(fields["id"], line), output), _label(fields["pass"], line)
        if (first := labels.setdefault(about, (label, line)))[0] != label:
            raise Unreadable(f"Line {first[1]} gives {quoted(about.id)} the other label.", line)
    if not labels:
        raise Unreadable("The file has no labels. Each row has `id` and `pass`.")
    return {about: label for about, (label, _) in labels.items()}


def _label(value: Any, line: int) -> bool:
    word = str(value).lower().removesuffix(".0")
    if (label := _WORDS.get(word, truth_of(word))) is None:
        raise Unreadable(f"`pass` is {quoted(value)}. Write true or false.", line)
    return label
