"""Fails if `pip install` would compile a dependency on a platform that we cannot try it on.

With `--only-binary`, pip falls back to an older version that has a wheel, where a plain install
compiles the newest. So we compare the two. uv finds the newest, because pip evaluates markers for
the machine that it runs on, whatever `--platform` says.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import parse_wheel_filename
from packaging.version import Version

PYTHONS = ("3.11", "3.12", "3.13", "3.14")
_MACOS = 13


@dataclass(frozen=True)
class Platform:
    triple: str
    """uv's name for it."""
    tags: Sequence[str]
    """pip's names. It adds those of older macOS versions, but not those of older musl."""
    never_built: Sequence[str] = ()
    """No version of these has a wheel here, as docs/cli.md says."""


def _musl(processor: str) -> Platform:
    tags = [f"musllinux_1_{minor}_{processor}" for minor in (2, 1)]
    return Platform(f"{processor}-unknown-linux-musl", tags, ["google-re2", "toktok-rs"])


PLATFORMS = (
    Platform("x86_64-apple-darwin", [f"macosx_{_MACOS}_0_x86_64"]),
    Platform("aarch64-apple-darwin", [f"macosx_{_MACOS}_0_arm64"]),
    _musl("x86_64"),
    _musl("aarch64"),
)


class ToolFailed(Exception):
    pass


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pyproject", nargs="?", default="pyproject.toml")
    parser.add_argument("--python", action="append", help="only this version of Python")
    options = parser.parse_args()
    failed = False
    for platform in PLATFORMS:
        for python in options.python or PYTHONS:
            try:
                faults = list(_faults(options.pyproject, platform, python))
            except ToolFailed as error:
                faults = [str(error)]
            but = f" but {' and '.join(platform.never_built)}" if platform.never_built else ""
            for line in faults or [f"wheels for everything{but}"]:
                print(f"{platform.triple}, Python {python}: {line}", flush=True)
            failed = failed or bool(faults)
    if failed:
        print("Give each an upper bound in pyproject.toml, with a marker for its platform.")
    return int(failed)


def _faults(pyproject: str, platform: Platform, python: str) -> Iterator[str]:
    # An extra can hold a dependency back, which the base install would take at its newest.
    base = _newest(pyproject, platform, python)
    full = _newest(pyproject, platform, python, "--extra=all")
    for newest in (full, dict(base.items() - full.items())):
        picked = _picked(newest, platform, python) if newest else {}
        for name, version in newest.items():
            if picked[name] != version:
                yield f"{name} {version} would be compiled; {picked[name]} has a wheel"


def _newest(pyproject: str, platform: Platform, python: str, *extra: str) -> dict[str, Version]:
    """What a plain install takes, less the pure Python, whose wheels serve everywhere."""
    target = [f"--python-platform={platform.triple}", f"--python-version={python}"]
    lock = _run("uv", "pip", "compile", "--format=pylock.toml", *target, *extra, pyproject)
    return {
        package["name"]: Version(package["version"])
        for package in tomllib.loads(lock)["packages"]
        if package["name"] not in platform.never_built
        and not any(
            wheel.get("url", "").endswith("-none-any.whl") for wheel in package.get("wheels", ())
        )
    }


def _picked(newest: dict[str, Version], platform: Platform, python: str) -> dict[str, Version]:
    target = [*(f"--platform={tag}" for tag in platform.tags), f"--python-version={python}"]
    wanted = [f"{name}<={version}" for name, version in newest.items()]
    with tempfile.TemporaryDirectory() as folder:
        options = ["--only-binary=:all:", "--no-deps", f"--dest={folder}"]
        _run("pip", "download", *options, *target, *wanted)
        return dict(parse_wheel_filename(wheel.name)[:2] for wheel in Path(folder).iterdir())


def _run(*command: str) -> str:
    # uv needs no Python of the version that it resolves for.
    told = {"MACOSX_DEPLOYMENT_TARGET": f"{_MACOS}.0", "UV_PYTHON_DOWNLOADS": "never"}
    done = subprocess.run(
        [sys.executable, "-m", *command], env=os.environ | told, capture_output=True, text=True
    )
    if done.returncode:
        raise ToolFailed(f"{command[0]} failed:\n{done.stderr.strip()}")
    return done.stdout


if __name__ == "__main__":
    sys.exit(main())
