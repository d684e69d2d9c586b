"""Fixtures for tests of a real daemon."""

import socket

import pytest

from tests.support.needs import require


@pytest.fixture(params=["strace", "fallback"])
def either_tracer(request, project):
    """Runs a test once with children traced exactly and once with the fallback."""
    if request.param == "strace":
        require("strace")
    project.config(f"[daemon]\nstrace = {str(request.param == 'strace').lower()}\n")
    return request.param


@pytest.fixture
def inexact(project):
    """Opening lines that make a script inexact under strace too: it connects to a server."""
    path = str(project.socket_folder / "server")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as server:
        server.bind(path)
        yield f"from socket import *\nsocket(AF_UNIX, SOCK_DGRAM).connect({path!r})\n"
