"""A run as JUnit XML, which most CI systems can show."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from eb_daemon.model.check import Check
from eb_daemon.model.outcome import Location, Outcome
from eb_daemon.reports.ending import Ending
from eb_daemon.reports.markdown import counts_phrase, place, visible
from eb_daemon.reports.records import FailingCase, RunRecord, tail
from eb_daemon.text import printable

OUTPUT_CHARACTERS = 20_000


def render(ending: Ending) -> bytes:
    suites = Element("testsuites")
    suite = SubElement(suites, "testsuite", name="eb")
    for check, outcome in ending.results:
        if outcome.cases and ending.run:
            _add_cases(suite, check, outcome, ending.run)
        else:
            _add_check(suite, check, outcome, outcome.duration_ms)
    # Without these, a run that could not start would show as a clean, empty suite.
    for problem in ending.errors:
        name = str(problem).partition(": error: ")[0] if problem.path else "set-up"
        case = _child(suite, "testcase", classname="problems", name=name, time="0")
        _child(case, "error", str(problem), message=problem.message)
    totals = {
        "tests": str(len(suite)),
        "failures": str(len(suite.findall("testcase/failure"))),
        "errors": str(len(suite.findall("testcase/error"))),
        "time": _seconds(ending.run.duration_ms if ending.run else 0),
    }
    suites.attrib.update(totals)
    suite.attrib.update(totals, skipped=str(len(suite.findall("testcase/skipped"))))
    if ending.run is not None:
        suite.set("timestamp", ending.run.started_at.partition(".")[0])
    indent(suites)
    content: bytes = tostring(suites, encoding="utf-8", xml_declaration=True)
    return content + b"\n"


def _add_check(suite: Element, check: Check, outcome: Outcome, milliseconds: int) -> Element:
    test = _child(
        suite,
        "testcase",
        classname=_folder_of(check),
        name=check.id,
        file=check.source_path,
        time=_seconds(milliseconds),
    )
    if outcome.status != "passed":
        reason = outcome.reason or outcome.error_detail or outcome.status
        _add_fault(test, check, outcome.status, reason, outcome.locations)
    _add_output(test, outcome.stdout, outcome.stderr)
    return test


def _add_cases(suite: Element, check: Check, outcome: Outcome, run: RunRecord) -> None:
    """CI takes any `failure` for a failed build, so those that a check tolerates are `skipped`."""
    (cases,) = (record.cases or [] for record in run.checks if record.check_id == check.id)
    for case in cases:
        test = _child(
            suite,
            "testcase",
            classname=f"{_folder_of(check)}.{check.id}",
            name=printable(case.id),
            file=check.source_path,
            time=_seconds(case.duration_ms or 0),
        )
        reason = case.reason or str(case.status)
        if case.status == "skipped":
            _child(test, "skipped", message=reason)
        elif case.status == "failed" and outcome.status == "passed":
            _child(test, "skipped", message=f"Failed, which `min_pass_rate` allows: {reason}")
        elif case.status in ("failed", "error"):
            _add_fault(test, check, case.status, reason, case.locations)
        if isinstance(case, FailingCase):
            _add_output(test, _end_of(run, case.stdout_path), _end_of(run, case.stderr_path))
    unlisted = (outcome.counts.total if outcome.counts else 0) - len(cases)
    is_shown = outcome.status == "passed" or any(c.status == outcome.status for c in cases)
    if unlisted or not is_shown:
        test = _add_check(suite, check, outcome, 0)
        if unlisted and outcome.counts:
            note = f"{counts_phrase(outcome.counts)}. {unlisted} of them have no test case here."
            _add_output(test, note, "")


def _add_fault(
    test: Element, check: Check, status: str, reason: str, locations: Sequence[Location]
) -> None:
    lines = [check.definition.description, reason]
    lines += [f"{place(at)}: {at.message}".removesuffix(": ") for at in locations]
    tag = "failure" if status == "failed" else "error"
    _child(test, tag, "\n".join(lines), message=reason, type=check.definition.type)


def _add_output(test: Element, stdout: str, stderr: str) -> None:
    for tag, output in (("system-out", stdout), ("system-err", stderr)):
        if output:
            cut = "[earlier output is in the run's report]\n" * (len(output) > OUTPUT_CHARACTERS)
            _child(test, tag, cut + output[-OUTPUT_CHARACTERS:])


def _end_of(run: RunRecord, path: str | None) -> str:
    """Less than a check gets, since thousands of cases may fail."""
    if path is None:
        return ""
    try:
        text = Path(run.output_dir, path).read_text("utf-8", "replace")
    except OSError:
        return f"[the output is in {path}]"
    return tail(text, path)


def _folder_of(check: Check) -> str:
    return check.source_path.rpartition("/")[0].strip("/").replace("/", ".") or "checks"


def _child(parent: Element, tag: str, text: str = "", **attributes: str) -> Element:
    """XML cannot hold most control characters, even as entities."""
    element = SubElement(parent, tag, {name: visible(value) for name, value in attributes.items()})
    element.text = visible(text)
    return element


def _seconds(milliseconds: int) -> str:
    return f"{milliseconds / 1000:.3f}"
