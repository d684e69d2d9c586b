"""What a kind of check has to provide, and what it is given for a run."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

from eb_daemon.agent_runs.evaluation.lazy_pool import LazyRulePool
from eb_daemon.execution.executor import Executor
from eb_daemon.model.calls import InstructionFiles
from eb_daemon.model.check import Check, Definition
from eb_daemon.model.outcome import Outcome
from eb_daemon.model.problem import Problem
from eb_daemon.model.project import Project
from eb_daemon.model.side_effects import Server
from eb_daemon.model.trace import Trace

Pool = Literal["scripts", "judges", "rules"]


@dataclass
class Job:
    """One run of one check."""

    check: Check
    project: Project
    executor: Executor
    rule_pool: LazyRulePool
    environment: Mapping[str, str]
    output_dir: Path
    """The check's own empty folder for artifacts. Its name is the stem of its report files."""
    scratch: Path
    """An empty private folder, removed after the run. Nothing in it is ever an input."""
    default_timeout: float | None
    """The limit for a check that sets none and whose kind has none of its own."""
    traced: bool
    """Whether anyone will look at the trace."""
    tracer_notes: tuple[str, ...] = ()
    """As the check's last trace had them."""
    changed: Collection[str] = ()
    """Absolute paths of the inputs that have changed since the last run began."""
    writes_so_far: Callable[[], Collection[str]] = tuple
    """Set by a kind whose runs can write, so that none is cancelled halfway through a file."""
    has_connected: Callable[[], bool] = bool
    """Set by a kind whose runs may or may not call a server."""
    trace_when_cancelled: Callable[[], Trace | None] = lambda: None
    is_unasked: bool = False
    """Neither a person nor `trigger: change` asked for the run, so it must fix no file."""
    known_servers: Collection[Server] = ()
    """Those that the check's last run called."""
    is_watched: bool = False
    """A daemon follows the check, so its outcome may be provisional."""


class Kind:
    """One `type` of check. Instances hold no state; what must last comes with the job."""

    definition: ClassVar[type[Definition]]
    pool: ClassVar[Pool]
    """Runs in one pool share a limit on how many go at once."""
    metered: ClassVar[bool] = False
    """Each run costs money. Unasked runs wait for a quiet period and have an hourly budget."""
    cancellable: ClassVar[bool] = True
    """Whether a run may be ended because its inputs have changed."""
    backs_off: ClassVar[bool] = True
    """Whether runs are spaced out while the inputs keep changing."""
    may_write: ClassVar[bool] = False
    """Whether a run is expected to write files that its trace may not show."""
    reuses_earlier: ClassVar[bool] = True
    """Whether an earlier result is reused when the inputs go back to what it saw."""
    uses_tools: ClassVar[bool] = True
    """Whether an inexact run also depends on the environment, git's state and installed tools."""

    def key_material(self, check: Check) -> object:
        """The part of the check file that a verdict depends on, as data that msgspec can encode."""
        return check.source_path, check.content

    def settings(self, check: Check, project: Project, environment: Mapping[str, str]) -> object:
        """The settings that a verdict depends on, as data that msgspec can encode."""
        return None

    def shared_settings(self, check: Check, project: Project) -> object:
        """`settings` as other machines and versions of ours have them. `None` shares no result."""
        return None

    def command(self, project: Project) -> tuple[str, ...]:
        """The words that the config puts on its command line. The files that they name count."""
        return ()

    def own_files(self, command: Sequence[str], root: str) -> list[str]:
        """Those files. A shared result that leaves one out does not hold. Blocks."""
        return []

    def named_paths(self, check: Check, root: str) -> tuple[str, ...]:
        """Globs from the root that its tool calls may see, even if git ignores them."""
        return ()

    def instruction_files(self, details: Mapping[str, object]) -> InstructionFiles | None:
        """Those that were read for an outcome with these details. `None` stands for all."""
        return None

    def globs(self, check: Check) -> tuple[str, ...]:
        """Globs from the root. Which files they match, and those files' contents, are inputs."""
        return ()

    def config_errors(self, check: Check, project: Project) -> Iterator[Problem]:
        """What in the config keeps this check from running. Equal problems are shown once."""
        return iter(())

    async def run(self, job: Job) -> tuple[Outcome, Trace]:
        """Run the check. Cancellation must leave no process behind."""
        raise NotImplementedError
