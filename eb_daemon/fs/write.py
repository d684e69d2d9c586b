"""Replacing a file so that a reader sees the old content or the new, never a part."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

Content = bytes | Iterator[bytes]


def replace_file(path: Path, content: Content, mode: int | None = None) -> None:
    draft = path.with_name(f".{os.urandom(6).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            if mode is not None:
                os.chmod(file.fileno(), mode)
            file.writelines([content] if isinstance(content, bytes) else content)
        os.replace(draft, path)
    except BaseException:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise
