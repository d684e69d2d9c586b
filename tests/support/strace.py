"""Marks the tests that need a working strace."""

import shutil
import subprocess

import pytest


def _works():
    probe = ["strace", "-f", "--seccomp-bpf", "--pidns-translation", "-e", "trace=execve", "true"]
    return shutil.which("strace") and not subprocess.run(probe, capture_output=True).returncode


needs_strace = pytest.mark.skipif(
    not _works(), reason="needs strace 5.9 or later, and permission to use ptrace"
)
