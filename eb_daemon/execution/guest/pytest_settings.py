"""Turns off what in a project's pytest settings would choose, stop or spread its tests."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_OVERRIDES = {
    **dict.fromkeys(("lf", "failedfirst", "newfirst"), False),
    **dict.fromkeys(("stepwise", "stepwise_skip", "stepwise_reset"), False),
    **dict.fromkeys(("testmon", "testmon_noselect", "testmon_nocollect"), False),
    **dict.fromkeys(("testmon_forceselect", "tmnet", "usepdb", "trace", "looponfail"), False),
    **dict.fromkeys(("collectonly", "setuponly", "setupplan"), False),
    "no-testmon": True,
    "numprocesses": 0,
    "dist": "no",
    "distload": False,
    "tx": [],
    "maxfail": 0,
    "continue_on_collection_errors": True,
    "color": "no",
}
_REPORTS = ("xmlpath", "htmlpath", "report_log")


def override(options: Any, *, is_whole: bool) -> None:
    """A report on a part of the suite must not take the place of one on all of it."""
    for name, value in {**_OVERRIDES, **({} if is_whole else dict.fromkeys(_REPORTS))}.items():
        if hasattr(options, name):
            setattr(options, name, value)


def measures_coverage(options: Any) -> bool:
    return bool(getattr(options, "cov_source", None)) and not options.no_cov


def has_coverage_threshold(options: Any) -> bool:
    if options.cov_fail_under is not None:
        return bool(options.cov_fail_under)
    try:
        coverage = __import__("coverage").Coverage(config_file=options.cov_config, data_file=None)
    except Exception:  # pytest-cov is about to meet the same, and to report it.
        return True
    return bool(coverage.get_option("report:fail_under"))
