"""Faults in the checks' `needs`, which no single file shows."""

import graphlib
from collections.abc import Collection, Iterator, Sequence

from eb_daemon.model.check import Check
from eb_daemon.model.problem import Problem
from eb_daemon.project.shapes import suggestion


def faults_in_needs(checks: Sequence[Check], claimed: Collection[str]) -> dict[str, list[Problem]]:
    """By check. `claimed` has every id, also of broken files, which have problems of their own."""
    needy = {check.id: check for check in checks if check.definition.needs}
    faults: dict[str, list[Problem]] = {}
    for name, message in (*_unknown(needy, claimed), *_circles(needy)):
        check = needy[name]
        problem = Problem("error", message, check.source_path, check.lines.get("needs"))
        faults.setdefault(name, []).append(problem)
    return faults


def _unknown(needy: dict[str, Check], claimed: Collection[str]) -> Iterator[tuple[str, str]]:
    for name, check in needy.items():
        for needed in dict.fromkeys(check.definition.needs):
            if needed not in claimed:
                advice = suggestion(needed, sorted(set(claimed) - {name}), "See `eb list`.")
                yield name, f"`needs` names `{needed}`, and no check has that id. {advice}"


def _circles(needy: dict[str, Check]) -> Iterator[tuple[str, str]]:
    graph = {name: check.definition.needs for name, check in needy.items()}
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
