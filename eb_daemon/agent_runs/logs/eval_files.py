"""Reads Inspect's `.eval` files, which are zip archives with a JSON file for each sample."""

import copy
import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO

from eb_daemon.agent_runs.formats.inspect_log import log_entries
from eb_daemon.agent_runs.jsontext import ReadError, decode_text, parse, quoted
from eb_daemon.agent_runs.logs.zstandard import ZstdError, ZstdFile
from eb_daemon.agent_runs.record import LogEntry

MAX_MEMBER_BYTES = 64 * 1024 * 1024
MAX_UNPACKED_BYTES = 1024 * 1024 * 1024
_ZSTANDARD = 93
_HEADERS = ("header.json", "_journal/start.json")
"""Only the second is there until the evaluation ends."""
_SAMPLE = re.compile(r"samples/.+_epoch_\d+\.json", re.DOTALL).fullmatch
# `zipfile` raises the last four for fields that are out of range, and for encryption.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, ZstdError, EOFError),
    *(ValueError, OverflowError, OSError, RuntimeError),
)


def eval_entries(file: BinaryIO, size: int) -> Iterator[LogEntry]:
    """Raises `ReadError` for what is wrong with the file as a whole."""
    try:
        archive = zipfile.ZipFile(file)
    except _DAMAGE as error:
        raise ReadError(f"is not a whole zip archive, as Inspect writes ({error})") from None
    # Inspect replaces a member by adding another of the same name.
    members = {member.filename: member for member in archive.infolist() if not member.is_dir()}
    samples = [member for name, member in members.items() if name.startswith("samples/")]
    _check(samples, size)
    name = next((name for name in _HEADERS if name in members), None)
    if name is None:
        raise ReadError("is not an Inspect log: it has no `header.json`")
    if type(header := _value(archive, members[name])) is not dict:
        fault = header.message if isinstance(header, ReadError) else "is not an object"
        raise ReadError(f"has a `{name}` that {fault}")
    values = ((f"The part {quoted(each.filename)}", _value(archive, each)) for each in samples)
    return log_entries(header, values, 1)


def _check(samples: list[zipfile.ZipInfo], size: int) -> None:
    """The directory's sizes can be trusted here, since no member is read past its own."""
    if sum(member.file_size for member in samples) > MAX_UNPACKED_BYTES:
        limit = MAX_UNPACKED_BYTES >> 30
        raise ReadError(f"unpacks to more than the limit of {limit} GiB. Log fewer samples in each")
    if sum(member.compress_size for member in samples) > size:
        raise ReadError("is not a whole zip archive (its parts are larger than it is)")
    for member in samples:
        if not _SAMPLE(member.filename):
            raise ReadError(f"keeps samples in an unknown layout ({quoted(member.filename)})")


def _value(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Any:
    """Or the `ReadError` that stands in its place."""
    if member.file_size > MAX_MEMBER_BYTES:
        return ReadError(f"unpacks to more than the limit of {MAX_MEMBER_BYTES >> 20} MiB")
    try:
        return parse(decode_text(_unpacked(archive, member), "utf-8"))
    except ReadError as error:
        return error
    except _DAMAGE as error:
        return ReadError(f"is damaged ({str(error) or 'it is cut short'})")


def _unpacked(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    if member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        with archive.open(member) as content:
            return content.read(member.file_size + 1)
    if member.compress_type != _ZSTANDARD:
        raise ReadError(f"is compressed by the unknown method {member.compress_type}")
    # `zipfile` lacks this method before Python 3.14, and later reads only the first frame.
    packed = copy.copy(member)
    packed.compress_type, packed.file_size = zipfile.ZIP_STORED, member.compress_size
    del packed.CRC
    with archive.open(packed) as frames, ZstdFile(frames) as content:
        data = content.read(member.file_size + 1)
    if (len(data), zlib.crc32(data)) != (member.file_size, member.CRC):
        raise zipfile.BadZipFile("its size or checksum is wrong")
    return data
