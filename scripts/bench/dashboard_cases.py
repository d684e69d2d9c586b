"""How soon the dashboard shows a page of a dataset's 50,000 rows, or of as many as are named."""

import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from playwright.sync_api import Page

from scripts.bench import harness
from scripts.bench.dashboard_timing import (
    SET_CONTROL,
    UNTIL_SHOWN,
    WATCH_FRAMES,
    dashboard,
    has_browser,
    measure,
    report,
)

ROWS, TARGET, ROUNDS, AT_ONCE = 50_000, 0.5, 5, 32
RUNNING_SECONDS = 90
"""The second run lasts at least this long, so that all its measures fall within it."""
_CHECK = f"""\
schema_version: 1
id: d
type: dataset
description: A benchmark.
dataset: rows.csv
call: app:answer
concurrency: {AT_ONCE}
"""
# The second prompt is how long a call takes, and gets one row in fifty wrong.
_APP = """\
import time

def answer(text):
    seconds = float(open("prompt.txt").read())
    time.sleep(seconds)
    return "support" if seconds and int(text.split()[-1]) % 50 == 0 else "billing"
"""
_ANSWERED = ".cases:not([aria-busy])"


def main() -> None:
    rows = int(sys.argv[1]) if sys.argv[1:] else ROWS
    harness.heading(f"Dashboard with a dataset of {rows:,} rows")
    if not has_browser():
        return
    with harness.scratch_project() as root:
        _fill(root, rows)
        with ThreadPoolExecutor(1) as pool, harness.daemon(root) as daemon:
            daemon.call("run", checks=["d"])
            daemon.call("baseline")
            harness.write(root / "prompt.txt", str(RUNNING_SECONDS * AT_ONCE / rows))
            with dashboard(root) as (page, url):
                second_run = pool.submit(daemon.call, "run", checks=["d"])
                _while_running(page, url, rows, daemon)
                if second_run.done():
                    raise SystemExit("The run ended before the measures that were to fall in it.")
                second_run.result()
                _pages(page, url, rows, "")


def _fill(root: Path, rows: int) -> None:
    text = "I was charged twice for my plan this month and would like one payment back. Order"
    lines = (f"t{number},{text} {number},billing\n" for number in range(rows))
    harness.write(root / "rows.csv", "id,input,expected\n" + "".join(lines))
    harness.write(root / ".eval-banana/config.toml", "[core]\n")
    harness.write(root / "eval_checks/d.yaml", _CHECK)
    harness.write(root / "app.py", _APP)
    harness.write(root / "prompt.txt", "0")


def _while_running(page: Page, url: str, rows: int, daemon: harness.Daemon) -> None:
    while not daemon.call("status", look=False)["checks"][0]["cases"]["failed"]:
        time.sleep(0.5)
    _pages(page, url, rows, ", while they run")
    page.evaluate(WATCH_FRAMES)
    time.sleep(3)
    gaps = statistics.quantiles(page.evaluate("gaps"), n=20)
    report("Frame time while they run, 95th percentile", gaps[-1] / 1000, 0.1)


def _pages(page: Page, url: str, rows: int, when: str) -> None:
    def listed(offset: int) -> tuple[str, str]:
        return f"{_ANSWERED} footer", f"{offset + 1:,}\N{EN DASH}{offset + 25:,} of {rows:,} rows"

    def visit(check: str) -> None:
        page.evaluate(f"location.hash = 'checks?check={check}'")

    def load(turn: int) -> tuple[str, str]:
        page.goto(url, wait_until="commit")
        return listed(0)

    def elsewhere() -> None:
        visit("none")
        page.evaluate(UNTIL_SHOWN, [".detail", "No such check"])

    def first_page(turn: int) -> tuple[str, str]:
        visit("d")
        return listed(0)

    def start_over() -> None:
        page.evaluate(UNTIL_SHOWN, list(first_page(0)))

    def later_page(turn: int) -> tuple[str, str]:
        number = rows // 25 - turn
        visit(f"d&p={number}")
        return listed((number - 1) * 25)

    def search(turn: int) -> tuple[str, str]:
        """For the input of a single row."""
        page.evaluate(SET_CONTROL, ["Search rows", f"order {rows - 1 - turn}"])
        return f"{_ANSWERED} .case b", f"t{rows - 1 - turn}"

    def worse(turn: int) -> tuple[str, str]:
        page.evaluate("document.querySelector('[aria-keyshortcuts=w]').click()")
        return f"{_ANSWERED}:has(.since [aria-pressed=true]) .case", "worse"

    measure(page, f"Load the dashboard, to its first rows{when}", 1, load, ROUNDS)
    measure(page, f"First page of rows{when}", TARGET, first_page, ROUNDS, elsewhere)
    measure(page, f"A page near the end{when}", TARGET, later_page, ROUNDS)
    measure(page, f"Search the rows{when}", TARGET, search, ROUNDS, start_over)
    measure(page, f"The rows that got worse{when}", TARGET, worse, ROUNDS, start_over)


if __name__ == "__main__":
    main()
