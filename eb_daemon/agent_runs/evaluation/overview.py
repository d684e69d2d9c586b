"""All of a project's runs, as lists and statistics show them."""

from dataclasses import dataclass, field

from eb_daemon.agent_runs import store
from eb_daemon.agent_runs.evaluation.definition import FileSet
from eb_daemon.agent_runs.evaluation.messages import RuleSpec
from eb_daemon.agent_runs.evaluation.results import EvaluatedLog
from eb_daemon.agent_runs.evaluation.worker_state import RequestContext, ScopeView, Task, all_runs
from eb_daemon.agent_runs.logs.replacements import REPLACED
from eb_daemon.agent_runs.logs.timeline import Column, both, chosen, either, without


@dataclass
class _Overview(ScopeView):
    masks: dict[EvaluatedLog, Column] = field(default_factory=dict)

    def masked(self, log: EvaluatedLog, column: Column) -> Column:
        return either(column, self.masks[log]) if log in self.masks else column


def overview(context: RequestContext, specs: list[RuleSpec]) -> Task[ScopeView]:
    """A run that some rule judges is not replaced by one in a file that only other rules read.

    Its submitted copy does replace it, so that a log that was also submitted counts once.
    """
    whole = yield from context.view(all_runs(specs), specs)
    mask_of = whole.replacements.mask
    replaced = {log: mask_of(log) for log in whole.logs if REPLACED in mask_of(log)}
    masks = {log: _mask(whole, log) for log in replaced}
    for scope in {spec.definition.scope for spec in specs if spec.definition.runs}:
        if not context.sources(scope).isdisjoint(log.source for log in masks):
            own = yield from context.view(scope, specs)
            masks |= {log: both(masks[log], _mask(own, log)) for log in own.logs if log in masks}
    if stored := context.sources((FileSet(store.EVERY_FILE),)):
        copies: set[int] = set()
        for log in reversed(masks):
            mask = masks[log] = bytearray(masks[log])
            for row in reversed(chosen(without(replaced[log], mask))):
                latest = whole.replacements.find(key := log.keys[row])
                # Of several runs with one id, only one has become the stored run.
                if latest and latest[0].source in stored and key not in copies:
                    copies.add(key)
                    mask[row] = REPLACED
            yield
    return _Overview(whole.logs, whole.replacements, masks=masks)


def _mask(view: ScopeView, log: EvaluatedLog) -> Column:
    return view.masked(log, bytes(len(log)))
