"""A pytest plugin that says how many tests run at once, and which run on a second Python."""

import os

import pytest

# These get the marker `version`: whatever runs in a check's interpreter or follows what it does,
# and the daemon's use of asyncio, signals and sockets. Any other test can take the marker itself.
VERSION_DEPENDENT = (
    "tests/execution/",
    "tests/kinds/test_script.py",
    "tests/daemon/test_cancelling.py",
    "tests/daemon/test_children.py",
    "tests/daemon/test_early_starts.py",
    "tests/daemon/test_everyday.py",
    "tests/daemon/test_faults_scripts.py",
    "tests/daemon/test_freshness.py",
    "tests/daemon/test_inputs.py",
    "tests/daemon/test_lifecycle.py",
    "tests/daemon/test_promise.py::test_scripts_that_import",
    "tests/daemon/test_protocol.py",
    "tests/daemon/test_servers.py::test_a_server_that_the_run_starts",
)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers(config):
    """Two for each processor, since a test spends much of its time waiting for other processes."""
    if "PYTEST_XDIST_AUTO_NUM_WORKERS" in os.environ:
        return None
    if config.pluginmanager.has_plugin("tests.support.fast"):
        return None
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return 2 * (usable or 1)


@pytest.hookimpl(tryfirst=True)
def pytest_itemcollected(item):
    if item.nodeid.startswith(VERSION_DEPENDENT):
        item.add_marker("version")
