"""How soon a verdict shows in a real VS Code, with 1,000 checks and with 50,000 cases."""

import json
import os
import shutil
import statistics
import time
from pathlib import Path

from playwright.sync_api import Locator, expect, sync_playwright

from eb_daemon.client.connection import Connection
from scripts.bench import harness
from scripts.code_server import Window, code_server, missing_program

CHECKS = 1000
CASES, TESTS_IN_A_FILE = 50_000, 100
FILES = CASES // TESTS_IN_A_FILE
SAVES = 15
TARGET_SECONDS = 0.3
# What is on the page while the check fails, and is not while it passes.
PLACES = {
    "status bar": '[id="eb-daemon.eb-daemon.counts"].error-kind',
    "Problems panel": ".markers-panel .monaco-list-row .marker-icon",
    "gutter": ".testing-run-glyph.codicon-testing-failed-icon",
    "Testing view": ".test-explorer .computed-state.codicon-testing-failed-icon",
}
# The extra frame lets the page paint.
WATCH = """(selectors) => {
    const frame = () => new Promise(requestAnimationFrame);
    window.shownAt = Promise.all(selectors.map(async (selector) => {
        const deadline = performance.now() + 60_000;
        while (!document.querySelector(selector)) {
            if (performance.now() > deadline) throw new Error(`${selector} never showed`);
            await frame();
        }
        await frame();
        return Date.now() / 1000;
    }));
}"""
# The longest time for which the window could not have answered a key.
WATCH_STALLS = """() => {
    window.longestStall = 0;
    window.stalls ??= new PerformanceObserver((tasks) => {
        for (const { duration } of tasks.getEntries()) {
            window.longestStall = Math.max(window.longestStall, duration / 1000);
        }
    });
    window.stalls.observe({ type: "longtask" });
}"""
SUITE = "schema_version: 1\nid: suite\ntype: pytest\ndescription: The tests pass.\n"
DATASET = "schema_version: 1\nid: rows\ntype: dataset\ndescription: It echoes.\n"


def main() -> None:
    harness.heading(f"VS Code with {CHECKS:,} checks, and with {CASES:,} cases")
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if why := missing_program() or (chromium is None and "chromium is not installed"):
        print(f"| Skipped: {why} | | | |")
        return
    with (
        code_server(harness.ENVIRONMENT) as address,
        sync_playwright() as driver,
        driver.chromium.launch(
            executable_path=chromium, chromium_sandbox=os.getuid() != 0
        ) as browser,
    ):
        for write, measure in (
            (_write_checks, _many_checks),
            (_write_suite, _many_tests),
            (_write_dataset, _many_rows),
        ):
            with harness.scratch_project() as root:
                write(root)
                with (
                    harness.daemon(root) as daemon,
                    browser.new_page(viewport={"width": 1280, "height": 900}) as page,
                ):
                    daemon.settle()
                    window = Window(page, address, root)
                    window.show_checks()
                    window.show_problems()
                    measure(window, daemon)


def _write_checks(root: Path) -> None:
    harness.write_json_checks(root, CHECKS)


def _write_suite(root: Path) -> None:
    """Manual, so that no calibration runs beside what is measured."""
    harness.write(root / "eval_checks/suite.yaml", f"{SUITE}trigger: manual\n")
    for number in range(FILES):
        tests = (f"def test_{n}():\n    assert {n} >= 0\n" for n in range(TESTS_IN_A_FILE))
        harness.write(root / f"tests/test_{number:03}.py", "\n\n".join(tests))


def _write_dataset(root: Path) -> None:
    """One row in ten fails. They share an input, so one call answers them all at once."""
    harness.write(root / "eval_checks/rows.yaml", f"{DATASET}dataset: rows.csv\ncall: echo:echo\n")
    harness.write(root / "echo.py", "def echo(text):\n    return text\n")
    rows = (f"r{number},a,{'a' if number % 10 else 'b'}\n" for number in range(CASES))
    harness.write(root / "rows.csv", f"id,input,expected\n{''.join(rows)}")


def _many_checks(window: Window, daemon: harness.Daemon) -> None:
    window.open("c0.yaml")
    saves = [_break_and_fix(window, daemon) for _ in range(SAVES)]
    for place, times in zip(PLACES, zip(*saves, strict=True), strict=True):
        median = statistics.median(times)
        result = f"{harness.duration(median)}, at worst {harness.duration(max(times))}"
        target = harness.duration(TARGET_SECONDS)
        harness.row(f"A verdict's event, to the {place}", result, target, median <= TARGET_SECONDS)


def _many_tests(window: Window, daemon: harness.Daemon) -> None:
    """One run of the whole suite, with a failure a fifth of the way through."""
    page = window.page
    broken = daemon.root / f"tests/test_{FILES // 5:03}.py"
    harness.write(broken, broken.read_text().replace("assert 0 >= 0", "assert 0 > 0"))
    page.evaluate(WATCH_STALLS)
    with Connection.open(str(daemon.root)) as connection:
        connection.call("subscribe")
        daemon.call("run", checks=["suite"], timeout_seconds=0)
        for event in connection.events():
            if event["event"] == "verdict" and event["verdict"]["status"] == "failed":
                break
    shown = _seconds_until(window.problems)
    _report(f"A failure's event while {CASES:,} tests run, to the Problems panel", shown, 1)
    window.expand("suite", "test_000.py")
    opened = _seconds_until(window.item("test_1"))
    if daemon.call("status", look=False)["settled"]:
        raise SystemExit("The suite ended before the window was measured.")
    _report(f"Meanwhile, from a click on a file to its {TESTS_IN_A_FILE} tests", opened, 2)
    daemon.settle()
    _seconds_until(window.item("suite").filter(has_text=f"{CASES - 1:,} passed"))
    _report("The window's longest stall during that run", page.evaluate("longestStall"), 0.5)

    window.open(f"test_{FILES - 1:03}.py")
    icon = page.locator(".testing-run-glyph.codicon-testing-passed-icon")
    _report("From opening a file to its gutter icons", _seconds_until(icon), 1)


def _many_rows(window: Window, daemon: harness.Daemon) -> None:
    window.page.evaluate(WATCH_STALLS)
    daemon.call("run", checks=["rows"])
    window.expand("rows")
    _seconds_until(window.item("r1000 … r1499").filter(has_text="50 failed, 450 passed"))
    window.expand("r1000 … r1499")
    opened = _seconds_until(window.item("r1001"))
    _report(f"From a click on a page of {CASES:,} rows to its 500", opened, 2)
    stall = window.page.evaluate("longestStall")
    _report("The window's longest stall, with 5,000 rows failing", stall, 0.5)


def _seconds_until(elements: Locator) -> float:
    """Until the first of them shows. `expect` would wait ever longer between its looks."""
    began = time.monotonic()
    while not elements.first.is_visible():
        if time.monotonic() > began + 120:
            raise SystemExit(f"{elements} never showed.")
        time.sleep(0.02)
    return time.monotonic() - began


def _report(measure: str, seconds: float, target: float) -> None:
    harness.row(measure, harness.duration(seconds), harness.duration(target), seconds <= target)


def _break_and_fix(window: Window, daemon: harness.Daemon) -> list[float]:
    """For each place, the seconds from a subscriber's getting the failure until it is shown."""
    data = daemon.root / "data/0.json"
    window.wait_for_status(f"Checks: {CHECKS:,} passed")
    for selector in PLACES.values():
        expect(window.page.locator(selector)).to_have_count(0)
    time.sleep(0.7)  # People pause between saves.
    window.page.evaluate(WATCH, list(PLACES.values()))
    with Connection.open(str(daemon.root)) as connection:
        connection.call("subscribe")
        harness.write(data, json.dumps({"ok": False}))
        for event in connection.events():
            if event["event"] == "verdict" and event["verdict"]["state"] == "current":
                break
        heard = time.time()
    shown = window.page.evaluate("shownAt")
    time.sleep(0.7)
    harness.write(data, json.dumps({"ok": True}))
    return [moment - heard for moment in shown]


if __name__ == "__main__":
    main()
