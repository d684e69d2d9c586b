"""Other Python versions that this machine happens to have."""

import os
import shutil
import subprocess

import pytest


def require_python(version):
    """Set `EB_TEST_PYTHON_3_9`, say, to name one that is not on the PATH."""
    named = os.environ.get(f"EB_TEST_PYTHON_{version.replace('.', '_')}")
    found = named or shutil.which(f"python{version}")
    if found:
        # A version manager's shim can exist for a version that is not selected.
        command = [found, "-c", "import sys; print(sys.executable)"]
        probe = subprocess.run(command, capture_output=True, text=True)
        if probe.returncode == 0:
            return probe.stdout.strip()
    assert not named, f"{named} does not run"
    pytest.skip(f"no Python {version} here")
