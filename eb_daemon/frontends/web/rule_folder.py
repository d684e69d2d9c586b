"""Saves a new rule under `eval_checks/`: never over another file, and never anywhere else."""

import contextlib
import os

from eb_daemon.frontends.web.rule_draft import FOLDER, BadRule, Fault


def name_faults(root: str, file_name: str) -> list[Fault]:
    """What `save_rule` would say of the name, as things stand."""
    return [_exists(file_name)] if os.path.lexists(os.path.join(root, FOLDER, file_name)) else []


def save_rule(root: str, file_name: str, text: str) -> None:
    folder = os.path.join(root, FOLDER)
    if os.path.islink(folder):
        raise BadRule(Fault(f"{FOLDER} is a link, so nothing is saved there. Copy the YAML."))
    try:
        with contextlib.suppress(FileExistsError):
            os.mkdir(folder)
        # Held open, so that a link swapped in from here on cannot redirect the write.
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            _create(descriptor, file_name, text.encode())
        finally:
            os.close(descriptor)
    except FileExistsError:
        raise BadRule(_exists(file_name)) from None
    except OSError as error:
        raise BadRule(Fault(f"Cannot write {FOLDER}/{file_name}: {error.strerror}.")) from None


def _exists(file_name: str) -> Fault:
    return Fault(f"{FOLDER}/{file_name} exists. Choose another id.", "id")


def _create(folder: int, name: str, content: bytes) -> None:
    descriptor = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder)
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
    except OSError:
        os.unlink(name, dir_fd=folder)  # Half a rule would break the project, and take the id.
        raise
