"""Starts a daemon under hardships of its own, which leave the machine's settings alone."""

import json
import os
import resource
import shutil
import subprocess

import pytest

from tests.support.needs import require, unavailable
from tests.support.project import BIN

_NAMESPACE = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-ec"]


def start_in_namespace(project, setup):
    """`setup` is shell code, run in the project as the root of new user and mount namespaces."""
    require("namespaces")
    trial = _run(project, [*_NAMESPACE, setup])
    if trial.returncode:
        unavailable(f"the namespace cannot be set up here: {trial.stderr.strip()}")
    return _start_through(project, [*_NAMESPACE, f'{setup}\nexec "$@"', "sh"])


def start_with_file_size_limit(project, size):
    # Python would cut its compiled modules short at the limit, and fail on them ever after.
    return project.start(
        env={**project.env, "PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)),
    )


def start_bound_by_permissions(project):
    """Root gives up its right to pass them over."""
    if os.getuid():
        return project.start()
    without = "-dac_override,-dac_read_search"
    prefix = ["setpriv", f"--bounding-set={without}", f"--inh-caps={without}"]
    if not shutil.which("setpriv") or _run(project, [*prefix, "true"]).returncode:
        unavailable("permissions do not bind root, and `setpriv` cannot change that here")
    return _start_through(project, prefix)


def as_seen_by(daemon, path):
    """`path` among the daemon's own mounts."""
    return type(path)(f"/proc/{daemon.pid}/root{path}")


def fill(folder):
    """Use up the file system of `folder`. Returns the file that does it."""
    filler = folder / "filler"
    with open(filler, "wb", buffering=0) as file, pytest.raises(OSError, match="No space"):
        for _ in range(10_000):
            file.write(bytes(4096))
    return filler


def _start_through(project, prefix):
    started = _run(project, [*prefix, BIN / "eb-daemon", "start", "--cwd", project.root])
    assert started.returncode == 0, started.stderr
    if not any(project.socket_folder.iterdir()):  # A mount hides the socket from us.
        pointer = json.loads((project.root / ".eval-banana/state/daemon.json").read_text())
        os.symlink(f"/proc/{pointer['pid']}/root{pointer['socket']}", pointer["socket"])
    return project.attach()


def _run(project, command):
    return subprocess.run(
        command, cwd=project.root, env=project.env, capture_output=True, text=True, timeout=120
    )
