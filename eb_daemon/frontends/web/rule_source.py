"""Works out where a new rule must look to find an agent's runs."""

import os

import msgspec
import yaml

from eb_daemon.frontends.feed import ask


class _Rule(msgspec.Struct):
    runs: list[str] | str = []


async def run_globs(root: str, agent: str | None) -> list[str]:
    """The `runs` globs of the agent's present rules. None at all means its submitted runs."""
    stats = await ask(root, "stats", agent=agent)
    own = [each for each in stats["agents"] if each["agent"] == agent]
    rules = {rule["check_id"] for each in own for rule in each["checks"]}
    status = await ask(root, "status", look=False)
    paths = [each["source_path"] for each in status["checks"] if each["check_id"] in rules]
    globs = [glob for path in paths for glob in _globs(os.path.join(root, path))]
    return list(dict.fromkeys(globs))


def _globs(check_file: str) -> list[str]:
    try:
        with open(check_file, "rb") as file:
            runs = msgspec.convert(yaml.safe_load(file), _Rule).runs
    except (OSError, yaml.YAMLError, msgspec.ValidationError):
        return []  # It was edited since the daemon loaded it. The form's field can be corrected.
    return [runs] if isinstance(runs, str) else runs
