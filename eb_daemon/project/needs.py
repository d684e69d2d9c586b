"""Faults in the checks' `needs` and `of`, which no single file shows."""

import graphlib
from collections.abc import Collection, Iterator, Sequence

from eb_daemon.model.check import Check
from eb_daemon.model.problem import Problem
from eb_daemon.project.shapes import suggestion


def faults_in_needs(checks: Sequence[Check], claimed: Collection[str]) -> dict[str, list[Problem]]:
    """By check. `claimed` has every id, also of broken files, which have problems of their own."""
    needy = {check.id: check for check in checks if check.definition.prerequisites}
    faults: dict[str, list[Problem]] = {}
    of_needs = (("needs", *each) for each in (*_unknown(needy, claimed), *_circles(needy)))
    for field, name, message in (*of_needs, *(("of", *each) for each in _sources(checks, claimed))):
        check = needy[name]
        problem = Problem("error", message, check.source_path, check.lines.get(field))
        faults.setdefault(name, []).append(problem)
    return faults


def _sources(checks: Sequence[Check], claimed: Collection[str]) -> Iterator[tuple[str, str]]:
    known = {check.id: check.definition for check in checks}
    datasets = [name for name, definition in known.items() if definition.gives_answers]
    for name, definition in known.items():
        if (source := definition.answers_of) is None or source in datasets:
            continue
        if source in known:
            yield name, f"`of` must name a dataset, and `{source}` is a {known[source].type} check."
        elif source not in claimed:
            advice = suggestion(source, datasets, "It takes the id of a dataset.")
            yield name, f"`of` names `{source}`, and no check has that id. {advice}"


def _unknown(needy: dict[str, Check], claimed: Collection[str]) -> Iterator[tuple[str, str]]:
    for name, check in needy.items():
        for needed in dict.fromkeys(check.definition.needs):
            if needed not in claimed:
                advice = suggestion(needed, sorted(set(claimed) - {name}), "See `eb list`.")
                yield name, f"`needs` names `{needed}`, and no check has that id. {advice}"


def _circles(needy: dict[str, Check]) -> Iterator[tuple[str, str]]:
    graph = {name: check.definition.prerequisites for name, check in needy.items()}
    while graph:
        try:
            graphlib.TopologicalSorter(graph).prepare()
            return
        except graphlib.CycleError as error:
            circle: list[str] = error.args[1][::-1]
        message = f"`needs` goes round in a cycle: {' needs '.join(circle)}. Remove one of them."
        for name in circle[:-1]:
            del graph[name]
            yield name, message
