"""The state machine in a world of its own: the disk is a dict, and the clock is a number."""

import copy
import itertools
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

from eb_daemon.engine.state import events
from eb_daemon.engine.state.attribution import Chain, Writer, attribute
from eb_daemon.engine.state.freshness import is_due, why_outdated
from eb_daemon.engine.state.machine import apply, needs_git
from eb_daemon.engine.state.retry import Evidence, conclude
from eb_daemon.engine.state.spec import TaskSpec
from eb_daemon.engine.state.table import EngineState
from eb_daemon.kinds.base import Kind, Traits
from eb_daemon.model.case import Case, case_id_of, check_id_of
from eb_daemon.model.check import Check, Definition
from eb_daemon.model.config import Config, Core, Daemon
from eb_daemon.model.outcome import Outcome
from eb_daemon.model.project import Project
from eb_daemon.model.record import ActionKey, Input, Record
from eb_daemon.model.side_effects import Fixer, Ledger, Server, SideEffects

ROOT = "/p"
_LIST = f"{ROOT}/l"


class Script(Kind):
    traits = Traits("scripts", may_write=True)


class Judge(Kind):
    traits = Traits("judges", metered=True, cancellable=False)


class Rule(Kind):
    traits = Traits("rules", backs_off=False)


class Suite(Kind):
    traits = Traits("scripts", may_write=True, cases_per_run=100)


class _Collector(Kind):
    traits = Traits("globs", backs_off=False, cancellable=False)


class _Definition(Definition, frozen=True, tag="fake"):
    pass


@dataclass(frozen=True)
class Fake:
    """A check. Files are named by single letters."""

    reads: str = "f"
    stats: str = ""
    exact: bool = True
    """If not, every file is its input, and its writes are unseen."""
    kind: type = Script
    manual: bool = False
    max_age: float | None = None
    version: int = 0
    config_errors: tuple = ()
    server: str = ""
    """Where the server is that it calls: "here" or "elsewhere". Then no fallback starts a run."""
    fixer: Fixer | None = None
    follows_all: bool = False
    needs: tuple = ()
    reads_clock: bool = False
    has_cases: bool = False
    """One for each letter in the file `l`, which reads the file of that name besides `reads`."""

    @property
    def side_effects(self):
        server = Server("s", self.server == "here", self.server == "elsewhere")
        return SideEffects((server,) if self.server else (), self.fixer)


@dataclass
class _Run:
    fake: Fake
    key: ActionKey
    cause: object
    chain: Chain
    started: float
    saw: dict
    last: Record | None
    listed: str
    wrote: set = field(default_factory=set)
    touched: set = field(default_factory=set)
    overlapped: list = field(default_factory=list)

    @property
    def untraced(self):
        return self.fake.kind.traits.may_write and (self.last is None or not self.fake.exact)


def paths(letters):
    return frozenset(f"{ROOT}/{letter}" for letter in letters)


class Machine:
    """Each public method is one step of the daemon's loop, and returns the machine."""

    FILES, ARTIFACTS = "fghoxy", "oxy"

    def __init__(
        self, *, listed="gh", tracked="", records=(), slots=4, budget=20, now=1000.0, **fakes
    ):
        self.now, self.tracked = now, paths(tracked)
        self.disk = dict.fromkeys(paths(self.FILES), 0)
        self.disk[_LIST] = listed
        self.state = EngineState(Project(Path(ROOT), Config()), orphans=dict(records))
        self.config = Config(
            Core(max_parallel_checks=slots), daemon=Daemon(max_judge_runs_per_hour=budget)
        )
        self.runs, self.fakes, self.specs = {}, {}, {}
        self.verdicts, self.warnings, self.stored = {}, {}, dict(records)
        self.cases = defaultdict(dict)
        self.starts, self.cancels, self.effects = Counter(), Counter(), []
        self.ledger = Ledger()
        self.outputs, self.followed = frozenset(), {}
        self._ending, self._contents = [], itertools.count(1)
        self.load(**fakes)

    def restarted(self):
        """As after a kill: with what was stored, and the ledger as it was last saved."""
        new = copy.copy(self)
        new.state = EngineState(Project(Path(ROOT), Config()), orphans=dict(self.stored))
        new.state.ledger = copy.deepcopy(self.ledger)
        new.runs, new.cases = {}, defaultdict(dict)
        return new.load(**self.fakes)

    def load(self, problems=(), **fakes):
        """Adds or replaces checks. `None` removes one."""
        self.fakes = {name: fake for name, fake in (self.fakes | fakes).items() if fake}
        self.specs = {
            name: _spec(name, fake) if name in fakes else self.specs[name]
            for name, fake in self.fakes.items()
        }
        checks = tuple(spec.check for spec in self.specs.values())
        project = Project(Path(ROOT), self.config, checks, problems)
        calling = [name for name, run in self.runs.items() if run.fake.server]
        return self._step(events.ProjectLoaded(project, list(self.specs.values()), calling))

    def save(self, letters="f", content=None):
        """With `content`, an edit can be undone."""
        for path in paths(letters):
            self.disk[path] = next(self._contents) if content is None else content
        return self._step(self._changed(paths(letters)))

    def write(self, name="c", letters="o"):
        """By the check's run in progress."""
        self.runs[name].wrote |= paths(letters)
        return self.save(letters)

    def finish(self, name="c", status="passed"):
        self._end(name, self._report(name, self.runs[name], self.state.running(name).retry, status))
        return self._step(None)

    def request(self, name="c"):
        return self._step(events.RunRequested([name]))

    def await_(self, name="c"):
        return self._step(events.Awaited([name]))

    def wait(self, seconds):
        """Only timers wake the machine, so one that is missing shows."""
        until = self.now + seconds
        while (due := min(self.state.timers.values(), default=until + 1)) <= until:
            self.now = max(due, self.now)
            self._step(None)
        self.now = until
        return self

    def settle(self):
        """Lets every run finish, and every delay pass."""
        for _ in range(200):
            if self.runs:
                self.finish(min(self.runs))
            elif "queued" in self.states.values():
                self.wait(min(self.state.timers.values()) - self.now)
            else:
                return self
        raise AssertionError(f"it does not settle: {self.states}")

    @property
    def states(self):
        return {name: verdict.state for name, verdict in self.verdicts.items()}

    def fake_of(self, name):
        """Of a task, which may have gone with its check."""
        fake, case = self.fakes.get(check_id_of(name)), case_id_of(name)
        if fake and case:
            return replace(fake, reads=fake.reads + case, has_cases=False)
        return Fake("l", kind=_Collector) if fake and fake.has_cases else fake

    def seen_by(self, fake):
        """What a fresh run would give as its reason."""
        return str([self.disk[path] for path in sorted(paths(fake.reads + fake.stats))])

    def _step(self, event):
        self._apply(event)
        while True:
            for each in (events.Tick(), events.Schedule(), events.Tick()):
                self._apply(each)
            if not self._ending:
                return self
            while self._ending:
                self._end(self._ending.pop(), None)

    def _apply(self, event):
        for effect in apply(self.state, event, self.now) if event else ():
            self.effects.append(effect)
            match effect:
                case events.Track(records, outputs):
                    self.followed |= {i: r.inputs if r else {} for i, r in records.items()}
                    differing, self.outputs = outputs ^ self.outputs, outputs
                    self._apply(self._reached(differing, kinds=("project",)))
                case events.LookUp(name):
                    self._apply(self._look_up(name) if name in self.state.tasks else None)
                case events.Start(runs):
                    for name in itertools.chain(*runs):
                        self._start(name)
                case events.Cancel(name):
                    assert name in self.runs and name not in self._ending
                    self.cancels[name] += 1
                    self._ending.append(name)
                case events.Store(name, record):
                    self.stored[name] = record
                case events.SaveLedger():
                    self.ledger = copy.deepcopy(self.state.ledger)
                case events.ShowVerdict(verdict, warnings):
                    self.verdicts[verdict.check_id] = verdict
                    self.warnings[verdict.check_id] = " ".join(w.message for w in warnings)
                case events.ShowRemoved(name):
                    self.verdicts.pop(name, None)
                    self.cases.pop(name, None)
                case events.ShowCases(name, changed, removed):
                    self.cases[name] |= {case.id: case for case in changed}
                    for case_id in removed:
                        del self.cases[name][case_id]

    def _fingerprint(self, input_):
        if input_.kind == "project":
            return str(sorted(item for item in self.disk.items() if item[0] not in self.outputs))
        return str(self.disk[input_.path])

    def _look_up(self, name):
        check, max_age = self.state.tasks[name], self.fake_of(name).max_age
        cause = why_outdated(
            check.record,
            check.spec.key,
            lambda inputs: [i for i, then in inputs.items() if self._fingerprint(i) != then],
            max_age=max_age,
            now=self.now,
            root=ROOT,
        )
        due = not cause or is_due(
            check.record, check.spec.key, lambda i: self._fingerprint(i) != check.record.inputs[i]
        )
        return events.LookedUp(name, check.record, cause, (), due)

    def _start(self, name):
        assert name not in self.runs
        self._apply(events.RunStarted(name))
        check, fake = self.state.tasks[name], self.fake_of(name)
        self.starts[name] += 1
        run, saw = check.run, self.seen_by(fake)
        self.runs[name] = _Run(
            fake,
            check.spec.key,
            run.cause,
            run.chain,
            self.now,
            saw,
            check.record,
            self.disk[_LIST],
        )

    def _writer(self, name):
        run = self.runs[name]
        known = run.wrote if run.fake.exact else run.last.outputs if run.last else ()
        in_project = run.fake.exact and bool(run.wrote)
        return Writer(name, run.chain, frozenset(known), run.untraced, in_project)

    def _changed(self, changed):
        for run in self.runs.values():
            run.touched |= changed
        event = self._reached(changed) or events.FilesChanged({}, self._writers())
        return replace(event, outputs=changed & self.outputs)

    def _writers(self, besides=None):
        return [self._writer(name) for name in self.runs if name != besides]

    def _reached(self, changed, kinds=("content", "stat", "project")):
        by_check, passive = {}, {}
        for name, inputs in self.followed.items():
            found = {i.path for i in inputs if i.kind in kinds} & changed
            if Input("project", ROOT) in inputs:
                anything = changed if kinds == ("project",) else changed - self.outputs
                fake = self.fake_of(name)
                if fake and fake.server and not fake.follows_all:
                    passive[name] = anything - found
                else:
                    found |= anything
            if found:
                by_check[name] = found
        if not (by_check or passive):
            return None
        tracked = self.tracked & changed if needs_git(self.state, by_check) else ()
        return events.FilesChanged(by_check, self._writers(), tracked=tracked, passive=passive)

    def _report(self, name, run, retry, status):
        fake, known_outputs = run.fake, run.last.outputs if run.last else frozenset()
        inputs = [Input("project", ROOT)]
        touched = run.touched - self.outputs
        if fake.exact:
            inputs = [Input("content", path) for path in paths(fake.reads)]
            inputs += [Input("stat", path) for path in paths(fake.stats)]
            touched = run.touched & paths(fake.reads + fake.stats)
        elif fake.server:
            inputs += [Input("content", path) for path in paths(fake.reads)]
        own = touched & run.wrote if fake.exact else set()
        others = [*run.overlapped, *self._writers(besides=name)]
        untraced = fake.kind.traits.may_write and not fake.exact
        evidence = Evidence(
            status=status,
            changed=frozenset(touched - own),
            own=frozenset(own),
            by_others=frozenset(p for other in others for p in other.paths),
            artifacts=touched & paths(self.ARTIFACTS) - self.tracked,
            untraced=untraced,
            alone=not any(other.untraced for other in others),
        )
        conclusion = conclude(retry, evidence)
        differing = conclusion.outputs - self.outputs
        self.outputs |= conclusion.outputs
        self.followed[name] = inputs
        self._apply(self._reached(differing, kinds=("project",)))
        outputs = conclusion.outputs | (known_outputs & run.touched)
        collected = tuple(map(Case, run.listed)) if fake.kind is _Collector else None
        record = Record(
            key=run.key,
            outcome=Outcome(
                status=status, reason=run.saw, started=run.started, collected=collected
            ),
            cause=run.cause,
            inputs={input_: self._fingerprint(input_) for input_ in inputs},
            raced_paths=conclusion.raced_paths,
            inexact_because=() if fake.exact else ("it started a program",),
            written=dict.fromkeys(outputs | (run.wrote if fake.exact else set()), ()),
            generated=frozenset(run.wrote if fake.exact else outputs),
            volatile={"servers": ""} if fake.server else {"clock": ""} if fake.reads_clock else {},
            outputs=outputs,
            side_effects=fake.side_effects,
            passive=frozenset([Input("project", ROOT)] if fake.server else ()),
            is_overtaken=bool(fake.server and (touched - own) & paths(fake.reads)),
        )
        itself = Writer(name, run.chain, untraced=untraced)
        raced = attribute(conclusion.raced_paths - own, [*others, itself])
        tracked = self.tracked & touched if untraced else ()
        learned, script = conclusion.outputs, str(fake.version)
        return events.RunReport(record, conclusion.retry, raced, tracked, learned, script=script)

    def _end(self, name, report):
        writer = self._writer(name)
        if report is not None:
            writer = replace(writer, untraced=writer.untraced and not self.runs[name].fake.exact)
        self._apply(events.RunEnded(name, report, self.runs[name].fake.side_effects))
        del self.runs[name]
        for other in self.runs.values():
            other.overlapped.append(writer)


def play(machine, steps):
    """Steps such as `save f`, `write o` and `finish`, for the check `c`. `3 * (a; b)` repeats."""
    for step in filter(None, map(str.strip, steps.split(","))):
        count, _, body = step.rpartition(" * ")
        for action in body.strip("()").split(";") * int(count or 1):
            match action.split():
                case ["wait", seconds]:
                    machine.wait(float(seconds))
                case ["write", letters]:
                    machine.write("c", letters)
                case ["undo"]:
                    machine.save("f", content=0)
                case ["fail"]:
                    machine.finish("c", "failed")
                case ["await"]:
                    machine.await_()
                case [method, *arguments]:
                    getattr(machine, method)(*arguments)
    return machine


def _spec(name, fake):
    definition = _Definition(
        schema_version=1,
        id=name,
        description=name,
        trigger="manual" if fake.manual else "change" if fake.follows_all else None,
        max_age_seconds=fake.max_age,
        needs=fake.needs,
    )
    check = Check(definition, Path(ROOT, name), name, b"")
    key = ActionKey(
        repr(replace(fake, manual=False, config_errors=(), fixer=None)), "", str(fake.version)
    )
    spec = TaskSpec(check, fake.kind(), fake.kind.traits, key, fake.config_errors)
    if fake.has_cases:
        return TaskSpec(check, spec.kind, _Collector.traits, ActionKey("cases", ""), each=spec)
    return spec
