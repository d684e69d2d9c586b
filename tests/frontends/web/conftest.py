"""A dashboard for the test's project, and a browser page that must stay free of errors."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.dashboard import NO_BROWSER, Dashboard, find_browser, launch_browser
from tests.support.needs import unavailable

expect.set_options(timeout=30_000)


@pytest.fixture
def dashboard(project):
    with Dashboard(project.root, project.env) as dashboard:
        yield dashboard


# Not for the whole session: Playwright keeps an event loop running in this thread while it is open.
@pytest.fixture(scope="module")
def browser():
    if find_browser() is None:
        unavailable(NO_BROWSER)
    with sync_playwright() as playwright, launch_browser(playwright) as browser:
        yield browser


@pytest.fixture
def page(browser):
    faults = []

    def on_console(message):
        # Refusals and outages are logged as failed loads, and some tests bring those about.
        if message.type == "error" and "Failed to load resource" not in message.text:
            faults.append(message.text)

    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        page = context.new_page()
        page.on("console", on_console)
        page.on("pageerror", faults.append)
        yield page
    assert faults == []
