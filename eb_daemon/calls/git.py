"""The `git` tool."""

import os
from collections.abc import Mapping
from contextlib import suppress

from eb_daemon.calls.answer import MAX_CHARACTERS, Answer, ToolError, counted, text_digest
from eb_daemon.calls.gate import Gate
from eb_daemon.calls.git_arguments import git_command
from eb_daemon.calls.git_contents import served_output
from eb_daemon.calls.git_process import git_output
from eb_daemon.calls.ignore_files import IgnoreFiles
from eb_daemon.calls.view import View
from eb_daemon.calls.walk import walk
from eb_daemon.fs.listing import FOLDER
from eb_daemon.fs.worktrees import git_folders
from eb_daemon.model.calls import Git, RecordedCall
from eb_daemon.paths import HOME

_MAX_NAMED = 10


def run_git(gate: Gate, call: Git) -> Answer:
    view = gate.view
    command = git_command(view, call.args)
    for path in command.paths:
        view.resolve(os.path.dirname(path))  # git shows a link itself, but not what lies beyond it.
    served, left_out = served_output(gate, command, 4 * MAX_CHARACTERS)
    output = served.decode(errors="replace")
    text = output.replace("\r\n", "\n").rstrip("\n")
    if len(text) > MAX_CHARACTERS:
        text = text[:MAX_CHARACTERS] + (
            "\n[The output is cut here. Get an overview with --stat or --name-only, then ask for "
            "a few paths after `--`, or page through a log with -n and --skip.]"
        )
    if left_out:
        text += (
            f"\n[Withheld: {counted(len(left_out), 'file')}, such as "
            f"{', '.join(map(view.shown, left_out[:_MAX_NAMED]))}. Nothing under {HOME}/ is "
            "served. Files that git ignores, and .env files that it does not track, are served "
            "only if the check's text or `inputs` names them.]"
        )
    summary = counted(text.count("\n") + 1, "line") if text else "no output"
    return Answer(text or "[No output.]", RecordedCall(call, text_digest(text), summary))


def reads_work_tree(call: Git) -> bool:
    return call.args[0] not in ("log", "show")


def depend_on_repository(view: View, environment: Mapping[str, str]) -> None:
    """Tell `view` of all that any git command's output can depend on, but for the work tree."""
    folder = view.root
    while not view.mode(os.path.join(folder, ".git")) and folder != "/":
        folder = os.path.dirname(folder)
    _depend_on_git_folder(view, folder)
    for above in {folder, view.root}:
        for name in (".gitattributes", ".gitignore", ".mailmap"):
            view.depend_on(os.path.join(above, name))
    home = environment.get("HOME", "/")
    settings = environment.get("XDG_CONFIG_HOME") or f"{home}/.config"
    own = environment.get("GIT_CONFIG_GLOBAL") or f"{home}/.gitconfig"
    for path in (own, *(f"{settings}/git/{name}" for name in ("config", "ignore", "attributes"))):
        view.depend_on(os.path.realpath(path))


def work_tree_files(view: View, environment: Mapping[str, str]) -> set[str]:
    """The absolute paths of the files that git looks at. Tells `view` what that set depends on."""
    depend_on_repository(view, environment)
    scope = walk(IgnoreFiles(view), ".", "")
    paths = set(scope.files | scope.links)
    with suppress(ToolError):  # Then the call itself fails in the same way.
        # git also sees tracked files that .gitignore names, and folders that our walk skips.
        argv = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        names = os.fsdecode(git_output(view.root, argv, environment)).split("\0")
        paths.update(name.rstrip("/") for name in names if name)
    folders = set(scope.folders)
    for path in paths:
        while path and (path := os.path.dirname(path)) not in folders:
            folders.add(path)
    for folder in map(view.absolute, folders):
        entries = view.entries(folder)
        if ".gitignore" in entries:
            view.depend_on(f"{folder}/.gitignore")
        if ".git" in entries:
            _depend_on_git_folder(view, folder)
    return set(map(view.absolute, paths))


def _depend_on_git_folder(view: View, work_tree: str) -> None:
    if not os.path.isdir(pointer := os.path.join(work_tree, ".git")):
        view.depend_on(pointer)
    tops = set(git_folders(work_tree))
    todo = list(tops)
    for folder in todo:
        for name, kind in view.entries(folder).items():
            if kind != FOLDER:
                view.depend_on(f"{folder}/{name}")
            elif folder not in tops or name in ("refs", "reftable", "info"):
                todo.append(f"{folder}/{name}")
