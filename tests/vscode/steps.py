"""What the tests of the extension expect of a window, and how they are scheduled."""

import re

import pytest
from playwright.sync_api import expect

MARKS = [pytest.mark.xdist_group("vscode"), pytest.mark.timeout(600)]

UNTIL_RELEASED = """
    import os, time
    while os.path.exists("hold"):
        time.sleep(0.05)
"""


def expect_state(window, label, state):
    """By the icon, since VS Code is late to renew a row's `aria-label`."""
    icon = {"Running": "loading", "Errored": "testing-error"}.get(state, f"testing-{state.lower()}")
    expect(window.item(label).locator(".computed-state")).to_have_class(re.compile(icon))


def expect_counts(window, text):
    expect(window.status).to_have_text(re.compile(rf"^\s*Checks: {text}$"))


def are_level(*elements):
    """One that is being redrawn has no box."""
    one, other = (each.bounding_box() if each.count() == 1 else None for each in elements)
    return one and other and abs(one["y"] - other["y"]) < 5
