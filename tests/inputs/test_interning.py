"""Records share their inputs, in memory and on disk, and behave as if each had its own."""

import random
import sqlite3
from contextlib import closing

import pytest

from eb_daemon.inputs.ignore import Ignore
from eb_daemon.inputs.index import Changes, InputIndex
from eb_daemon.model.cause import Cause
from eb_daemon.model.interned import Table
from eb_daemon.model.outcome import Outcome
from eb_daemon.model.record import ActionKey, Input, Record
from eb_daemon.results.stores.sqlite import EarlierChange, SqliteCache


def record_of(inputs, started=0.0, **fields):
    outcome = Outcome(status="passed", started=started)
    return Record(
        key=ActionKey("", ""), outcome=outcome, cause=Cause("new"), inputs=inputs, **fields
    )


def index_of(root):
    return InputIndex(Ignore(str(root), "/results", ()), {})


def rows(folder, table):
    with closing(sqlite3.connect(folder / "cache.sqlite")) as db:
        return db.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def some_of(rng, inputs):
    """Runs that others have too, and strays among them."""
    chosen = []
    for _ in range(rng.randrange(4)):
        start = rng.randrange(0, len(inputs), 20)
        chosen += inputs[start : start + rng.choice([3, 20, 40, 300])]
    for stray in rng.sample(inputs, rng.choice([0, 1, 2, 30])):
        chosen.insert(rng.randint(0, len(chosen)), stray)
    return list(dict.fromkeys(chosen))


@pytest.mark.parametrize("seed", range(6))
def test_the_index_and_the_cache_agree_with_a_model_that_shares_nothing(tmp_path, seed):
    rng, index, cache = random.Random(seed), index_of(tmp_path), SqliteCache(tmp_path, tmp_path)
    paths = [tmp_path / f"{number}" for number in range(400)]
    inputs = [Input("content", str(path)) for path in paths]
    texts = dict.fromkeys(inputs)
    owned, seen, records, earlier = {}, {}, {}, {}

    for step in range(120):
        owner = f"c::{rng.randrange(12)}"
        match rng.choice(["run", "run", "run", "start", "edit", "edit", "forget", "restart"]):
            case "run":
                index.track(owner, chosen := some_of(rng, inputs))
                plain = {each: index.fingerprint(each) for each in chosen}
                passive = frozenset(chosen[::7])
                listings = {str(tmp_path): f"a/{step % 3}"} if step % 2 else {}
                record = record_of(plain, step, passive=passive, listings=listings)
                assert list(record.inputs.items()) == list(plain.items())
                assert [record.inputs.get(each) for each in inputs] == list(map(plain.get, inputs))
                assert (len(record.inputs), record.passive) == (len(plain), passive)
                index.track(owner, rng.choice([record.inputs, record.inputs.keys(), plain.keys()]))
                owned[owner], records[owner] = set(chosen), record
                seen[owner] = {each: texts[each] for each in chosen}
                kept = earlier[owner] = [record, *earlier.get(owner, ())]
                changes = [EarlierChange(owner, step, record)] * rng.randint(1, 2)
                if len(kept) > 2:
                    changes.append(EarlierChange(owner, kept.pop().outcome.started, None))
                cache.store({owner: record}, earlier=changes)
            case "start":
                owned[owner] = {*seen.get(owner, ()), *some_of(rng, inputs)}
                index.track(owner, owned[owner])
            case "edit":
                edited = rng.sample(range(len(paths)), 5)
                before = dict(texts)
                for at in edited:
                    texts[inputs[at]] = text = rng.choice(["a", "b"])
                    paths[at].write_text(text)
                index.refresh([inputs[at].path for at in edited], changes := Changes())
                reached = {
                    name: {each.path for each in some if texts[each] != before[each]}
                    for name, some in owned.items()
                }
                assert changes.by_owner == {name: found for name, found in reached.items() if found}
            case "forget":
                index.track(owner, ())
                cache.store({owner: None}, earlier=[EarlierChange(owner, None, None)])
                for model in (owned, seen, records, earlier):
                    model.pop(owner, None)
            case "restart":
                loaded, index = cache.load(), index_of(tmp_path)
                assert loaded == records
                assert all(list(loaded[name].inputs) == list(seen[name]) for name in loaded)
                assert cache.earlier(owner) == earlier.get(owner, [])
                records, owned = loaded, {name: set(some) for name, some in seen.items()}
                index.track_all({name: record.inputs for name, record in records.items()})

        assert set(filter(index.tracks, inputs)) == set().union(*owned.values())
        assert sorted(index.tracked_for(owner)) == sorted(owned.get(owner, ()))
        for name, record in records.items():
            differing = [each for each, text in seen[name].items() if texts[each] != text]
            assert sorted(index.differing(record.inputs)) == sorted(differing)

    cache.store(dict.fromkeys(records), earlier=[EarlierChange(n, None, None) for n in earlier])
    assert (rows(tmp_path, "inputs"), rows(tmp_path, "sets")) == (0, 0)


def case_inputs(number, library="old"):
    items = [(Input("content", f"/lib/{each}"), library) for each in range(50)]
    items.insert(number % 50, (Input("content", f"/docs/{number}"), "own"))
    return dict(items)


def test_what_cases_have_in_common_is_kept_once_wherever_their_own_input_comes(tmp_path):
    records = {f"c::{number}": record_of(case_inputs(number)) for number in range(200)}
    SqliteCache(tmp_path, tmp_path).store(records)
    for each in (records, SqliteCache(tmp_path, tmp_path).load()):
        parts = {part for record in each.values() for part in record.inputs.parts}
        assert sum(len(part.items) for part in parts) <= 200 + 2 * 50
    assert rows(tmp_path, "sets") <= 2
    assert rows(tmp_path, "inputs") <= 51


def test_one_changed_input_of_many_adds_one_input_and_one_set_to_the_cache(tmp_path):
    cache, inputs = (
        SqliteCache(tmp_path, tmp_path),
        {Input("stat", f"/{n}"): "" for n in range(2000)},
    )
    cache.store({"a": record_of(inputs)})
    before = rows(tmp_path, "inputs"), rows(tmp_path, "sets")
    cache.store({"b": record_of(inputs | {Input("stat", "/1000"): "edited"})})
    assert (rows(tmp_path, "inputs"), rows(tmp_path, "sets")) == (before[0] + 1, before[1] + 1)


def test_the_table_lets_go_of_what_no_map_has_and_keeps_the_rest():
    table = Table()
    table.split(case_inputs(0, "kept"))
    kept = table.split(case_inputs(1, "kept"))
    for edit in range(1000):
        table.split(case_inputs(edit, str(edit)))
    assert len(table) < 5000
    assert set(table.split(case_inputs(2, "kept")).parts) & set(kept.parts)


def test_paths_that_are_not_unicode_come_back_from_the_cache(tmp_path):
    odd = [f"/p/\udcff{number}" for number in range(10)]
    record = record_of(
        {Input("content", path): "1" for path in odd},
        listings={odd[0]: "\udcfe/a"},
        written={odd[1]: (1, 2)},
        generated=frozenset(odd[1:2]),
    )
    SqliteCache(tmp_path, tmp_path).store({"c": record})
    assert SqliteCache(tmp_path, tmp_path).load() == {"c": record}


@pytest.mark.parametrize("table", ["inputs", "sets"])
def test_a_cache_that_has_lost_rows_is_made_anew(tmp_path, table):
    cache = SqliteCache(tmp_path, tmp_path)
    cache.store({"c": record_of(case_inputs(0))})
    with closing(sqlite3.connect(tmp_path / "cache.sqlite")) as db, db:
        db.execute(f"DELETE FROM {table}")
    assert cache.load() == {}


def test_maps_are_equal_however_they_are_split_and_ordered():
    table, plain = Table(), {f"key {number}": "same" for number in range(40)}
    whole = table.split(plain)
    table.split(dict(list(plain.items())[:20]))
    backwards = table.split(dict(reversed(plain.items())))
    assert (len(whole.parts), len(backwards.parts)) == (1, 2)
    assert whole == backwards == plain
    assert whole != table.split(plain | {"key 7": "other"})
