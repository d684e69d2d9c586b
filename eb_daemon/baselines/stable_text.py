"""A message without what differs between two runs that find the same. Pure."""

import os
import re

from eb_daemon.fs.read import digest

_FOLDERS = {"/tmp", "/var/tmp", "/var/folders", "/dev/shm", os.environ.get("TMPDIR") or "/tmp"}
_TEMPORARY = "|".join(re.escape(folder.rstrip("/")) for folder in _FOLDERS)
_VOLATILE = re.compile(
    rf"""
      \b(?:line|column|col)\ \d+ | (?<=[a-z])(?::\d+)+\b          # A place within a message.
    | \b\d{{4}}[-/]\d\d[-/]\d\d[T\ ]\d\d:\d\d[\d:.,]*             # A time.
    | (?:\b(?:[A-Z][a-z][a-z],?\ +){{1,2}}\d\d?\ (?:[A-Z][a-z][a-z]\ \d{{4}}\ )?)?
      \b\d\d?:\d\d:\d\d[\d.,]*(?:\ [AP]M)?
    | \b(?:\d+[hm]\ ?){{0,2}}\d+(?:\.\d+)?(?:e-\d+)?              # A duration.
      \ ?(?:[nµμum]?s|secs?|(?:milli|micro|nano)?seconds?)\b
    | \bat\ 0x[0-9a-f]+ | \b0x[0-9a-fA-F]{{9,}}                   # An address in memory.
    | (?:\b127\.0\.0\.1|\b0\.0\.0\.0|\[::1?\])(?::|',\ )\d+       # A port that was free.
    | \b(?i:pid)["']?[\ :=]+\d+
    | \b(?i:request|trace|session)[\ _-]?(?i:id)?["'\ :=]+(?=[\w-]*\d)[\w-]{{16,}}
    | (?<![\w.])(?:/private)?(?:{_TEMPORARY})/\S+                 # A temporary file.
    | \btmp[a-z0-9_]{{8}}\b
    """,
    re.VERBOSE,
)
_SET = re.compile(r"(?<=\{)[^{}]+(?=\})")
"""Each process prints a set of strings in another order."""


def key_of(subject: str, message: str, root: str) -> str:
    """`subject` counts exactly as it is."""
    return digest(f"{subject}\0{stable(message, root)}".encode(errors="replace"))[:16]


def stable(message: str, root: str) -> str:
    text = _VOLATILE.sub("", message.replace(f"{root}/", ""))
    text = _SET.sub(lambda members: ", ".join(sorted(members[0].split(", "))), text)
    return " ".join(text.split())  # Columns are padded to the width of what was taken out.
