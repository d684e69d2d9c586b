"""What plain Python makes of a project's scripts, found without touching the project."""

import json
import os
import shutil
import subprocess

_LEFT_OUT = shutil.ignore_patterns(".git", ".eval-banana", "eval_checks", "bin", "__pycache__")


def fresh_runs(project, sources, python, needs):
    """Each script's `fresh_run`, when they run by name, and those with `needs` last."""
    copy, names = fresh_copy(project), sorted(sources, key=lambda name: (bool(needs[name]), name))
    return {name: fresh_run(project, copy, sources[name], python) for name in names}


def fresh_copy(project):
    """It has no bytecode, since Python itself would run a stale `.pyc`."""
    copy = project.root.with_name("copy")
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(project.root, copy, symlinks=True, ignore=_LEFT_OUT)
    for link in [path for path in copy.rglob("*") if path.is_symlink()]:
        target = os.readlink(link).replace(str(project.root), str(copy))
        link.unlink()
        link.symlink_to(target)
    return copy


def fresh_run(project, copy, source, python, **context):
    """The exit status and the last line."""
    script = project.write(project.root.with_name("script") / "check.py", source)
    packages = os.pathsep.join(map(str, copy.glob(".venv/lib/*/site-packages")))
    done = subprocess.run(
        [
            python,
            "-S",
            script,
            project.write(script.with_name("context.json"), json.dumps(context)),
        ],
        cwd=copy,
        env=project.env | {"PYTHONPATH": packages},
        capture_output=True,
        text=True,
    )
    return done.returncode, (done.stderr or done.stdout).splitlines()[-1].strip()
