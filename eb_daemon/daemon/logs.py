"""Where the daemon's log goes."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress

import structlog

from eb_daemon.model.secrets import Secrets

MAX_LOG_BYTES = 1024 * 1024


class _Sink:
    """A log that cannot be written is no reason to stop giving verdicts."""

    def __init__(self, path: str | None) -> None:
        self._path = path

    def msg(self, line: str) -> None:
        with suppress(OSError):
            if self._path is None:
                print(line, file=sys.stderr, flush=True)
                return
            # Opened each time, since the state folder may be deleted and restored.
            with open(self._path, "a", errors="backslashreplace") as file:
                file.write(line + "\n")
                if file.tell() > MAX_LOG_BYTES:
                    os.replace(self._path, f"{self._path}.1")

    debug = info = warning = error = exception = critical = msg


def configure_logs(path: str | None) -> None:
    """JSON lines to `path` or to stderr, unless stderr is a terminal."""
    readable = path is None and sys.stderr.isatty()
    renderer: structlog.typing.Processor = structlog.processors.JSONRenderer()
    if readable:
        renderer = structlog.dev.ConsoleRenderer(
            colors=not os.environ.get("NO_COLOR"),
            pad_event_to=8,
            exception_formatter=structlog.dev.plain_traceback,
        )
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper("%H:%M:%S" if readable else "iso", utc=not readable),
            structlog.processors.format_exc_info,
            renderer,
        ],
        logger_factory=lambda *names: _Sink(path),
        cache_logger_on_first_use=True,
    )


def mask_logs(secrets: Callable[[], Secrets]) -> None:
    """From now on. It comes last before the renderer, so that tracebacks are text by then."""
    structlog.get_config()["processors"].insert(-1, lambda _, __, event: secrets().mask(event))
