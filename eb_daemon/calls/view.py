"""The project's files as the tools see them: by relative paths, and nothing outside the root."""

import os
import stat
from collections.abc import Mapping

from eb_daemon.calls.answer import BadArguments, ToolError
from eb_daemon.fs.exclusions import is_noise
from eb_daemon.fs.listing import list_folder
from eb_daemon.fs.read import NotAFile, read_bytes, to_text
from eb_daemon.paths import display_path

_MAX_LINKS = 40


class Binary(ToolError):
    """The file is not text."""


class TooLarge(ToolError):
    """The file is past the limit of the tool that wanted it."""


class View:
    """Every look at the disk passes through `mode`, `entries` or `depend_on`.

    The daemon overrides those three to learn when a call has to be asked again.
    """

    def __init__(self, root: str, results: str) -> None:
        self.root = root
        self.results = results
        """The folder of our reports. A judge that could see its own verdict would never settle."""
        self._prefix = root.rstrip("/") + "/"

    def mode(self, path: str) -> int:
        """Of an absolute path, without following a link. 0 where there is nothing."""
        try:
            return os.lstat(path).st_mode
        except OSError:
            return 0

    def entries(self, folder: str) -> Mapping[str, str]:
        return list_folder(folder)

    def depend_on(self, path: str) -> None:
        """Called before the content at an absolute path is used."""

    def absolute(self, path: str) -> str:
        return self._prefix + path if path else self.root

    def shown(self, path: str) -> str:
        return path or "." if path.isascii() else display_path(self.absolute(path), self.root)

    def relative(self, path: str) -> str:
        """A path from the model, as it is recorded. Models often give absolute ones."""
        if "\0" in path:
            raise BadArguments("A path cannot hold a null character.")
        given = path
        if os.path.isabs(path):
            path = self._from_root(path)
        if os.path.isabs(path) or path.startswith("~/") or leads_up(path):
            raise BadArguments(
                f"{given} is outside the project. Give a path inside it, from its root."
            )
        return "/".join(name for name in path.split("/") if name not in ("", ".")) or "."

    def resolve(self, path: str, links: list[str] | None = None) -> str:
        """Where a relative path leads, free of links. The root is the empty string.

        The links on the way are added to `links`.
        """
        names, reached, links = path.split("/")[::-1], "", [] if links is None else links
        while names:
            name = names.pop()
            if name in ("", "."):
                continue
            if name == ".." and reached:
                reached = os.path.dirname(reached)
                continue
            if name == "..":
                raise _leads_out(path)
            onward = os.path.join(reached, name)
            if not stat.S_ISLNK(self.mode(self.absolute(onward))):
                reached = onward
                continue
            links.append(onward)
            if len(links) > _MAX_LINKS:
                raise ToolError(f"{path} is a loop of links. It leads to no file.")
            try:
                target = os.readlink(self.absolute(onward))
            except OSError:
                raise missing(path) from None
            if os.path.isabs(target):
                reached, target = "", self._from_root(target)
            if os.path.isabs(target):
                raise _leads_out(path)
            names += target.split("/")[::-1]
        self._refuse_private(reached, path)
        return reached

    def text(self, path: str, limit: int) -> str:
        """Of a resolved path. Lines end in a plain newline, as they do in any checkout."""
        return self.text_at(self.absolute(path), self.shown(path), limit)

    def text_at(self, absolute: str, name: str, limit: int) -> str:
        self.depend_on(absolute)
        try:
            content = read_bytes(absolute, limit)
        except (FileNotFoundError, NotADirectoryError):
            raise missing(name) from None
        except NotAFile:
            raise ToolError(f"{name} is not a regular file. It has no text to read.") from None
        except OSError as error:
            raise ToolError(f"{name} cannot be read: {error.strerror}.") from None
        text = to_text(content if len(content) <= limit else content[:4096], "replace")
        # UTF-16 has zero bytes too, but it decodes cleanly and to no zero character.
        if b"\0" in content and ("\0" in text or "\ufffd" in text):
            raise Binary(f"{name} is a binary file. Only text can be read or searched.")
        if len(content) > limit:
            raise TooLarge(f"{name} is larger than {limit >> 20} MiB.")
        return text.replace("\r\n", "\n")

    def _from_root(self, path: str) -> str:
        """An absolute path stays absolute if it does not pass through the root, by any name."""
        names = path.split("/")
        for length in range(1, len(names) + 1):
            if os.path.realpath("/".join(names[:length]) or "/") == self.root:
                return "/".join(names[length:]).lstrip("/")
        return path

    def _refuse_private(self, resolved: str, path: str) -> None:
        absolute = self.absolute(resolved)
        if ".git" in resolved.lower().split("/"):
            raise ToolError(f"{path} is one of git's own files. Use the `git` tool.")
        if is_noise(f"/project/{resolved}") or (absolute + "/").startswith(self.results + "/"):
            raise ToolError(f"{path} is a cache or a report of the checks. Read the project's own.")


def leads_up(path: str) -> bool:
    return os.path.normpath(path).partition("/")[0] == ".."


def missing(path: str) -> ToolError:
    return ToolError(f"{path} does not exist. Use `list_files` to find the right name.")


def _leads_out(path: str) -> ToolError:
    return ToolError(f"{path} leads out of the project through a link. It cannot be read.")
