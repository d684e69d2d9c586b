"""The `rubric` kind: a model grades each subject, and is held to the user's labels."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, ClassVar

from msgspec import Meta

from eb_daemon.agent_runs.evaluation.definition import SubjectsDefinition
from eb_daemon.kinds.base import Job, Judged, Traits
from eb_daemon.kinds.dataset.files import path_fault
from eb_daemon.kinds.rubric.agreement import with_agreement
from eb_daemon.kinds.rubric.labels import collect_labelled
from eb_daemon.kinds.subjects import SubjectsKind
from eb_daemon.model.check import Check, FieldError, Trigger
from eb_daemon.model.config import Votes
from eb_daemon.model.outcome import Outcome
from eb_daemon.model.problem import Problem
from eb_daemon.model.project import Project
from eb_daemon.model.trace import Trace
from eb_daemon.paths import CONFIG

_MIN_AGREEMENT = 0.8


class Rubric(SubjectsDefinition, frozen=True, kw_only=True, tag="rubric"):
    """A statement that the model under [grader] scores 0 or 1 for each subject."""

    default_trigger: ClassVar[Trigger] = "manual"

    rubric: Annotated[
        str, Meta(pattern=r"\S", description="What is true of a subject that passes.")
    ]
    labels: Annotated[
        str | None, Meta(description="A file from the root with `id`, `pass` and perhaps `output`.")
    ] = None
    min_agreement: Annotated[
        float,
        Meta(ge=0, le=1, description="The share of the labels that the grades must agree with."),
    ] = _MIN_AGREEMENT
    votes: Annotated[Votes, Meta(description="How often the grader is asked at most.")] = 1

    def review(self, source: Path) -> Iterator[FieldError]:
        yield from super().review(source)
        if self.labels is not None and (fault := path_fault(self.labels)):
            yield FieldError(("labels",), f"`labels` {fault}")
        if self.labels is None and self.min_agreement != _MIN_AGREEMENT:
            yield FieldError(("min_agreement",), "`min_agreement` is for a rubric with `labels`.")


def rubric_of(check: Check) -> Rubric:
    assert isinstance(check.definition, Rubric)
    return check.definition


class RubricKind(SubjectsKind):
    definition = Rubric
    traits = Traits(
        "grader",
        metered=True,
        cancellable=False,
        uses_tools=False,
        pays_once=True,
        retries_failures=False,
        failures_differ_by="case",
    )
    view = "graded"

    def key_material(self, check: Check) -> object:
        # Stored grades go by this. The rest says which subjects there are, and how they add up.
        return "rubric", rubric_of(check).rubric.strip()

    def settings(self, check: Check, project: Project, environment: Mapping[str, str]) -> object:
        return self.shared_settings(check, project), project.config.grader.base_url

    def shared_settings(self, check: Check, project: Project) -> object:
        # Not the address: each machine of a team may reach one model by another.
        model = project.config.grader.model
        return (model, rubric_of(check).votes) if model else None

    def config_errors(self, check: Check, project: Project) -> Iterator[Problem]:
        grader = project.config.grader
        if missing := [f"`{name}`" for name in ("base_url", "model") if not getattr(grader, name)]:
            message = f"Rubrics need a grader. Set {' and '.join(missing)} under [grader]."
            yield Problem("error", message, CONFIG)

    def conclude(self, check: Check, total: Outcome, cases: Iterable[Judged]) -> Outcome:
        rubric = rubric_of(check)
        if rubric.labels is None:
            return total
        return with_agreement(total, cases, rubric.labels, rubric.min_agreement)

    async def collect(self, job: Job) -> tuple[Outcome, Trace]:
        if (labels := rubric_of(job.check).labels) is None:
            return await super().collect(job)
        return await collect_labelled(self, job, labels)

    async def run(self, job: Job) -> tuple[Outcome, Trace]:
        from eb_daemon.kinds.rubric.grading import grade

        ((_, content),) = await self.contents(job)
        return content if isinstance(content, Outcome) else await grade(job, content), Trace()


KIND = RubricKind()
