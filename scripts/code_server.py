"""A real VS Code with the packaged extension, for its tests, its benchmark and its screenshot."""

import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlencode

import psutil
from playwright.sync_api import Locator, Page, expect

REPOSITORY = Path(__file__).parents[1]
PACKAGE = REPOSITORY / "dist/eb-daemon.vsix"
PATIENCE_MS = 180_000
_SETTINGS = {
    "chat.disableAIFeatures": True,
    "extensions.autoCheckUpdates": False,
    "extensions.ignoreRecommendations": True,
    "files.autoSave": "off",
    "git.enabled": False,
    "remote.autoForwardPorts": False,
    "security.workspace.trust.startupPrompt": "always",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.startupEditor": "none",
}

_UNTIL_TEXT = """async (element, text) => {
    const deadline = performance.now() + 60_000;
    while (element.textContent.trim() !== text) {
        if (performance.now() > deadline) throw new Error(`${element.textContent} is not ${text}`);
        await new Promise(requestAnimationFrame);
    }
}"""


def missing_program() -> str | None:
    """Why the extension cannot be tried on this machine, if it cannot."""
    for program, source in (("code-server", "conda-forge"), ("npm", "Node.js")):
        if shutil.which(program) is None:
            return f"no {program}: install it, from {source}, to try the VS Code extension"
    return None


@contextmanager
def code_server(
    environment: Mapping[str, str], settings: Mapping[str, object] = {}
) -> Iterator[str]:
    """Builds and installs the extension, and yields the editor's address."""
    subprocess.run(
        ["make", "--silent", "vscode"], cwd=REPOSITORY, check=True, stdout=subprocess.DEVNULL
    )
    # Short, because sockets are made in it.
    with tempfile.TemporaryDirectory(prefix="eb-", dir="/tmp") as folder:
        home = Path(folder)
        (home / "data/User").mkdir(parents=True)
        (home / "data/User/settings.json").write_text(json.dumps({**_SETTINGS, **settings}))
        # In an editor's terminal, VSCODE_* would send the commands to that editor.
        env = {k: v for k, v in environment.items() if not k.startswith(("VSCODE_", "XDG_"))}
        env |= {"HOME": folder, "TMPDIR": folder, "EB_DAEMON_SOCKET_DIR": f"{folder}/sockets"}
        env["EXTENSIONS_GALLERY"] = "{}"
        env["VSCODE_PROXY_URI"] = ""  # So that a local address opens as it is, as on the desktop.
        # conda-forge's runs on the first Node.js on PATH, and loads no extension on an older one.
        program = Path(shutil.which("code-server") or "").resolve()
        env["PATH"] = f"{program.parent}{os.pathsep}{env['PATH']}"
        # Extensions get the variables of a login shell, which may set PATH anew.
        (home / ".profile").write_text(f"export PATH={shlex.quote(env['PATH'])}\n")
        command = [str(program), "--user-data-dir", f"{folder}/data"]
        command += ["--extensions-dir", f"{folder}/extensions"]
        subprocess.run(
            [*command, "--install-extension", str(PACKAGE)],
            env=env,
            check=True,
            stdout=subprocess.DEVNULL,
        )
        command += ["--bind-addr", "127.0.0.1:0", "--auth", "none", "--ignore-last-opened"]
        command += ["--disable-telemetry", "--disable-update-check", "--disable-proxy"]
        command += ["--reconnection-grace-time", "1"]
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as server:
            try:
                yield _address(server)
            finally:
                _end(psutil.Process(server.pid))


def _address(server: "subprocess.Popen[str]") -> str:
    assert server.stdout
    for line in server.stdout:
        if found := re.search(r"listening on (http://127\S+)", line):
            threading.Thread(target=server.stdout.read, daemon=True).start()
            return found[1]
    raise RuntimeError(f"code-server exited with {server.wait()}")


def _end(server: psutil.Process) -> None:
    family = [server, *server.children(recursive=True)]
    for process in family:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(family, timeout=5)


class Window:
    """A window on a folder or a `.code-workspace` file, driven as a user drives it."""

    def __init__(self, page: Page, address: str, path: Path, *, trust: bool = True) -> None:
        self.page = page
        self.status = page.locator('[id="eb-daemon.eb-daemon.counts"]')
        self.dialog = page.locator(".monaco-dialog-box")
        self.notifications = page.locator(".notifications-toasts")
        self.problems = page.locator(".markers-panel .monaco-list-row:has(.marker-icon)")
        self.items = page.locator(".test-explorer .monaco-list-row[role=treeitem]")
        self.editor = page.locator(".editor-instance .view-lines").first
        self.peek = page.locator(".test-output-peek .peekview-title")
        self.cursor = page.locator('[id="status.editor.selection"]')
        self.problem_count = page.locator('[id="status.problems"]')
        query = urlencode({"folder" if path.is_dir() else "workspace": path})
        page.goto(f"{address}?{query}", timeout=PATIENCE_MS)
        answer = re.compile("^Yes, I trust" if trust else "^No, I don't trust")
        button = self.dialog.get_by_role("button", name=answer)
        button.click(timeout=PATIENCE_MS)
        # VS Code now and then opens a workspace file without its folders.
        for _ in range(PATIENCE_MS // 5000 if path.is_file() else 0):
            with suppress(AssertionError):
                expect(self.status).to_be_visible(timeout=5000)
                break
            if page.get_by_text("You have not yet added a folder").is_visible():
                page.reload(timeout=PATIENCE_MS)
                with suppress(AssertionError):  # It may ask again, now about the folders.
                    expect(button).to_be_visible(timeout=20_000)
                    button.click()
        expect(self.status).to_be_visible(timeout=PATIENCE_MS)

    def command(self, title: str) -> None:
        self.page.keyboard.press("F1")
        self.pick(title, ">")

    def open(self, name: str) -> None:
        self.command("Go to File...")
        self.pick(name)
        editor = self.page.locator(f'.monaco-editor.focused[data-uri$="/{name}"]')
        expect(editor).to_be_visible(timeout=PATIENCE_MS)

    def pick(self, label: str, prefix: str = "") -> None:
        widget = self.page.locator(".quick-input-widget")
        widget.locator("input[type=text]").fill(prefix + label)
        name = self.page.locator(".label-name", has_text=re.compile(rf"^\s*{re.escape(label)}$"))
        widget.locator(".monaco-list-row", has=name).first.click()

    def show_checks(self) -> None:
        self.command("Testing: Focus on Test Explorer View")

    def show_problems(self) -> None:
        self.command("View: Focus Problems (Errors, Warnings, Infos)")

    def line(self, text: str) -> Locator:
        return self.editor.locator(".view-line", has_text=text)

    def expand(self, *labels: str) -> None:
        for label in labels:
            row = self._point_at(label).and_(self.page.locator("[aria-expanded]"))
            row.locator(".monaco-tl-twistie").click()

    def press(self, label: str, button: str) -> None:
        """One of the buttons that a row of the Testing view shows under the mouse."""
        self._point_at(label).get_by_label(button, exact=True).click()

    def choose(self, label: str, entry: str) -> None:
        """From the context menu of a row."""
        self._point_at(label).click(button="right")
        self.page.get_by_role("menuitem", name=entry).click(delay=300)

    def _point_at(self, label: str) -> Locator:
        self.page.mouse.move(0, 0)  # Another row's tooltip could be in the way.
        row = self.item(label).first
        row.hover()
        return row

    def item(self, label: str) -> Locator:
        """The rows of the Testing view whose text starts so."""
        return self.items.filter(has_text=re.compile(rf"^\s*{re.escape(label)}"))

    def wait_for_status(self, text: str) -> None:
        """Looks at every frame, where `expect` waits ever longer between its looks."""
        self.status.evaluate(_UNTIL_TEXT, text)
