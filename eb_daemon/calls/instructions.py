"""The files that agents put before their model unasked, which no tool call shows."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress

from eb_daemon.calls.answer import ToolError, counted, text_digest
from eb_daemon.calls.ignore_files import IgnoreFiles
from eb_daemon.calls.view import View
from eb_daemon.calls.walk import walk
from eb_daemon.fs import globs
from eb_daemon.fs.git import work_trees_around
from eb_daemon.fs.read import MAX_BYTES
from eb_daemon.model.calls import FilePart, Instructions, RecordedCall
from eb_daemon.model.patterns import glob_fault
from eb_daemon.text import encodable

# Those of every agent, since one of the user's own may wrap any of them.
_FILES = (
    *("AGENTS.md", "AGENTS.override.md", "CLAUDE.md", "CLAUDE.local.md", "GEMINI.md"),
    *(".claude/CLAUDE.md", ".codex/config.toml", ".pi/SYSTEM.md", ".pi/APPEND_SYSTEM.md"),
    *("opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"),
)
_FOLDERS = (".claude/rules",)
_SKILLS = (".agents/skills", ".codex/skills")
_MENTION = re.compile(r'(?<![\w@])@(?:"([^"\n]{1,500})"|((?:\\ |[^\s`#]){1,500}))')
_OPENCODE_LIST = re.compile(r'"instructions"\s*:\s*\[([^\]]*)\]')


def instructions_for(view: View, prompt: str) -> Instructions:
    """claude and gemini attach a file that the prompt names as `@path`, and codex a `$skill`."""
    mentions = list(_SKILLS) if re.search(r"\$[a-z]", prompt) else []
    for mention in _mentions(prompt):
        with suppress(ToolError):
            mentions.append(view.relative(mention))
    return Instructions(tuple(sorted({*mentions} - {"."})))


def read_instructions(view: View, call: Instructions) -> RecordedCall:
    """Agents look in every folder up to the top of the repository."""
    top = next(iter(work_trees_around(view.root)), view.root)
    folders = [view.root]
    while folders[-1] != top:
        folders.append(os.path.dirname(folders[-1]))
    todo = [os.path.join(folder, name) for folder in folders for name in _FILES]
    parts = {}
    for path in (*_FOLDERS, *call.mentions):
        with suppress(ToolError):
            for name in walk(IgnoreFiles(view), path, "").files:
                parts[view.shown(name)] = text_digest(_text(view, view.absolute(name)))
    seen = set(todo)
    for path in todo:
        view.mode(path)
        real = os.path.realpath(path)
        if not stat.S_ISREG(view.mode(real)):
            continue
        text = _text(view, real)
        parts[encodable(os.path.relpath(path, view.root))] = text_digest(text)
        for imported in _imports(view, path, text):
            if imported.startswith(top.rstrip("/") + "/") and imported not in seen:
                seen.add(imported)
                todo.append(imported)
    files = tuple(FilePart(*part) for part in sorted(parts.items()))
    content = text_digest("\0".join(f"{part.path}\0{part.digest}" for part in files))
    return RecordedCall(call, content, counted(len(files), "file"), files)


def _text(view: View, path: str) -> str:
    try:
        return view.text_at(path, "it", MAX_BYTES)
    except ToolError as error:
        return str(error)


def _imports(view: View, path: str, text: str) -> Iterator[str]:
    folder, name = os.path.split(path)
    if name.startswith("opencode.json"):
        folder = folder.removesuffix("/.opencode")
        for glob in re.findall(r'"([^"]+)"', "".join(_OPENCODE_LIST.findall(text))):
            if not glob_fault(glob) and not glob.startswith("/"):
                yield from globs.expand(folder, glob, view.entries)
    else:
        yield from (os.path.normpath(os.path.join(folder, name)) for name in _mentions(text))


def _mentions(text: str) -> Iterator[str]:
    for quoted, bare in _MENTION.findall(text.replace("\0", " ")):
        name = quoted or bare.replace("\\ ", " ")
        yield from filter(None, {name, name.rstrip(".,;:!?)]'\"*")})
