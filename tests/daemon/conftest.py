"""Fixtures for tests of a real daemon."""

import shutil

import pytest


@pytest.fixture(params=["strace", "fallback"])
def either_tracer(request, project):
    """Runs a test once with children traced exactly and once with the fallback."""
    if request.param == "strace" and not shutil.which("strace"):
        pytest.skip("strace is not installed")
    project.config(f"[daemon]\nstrace = {str(request.param == 'strace').lower()}\n")
    return request.param
