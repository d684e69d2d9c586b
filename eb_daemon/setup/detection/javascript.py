"""The tools that the scripts of a `package.json` start, and those that only have a config file."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from eb_daemon.fs.read import read_text
from eb_daemon.fs.toml import table_in
from eb_daemon.setup.detection.commands import candidate_for, candidates_in, checking_form
from eb_daemon.setup.detection.found import Candidate, Found, PassedOver
from eb_daemon.setup.detection.package import Package
from eb_daemon.setup.detection.typescript import compiler_words, with_references
from eb_daemon.text import first_few

_MANIFEST = "package.json"
_CONFIG_FILES = {
    "eslint": ("eslint.config.*", ".eslintrc*"),
    "oxlint": (".oxlintrc.json",),
    "prettier": ("prettier.config.*", ".prettierrc*"),
    "oxfmt": (".oxfmtrc.json*",),
    "biome check": ("biome.{json,jsonc}",),
    "vitest": ("vitest.{config,workspace}.*",),
    "jest": ("jest.config.*",),
    "tsc": ("tsconfig.json",),
}
_OTHER_JOBS = re.compile(r"watch|dev|build|fix|update|ui|cov|e2e|bench|browser|release|^(pre|post)")
_LISTS_PROJECTS = re.compile(r"\b(?:projects|workspace)\s*:")
_MEASURES_COVERAGE = re.compile(
    r"--coverage\b|collectCoverage\b(?!\W+false)|\bcoverage\s*:\s*\{[^}]{0,999}\benabled\s*:\s*true"
)
_REPORT_FLAGS = {"vitest": "--coverage.reportsDirectory", "jest": "--coverageDirectory"}


def tools_in(package: Package, packages: Sequence[Package]) -> Iterator[Found]:
    if not package.first(_MANIFEST):
        return
    scripts, unused = table_in(package.settings(_MANIFEST), "scripts"), []
    # For each tool the plainest script counts: `test` before `test:coverage`.
    for name in sorted(scripts, key=lambda name: (bool(_OTHER_JOBS.search(name)), name.count(":"))):
        found = list(candidates_in(str(scripts[name]), package, _MANIFEST))
        yield from (_with_reach(each, package) for each in found)
        unused += [] if found else [name]
    if unused:
        what = f"script{'s' * (len(unused) > 1)} {first_few(unused, 8)}"
        yield PassedOver(what, package.shown(_MANIFEST), "no tool that we know to only check")

    for tool, patterns in _CONFIG_FILES.items():
        source = package.first(*patterns)
        if not source and tool in ("prettier", "jest") and tool in package.settings(_MANIFEST):
            source = _MANIFEST
        words = compiler_words(package, packages) if source and tool == "tsc" else tool.split()
        if source and (form := checking_form(words)):
            yield _with_reach(candidate_for(form, package, source), package)


def _with_reach(candidate: Candidate, package: Package) -> Found:
    if candidate.tool == "tsc":
        return with_references(candidate, package.root)
    if candidate.tool not in ("vitest", "jest"):
        return candidate
    configs = package.files(f"{candidate.tool}.config.*", "vite.config.*")
    text = "\n".join(read_text(package.path(each)) for each in configs)
    has_projects = _LISTS_PROJECTS.search(text) or package.first("vitest.workspace.*")
    argv = _with_own_report(candidate.argv, text)
    return replace(candidate, argv=argv, runs_packages=bool(has_projects))


def _with_own_report(argv: tuple[str, ...], config: str) -> tuple[str, ...]:
    """A report in `coverage/` would replace the user's, and rerun each linter that comes by."""
    flag, words = _REPORT_FLAGS[argv[0]], " ".join(argv)
    if flag in words or not _MEASURES_COVERAGE.search(f"{words}\n{config}"):
        return argv
    if argv[0] == "vitest":  # Some versions refuse the bare flag beside a dotted one.
        argv = tuple("--coverage.enabled" if word == "--coverage" else word for word in argv)
    return (*argv, f"{flag}=node_modules/.cache/eb-coverage")
