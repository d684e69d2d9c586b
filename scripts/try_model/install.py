"""Puts llama.cpp and the model under build/, once."""

import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
_REVISION = "a10cc1512eabd3dde888204e902eca88bddb4951"
_LLAMA_VERSION = "9222"
_CONVERTER_NEEDS = ("gguf>=0.19,<0.20", "huggingface_hub>=1,<3")


def llama_server(home: Path) -> Path:
    prefix = home / f"llama.cpp-{_LLAMA_VERSION}"
    if not (done := prefix / ".installed").exists():
        if not (micromamba := shutil.which("micromamba")):
            sys.exit("micromamba is needed to install llama.cpp. Put it on PATH, and try again.")
        shutil.rmtree(prefix, ignore_errors=True)
        with _step("Installing llama.cpp from conda-forge", home) as scratch:
            where = "--root-prefix", scratch, "--prefix", prefix
            source = "--override-channels", "--channel", "conda-forge"
            package = f"llama.cpp={_LLAMA_VERSION}=cpu*"
            _run(micromamba, "create", "--yes", "--quiet", *where, *source, package)
        done.touch()
    return prefix / "bin/llama-server"


def model_file(home: Path) -> Path:
    target = home / f"{MODEL.rpartition('/')[2]}-{_REVISION[:8]}-Q8_0.gguf"
    if not target.exists():
        with _step(f"Downloading and converting {MODEL}", home) as scratch:
            python, converter = scratch / "venv/bin/python", Path(__file__).with_name("convert.py")
            _run(sys.executable, "-m", "venv", scratch / "venv")
            _run(python, "-m", "pip", "install", "--disable-pip-version-check", *_CONVERTER_NEEDS)
            _run(python, "-I", converter, MODEL, _REVISION, scratch / "model", scratch / "gguf")
            (scratch / "gguf").rename(target)
    return target


@contextmanager
def _step(title: str, home: Path) -> Iterator[Path]:
    """Yields a folder for what is needed only on the way."""
    print(f"{title} ...")
    started = time.monotonic()
    with tempfile.TemporaryDirectory(dir=home) as scratch:
        yield Path(scratch)
    print(f"  took {time.monotonic() - started:.0f} s")


def _run(*command: str | Path) -> None:
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        said = " ".join(map(str, command))
        sys.exit(f"{done.stdout[-4000:]}\nThis exited with {done.returncode}: {said}")
