"""File events, on real files. Nothing sweeps here, so every event must arrive."""

import os
import shutil
import sys
import threading
from contextlib import asynccontextmanager

import anyio
import pytest

from eb_daemon.daemon import file_events
from eb_daemon.daemon.debounce import Debouncer, looks_like_a_finished_save
from eb_daemon.daemon.file_events import FileEvents

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux watches a list")

pytestmark = pytest.mark.anyio


class Listener:
    """Stands in for the engine: it has a list of folders to watch, and is told of dirty paths."""

    def __init__(self, *folders):
        self._changed = anyio.Event()
        self.send, self.batches = anyio.create_memory_object_stream(1000)
        self.want(*folders)

    def want(self, *folders):
        self.folders = frozenset(map(str, folders))
        self._changed.set()
        self._changed = anyio.Event()

    async def next_change(self):
        await self._changed.wait()

    def mark_dirty(self, paths):
        self.send.send_nowait(None if paths is None else set(paths))

    async def hear(self, *paths):
        while not set(map(str, paths)) <= (await self.batches.receive() or set()):
            pass

    async def hear_of_new_watches(self):
        while await self.batches.receive() is not None:
            pass

    @asynccontextmanager
    async def listening(self, tree=None):
        events = FileEvents(self, self.mark_dirty, tree)
        with self.send, self.batches, anyio.fail_after(30):
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(events.serve)
                await self.hear_of_new_watches()
                yield events
                tasks.cancel_scope.cancel()


async def test_a_tree_is_watched_at_any_depth_with_no_filter(tmp_path):
    root, listener = tmp_path.resolve(), Listener()
    (root / ".git/refs").mkdir(parents=True)
    async with listener.listening(str(root)):
        (root / ".git/refs/main").write_text("x")
        await listener.hear(root / ".git/refs/main")


@on_linux
async def test_each_kind_of_change_is_reported_under_every_name_of_its_folder(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    name = "file.pyc"
    file, listener = tmp_path / "real" / name, Listener(tmp_path / "real", tmp_path / "link")
    async with listener.listening() as events:
        for change in file.touch, lambda: file.write_text("x"), lambda: file.chmod(0), file.unlink:
            change()
            await listener.hear(tmp_path / "real" / name, tmp_path / "link" / name)
        listener.want(tmp_path, tmp_path / "real")
        await listener.hear_of_new_watches()
        assert events.watches == 2
        file.touch()
        await listener.hear(file)


@on_linux
@pytest.mark.parametrize("parent_is_watched", [True, False])
@pytest.mark.parametrize("remove", [shutil.rmtree, lambda path: path.rename(f"{path}.old")])
async def test_a_folder_that_is_made_anew_is_watched_anew(tmp_path, remove, parent_is_watched):
    (tmp_path / "a/b").mkdir(parents=True)
    listener = Listener(tmp_path / "a", tmp_path / "a/b", *[tmp_path] * parent_is_watched)
    async with listener.listening():
        remove(tmp_path / "a")
        (tmp_path / "a/b").mkdir(parents=True)
        await listener.hear_of_new_watches()
        (tmp_path / "a/b/file").touch()
        await listener.hear(tmp_path / "a/b/file")


@on_linux
async def test_a_listed_folder_is_watched_once_it_exists(tmp_path):
    listener = Listener(tmp_path, tmp_path / "late", tmp_path / os.fsdecode(b"caf\xe9"))
    async with listener.listening() as events:
        assert events.watches == 1
        (tmp_path / "late").mkdir()
        await listener.hear_of_new_watches()
        (tmp_path / "late/file").touch()
        await listener.hear(tmp_path / "late/file")


@on_linux
async def test_a_folder_that_goes_just_before_its_watch_begins_is_left_out(tmp_path, monkeypatch):
    find = file_events._names_by_folder

    def find_and_remove(paths):
        found = find(paths)
        shutil.rmtree(tmp_path / "gone", ignore_errors=True)
        return found

    monkeypatch.setattr(file_events, "_names_by_folder", find_and_remove)
    (tmp_path / "gone").mkdir()
    listener = Listener(tmp_path, tmp_path / "gone")
    async with listener.listening():
        await listener.hear_of_new_watches()
        (tmp_path / "file").touch()
        await listener.hear(tmp_path / "file")


@on_linux
async def test_names_that_are_not_utf_8_cause_a_sweep_and_end_nothing(tmp_path):
    odd = tmp_path / os.fsdecode(b"caf\xe9")
    odd.mkdir()
    listener = Listener(tmp_path, odd)
    async with listener.listening():
        for _ in range(6):
            odd.touch()
            await listener.hear_of_new_watches()
        (tmp_path / "file").touch()
        await listener.hear(tmp_path / "file")


async def test_a_file_that_is_written_without_pause_holds_up_no_event(tmp_path):
    root, listener, stop = tmp_path.resolve(), Listener(tmp_path.resolve()), threading.Event()

    def write():
        with open(root / "log", "wb", 0) as log:
            while not stop.wait(0.0005):
                log.write(b".")

    async with listener.listening(), anyio.create_task_group() as tasks:
        tasks.start_soon(anyio.to_thread.run_sync, write)
        try:
            await listener.hear(root / "log")
            (root / "file").write_text("x")
            await listener.hear(root / "file")
        finally:
            stop.set()


async def test_an_idle_watcher_hears_each_save(tmp_path, monkeypatch):
    monkeypatch.setattr(file_events, "_IDLE_AFTER_SECONDS", 1e-9)
    monkeypatch.setenv("WATCHFILES_FORCE_POLLING", "1")  # Which would outlast the test:
    monkeypatch.setenv("WATCHFILES_POLL_DELAY_MS", "60000")
    root, listener = tmp_path.resolve(), Listener(tmp_path.resolve())
    async with listener.listening():
        for name in "abc":
            (root / name).write_text("x")
            await listener.hear(root / name)


async def test_a_lone_save_is_passed_on_at_once_and_what_follows_it_together(tmp_path):
    (tmp_path / "f").write_text("x")
    listener = Listener()
    debouncer = Debouncer(listener.mark_dirty)
    for path in (str(tmp_path / "f"), "gone", "lost"):
        debouncer.add({path})
    with listener.send, listener.batches:
        assert listener.batches.receive_nowait() == {str(tmp_path / "f")}
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(debouncer.serve)
            assert await listener.batches.receive() == {"gone", "lost"}
            tasks.cancel_scope.cancel()


@pytest.mark.parametrize(
    ("files", "finished"),
    [
        ({"f": "new"}, True),
        ({"f": ""}, False),
        ({"f": None}, False),
        ({"f": "new", "g": ""}, False),
        ({"f": "new", "f.tmp": None}, True),
        ({"f": None, "f~": "old"}, False),
        ({"f": "new", "f~": "old"}, True),
        (dict.fromkeys(map(str, range(100)), "new"), False),
    ],
)
def test_a_save_looks_finished_unless_a_file_is_empty_or_set_aside(tmp_path, files, finished):
    for name, text in files.items():
        if text is not None:
            (tmp_path / name).write_text(text)
    assert looks_like_a_finished_save([str(tmp_path / name) for name in files]) == finished
