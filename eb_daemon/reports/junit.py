"""A run as JUnit XML, which most CI systems can show."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from eb_daemon.model.check import Check
from eb_daemon.model.outcome import Outcome
from eb_daemon.reports.ending import Ending
from eb_daemon.reports.markdown import place, visible

OUTPUT_CHARACTERS = 20_000


def render(ending: Ending) -> bytes:
    suites = Element("testsuites")
    suite = SubElement(suites, "testsuite", name="eb")
    for check, outcome in ending.results:
        _add_case(suite, check, outcome)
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
    suite.attrib.update(totals, skipped="0")
    if ending.run is not None:
        suite.set("timestamp", ending.run.started_at.partition(".")[0])
    indent(suites)
    content: bytes = tostring(suites, encoding="utf-8", xml_declaration=True)
    return content + b"\n"


def _add_case(suite: Element, check: Check, outcome: Outcome) -> None:
    case = _child(
        suite,
        "testcase",
        classname=check.source_path.rpartition("/")[0].strip("/").replace("/", ".") or "checks",
        name=check.id,
        file=check.source_path,
        time=_seconds(outcome.duration_ms),
    )
    if outcome.status != "passed":
        reason = outcome.reason or outcome.error_detail or outcome.status
        lines = [check.definition.description, reason]
        lines += [f"{place(at)}: {at.message}".removesuffix(": ") for at in outcome.locations]
        tag = "failure" if outcome.status == "failed" else "error"
        _child(case, tag, "\n".join(lines), message=reason, type=check.definition.type)
    for tag, output in (("system-out", outcome.stdout), ("system-err", outcome.stderr)):
        if output:
            cut = "[earlier output is in the run's report]\n" * (len(output) > OUTPUT_CHARACTERS)
            _child(case, tag, cut + output[-OUTPUT_CHARACTERS:])


def _child(parent: Element, tag: str, text: str = "", **attributes: str) -> Element:
    """XML cannot hold most control characters, even as entities."""
    element = SubElement(parent, tag, {name: visible(value) for name, value in attributes.items()})
    element.text = visible(text)
    return element


def _seconds(milliseconds: int) -> str:
    return f"{milliseconds / 1000:.3f}"
