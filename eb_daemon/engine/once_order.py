"""When each check of an `eb run` may start. Pure."""

import graphlib
from collections.abc import Iterator, Mapping, Sequence

from eb_daemon.engine.state.dependencies import Dependencies
from eb_daemon.kinds import kind_of
from eb_daemon.model.case import check_id_of
from eb_daemon.model.check import Check
from eb_daemon.model.record import Record

_FIRST_SCRIPTS, _ALL_SCRIPTS = "first scripts", "all scripts"


class BatchOrder:
    """A check comes after those that it `needs`, and those whose files it is known to read.

    A rule also comes after all scripts, since any of them may write what it judges. If some script
    waits for the rule, it comes only after the scripts that wait for no rule.
    """

    def __init__(self, checks: Sequence[Check], records: Mapping[str, Record]) -> None:
        dependencies = Dependencies()
        ids = {check.id for check in checks}
        dependencies.update({n: ((), r) for n, r in records.items() if check_id_of(n) in ids})
        dependencies.update({c.id: (c.definition.prerequisites, records.get(c.id)) for c in checks})
        graph = {check.id: set(dependencies.upstream.get(check.id, ())) for check in checks}
        rules = [check.id for check in checks if kind_of(check).traits.pool == "rules"]
        scripts = {check.id for check in checks if kind_of(check).traits.may_write}
        awaited = set(dependencies.above(scripts)).intersection(rules)
        graph[_FIRST_SCRIPTS] = scripts.difference(dependencies.below(awaited))
        graph[_ALL_SCRIPTS] = scripts
        for name in rules:
            graph[name].add(_FIRST_SCRIPTS if name in awaited else _ALL_SCRIPTS)
        self._sorter = graphlib.TopologicalSorter(graph)
        self._sorter.prepare()

    def ready(self) -> Iterator[str]:
        """Those that have become free to start since the last call."""
        while names := self._sorter.get_ready():
            for name in names:
                if name in (_FIRST_SCRIPTS, _ALL_SCRIPTS):
                    self._sorter.done(name)
                else:
                    yield name

    def done(self, check_id: str) -> None:
        self._sorter.done(check_id)
