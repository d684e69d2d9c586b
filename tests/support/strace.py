"""Marks the tests that need a working strace."""

import pytest

needs_strace = pytest.mark.needs("strace")
