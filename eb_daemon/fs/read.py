"""Reading a file: bounded, never blocking, and from bytes to text or to a digest."""

import hashlib
import json
import os
import stat

MAX_BYTES = 4 * 1024 * 1024
"""The limit for a file that a person wrote."""


class NotAFile(OSError):
    """The path is a FIFO, a device, a socket or a folder."""


def read_bytes(path: str, limit: int = MAX_BYTES) -> bytes:
    """The file's content, cut one byte past `limit` so that the caller can tell."""
    # Without O_NONBLOCK, opening a FIFO waits for a writer.
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        info = os.fstat(descriptor)
        if not stat.S_ISREG(info.st_mode):
            raise NotAFile(0, "it is not a regular file")
        content = b""
        while chunk := os.read(descriptor, min(info.st_size + 4096, limit + 1 - len(content))):
            content += chunk
        return content
    finally:
        os.close(descriptor)


def is_sqlite(path: str) -> bool:
    try:
        return os.path.isfile(path) and read_bytes(path, 16).startswith(b"SQLite format 3")
    except OSError:
        return False


def to_text(content: bytes, errors: str = "strict") -> str:
    """UTF-8, UTF-16 or UTF-32, as `json.loads` reads bytes. Raises `UnicodeDecodeError`."""
    return content.decode(json.detect_encoding(content), errors)


def read_text(path: str) -> str:
    """Empty for a file that cannot be read, which its tool cannot use either."""
    try:
        return to_text(read_bytes(path), "replace")
    except (OSError, ValueError):
        return ""


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
