"""Early starts when many runs of one script begin together."""

import os
import sys

import anyio
import pytest

from eb_daemon.execution.command import Command
from eb_daemon.execution.early_pool import StartRequest
from eb_daemon.execution.executor import open_executor
from eb_daemon.execution.launch import Launch
from eb_daemon.kinds import DEFINITIONS
from eb_daemon.project.loader import Loader


@pytest.mark.anyio
async def test_only_one_run_waits_for_a_process_that_is_still_importing(project, tmp_path):
    project.script("c", "pass")
    loaded = Loader(project.root, DEFINITIONS, environment={}).load(None)
    os.mkfifo(gate := tmp_path / "gate")
    imports = f"os\nopen({str(gate)!r}).read()\0"
    async with open_executor() as executor, anyio.create_task_group() as tasks:
        command = Command([sys.executable], project.root, project.env)
        startup = await executor.startups.of(command, tmp_path)
        launch = Launch(sys.executable, startup, project.root, None, imports, "audit", project.env)
        request, pool = StartRequest(launch, b"", tmp_path, True, True, True), executor.early_starts
        with pool.running():
            pool.request("c", request)
        tasks.start_soon(pool.serve, lambda: loaded)
        with await anyio.to_thread.run_sync(open, gate, "w"):
            tasks.start_soon(pool.take, request, None)
            await anyio.wait_all_tasks_blocked()
            with anyio.fail_after(30):
                assert await pool.take(request, None) is None
            tasks.cancel_scope.cancel()
