"""A pytest plugin that holds a test's clean-up to a time limit too.

pytest-timeout's alarm rings once, and is switched off by any failure. What waits after that, such
as the end of `with Popen(...)` or a fixture's teardown, would wait for ever.
"""

import signal

import pytest
from pytest_timeout import Settings

_REPEAT_SECONDS = 30
_SETTINGS = pytest.StashKey[Settings]()


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_timeout_set_timer(item, settings):
    result = yield
    item.stash[_SETTINGS] = settings
    if left := signal.getitimer(signal.ITIMER_REAL)[0]:
        signal.setitimer(signal.ITIMER_REAL, left, min(settings.timeout, _REPEAT_SECONDS))
    return result


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_teardown(item):
    settings = item.stash.get(_SETTINGS, None)
    if settings and not settings.func_only:
        item.ihook.pytest_timeout_cancel_timer(item=item)
        item.ihook.pytest_timeout_set_timer(item=item, settings=settings)
