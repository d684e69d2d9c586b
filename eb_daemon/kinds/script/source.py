"""The fields `script` and `script_path`, and the faults in the code that they give."""

import warnings
from collections.abc import Iterator
from pathlib import Path

from eb_daemon.model.check import FieldError


def review_script(
    script: str | None, script_path: str | None, source: Path, what: str
) -> Iterator[FieldError]:
    """`source` is the check file, and `what` begins a sentence about the check."""
    if script is not None and script_path is not None:
        yield FieldError(("script_path",), "Set only one of 'script' and 'script_path'.")
    elif script is not None:
        if error := _syntax_error(script):
            message = f"The script has a syntax error: {error.msg}."
            yield FieldError(("script",), message, "warning", (error.lineno or 1) - 1)
    elif not script_path:
        yield FieldError(("type",), f"{what} needs code in 'script', or a 'script_path'.")
    else:
        try:
            error = _syntax_error(read_script(source.parent / script_path))
        except OSError as failure:
            message = f"Cannot read {script_path}: {failure.strerror}."
            yield FieldError(("script_path",), message, "warning")
            return
        if error:
            message = f"{script_path}:{error.lineno} has a syntax error: {error.msg}."
            yield FieldError(("script_path",), message, "warning")


def read_script(path: Path) -> bytes:
    if "\0" in str(path) or (path.exists() and not path.is_file()):
        raise OSError(0, "Not a regular file")  # Opening a FIFO would wait for ever.
    return path.read_bytes()


def _syntax_error(source: str | bytes) -> SyntaxError | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(source, "<script>", "exec", dont_inherit=True)
    except SyntaxError as error:
        return error
    except (ValueError, RecursionError, MemoryError) as error:
        return SyntaxError(str(error))
    return None
