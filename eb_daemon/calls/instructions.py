"""The files that agents put before their model unasked, which no tool call shows."""

import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import starmap

from eb_daemon.calls.answer import ToolError, counted, text_digest
from eb_daemon.calls.ignore_files import IgnoreFiles
from eb_daemon.calls.view import View
from eb_daemon.calls.walk import walk
from eb_daemon.fs import globs
from eb_daemon.fs.git import top_of
from eb_daemon.fs.read import MAX_BYTES
from eb_daemon.model.calls import FilePart, InstructionFiles, Instructions, RecordedCall
from eb_daemon.model.patterns import glob_fault
from eb_daemon.text import encodable

# An agent of the user's own may wrap any other.
_OF_ANY_AGENT = InstructionFiles(
    always=(
        *("AGENTS.md", "AGENTS.override.md", "CLAUDE.md", "CLAUDE.local.md", "GEMINI.md"),
        *(".claude/CLAUDE.md", ".codex/config.toml", ".pi/SYSTEM.md", ".pi/APPEND_SYSTEM.md"),
        *("opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"),
    ),
    folders=(".claude/rules",),
    imports=True,
    attaches=True,
    skills=True,
)
_SKILLS = (".agents/skills", ".codex/skills")
_MENTION = re.compile(r'(?<![\w@])@(?:"([^"\n]{1,500})"|((?:\\ |[^\s`#]){1,500}))')
_LISTS = re.compile(r'"(?:instructions|fileName)"\s*:\s*(\[[^\]]*\]|"[^"]*")')
"""opencode's and gemini's settings for more files."""
_CODEX_FILE = re.compile(r"""\bmodel_instructions_file\s*=\s*["']([^"'\n\0]+)""")


def instructions_for(view: View, prompt: str, read: InstructionFiles | None = None) -> Instructions:
    """claude and gemini attach a file that the prompt names as `@path`, and codex a `$skill`."""
    mentions = list(_SKILLS) if re.search(r"\$[a-z]", prompt) else []
    for mention in _mentions(prompt):
        with suppress(ToolError):
            mentions.append(view.relative(mention))
    return Instructions(tuple(sorted({*mentions} - {"."})), read)


def read_instructions(view: View, call: Instructions) -> RecordedCall:
    return InstructionSearch(view, call).record


def _record(call: Instructions, parts: Iterable[FilePart]) -> RecordedCall:
    files = tuple(parts)
    content = text_digest("\0".join(f"{part.path}\0{part.digest}" for part in files))
    return RecordedCall(call, content, counted(len(files), "file"), files)


class InstructionSearch:
    """Looks where the agent would: in every folder up to the top of the repository."""

    def __init__(self, view: View, call: Instructions) -> None:
        self._view, self._call, self._read = view, call, call.read or _OF_ANY_AGENT
        self._top = top_of(view.root)
        self._parts: dict[str, str] = {}
        self._sought: set[str] = set()
        self._patterns: list[Callable[[str], bool]] = []
        read = self._read
        named = (m for m in call.mentions if (read.skills if m in _SKILLS else read.attaches))
        self._walked = (*read.folders, *named)
        for path in self._walked:
            self._take_all_below(path)
        folders = [view.root]
        while folders[-1] != self._top:
            folders.append(os.path.dirname(folders[-1]))
        self._take([os.path.join(folder, name) for folder in folders for name in read.always])
        for folder in folders:
            for path in (os.path.join(folder, name) for name in read.first_of):
                self._take([path])
                if self._text_of(path):
                    break
        self.record = _record(call, starmap(FilePart, sorted(self._parts.items())))

    def narrowed(self, then: RecordedCall) -> RecordedCall:
        """A stored record may hold the files of every agent. This leaves those of its own."""
        return _record(self._call, (part for part in then.files if self._counts(part.path)))

    def _counts(self, path: str) -> bool:
        absolute = os.path.normpath(os.path.join(self._view.root, path))
        if not self._call.read or path in self._parts or path in self._sought:
            return True
        if any(covers(absolute) for covers in self._patterns):
            return True
        # It may have been reached through a link that is gone, unless another agent explains it.
        return bool(self._walked) and path not in self._of_any_agent

    @cached_property
    def _of_any_agent(self) -> set[str]:
        search = InstructionSearch(self._view, Instructions(self._call.mentions))
        return {*search._parts, *search._sought}

    def _take_all_below(self, path: str) -> None:
        view = self._view
        with suppress(ToolError):
            for name in walk(IgnoreFiles(view), path, "").files:
                self._parts[view.shown(name)] = text_digest(_text(view, view.absolute(name)))

    def _take(self, todo: list[str]) -> None:
        """These files, and what they import."""
        inside = self._top.rstrip("/") + "/"
        for path in todo:
            name = encodable(os.path.relpath(path, self._view.root))
            if name not in self._sought:
                self._sought.add(name)
                if (text := self._text_of(path)) is not None:
                    self._parts[name] = text_digest(text)
                    todo += (each for each in self._imports(path, text) if each.startswith(inside))

    def _text_of(self, path: str) -> str | None:
        self._view.mode(path)
        real = os.path.realpath(path)
        return _text(self._view, real) if stat.S_ISREG(self._view.mode(real)) else None

    def _imports(self, path: str, text: str) -> Iterator[str]:
        folder, name = os.path.split(path)
        if name.startswith("opencode.json") or path.endswith("/.gemini/settings.json"):
            folder = folder.removesuffix("/.opencode").removesuffix("/.gemini")
            for glob in re.findall(r'"([^"]+)"', "".join(_LISTS.findall(text))):
                if not glob_fault(glob) and not glob.startswith("/"):
                    self._patterns.append(globs.matcher(folder, (glob,)))
                    yield from globs.expand(folder, glob, self._view.entries)
        else:
            names = _CODEX_FILE.findall(text) if path.endswith("/.codex/config.toml") else []
            names += _mentions(text) if self._read.imports else ()
            yield from (os.path.normpath(os.path.join(folder, name)) for name in names)


def _text(view: View, path: str) -> str:
    try:
        return view.text_at(path, "it", MAX_BYTES)
    except ToolError as error:
        return str(error)


def _mentions(text: str) -> Iterator[str]:
    for quoted, bare in _MENTION.findall(text.replace("\0", " ")):
        name = quoted or bare.replace("\\ ", " ")
        yield from filter(None, {name, name.rstrip(".,;:!?)]'\"*")})
