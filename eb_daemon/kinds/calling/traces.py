"""Puts down what a process has used to the calls that may depend on it. No I/O.

The process's messages cut its report into stretches. A call has all that was used while it was
under way, whoever used it. What may outlast a call is *shared*: each call that ends later has it.

    the import of the function, and whatever is used between calls
    variables, and files that a library or the import system read: those keep what they like
    all that the calls under way have used, when one of them leaves state or rewrites a file
    everything, from the moment that a program is started or the tracer loses sight
"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import takewhile

from eb_daemon.inputs.environment import IS_SET
from eb_daemon.model.trace import Access, Scope, Sharing, Trace

_Use = Access | tuple[str, str] | str
"""A path, a file with one word of `guest/functions.py`, or a variable."""


class CallTraces:
    def __init__(self, surroundings: Trace, keys: Iterable[str]) -> None:
        """Of the variables in `keys`, it only counts whether they are set."""
        self.inexact_because: dict[str, None] = {}
        self.only_native = True
        self._keys = set(keys)
        self._stretch = 0
        self._last_used: dict[_Use, int] = {}
        """What is not shared, each with its latest stretch, and in that order."""
        self._shared: set[_Use] = set()
        self._scopes: list[tuple[Scope, int]] = [(Scope((surroundings,)), 1 << 60)]
        """With their sizes, which fall by half or more. So they are few, and seldom change."""
        self._shares_all = False
        self._effects = Trace()
        """What has been written since the last case was reported."""
        self._lasting = Trace()

    @property
    def now(self) -> int:
        """The number of the next stretch."""
        return self._stretch

    def add(self, seen: Trace, own_reads: list[str], left_state: bool, oldest: int | None) -> None:
        """One stretch. `oldest` is the one in which the oldest call under way began."""
        self._add_effects(seen)
        self._shares_all |= bool(seen.inexact_because or seen.programs)
        own, lasting = set(own_reads), list[_Use](seen.variables)
        uses: list[_Use] = [(path, word) for path, words in seen.code for word in words.split()]
        for access in seen.accesses:
            (uses if access.path in own else lasting).append(access)
        for use in uses:
            if use not in self._shared:
                self._last_used.pop(use, None)
                self._last_used[use] = self._stretch
        rewritten = (path for path in seen.writes - seen.appends if "/__pycache__" not in path)
        if oldest is None or left_state or self._shares_all or any(rewritten):
            lasting += self._since(self._stretch if oldest is None else oldest)
        self._share(lasting, seen)
        self._stretch += 1

    def of_case(self, first: int) -> Trace:
        """For one whose calls have ended. They began with that stretch."""
        trace, self._effects = self._effects, Trace()
        self._fill(trace, self._since(first))
        lasting = self._lasting
        trace.programs, trace.clock = [*lasting.programs], lasting.clock
        trace.servers, trace.unanswered = [*lasting.servers], [*lasting.unanswered]
        trace.sharing = Sharing([scope for scope, _ in self._scopes])
        return trace

    def _since(self, first: int) -> list[_Use]:
        latest = reversed(self._last_used.items())
        return [use for use, _ in takewhile(lambda each: each[1] >= first, latest)]

    def _share(self, uses: list[_Use], seen: Trace) -> None:
        new = [use for use in dict.fromkeys(uses) if use not in self._shared]
        reasons = dict.fromkeys(seen.inexact_because)
        if not new and reasons.keys() <= self.inexact_because.keys():
            return
        self._shared.update(new)
        for use in new:
            self._last_used.pop(use, None)
        self.inexact_because |= reasons
        self.only_native &= seen.only_native or not reasons
        trace = Trace(
            inexact_because=seen.inexact_because,
            only_native=seen.only_native,
            programs=seen.programs,
            mentioned=seen.mentioned,
        )
        self._fill(trace, new)
        scope, size = Scope((trace,)), len(new) + 1
        while self._scopes[-1][1] < 2 * size:
            earlier, more = self._scopes.pop()
            scope, size = Scope(earlier.traces + scope.traces), size + more
        self._scopes.append((scope, size))

    def _fill(self, trace: Trace, uses: Iterable[_Use]) -> None:
        words = defaultdict[str, list[str]](list)
        for use in uses:
            if isinstance(use, Access):
                trace.accesses.append(use)
            elif isinstance(use, str):
                trace.variables.add(use + IS_SET if use in self._keys else use)
            else:
                words[use[0]].append(use[1])
        trace.accesses.sort(key=lambda access: access.path)  # Equal lists are worked out once.
        trace.code = [(path, " ".join(sorted(each))) for path, each in words.items()]

    def _add_effects(self, seen: Trace) -> None:
        effects, lasting = self._effects, self._lasting
        if seen.writes:
            overwritten = (effects.writes - effects.appends) | (seen.writes - seen.appends)
            effects.writes |= seen.writes
            effects.appends = effects.writes - overwritten
            effects.rewrites |= seen.rewrites
        effects.named_outputs |= seen.named_outputs
        effects.backups += seen.backups
        if seen.programs or seen.servers or seen.unanswered or seen.clock:
            lasting.programs = list(dict.fromkeys([*lasting.programs, *seen.programs]))
            lasting.servers = list(dict.fromkeys([*lasting.servers, *seen.servers]))
            lasting.unanswered = list(dict.fromkeys([*lasting.unanswered, *seen.unanswered]))
            lasting.clock = lasting.clock or seen.clock
