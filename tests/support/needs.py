"""What a test needs of the machine. Without it the test is skipped, or in CI it fails.

Mark a test, a module or a parameter with `pytest.mark.needs("strace", "namespaces")`, or call
`require("strace")` in a fixture. `unavailable` is for a need that only one test has.
"""

import functools
import os
import shutil
import subprocess

import pytest

STRICT = "EB_TEST_REQUIRE_ALL"
"""The variable that `.ci/run` sets."""

# For each need: a command that succeeds where it is met, and what to tell people where it is not.
_NEEDS = {
    "strace": (
        "strace -f --seccomp-bpf --pidns-translation -e trace=execve true",
        "strace 5.9 or later, and permission to use ptrace",
    ),
    "namespaces": (
        "unshare --user --map-root-user --mount --pid --fork true",
        "Linux's `unshare`, and permission to make user, mount and process namespaces",
    ),
    "network namespaces": (
        "unshare --user --map-root-user --net ip link set lo up",
        "`unshare`, iproute2's `ip`, and permission to make user and network namespaces",
    ),
    "lsof": ("lsof -v", "lsof"),
    "curl": ("curl --version", "curl"),
}


def require(*needs):
    for need in needs:
        command, description = _NEEDS[need]
        if not _succeeds(command):
            unavailable(f"needs {description}")


def unavailable(reason):
    __tracebackhide__ = True
    if os.environ.get(STRICT):
        pytest.fail(f"{reason} ({STRICT} forbids skipping this test)", pytrace=False)
    pytest.skip(reason)


def pytest_configure(config):
    config.addinivalue_line("markers", f"needs(*what): any of {', '.join(map(repr, _NEEDS))}")


def pytest_runtest_setup(item):
    for marker in item.iter_markers("needs"):
        require(*marker.args)


@functools.cache
def _succeeds(command):
    words = command.split()
    return shutil.which(words[0]) and not subprocess.run(words, capture_output=True).returncode
