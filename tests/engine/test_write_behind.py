"""Saving in the background, to a real cache and a real report."""

import anyio
import pytest

from eb_daemon import paths
from eb_daemon.engine.live_report import LiveReport
from eb_daemon.engine.write_behind import WriteBehind
from eb_daemon.model.config import Config
from eb_daemon.model.project import Project
from eb_daemon.results.stores.sqlite import SqliteCache
from tests.support.daemon import PATIENCE


@pytest.mark.anyio
async def test_saving_goes_on_after_a_client_has_had_a_lost_report_written_again(tmp_path):
    project, state = Project(tmp_path, Config()), tmp_path / paths.STATE
    state.mkdir(parents=True)
    report = project.output_dir / "live/report.json"
    saved = anyio.Semaphore(0)
    cache = SqliteCache(state, tmp_path)
    storage = WriteBehind(
        state, cache, LiveReport(tmp_path), lambda: (project, []), lambda _: saved.release()
    )
    with anyio.fail_after(PATIENCE):
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(storage.serve)
            storage.mark_dirty()
            await saved.acquire()
            await anyio.wait_all_tasks_blocked()

            report.unlink()
            await storage.flush()
            await saved.acquire()

            report.unlink()
            storage.mark_dirty()
            await saved.acquire()
            tasks.cancel_scope.cancel()
    assert report.exists()
