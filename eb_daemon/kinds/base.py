"""What a kind of check has to provide, and what it is given for a run."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple, Protocol

from msgspec.structs import replace

from eb_daemon.agent_runs.evaluation.lazy_pool import LazyRulePool
from eb_daemon.execution.executor import Executor
from eb_daemon.model.calibration import TrialKind
from eb_daemon.model.calls import InstructionFiles
from eb_daemon.model.case import Case
from eb_daemon.model.case_query import CasePage, CaseQuery
from eb_daemon.model.check import Check, Definition
from eb_daemon.model.outcome import CaseVerdict, Outcome
from eb_daemon.model.problem import Problem
from eb_daemon.model.project import Project
from eb_daemon.model.record import Record
from eb_daemon.model.side_effects import Server
from eb_daemon.model.trace import Restamps, Trace

Pool = Literal["scripts", "judges", "rules", "globs", "datasets", "grader"]
Report = Callable[[Case, Outcome, Trace], None]
Judged = tuple[Case, CaseVerdict | None]


@dataclass(frozen=True)
class Traits:
    """All that the engine knows about how some runs behave."""

    pool: Pool
    """Runs in one pool share a limit on how many go at once."""
    metered: bool = False
    """Each run costs money. Unasked runs wait for a quiet period and have an hourly budget."""
    cancellable: bool = True
    """Whether a run may be ended because its inputs have changed."""
    backs_off: bool = True
    """Whether runs are spaced out while the inputs keep changing."""
    may_write: bool = False
    """Whether a run is expected to write files that its trace may not show."""
    reuses_earlier: bool = True
    """Whether an earlier result is reused when the inputs go back to what it saw."""
    uses_tools: bool = True
    """Whether an inexact run also depends on the environment, git's state and installed tools."""
    cases_per_run: int = 1
    """How many cases one run may be given. Several are taken to share one process."""
    pays_once: bool = False
    """A request for the check, or a plain `eb run`, runs only the cases that lack a result."""
    retries_failures: bool = True
    """Whether `run --failed` takes a case that failed, or only one that was an error."""
    failures_differ_by: Literal["message", "file", "case"] = "message"
    """What makes a failure another one. A model words the same one anew in each run."""


class PassMark(NamedTuple):
    rate: float = 1.0
    """The share of the cases that must pass, of those that are not skipped."""
    allow_empty: bool = False


async def _at_once(case: Case, at_once: int) -> bool:
    return True


@dataclass(eq=False)
class Job:
    """One run: of a check's collection, or of one or more of its cases."""

    check: Check
    """Narrowed to the first of `cases`."""
    project: Project
    executor: Executor
    rule_pool: LazyRulePool
    environment: Mapping[str, str]
    output_dir: Path
    """Its own empty folder for artifacts. Its name is the stem of its report files."""
    scratch: Path
    """An empty private folder, removed after the run. Nothing in it is ever an input."""
    default_timeout: float | None
    """The limit for a check that sets none and whose kind has none of its own."""
    traced: bool
    """Whether anyone will look at the trace."""
    cases: list[Case] = field(default_factory=list)
    """Empty for a collection, and for a check that is not made of cases."""
    matches: dict[str, Collection[str]] = field(default_factory=dict)
    """For a collection: the absolute paths that each glob of `Kind.listed` matches."""
    tracer_notes: tuple[str, ...] = ()
    """As the check's last trace had them."""
    changed: set[str] = field(default_factory=set)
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
    siblings: Mapping[Case, Record | None] = field(default_factory=dict)
    """For a collection, and where cases share a process: all cases, with their last records."""
    unchanged_files: Collection[str] = ()
    """For a collection: those of the cases' groups that need not be collected again."""
    runs_all_next: bool = False
    """For a collection: all that it finds will be asked for at once."""
    began_ns: int | None = None
    """Set by a kind whose process was under way before the job."""
    restamps: Restamps = field(default_factory=dict)
    """Kept up to date by a kind whose cases share a process."""
    trial: TrialKind | None = None
    """The run is for calibration, in the background."""
    admit: Callable[[Case, int], Awaitable[bool]] = _at_once
    """Where paid cases share a run, each asks before it begins, with how many may go at once.

    It waits until fewer are unsaved. One that is refused is not reported, and stays as it was.
    """
    withheld: set[Case] = field(default_factory=set)
    """Those that were refused."""


class CaseStore(Protocol):
    """For cases that are too many and too cheap to be tasks. To the engine they are one run.

    That run's outcome has their `counts`, and the first few as `cases`, failures first.
    """

    async def find(self, job: Job, query: CaseQuery) -> CasePage:
        """As a run would judge them now. It must cost no money. Raises `RequestError`."""


class Kind:
    """One `type` of check. Instances hold no state; what must last comes with the job."""

    definition: ClassVar[type[Definition]]
    traits: ClassVar[Traits]
    """Of the runs of its cases."""
    case_store: ClassVar[CaseStore | None] = None

    def collecting(self, check: Check) -> Traits | None:
        """The traits of `collect`, for a check that is made of cases."""
        return None

    def listed(self, check: Check) -> tuple[str, ...]:
        """Globs from the root. Which files they match is an input of `collect`."""
        return ()

    def ignored(self, check: Check) -> tuple[str, ...]:
        """Globs from the root that are never inputs."""
        return check.definition.ignore

    def pass_mark(self, check: Check) -> PassMark:
        return PassMark()

    def behaviour(self, check: Check) -> Definition:
        """What of the definition is worth another call to a server."""
        return replace(check.definition, description="", tags=())

    def key_material(self, check: Check) -> object:
        """The part of the check file that a verdict depends on, as data that msgspec can encode."""
        return check.source_path, check.content

    def settings(self, check: Check, project: Project, environment: Mapping[str, str]) -> object:
        """The settings that a verdict depends on, as data that msgspec can encode."""
        return None

    def working_folder(self, check: Check) -> str:
        """From the root. Checks of one kind in one folder have the same tools."""
        return "."

    def environment(
        self, check: Check, project: Project, given: Mapping[str, str]
    ) -> Mapping[str, str]:
        """What its processes get in place of `given`."""
        return given

    def shared_settings(self, check: Check, project: Project) -> object:
        """`settings` as other machines and versions of ours have them. `None` shares no result."""
        return None

    def answer_settings(
        self, check: Check, project: Project, environment: Mapping[str, str]
    ) -> object:
        """Those that its cases' answers depend on. `None` for a kind that keeps no answers."""
        return None

    def graded(self, check: Check, answers: str) -> Outcome | None:
        """For one case, from an earlier outcome's `answers`. `None` if they are too few."""
        raise NotImplementedError

    def row_inputs(self, check: Check, project: Project) -> Mapping[str, bytes]:
        """For a kind that gives answers: as JSON, by the `key` of their examples. Blocks."""
        return {}

    def lines(self, group: str, case_ids: Iterable[str]) -> Mapping[str, int]:
        """Where those cases are now, in the file that they were collected from. Blocks."""
        return {}

    def conclude(self, check: Check, total: Outcome, cases: Iterable[Judged]) -> Outcome:
        """The check's outcome, given what its cases add up to once none is pending."""
        return total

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

    def data_errors(self, check: Check, project: Project) -> Iterator[Problem]:
        """What its collection would find wrong, as far as reading files can tell. Blocks."""
        return iter(())

    async def collect(self, job: Job) -> tuple[Outcome, Trace]:
        """The cases go in the outcome's `collected`. With none, its status is the check's."""
        raise NotImplementedError

    async def run(self, job: Job) -> tuple[Outcome, Trace]:
        """Run one case. Cancellation must leave no process behind."""
        raise NotImplementedError

    async def run_cases(self, job: Job, report: Report) -> None:
        """Report each of `job.cases` as it ends. A kind with several to a run overrides this."""
        (case,) = job.cases
        report(case, *await self.run(job))
