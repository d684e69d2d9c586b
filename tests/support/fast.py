"""The pytest plugin of `make test-fast`, which keeps to the tests that run in one process.

A test is skipped if it is marked `slow`, or at the moment that it would start a daemon, another of
our commands, a check, a real linter or a browser. Property tests try only a few examples.
"""

import os
import sys

import pytest
from hypothesis import settings

from eb_daemon.execution.launcher import Launcher

_REASON = "starts another process"
_EXAMPLES = 10


def _with_few_examples(initialise):
    """A profile would not do, since a test's own `settings` beat it."""

    def capped(self, *arguments, max_examples=_EXAMPLES, **options):
        initialise(self, *arguments, max_examples=min(max_examples, _EXAMPLES), **options)

    return capped


settings.__init__ = _with_few_examples(settings.__init__)


def pytest_collection_finish():
    """Not before now, since test modules run programs to learn what the machine has."""
    Launcher.__init__ = _skip
    sys.addaudithook(_skip_python_programs)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if {"browser", "real_tools"}.intersection(item.fixturenames):
        _skip()
    if item.get_closest_marker("slow"):
        pytest.skip("takes seconds")


def _skip(*arguments, **options):
    pytest.skip(_REASON)


def _skip_python_programs(event, arguments):
    """Our commands lie beside the interpreter. Small programs, such as git, cost little."""
    if event == "subprocess.Popen":
        program, *words = map(os.fsdecode, arguments[1])
        ours = any(word.startswith(os.path.dirname(sys.executable)) for word in (program, *words))
        if ours or os.path.basename(program).startswith("python"):
            _skip()
