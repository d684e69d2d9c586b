"""A real package to run real tools on."""

import sys
import tarfile
import time
from pathlib import Path

from scripts.bench.harness import run

# It has src/, tests/ and docs/, and its tests need only pytest and never sleep.
PACKAGE, VERSION = "cachetools", "5.5.2"


def download(folder: Path, package: str = PACKAGE, version: str = VERSION) -> Path:
    pip = [sys.executable, "-m", "pip", "download", "--no-deps", "--no-binary", package]
    run([*pip, f"{package}=={version}"], folder)
    with tarfile.open(folder / f"{package}-{version}.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    return folder / f"{package}-{version}"


def commit_all(root: Path) -> None:
    time.sleep(1)  # git rereads every file that is as young as its index.
    identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid"]
    for arguments in (["init"], ["add", "-A"], ["commit", "--no-gpg-sign", "-m", "Import"]):
        run(["git", *identity, *arguments], root)
