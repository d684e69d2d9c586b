"""Whether a finished run is accepted, and how long the next must wait if it is not. Pure."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from eb_daemon.model.outcome import Result

RUNS_TO_LEARN_OUTPUT = 3

PROMPT_RETRIES = 2
RESTLESS_AFTER = 6
LONGEST_QUIET_SECONDS = 2.0
LONGEST_BACKOFF_SECONDS = 60.0
LONGEST_PAUSE_SECONDS = 3600.0
_FIRST_DELAY_SECONDS = 0.25


@dataclass(frozen=True, slots=True)
class RetryState:
    """What a check's latest runs have left open."""

    confirming: Result | None = None
    """The status of a run that changed its own inputs, other than files that it read."""
    suspects: Mapping[str, int] = field(default_factory=dict)
    """Files that may be its outputs, and during how many runs in a row each has changed."""
    alone: bool = False
    """The next run decides on a suspect, so no other run with unseen writes may overlap it."""


NO_RETRY = RetryState()


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """What happened to a run's inputs while it ran."""

    status: Result
    changed: frozenset[str] = frozenset()
    rewritten: frozenset[str] = frozenset()
    own: frozenset[str] = frozenset()
    """These three are as in `Races`."""
    overwritten: frozenset[str] = frozenset()
    """Project files in `own` that it read. Its write may hide a save, so no such run stands."""
    known_rewrites: frozenset[str] = frozenset()
    """What was rewritten during the run before."""
    by_others: frozenset[str] = frozenset()
    """What other checks were seen to write meanwhile."""
    artifacts: frozenset[str] = frozenset()
    """Of a kind that only programs write, and not tracked by git."""
    untraced: bool = False
    """The run may have written files that its trace does not show."""
    alone: bool = True
    """No other such run overlapped it."""


@dataclass(frozen=True)
class Conclusion:
    raced_paths: frozenset[str]
    """What keeps the outcome from being accepted. Empty when it is."""
    outputs: frozenset[str]
    """Files newly found to be written by the check."""
    rewrites: frozenset[str]
    retry: RetryState


def conclude(retry: RetryState, run: Evidence) -> Conclusion:
    """An untraced run's writes show only as changes that come with it, run after run.

    An artifact that keeps getting new content is then an output. Any other such file may be one
    that a person keeps saving. One that keeps being rewritten with the same content stays an input,
    so that checks which read it still follow it.
    """
    candidates = (run.changed & run.artifacts) - run.by_others if run.untraced else frozenset()
    counts = {path: retry.suspects.get(path, 0) + 1 for path in candidates}
    outputs = frozenset(p for p, n in counts.items() if run.alone and n >= RUNS_TO_LEARN_OUTPUT)
    suspects = {path: count for path, count in counts.items() if path not in outputs}

    rewrites = (run.rewritten | (run.changed & run.known_rewrites)) - run.by_others - outputs
    excused = rewrites & run.known_rewrites if run.alone or not run.untraced else frozenset()
    if raced := (run.changed - outputs) or (run.rewritten - excused):
        alone = any(count + 1 >= RUNS_TO_LEARN_OUTPUT for count in suspects.values())
        return Conclusion(raced, outputs, rewrites, RetryState(None, suspects, alone))
    if run.overwritten or (run.own and retry.confirming != run.status):
        return Conclusion(run.own, outputs, rewrites, RetryState(confirming=run.status))
    return Conclusion(frozenset(), outputs, rewrites, NO_RETRY)


@dataclass(slots=True)
class Backoff:
    """Spaces out runs that come to nothing. It delays a check, and never stops one."""

    interruptions: int = 0
    """Runs in a row that a change overtook."""
    unexplained: int = 0
    """Runs in a row during which something changed that the check itself may have written."""
    changed_at: float = -math.inf
    ended_at: float = -math.inf
    waived: bool = False
    """Someone is waiting for the verdict, so the next run starts at once."""

    @property
    def quiet(self) -> float:
        """For how many seconds the inputs must be left alone to count as quiet."""
        return min(_delay(self.interruptions - PROMPT_RETRIES) / 4, LONGEST_QUIET_SECONDS)

    @property
    def pause(self) -> float:
        """Seconds in which the check does not run. A change in them is shown not to be its own."""
        return min(_delay(self.unexplained - PROMPT_RETRIES - 1), LONGEST_PAUSE_SECONDS)

    @property
    def restless(self) -> bool:
        return self.interruptions >= RESTLESS_AFTER

    @property
    def start_at(self) -> float:
        """Once the inputs are quiet, or now and then if they never are."""
        if self.waived:
            return -math.inf
        longest = min(_delay(self.interruptions - PROMPT_RETRIES), LONGEST_BACKOFF_SECONDS)
        quiet_at = min(self.changed_at + self.quiet, self.ended_at + longest)
        return max(quiet_at, self.ended_at + self.pause)


def _delay(step: int) -> float:
    return 0.0 if step < 0 else _FIRST_DELAY_SECONDS * 2.0 ** min(step, 20)
