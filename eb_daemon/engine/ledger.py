"""Keeps the `Ledger` in the state folder. Blocks.

It is written before the run that it accounts for begins, so that no kill can lose it.
"""

from contextlib import suppress
from pathlib import Path

import msgspec

from eb_daemon import paths
from eb_daemon.fs.write import replace_file
from eb_daemon.model.side_effects import Ledger

_FILE = f"{paths.STATE}/ledger.json"


def load_ledger(root: Path) -> Ledger:
    try:
        return msgspec.json.decode((root / _FILE).read_bytes(), type=Ledger)
    except (OSError, msgspec.MsgspecError):
        return Ledger()


def save_ledger(root: Path, ledger: Ledger) -> None:
    with suppress(OSError):  # The cache beside it fails too, and says why.
        replace_file(root / _FILE, msgspec.json.encode(ledger))
