"""Each check's own files in a run's `checks/` folder."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from eb_daemon.fs.write import Content, replace_file
from eb_daemon.model.check import Check
from eb_daemon.model.outcome import Outcome
from eb_daemon.reports.json_text import as_json
from eb_daemon.reports.names import case_stem
from eb_daemon.reports.records import check_record

_SUFFIXES = (".json", ".stdout.txt", ".stderr.txt", ".prompt.txt")
_LONGEST_STEM = 255 - max(map(len, _SUFFIXES))


def stems(check_ids: Iterable[str]) -> dict[str, str]:
    """File names for checks: the id, with a hash only where a file system could not keep it."""
    ids = list(dict.fromkeys(check_ids))
    spellings = Counter(check_id.lower() for check_id in ids)
    return {
        check_id: check_id
        if len(check_id) <= _LONGEST_STEM and spellings[check_id.lower()] == 1
        else f"{check_id[:40]}-{hashlib.sha256(check_id.encode()).hexdigest()}"
        for check_id in ids
    }


def write_case_files(folder: Path, case_id: str, outcome: Outcome) -> None:
    """In its check's folder. A case that printed nothing and made nothing leaves nothing."""
    stem, texts = case_stem(case_id), (outcome.stdout, outcome.stderr, outcome.prompt or "")
    _write_or_remove(folder, stem, (b"", *map(str.encode, texts)))
    with suppress(OSError):
        (folder / stem).rmdir()


def write_check_files(
    checks_dir: Path, stem: str, check: Check, outcome: Outcome, digest: str | None = None
) -> None:
    """Write what `outcome` has to show, and remove what is left of an earlier one."""
    texts = (outcome.stdout, outcome.stderr, outcome.prompt or "")
    record = check_record(check, outcome, checks_dir, stem, digest)
    _write_or_remove(checks_dir, stem, [as_json(record), *map(str.encode, texts)])


def _write_or_remove(checks_dir: Path, stem: str, contents: Iterable[Content]) -> None:
    # The record goes last: whoever sees it can rely on the files that it names.
    for suffix, content in reversed(list(zip(_SUFFIXES, contents, strict=True))):
        if content:
            replace_file(checks_dir / f"{stem}{suffix}", content)
        else:
            (checks_dir / f"{stem}{suffix}").unlink(missing_ok=True)


def remove_check_files(checks_dir: Path, stem: str) -> None:
    """Remove all that a check left, its folder of artifacts included."""
    import shutil

    for suffix in _SUFFIXES:
        (checks_dir / f"{stem}{suffix}").unlink(missing_ok=True)
    shutil.rmtree(checks_dir / stem, ignore_errors=True)
