"""`eb cache info`, `forget` and `clear`."""

import os
from argparse import Namespace
from collections.abc import Collection
from pathlib import Path

import anyio

from eb_daemon import paths
from eb_daemon.cli.eb.console import Console, counted
from eb_daemon.cli.eb.selection import LoadedChecks, select
from eb_daemon.client.connection import Connection, NoAnswer, NoDaemon, Refused
from eb_daemon.engine.once import collect_once
from eb_daemon.engine.state.spec import spec_of
from eb_daemon.model.case import check_id_of
from eb_daemon.model.problem import Problem
from eb_daemon.results.stores.sqlite import CacheUnavailable, EarlierChange, SqliteCache
from eb_daemon.results.stores.stores import Stores
from eb_daemon.results.stores.team import TeamStore
from eb_daemon.results.stores.user_cache import CachedFile
from eb_daemon.text import printable

_DAEMON_SECONDS = 60
_NO_KEY = "0" * 32


def cache(options: Namespace) -> int:
    console = Console(options)
    selection = select(options, console)
    # A broken check file is no obstacle, unless it may be the one that was named.
    if selection.config_is_broken or (options.action == "forget" and selection.errors):
        console.problems(selection.errors)
        return 1
    paths.make_our_folders_private(str(selection.project.root))
    stores = Stores(selection.project.config.cache, os.environ)
    action = {"info": _info, "forget": _forget, "clear": _clear}[options.action]
    try:
        action(selection, stores, console)
    except (NoAnswer, Refused, CacheUnavailable) as error:
        console.problems([Problem("error", f"This checkout's results were kept. {error}")])
        return 1
    console.problems(stores.problems)
    return 1 if stores.problems else 0


def _info(selection: LoadedChecks, stores: Stores, console: Console) -> None:
    entries, team = stores.cache.entries(), stores.team
    size = f"{_megabytes(entries)} of {stores.config.max_size_mb:,} MB"
    console.result(f"This machine's store: {printable(str(stores.cache.folder))}")
    console.result(f"  {counted(len(entries), 'verdict')}, {size}")
    if keys := [key for each in _shared_keys(selection).values() for key in each]:
        stored = {Path(entry.path).parent.name for entry in entries}
        judged = sum(key in stored for key in keys)
        console.result(
            f"  with verdicts for {judged} of this project's {counted(len(keys), 'judge')}"
        )
    if answers := stores.answers.count():
        console.result(f"  {counted(answers, 'answer')} of datasets")
    if team is None:
        console.result("The team's store: none. [cache] url names one.")
        return
    anyio.run(team.fetch, _NO_KEY)
    standing = "does not answer" if team.is_down else "answers"
    console.result(f"The team's store: {printable(team.url)}")
    console.result(f"  {'read and written' if team.may_write else 'only read'}; it {standing}")


def _forget(selection: LoadedChecks, stores: Stores, console: Console) -> None:
    project, team = selection.project, stores.team
    keys = _shared_keys(selection)

    async def forget_in_team(store: TeamStore, some: list[str]) -> int | None:
        removed = [await store.forget(key) for key in some]
        return None if None in removed else sum(filter(None, removed))

    # From the farthest to the nearest, so that a daemon finds nothing to take up again.
    in_team = {}
    if team and team.may_write:
        in_team = {i: anyio.run(forget_in_team, team, some) for i, some in keys.items()}
    for key in (key for some in keys.values() for key in some):
        for folder in stores.folders.values():
            for name in folder.names(key):
                folder.remove(key, name)
    if rows := _rows(selection):
        stores.answers.forget(rows)
    _forget_in_checkout(project.root, [check.id for check in selection.checks])
    for check_id in (check.id for check in selection.checks):
        removed = in_team.get(check_id)
        also = f", and {counted(removed, 'verdict')} in the team's store" if removed else ""
        console.result(f"Forgot this machine's results of {check_id}{also}.")
        if team and check_id in keys and removed is None:
            console.result(
                f"The team's store may give one again. `eb run --check-id {check_id}` overrules it."
            )


def _shared_keys(selection: LoadedChecks) -> dict[str, list[str]]:
    """By check, for those whose results are shared: the key of each case that it has now."""
    keys = {}
    for check in selection.checks:
        spec = spec_of(check, selection.project, os.environ)
        if spec.each and spec.each.shared_key:
            cases = anyio.run(collect_once, selection.project, check)
            keys[check.id] = [key for case in cases if (key := spec.of_case(case).shared_key)]
        elif spec.shared_key:
            keys[check.id] = [spec.shared_key]
    return keys


def _rows(selection: LoadedChecks) -> list[tuple[str, str]]:
    """What the store of answers knows the datasets' present rows by."""
    rows = []
    for check in selection.checks:
        spec = spec_of(check, selection.project, os.environ)
        if function := spec.each and spec.each.answer_key:
            cases = anyio.run(collect_once, selection.project, check)
            rows += [(function, case.example.key) for case in cases if case.example]
    return rows


def _clear(selection: LoadedChecks, stores: Stores, console: Console) -> None:
    entries = stores.cache.entries()
    stores.cache.clear()
    answers = stores.answers.forget(None)
    _forget_in_checkout(selection.project.root, None)
    also = f" and {counted(answers, 'answer')}" if answers else ""
    console.result(
        f"Removed {counted(len(entries), 'verdict')} ({_megabytes(entries)} MB){also} from "
        f"{printable(str(stores.cache.folder))}, and this checkout's results."
    )
    if stores.team:
        console.result("The team's store is as it was.")


def _forget_in_checkout(root: Path, check_ids: Collection[str] | None) -> None:
    try:
        connection = Connection.open(str(root), _DAEMON_SECONDS)
    except NoDaemon:
        if (root / paths.STATE).is_dir():
            results = SqliteCache(root / paths.STATE, root)
            names = {*results.load(), *results.checks_with_earlier()}
            gone = [name for name in names if check_ids is None or check_id_of(name) in check_ids]
            results.store(dict.fromkeys(gone), earlier=[EarlierChange(n, None, None) for n in gone])
        return
    with connection:
        connection.call("forget", checks=None if check_ids is None else list(check_ids))


def _megabytes(entries: Collection[CachedFile]) -> str:
    return f"{sum(entry.size for entry in entries) / (1 << 20):,.1f}"
