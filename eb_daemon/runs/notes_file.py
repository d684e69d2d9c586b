"""`.eval-banana/runs/incidents.json`, which keeps alerts from being lost or sent twice."""

import os

import msgspec

from eb_daemon import locate
from eb_daemon.project.source import read_bytes
from eb_daemon.runs import store
from eb_daemon.runs.register import Notes

PATH = f"{locate.RUNS}/incidents.json"
FORMAT = 1
_MAX_BYTES = 1 << 30


def load(root: str) -> tuple[Notes, str | None]:
    """The notes, and a warning if they had to be started afresh."""
    path = os.path.join(root, PATH)
    try:
        notes = msgspec.json.decode(read_bytes(path, _MAX_BYTES), type=Notes)
        if notes.format <= FORMAT:
            return notes, None
        fault = f"its format {notes.format} is from a later release"
    except (FileNotFoundError, NotADirectoryError):
        return Notes(FORMAT), None
    except OSError as error:
        fault = str(error.strerror)
    except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError) as error:
        fault = str(error)
    warning = f"Cannot read which alerts were sent ({fault}), so open incidents alert again."
    try:
        os.replace(path, f"{path}.unreadable")
    except OSError:
        return Notes(FORMAT), warning
    return Notes(FORMAT), f"{warning} The file is kept as {PATH}.unreadable."


def save(root: str, encoded_notes: bytes) -> None:
    """Whole or not at all. Raises `OSError`."""
    folder = store.make_folder(root)
    path = os.path.join(root, PATH)
    with open(f"{path}.new", "wb") as file:
        file.write(msgspec.json.format(encoded_notes) + b"\n")
        file.flush()
        os.fsync(file.fileno())
    os.replace(f"{path}.new", path)
    store.sync_folder(folder)
