"""The hooks of `pre-commit run` and `prek run`."""

import re
from collections.abc import Iterator, Sequence
from textwrap import dedent

from eb_daemon.kinds.tool_output.formats.base import Place, ToolFinding, end_of, is_indented
from eb_daemon.kinds.tool_output.tasks.base import Task
from eb_daemon.kinds.tool_output.tasks.prefixes import PREFIX

_BANNER = re.compile(r"(?P<name>.*[^.])\.++(?:\([a-z ]+\))?(?P<result>Passed|Failed|Skipped)$")
_NARROWEST_BANNER = 79
_DETAIL = re.compile(
    r"- ((hook id|description|exit code|duration): |files were modified by this hook$)"
)
_HOOK_ID = "- hook id: "
_MODIFIED = "files were modified by this hook"
_FIXED = re.compile(r"(?:Fixing|reformatted|Rewriting|Sorting) (.+)")
_ADVICE = re.compile(
    r"pre-commit hook\(s\) made changes\.$|If you are seeing this message in CI, "
    r"|To run `pre-commit` as part of git workflow|All changes made by hooks:$"
    r"|\[WARNING\] Unstaged files detected|\[INFO\] (Stashing unstaged files|Restored changes from"
    r"|(Initializing|Installing) environment for|Once installed this|This may take a few minutes)"
)


def split(lines: Sequence[str]) -> Iterator[Task]:
    index = 0
    while index < len(lines):
        end = index + 1
        if banner := _banner(lines, index):
            details = lines[end : (start := end_of(lines, end, _DETAIL.match))]
            failed = banner["result"] == "Failed"
            end = _end_of_output(lines, start, failed) if details else start
            output = dedent("\n".join(lines[start:end])).split("\n")  # prek indents it.
            name = details[0].removeprefix(_HOOK_ID) if details else banner["name"]
            remarks = _modified(output) if f"- {_MODIFIED}" in details else []
            yield Task(name, range(index, end), output, failed, "", remarks)
        elif _ADVICE.match(lines[index]):
            yield Task("", [index], [], failed=False)
        index = end


def _banner(lines: Sequence[str], index: int) -> re.Match[str] | None:
    """A script may print dots and `Failed` too, but not a hook's id."""
    line = lines[index]
    if line.endswith("Failed"):
        is_banner = index + 1 < len(lines) and lines[index + 1].startswith(_HOOK_ID)
    else:
        is_banner = line.endswith(("Passed", "Skipped")) and len(line) >= _NARROWEST_BANNER
        is_banner = is_banner and not PREFIX.match(line)
    return _BANNER.match(line) if is_banner else None


def _end_of_output(lines: Sequence[str], start: int, failed: bool) -> int:
    """A hook's output stands between blank lines. What follows the last is not the hook's."""
    if start == len(lines) or lines[start]:
        return start
    # A script may have stripped the closing one, and a failure must not lose its output for that.
    end, last_blank = start + 1, None if failed else start
    while end < len(lines) and not (_banner(lines, end) or _ADVICE.match(lines[end])):
        last_blank = last_blank if lines[end] else end
        end += 1
    if end < len(lines) or not last_blank:
        return end
    # prek prints no closing one, but indents.
    return end_of(lines, last_blank, lambda line: not line or (failed and is_indented(line)))


def _modified(output: Sequence[str]) -> list[ToolFinding]:
    files = [fixed[1] for fixed in map(_FIXED.match, output) if fixed]
    return [ToolFinding(_MODIFIED, [Place(name)]) for name in files] or [ToolFinding(_MODIFIED)]
