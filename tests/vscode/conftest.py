"""One code-server for all of these tests, and a window of it for each."""

import os

import pytest
from playwright.sync_api import expect, sync_playwright

from scripts.code_server import Window, code_server, missing_program
from tests.support.dashboard import NO_BROWSER, find_browser, launch_browser
from tests.support.needs import unavailable
from tests.support.project import BIN, Sandbox

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser():
    if why := missing_program() or (find_browser() is None and NO_BROWSER):
        unavailable(why)
    with sync_playwright() as playwright, launch_browser(playwright) as browser:
        yield browser


@pytest.fixture(scope="package")
def address(browser, tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("unused")) as sandbox:
        env = {**sandbox.env, "PATH": f"{BIN}{os.pathsep}{sandbox.env['PATH']}"}
    with code_server(env) as address:
        yield address


@pytest.fixture(scope="package")
def context(browser):
    """Shared, so that the editor's scripts are fetched and compiled once."""
    with browser.new_context(viewport={"width": 1400, "height": 1000}) as context:
        yield context


@pytest.fixture
def open_window(context, address, tmp_path):
    with context.new_page() as page:
        yield lambda path, **options: Window(page, address, path, **options)
        page.screenshot(path=tmp_path / "last.png")
