"""Why a tool that a project has set up cannot become a check."""

import os
import shutil
from collections.abc import Mapping

from eb_daemon.execution.tracing.commands.expand import Invocation, expand
from eb_daemon.execution.tracing.commands.fixers import fix_by
from eb_daemon.kinds.command import surroundings
from eb_daemon.model.project import Project
from eb_daemon.paths import display_path
from eb_daemon.setup.detection.found import Candidate


def why_not(found: Candidate, project: Project, given: Mapping[str, str]) -> str | None:
    interpreter, environment = surroundings(project, given, found.cwd)
    program = found.tool if found.tool in ("cargo-clippy", "cargo-fmt") else found.argv[0]
    again = "Install it, and run `eb add` again"
    if program == "pytest":
        if not os.path.isfile(f"{interpreter.folder}/pytest"):
            python = display_path(interpreter.executable, str(project.root))
            place = f"for {python}" if interpreter.is_projects else "in a .venv"
            return f"pytest is not installed {place}. {again}"
    elif not shutil.which(program, path=environment["PATH"]):
        return f"{program} is not in .venv, in node_modules or on PATH. {again}"
    command = Invocation(found.argv, str(project.root / found.cwd), variables=environment)
    return "it would rewrite files" if any(map(fix_by, expand(command))) else None
