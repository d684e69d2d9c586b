"""How quick the dashboard is in Chromium with 1,000 checks and 100,000 runs."""

import json
import statistics
from collections.abc import Callable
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

CHECKS = 1000
RUNS = 100_000
RULES = {
    "severity": "type: numeric_range\nselect: severity\nmin: 1\nmax: 5",
    "fields": "type: required_fields\nfields: [department, severity]",
    "lookup": "type: tool_call\ntool: lookup",
}


def main() -> None:
    harness.heading(f"Dashboard with {CHECKS:,} checks and {RUNS:,} runs")
    if not has_browser():
        return
    with harness.scratch_project() as root:
        _fill(root)
        with harness.daemon(root) as daemon, dashboard(root) as (page, url):
            daemon.settle()
            _checks_page(page, url, daemon)
            _agents_page(page, root)


def _fill(root: Path) -> None:
    harness.write_json_checks(root, CHECKS - len(RULES))
    for name, fields in RULES.items():
        head = f"schema_version: 1\nid: {name}\ndescription: {name}\nruns: runs.jsonl\n"
        harness.write(root / f"eval_checks/{name}.yaml", f"{head}min_pass_rate: 0.9\n{fields}\n")
    harness.write(root / "runs.jsonl", "".join(map(_run_line, range(RUNS))))


def _run_line(number: int) -> str:
    record = {
        "id": f"run-{number}",
        "agent": "triage",
        "output": {"department": "billing", "severity": 7 if number % 50 == 0 else 2},
        "tool_calls": [{"name": "lookup", "arguments": {"invoice": number}}],
        "cost_usd": 0.004,
        "status": "timeout" if number % 1000 == 7 else "success",
    }
    return json.dumps(record) + "\n"


def _checks_page(page: Page, url: str, daemon: harness.Daemon) -> None:
    def load(turn: int) -> tuple[str, str]:
        page.goto(url, wait_until="commit")
        return ".pulse", f"{CHECKS:,} of {CHECKS:,}"

    def save(turn: int) -> tuple[str, str]:
        harness.write(daemon.root / f"data/{turn}.json", '{"ok": false}')
        return ".pulse", f"{turn + 1} of {CHECKS:,} checks failing"

    def search(turn: int) -> tuple[str, str]:
        page.get_by_label("Filter checks").fill("" if turn % 2 else "c996")
        return ".row b", "c0" if turn % 2 else "c996"

    measure(page, "Open the checks page", 1, load)
    measure(page, "Save a file, to its verdict on screen", 0.25, save)
    measure(page, "Filter the checks", 0.1, search, rounds=8)
    page.evaluate(WATCH_FRAMES)
    daemon.call("run")
    gaps = statistics.quantiles(page.evaluate("gaps"), n=20)
    report("Frame time while every check runs again, 95th percentile", gaps[-1] / 1000, 0.1)


def _agents_page(page: Page, root: Path) -> None:
    def visit(turn: int) -> tuple[str, str]:
        page.evaluate("location.hash = 'checks'")
        page.evaluate(UNTIL_SHOWN, [".rows", ""])
        page.evaluate("location.hash = 'agents'")
        return ".agent:has(.run):has(.incident) .figures", f"{RUNS:,}"

    def append(turn: int) -> tuple[str, str]:
        with open(root / "runs.jsonl", "a") as log:
            log.write(_run_line(RUNS + turn))
        return ".run b", f"run-{RUNS + turn}"

    def older(turn: int) -> tuple[str, str]:
        page.get_by_role("button", name="Older").dispatch_event("click")
        return ".run b", f"run-{RUNS - 1 - 25 * (turn + 1)}"

    measure(page, "Open an agent's page: plots, incidents and runs", 1, visit)
    measure(page, "Next page of runs", 0.25, older)
    _filters(page)
    page.evaluate("location.hash = 'agents?agent=triage'")
    measure(page, "Append a run, to its badge on screen", 1, append)


def _filters(page: Page) -> None:
    def listed(total: int) -> tuple[str, str]:
        return ".runs .answer:not(.outdated) footer", f" of {total:,} run"

    def choose(label: str, *choices: tuple[str, int]) -> Callable[[int], tuple[str, str]]:
        def step(turn: int) -> tuple[str, str]:
            value, total = choices[turn % len(choices)]
            page.evaluate(SET_CONTROL, [label, value])
            return listed(total)

        return step

    def start_over() -> None:
        page.evaluate("location.hash = 'agents?agent=triage'")
        page.evaluate(UNTIL_SHOWN, list(listed(RUNS)))

    def incident(turn: int) -> tuple[str, str]:
        page.evaluate("document.querySelector('.incident > p a').click()")
        return listed(RUNS // 50)

    def open_run(turn: int) -> tuple[str, str]:
        page.evaluate(f"location.hash = 'run?agent=triage&id=run-{turn * 50}'")
        return ".run-page:has(mark) h2", f"run-{turn * 50}"

    # One text is in every run, and one in a single run.
    search = choose("Search runs", ("run-77777", 1), ("Billing", RUNS))
    for title, step in {
        "Filter the runs by rule": choose("Failing rule", ("severity", RUNS // 50)),
        "Filter the runs by status": choose("Status", ("timeout", RUNS // 1000)),
        "List an incident's runs": incident,
    }.items():
        measure(page, title, 0.25, step, prepare=start_over)
    measure(page, "Search the runs, the first time", 1, search, rounds=1, prepare=start_over)
    measure(page, "Search the runs again", 0.25, lambda turn: search(turn + 1), rounds=8)
    measure(page, "Open a run", 0.25, open_run)


if __name__ == "__main__":
    main()
