"""The cache and its background work, for a check with many cases. No daemon takes part."""

import itertools
import time
from dataclasses import replace

import anyio
import pytest

from eb_daemon.engine.state.spec import spec_of
from eb_daemon.inputs.ignore import Ignore
from eb_daemon.inputs.index import Changes, InputIndex
from eb_daemon.kinds import DEFINITIONS
from eb_daemon.model.case import Case
from eb_daemon.model.cause import Cause
from eb_daemon.model.config import Cache
from eb_daemon.model.outcome import Outcome
from eb_daemon.model.record import Input, Record
from eb_daemon.project.loader import Loader
from eb_daemon.results import sync
from eb_daemon.results.lookup import ResultCache
from eb_daemon.results.stores import checkout, user_cache
from eb_daemon.results.stores.sqlite import EarlierChange, SqliteCache
from eb_daemon.results.stores.stores import Stores
from tests.support.daemon import PATIENCE


class Cases:
    """Plays the engine's part for the checks `c` and `cc`. Each case reads the file of its id."""

    def __init__(self, project):
        for check_id in ("c", "cc"):
            project.script(check_id, "pass")
        self._project, self._clock = project, itertools.count(1)
        self._loaded = Loader(project.root, DEFINITIONS, environment={}).load()
        (state := project.root / ".eval-banana/state").mkdir(parents=True)
        self.database = SqliteCache(state, project.root)
        self.restart()

    def restart(self):
        self._index = InputIndex(Ignore.of(self._loaded), {})
        store = checkout.CheckoutStore(self.database, lambda c: self.database.store({}, (), [c]))
        store.open()
        self.cache = ResultCache(self._index, Stores(Cache(), self._project.env), store)
        self._latest = self.database.load()

    def run(self, name, text):
        action, read = self._edit(name, text)
        record = Record(
            key=action.key,
            outcome=Outcome(status="passed", stdout=text, started=next(self._clock)),
            cause=Cause("new"),
            inputs={read: self._index.fingerprint(read)},
        )
        self._keep(name, self.cache.add(action, record, self._latest.get(name), False))

    def hits(self, name, text):
        action, _ = self._edit(name, text)
        last = self._latest.get(name)
        if not self.cache.may_hit(action, last, True):
            return False
        if hit := self.cache.look_up(action, last, Cause("changed"), time.time()):
            assert hit.outcome.stdout == text
            self._keep(name, hit)
        return hit is not None

    def _keep(self, name, record):
        self._latest[name] = record
        self.database.store({name: record})

    def _edit(self, name, text):
        check_id, case_id = name.split("::")
        read = Input("content", str(self._project.write(case_id, text)))
        self._index.track(name, [read])
        self._index.refresh(None, Changes())
        (check,) = (check for check in self._loaded.checks if check.id == check_id)
        return replace(spec_of(check, self._loaded, {}), check=check.narrowed(Case(case_id))), read


@pytest.fixture
def cases(project):
    return Cases(project)


def test_a_record_is_stored_once_and_only_for_its_own_case(cases):
    cases.run("c::a", "one")
    cases.run("c::b", "two")
    assert not cases.database.checks_with_earlier()
    cases.run("c::a", "two")
    assert not cases.hits("c::b", "one") and cases.hits("c::a", "one")
    assert [record.outcome.stdout for record in cases.database.earlier("c::a")] == ["two"]


def test_a_restart_reads_the_earlier_results_of_all_cases_at_once(cases):
    for text, name in itertools.product(("one", "two"), ("c::a", "c::b")):
        cases.run(name, text)
    cases.restart()
    assert cases.hits("c::a", "one")
    cases.database.store({}, (), [EarlierChange("c::b", None, None)])
    assert cases.hits("c::b", "one")


@pytest.mark.parametrize("limit", [("MAX_PER_CHECK", 2), ("MAX_OUTPUT_CHARACTERS", 6)])
def test_past_a_checks_bound_the_case_that_changed_longest_ago_goes(cases, monkeypatch, limit):
    monkeypatch.setattr(checkout, *limit)
    names = ["cc::d", "c::a", "c::b", "c::c"]
    for name in names:
        cases.run(name, "one")
        cases.run(name, "two")
        cases.restart()
    assert [cases.hits(name, "one") for name in names] == [True, False, True, True]


@pytest.mark.parametrize("restarted", [False, True])
@pytest.mark.parametrize(("forgotten", "left"), [("c", ["cc::d"]), ("c::a", ["c::b", "cc::d"])])
def test_a_check_is_forgotten_with_all_its_cases(cases, forgotten, left, restarted):
    names = ["c::a", "c::b", "cc::d"]
    for text, name in itertools.product(("one", "two"), names):
        cases.run(name, text)
    if restarted:
        cases.restart()
    cases.cache.forget(forgotten)
    assert cases.database.checks_with_earlier() == set(left)
    assert [name for name in names if cases.hits(name, "one")] == left


@pytest.mark.parametrize(("command", "left"), [(["forget", "c"], {"cc::d"}), (["clear"], set())])
def test_eb_cache_forgets_cases_without_a_daemon(project, cases, command, left):
    for text, name in itertools.product(("one", "two"), ("c::a", "cc::d")):
        cases.run(name, text)
    assert project.cli("eb", "cache", *command).returncode == 0
    assert cases.database.checks_with_earlier() == cases.database.load().keys() == left


@pytest.mark.anyio
async def test_a_poll_names_the_cases_for_which_another_process_has_stored(project, monkeypatch):
    news, other = [], user_cache.UserCache(project.env)
    following = sync.Sync(Stores(Cache(), project.env), news.extend, lambda _: None)
    following.follow({f"j::{key}": (key, True) for key in "abc"}, set())
    other.write(other.store, "b", "name", b"")
    following.poll()
    following.poll()
    assert news == ["j::b"]
    other.write(other.store, "c", "name", b"")
    monkeypatch.setattr(user_cache, "_MAX_JOURNAL_BYTES", 0)
    other.trim(1 << 20)
    following.poll()
    assert "j::c" in news


@pytest.mark.anyio
async def test_a_save_that_reaches_every_case_does_not_have_each_listed_again(
    project, tmp_path, monkeypatch
):
    monkeypatch.setattr(sync, "BATCH", 1)
    lacking = {f"j::{number}": (str(number), True) for number in range(100)}
    answers, stores = anyio.Semaphore(0), Stores(Cache(url=tmp_path.as_uri()), project.env)
    following = sync.Sync(stores, lambda _: answers.release(), lambda _: None)
    following.follow(lacking, set(lacking))
    assert all(map(following.is_awaited, lacking))
    with anyio.fail_after(PATIENCE):
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(following.serve)
            for _ in lacking:
                await answers.acquire()
            following.follow(lacking, set(lacking))
            assert not any(map(following.is_awaited, lacking))
            assert following.ask_again() == list(filter(following.is_awaited, lacking)) != []
            tasks.cancel_scope.cancel()
