"""Sets the interpreter up as `python -m pytest` would, with functions followed from the start."""

from __future__ import annotations

import os
import sys

from . import functions, journal, main_module, patches, pytest_plugin, source_use

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .main_module import Main

OLDEST_PYTEST = 7


def prepare(report: journal.Journal, folder: str, tracer: str, words: list[str]) -> Main:
    when, *arguments = words
    main_module.set_command_line(["-m", "pytest", *arguments])
    main_module.new_main(None)
    # Before tracing begins, since an early start that reads from its folder gives up.
    os.set_blocking(go := os.open(f"{folder}/go", os.O_RDONLY | os.O_NONBLOCK), True)
    # Not as the script, which would give up in favour of an strace around all of it.
    patches.start(report, folder, tracer)
    report.is_early = when == "early"
    followed = functions.Functions(report, at_once=False, is_on=tracer != "none")
    if tracer != "none":
        source_use.install(report, followed)
    return _run, (report, followed, go, arguments)


def _run(
    report: journal.Journal, followed: functions.Functions, go: int, arguments: list[str]
) -> None:
    pid = os.getpid()
    try:
        _exit_unless_fit(report)
        pytest_plugin.main(report, followed, go, arguments)
    finally:
        followed.flush()
        if os.getpid() == pid:
            report.note("told", "")  # Nothing that was held back is lost.


def _exit_unless_fit(report: journal.Journal) -> None:
    try:
        version = __import__("pytest").__version__
    except ModuleNotFoundError as error:
        if error.name != "pytest":
            raise
        version = "0"
    if int(version.partition(".")[0]) < OLDEST_PYTEST:
        report.note("message", "unfit", other=f'{{"version": "{version}"}}')
        sys.exit(1)
