"""Reading a file that a person wrote: bounded, never blocking, in the encodings editors save."""

import codecs
import os
import re
import stat

MAX_BYTES = 4 * 1024 * 1024

# UTF-32's little-endian mark begins with UTF-16's, so it has to be tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "UTF-32-LE"),
    (codecs.BOM_UTF32_BE, "UTF-32-BE"),
    (codecs.BOM_UTF16_LE, "UTF-16-LE"),
    (codecs.BOM_UTF16_BE, "UTF-16-BE"),
    (codecs.BOM_UTF8, "UTF-8"),
)


class Unreadable(Exception):
    """A fault that keeps the rest of a file from being understood. Positions count from 1."""

    def __init__(self, message: str, line: int = 1, column: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.line = line
        self.column = column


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


def decode(content: bytes) -> str:
    """UTF-8, or what a byte-order mark announces."""
    if len(content) > MAX_BYTES:
        raise Unreadable(f"The file is larger than the limit of {MAX_BYTES >> 20} MiB.")
    mark, encoding = next((pair for pair in _MARKS if content.startswith(pair[0])), (b"", "UTF-8"))
    body = content[len(mark) :]
    try:
        text = body.decode(encoding)
    except UnicodeDecodeError as error:
        raise Unreadable(
            f"The file is not {encoding} (byte 0x{body[error.start]:02x}). Save it as UTF-8.",
            body[: error.start].decode(encoding, "replace").count("\n") + 1,
        ) from None
    if "\0" in text:
        raise Unreadable(
            "The file holds a zero byte, so it is binary, or UTF-16 without a byte-order mark. "
            "Save it as UTF-8.",
            text.count("\n", 0, text.index("\0")) + 1,
        )
    return text


def pasting_fault(text: str, line: int) -> Unreadable | None:
    """What copying from a page or a chat may have left at, or just before, a syntax error."""
    for number, found in enumerate(text.split("\n")[:line], 1):
        if number == line and found.startswith("```"):
            return Unreadable("This is a Markdown fence. Keep only what is inside it.", number, 1)
        if number >= line - 1 and re.search(r"(^\s*|[:=-] *)\xa0", found[:200]):
            message = "A no-break space (U+00A0) stands here. Replace it with a plain space."
            return Unreadable(message, number, found.index("\xa0") + 1)
    return None
