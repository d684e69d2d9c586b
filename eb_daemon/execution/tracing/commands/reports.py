"""The coverage reports that are no inputs of the usual tools, though those list or read them back.

Blocks.
"""

from collections.abc import Collection

from eb_daemon.execution.tracing.commands.expand import Invocation
from eb_daemon.fs import git, globs
from eb_daemon.fs.exclusions import OF_COVERAGE_PY

_TEST_RUNNERS = frozenset({"pytest", "py.test", "vitest", "jest", "c8", "nyc"})
_READ_WEB_FILES = frozenset({"eslint", "tsc", "tsgo", "biome", "prettier", "oxlint", "oxfmt"})


def reads_reports(commands: Collection[Invocation]) -> bool:
    """Whether such a tool skips a report is up to its config, whatever git ignores."""
    names = {command.name for command in commands}
    return names.isdisjoint(_TEST_RUNNERS) and not names.isdisjoint(_READ_WEB_FILES)


def reports_to_ignore(
    commands: Collection[Invocation], root: str, *, only_lints: bool
) -> tuple[str, ...]:
    """Globs from the root. `only_lints`: the run is nothing but tools that we know."""
    names = {command.name for command in commands}
    if names.isdisjoint(_TEST_RUNNERS):
        if not only_lints:
            return ()
        if reads_reports(commands):
            return OF_COVERAGE_PY[:2]
    folders = sorted({f"{at}/coverage" for at in (root, *(each.cwd for each in commands))})
    return (*OF_COVERAGE_PY, *(globs.escape(at) for at in folders if git.is_coverage_folder(at)))
