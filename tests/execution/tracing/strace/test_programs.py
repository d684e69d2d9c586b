"""What the kernel loads for a program, which no system call shows."""

import os
import shutil

from eb_daemon.execution.tracing.strace.programs import interpreter_of
from tests.support.strace import needs_strace


@needs_strace
def test_a_binary_names_its_dynamic_loader():
    loader = interpreter_of(shutil.which("sh"))
    assert os.path.basename(loader).startswith("ld") and interpreter_of(loader) is None
