"""The hooks of `.pre-commit-config.yaml`.

pre-commit has no way to only check. So it runs just the hooks that are known to write nothing, and
a formatter is started directly, if the project has it installed.
"""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from eb_daemon.execution.tracing.commands.expand import HOOK_COMMANDS
from eb_daemon.fs.toml import table_in
from eb_daemon.setup.detection.commands import candidates_in
from eb_daemon.setup.detection.found import Found, PassedOver
from eb_daemon.setup.detection.package import Package, listed
from eb_daemon.setup.detection.python import sources_of
from eb_daemon.setup.detection.typescript import with_references

_CONFIG = ".pre-commit-config.yaml"
_ONLY_READ = re.compile(
    r"check-(?:ast|builtin-literals|case-conflict|docstring-first|executables-have-shebangs|json"
    r"|shebang-scripts-are-executable|symlinks|toml|vcs-permalinks|xml|yaml|jsonschema"
    r"|github-\w+|dependabot|readthedocs|renovate)|debug-statements|detect-private-key"
    r"|name-tests-test|python-(?:check|no|use)-[\w-]+|rst-[\w-]+|validate-pyproject|actionlint"
    r"|bandit|codespell|flake8|hadolint|mypy|pydocstyle|pylint|pyright|shellcheck|yamllint|zizmor"
    r"|ruff|ruff-check|eslint|forbid-submodules|check-hooks-apply|check-useless-excludes"
)
_MAKES_IT_WRITE = re.compile(r"-w|--write.*|--(?:auto)?fix.*|--add-noqa|--install-types")
_NEED_A_COMMIT = ("check-added-large-files", "check-merge-conflict", "no-commit-to-branch")
_COMMIT_STAGES = ("commit", "pre-commit")
_BIOME = {f"biome-{job}": f"biome {job}" for job in ("check", "ci", "format", "lint")}


def tools_in(root: Package) -> Iterator[Found]:
    config = root.settings(_CONFIG)
    for repository in listed(config.get("repos")):
        for hook in map(table_in, listed(table_in(repository).get("hooks"))):
            stages = listed(hook.get("stages", config.get("default_stages"))) or _COMMIT_STAGES
            name = str(hook.get("id", ""))
            if name in _NEED_A_COMMIT or not any(stage in _COMMIT_STAGES for stage in stages):
                yield PassedOver(name, _CONFIG, "it is about a commit or a push, not the files")
            elif re.fullmatch(r"\w[\w.-]*", name):
                yield from _of_hook(name, hook, root)


def _of_hook(name: str, hook: dict[str, Any], root: Package) -> Iterator[Found]:
    """Each way to run it, the best first."""
    arguments = list(map(str, listed(hook.get("args"))))
    entry = hook.get("entry") or {**HOOK_COMMANDS, **_BIOME}.get(name, name)
    direct = list(candidates_in(f"{entry} {shlex.join(arguments)}", root, _CONFIG))
    only_reads = hook.get("language") in ("pygrep", "fail") or (
        "entry" not in hook
        and _ONLY_READ.fullmatch(name)
        and not any(map(_MAKES_IT_WRITE.fullmatch, arguments))
    )
    if only_reads:
        tool = direct[0].tool if direct else name
        for runner in ("pre-commit", "prek"):
            found = root.candidate(tool, _CONFIG, runner, "run", name, "--all-files")
            yield replace(found, is_hook=True)
    for each in direct:
        if each.tool == "tsc":
            yield with_references(replace(each, is_hook=True), root.root)
            continue
        # pre-commit would have given them the files.
        has_path = any(os.path.exists(root.path(word)) for word in each.argv[1:])
        paths = sources_of(root) if each.tool in ("mypy", "flake8") and not has_path else ()
        yield replace(each, argv=(*each.argv, *paths), is_hook=True)
    if not (only_reads or direct):
        yield PassedOver(name, _CONFIG, "the hook may rewrite files")
