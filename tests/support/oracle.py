"""What plain Python makes of a project's scripts, found without touching the project."""

import os
import shutil
import subprocess

_LEFT_OUT = shutil.ignore_patterns(".git", ".eval-banana", "eval_checks", "bin", "__pycache__")


def fresh_runs(project, sources, python, needs):
    """Each script's exit status and last line, when they run by name, and those with `needs` last.

    They run in a copy that has no bytecode, since Python itself would run a stale `.pyc`.
    """
    copy, script = project.root.with_name("copy"), project.root.with_name("script") / "check.py"
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(project.root, copy, symlinks=True, ignore=_LEFT_OUT)
    for link in [path for path in copy.rglob("*") if path.is_symlink()]:
        target = os.readlink(link).replace(str(project.root), str(copy))
        link.unlink()
        link.symlink_to(target)
    packages = os.pathsep.join(map(str, copy.glob(".venv/lib/*/site-packages")))
    found = {}
    for name, source in sorted(sources.items(), key=lambda item: (bool(needs[item[0]]), item)):
        project.write(script, source)
        done = subprocess.run(
            [python, "-S", script, "context.json"],
            cwd=copy,
            env=project.env | {"PYTHONPATH": packages},
            capture_output=True,
            text=True,
        )
        said = (done.stderr or done.stdout).splitlines()[-1].strip()
        found[name] = done.returncode, said
    return found
