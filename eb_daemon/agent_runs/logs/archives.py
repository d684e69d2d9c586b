"""Reads a gzip or Zstandard file as the file that it holds."""

import gzip
import zlib
from typing import BinaryIO, cast

from eb_daemon.agent_runs.jsontext import ReadError
from eb_daemon.agent_runs.logs.zstandard import ZstdError, ZstdFile

MAX_UNPACKED_BYTES = 256 * 1024 * 1024
_BLOCK = 1024 * 1024
_PACKINGS = {".gz": "gzip", ".zst": "Zstandard"}


def split(name: str) -> tuple[str, str]:
    """The name of the file that is inside, and how it is packed: empty if it is not."""
    for suffix, packing in _PACKINGS.items():
        if name.endswith(suffix):
            return name.removesuffix(suffix), packing
    return name, ""


def unpacked(file: BinaryIO, packing: str) -> BinaryIO:
    """Raises `ReadError` unless the whole archive is sound and within the limit.

    That takes a pass of its own, so that no memory goes on the runs of an archive that is refused.
    """
    if not packing:
        return file
    archive = gzip.GzipFile(fileobj=file, mode="rb") if packing == "gzip" else ZstdFile(file)
    try:
        while archive.read(_BLOCK):
            if archive.tell() > MAX_UNPACKED_BYTES:
                limit = MAX_UNPACKED_BYTES >> 20
                raise ReadError(
                    f"unpacks to more than the limit of {limit} MiB. Split it, or unpack it: "
                    "plain JSON Lines has no limit"
                )
    except DAMAGE as error:
        raise ReadError(f"is not a whole {packing} archive ({error})") from None
    archive.seek(0)
    return cast(BinaryIO, archive)


DAMAGE = (gzip.BadGzipFile, EOFError, zlib.error, ZstdError)
"""What reading raises for an archive that is cut short, or is rewritten meanwhile."""
