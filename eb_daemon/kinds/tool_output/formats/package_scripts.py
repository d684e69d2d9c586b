"""What npm, pnpm, Yarn and Turborepo print around a package's script. It is never the reason."""

import re
from collections.abc import Iterator, Sequence

from eb_daemon.kinds.tool_output.formats.base import (
    OutputFormat,
    Passage,
    ToolFinding,
    end_of,
    joined,
)

_BANNER = re.compile(r"> (?:(?P<package>@?[^\s@]+)@\S* )?[\w:.-]+(?: (?P<folder>/.*))?$")
_NPM_ERROR = re.compile(r"npm (?:error|ERR!)(?: (.*)|$)")
_NPM_DETAIL = re.compile(
    r"(code|errno|syscall|path|workspace|location|signal) |Lifecycle script |A complete log "
)
_NPM_RELAY = re.compile(r"command failed$|code ELIFECYCLE$")
# pnpm pads its labels with thin spaces.
_PNPM_ERROR = re.compile(r"(?:Error: |\s|\[)?ERR_PNPM_(\w+)\]?\s*(.*)")
_PNPM_DETAIL = re.compile(r"$|  [×│] |  help: |Exit status \d+$|Command \".*\" not found\.$")
_PNPM_FAILED = re.compile(r"(?:\sERROR\s|\[ERROR\]|\s?\[?ERR_PNPM_RECURSIVE\w+)\W+\S+@\S* \S+: `")
_OTHER = re.compile(
    r"npm (warn|WARN|notice)( |$)|\s*\[?ELIFECYCLE\b|\[WARN\] +Local package"
    r"|\u2009WARN\u2009|Scope: (all )?\d+ (of \d+ )?workspace projects$"
    r"|Summary: \d+ fails, \d+ passes$"
    r"|yarn run v\d|error Command failed with exit code|info Visit https://yarnpkg"
    r"| *• (turbo \d|Packages in scope: |Running .+ in \d+ packages?$|Remote caching )"
    r"| Tasks: +\d+ successful|Cached: +\d+ cached|  Time: +\d\S*s( >>> FULL TURBO)?$"
    r"|Failed: +\S+#\S|(\S+[#:]\S+: )? ?(ERROR|WARNING):? +(run failed: command|command finished "
    r"with error|command \(/)| WARNING  "
    r"|::error::command \(/|::group::|::endgroup::$|cache miss, executing [0-9a-f]{16}$"
)


def package_at(lines: Sequence[str], index: int) -> str | None:
    """If a script's banner starts here: its package's folder or name, which may be empty."""
    banner = _BANNER.match(lines[index])
    if not banner or (index and lines[index - 1]) or index + 1 == len(lines):
        return None
    return (banner["folder"] or banner["package"] or "") if lines[index + 1][:2] == "> " else None


def _read(lines: Sequence[str]) -> Iterator[Passage]:
    index, is_opening = 0, True
    while index < len(lines):
        line, end = lines[index], index + 1
        if package_at(lines, index) is not None:
            yield Passage(index, end := end_of(lines, end, lambda text: text.startswith("> ")))
        elif _OTHER.match(line) or (is_opening and line.startswith("$ ")):
            yield Passage(index, end)
        elif _NPM_ERROR.match(line):
            end = end_of(lines, end, _NPM_ERROR.match)
            yield Passage(index, end, _npm_error(lines[index:end]))
        elif _PNPM_FAILED.match(line):
            start = index - bool(
                index and lines[index - 1][:1] == "/" and lines[index - 1][-1] == ":"
            )
            yield Passage(start, end := end_of(lines, end, _PNPM_DETAIL.match))
        elif error := _PNPM_ERROR.match(line):
            end = end_of(lines, end, _PNPM_DETAIL.match)
            message = error[2] or joined(lines[index + 1 : end][:2]).removeprefix("× ")
            is_relay = error[1] in ("RECURSIVE_FAIL", "RECURSIVE_RUN_FIRST_FAIL")
            yield Passage(
                index, end, None if is_relay else ToolFinding(message or line, minor=True)
            )
        elif line:
            is_opening = False
        index = end


def _npm_error(block: Sequence[str]) -> ToolFinding | None:
    """Only if npm itself failed, as for a script that does not exist."""
    texts = [found[1] for found in map(_NPM_ERROR.match, block) if found and found[1]]
    own = [text for text in texts if not _NPM_DETAIL.match(text)]
    return (
        ToolFinding(own[0], minor=True) if own and not any(map(_NPM_RELAY.match, texts)) else None
    )


FORMAT = OutputFormat(_read)
