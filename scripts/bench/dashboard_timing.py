"""Opens the dashboard in Chromium, and times how long it takes to show a text."""

import os
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from scripts.bench import harness

_CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
# Playwright's own waits poll too seldom to time anything. The extra frame lets the page paint.
UNTIL_SHOWN = """async ([selector, text]) => {
    const frame = () => new Promise(requestAnimationFrame);
    const deadline = performance.now() + 120_000;
    while (!document.querySelector(selector)?.textContent.includes(text)) {
        if (performance.now() > deadline) throw new Error(`${selector} never showed ${text}`);
        await frame();
    }
    await frame();
}"""
SET_CONTROL = """([label, value]) => {
    const control = document.querySelector(`[aria-label="${label}"]`);
    control.value = value;
    for (const type of ["input", "change"]) control.dispatchEvent(new Event(type));
}"""
WATCH_FRAMES = """() => {
    window.gaps = [];
    let last = performance.now();
    requestAnimationFrame(function next(now) {
        gaps.push(now - last);
        last = now;
        requestAnimationFrame(next);
    });
}"""


def has_browser() -> bool:
    """If not, it says so in the table."""
    if _CHROMIUM is None:
        print("| Skipped: chromium is not installed | | | |")
    return _CHROMIUM is not None


@contextmanager
def dashboard(root: Path) -> Iterator[tuple[Page, str]]:
    """A blank page, and the address to open in it."""
    with _server(root) as url, sync_playwright() as driver:
        sandbox = os.getuid() != 0
        with driver.chromium.launch(executable_path=_CHROMIUM, chromium_sandbox=sandbox) as browser:
            yield browser.new_page(viewport={"width": 1280, "height": 900}), url


@contextmanager
def _server(root: Path) -> Iterator[str]:
    command = [str(harness.BIN / "eb-client"), "web", "--port", "0"]
    with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        try:
            yield server.stdout.readline().split()[-1]
        finally:
            server.terminate()


def measure(
    page: Page,
    title: str,
    target: float,
    step: Callable[[int], tuple[str, str]],
    rounds: int = 7,
    prepare: Callable[[], None] = lambda: None,
) -> None:
    """`step` acts, and returns the selector and the text that show it has taken effect."""
    times = []
    for turn in range(rounds):
        prepare()
        time.sleep(0.7)  # People pause between actions.
        began = time.perf_counter()
        page.evaluate(UNTIL_SHOWN, list(step(turn)))
        times.append(time.perf_counter() - began)
    report(title, statistics.median(times), target)


def report(title: str, seconds: float, target: float) -> None:
    harness.row(title, harness.duration(seconds), harness.duration(target), seconds <= target)
