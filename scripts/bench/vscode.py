"""How soon a verdict shows in a real VS Code, with 1,000 checks and with 50,000 tests."""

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
FILES, TESTS_IN_A_FILE = 500, 100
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


def main() -> None:
    harness.heading(f"VS Code with {CHECKS:,} checks, and with {FILES * TESTS_IN_A_FILE:,} tests")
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
        for write, measure in ((_write_checks, _many_checks), (_write_suite, _many_tests)):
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
    page, total = window.page, FILES * TESTS_IN_A_FILE
    broken = daemon.root / f"tests/test_{FILES // 5:03}.py"
    harness.write(broken, broken.read_text().replace("assert 0 >= 0", "assert 0 > 0"))
    page.evaluate(WATCH_STALLS)
    with Connection.open(str(daemon.root)) as connection:
        connection.call("subscribe")
        daemon.call("run", checks=["suite"], timeout_seconds=0)
        for event in connection.events():
            if event["event"] == "verdict" and event["verdict"]["status"] == "failed":
                break
    shown = harness.seconds(lambda: _until(window.problems.first))
    _report(f"A failure's event while {total:,} tests run, to the Problems panel", shown, 1)

    def expand(label: str, child: str) -> None:
        window.expand(label)
        _until(window.item(child).first)

    expand("suite", "test_000.py")
    opened = harness.seconds(lambda: expand("test_000.py", "test_1"))
    _report(f"Meanwhile, from a click on a file to its {TESTS_IN_A_FILE} tests", opened, 2)
    daemon.settle()
    _until(window.item("suite").filter(has_text=f"{total - 1:,} passed").first)
    _report("The window's longest stall during that run", page.evaluate("longestStall"), 0.5)

    window.open(f"test_{FILES - 1:03}.py")
    icon = page.locator(".testing-run-glyph.codicon-testing-passed-icon").first
    _report("From opening a file to its gutter icons", harness.seconds(lambda: _until(icon)), 1)


def _until(element: Locator) -> None:
    """`expect` waits ever longer between its looks."""
    deadline = time.monotonic() + 120
    while not element.is_visible():
        if time.monotonic() > deadline:
            raise SystemExit(f"{element} never showed.")
        time.sleep(0.02)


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
