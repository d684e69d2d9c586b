"""The servers that well-known programs call, for runs in which nothing sees them connect."""

from collections.abc import Iterator
from urllib.parse import urlsplit

from eb_daemon.execution.tracing.commands.expand import Invocation
from eb_daemon.execution.tracing.connections import Address

_TAKE_URLS = ("curl", "wget", "http", "https", "xh")
_CALL_MODELS = ("aider", "claude", "codex", "gemini", "llm", "openai", "opencode", "promptfoo")


def servers_of(command: Invocation) -> Iterator[Address]:
    if command.name not in (*_TAKE_URLS, *_CALL_MODELS) or "--version" in command.argv:
        return
    named = list(filter(None, map(_address, command.argv[1:])))
    if named and command.name in _TAKE_URLS:
        yield from named
    else:
        yield Address(f"the server of {command.name}", None)


def _address(word: str) -> Address | None:
    is_bare = word.startswith(("localhost", "127."))
    try:
        url = urlsplit(f"http://{word}" if is_bare else word.removeprefix("--url="))
        if url.scheme in ("http", "https") and url.hostname:
            return Address.of(url.hostname, url.port or (443 if url.scheme == "https" else 80))
    except ValueError:  # Such as a port that is a variable of the shell.
        pass
    return None
