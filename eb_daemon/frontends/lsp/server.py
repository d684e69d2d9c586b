"""Keeps an editor's diagnostics and code lenses in step with the daemon."""

import asyncio
import functools
import os
from collections import defaultdict
from typing import TYPE_CHECKING

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from eb_daemon import __version__, paths
from eb_daemon.client import wording
from eb_daemon.client.connection import NoDaemon, Refused
from eb_daemon.client.mirror import Mirror
from eb_daemon.frontends.async_client import ask, batches
from eb_daemon.frontends.failing_cases import FailingCases
from eb_daemon.frontends.findings import MAX_CASES, Finding, findings, id_line, read_lines
from eb_daemon.frontends.lsp.documents import Uris, path_of, range_at
from eb_daemon.frontends.lsp.progress import RunProgress
from eb_daemon.text import shorten

if TYPE_CHECKING:
    from eb_daemon.client.messages import Verdict

RUN_COMMAND = "eb-daemon.run"

_SEVERITIES = {
    "error": types.DiagnosticSeverity.Error,
    "warning": types.DiagnosticSeverity.Warning,
    "note": types.DiagnosticSeverity.Hint,
}


class EditorSession:
    """What one editor has been told about one project."""

    def __init__(self, server: LanguageServer, start: str) -> None:
        self._server = server
        self.root = paths.find_root(start)
        self._uris = Uris(start, self.root)
        self._mirror, self._failing = Mirror(), FailingCases(self.root, MAX_CASES)
        self._published: dict[str, list[types.Diagnostic]] = {}
        self._announced: set[Finding] = set()
        self._lens_titles: dict[str, list[str]] = {}
        self._progress = RunProgress(
            server.work_done_progress, lambda: list(self._mirror.verdicts.values())
        )

    async def follow(self) -> None:
        window = self._server.client_capabilities.window
        async with asyncio.TaskGroup() as tasks:
            if window and window.work_done_progress:
                tasks.create_task(self._progress.show())
            async for events in batches(self.root):
                for event in events:
                    self._mirror.apply(event)
                    if event["event"] == "disconnected" and event["needs_restart"]:
                        self.say(event["message"], types.MessageType.Warning)
                    elif event["event"] == "disconnected":
                        self._server.window_log_message(
                            types.LogMessageParams(types.MessageType.Info, event["message"])
                        )
                await self._failing.refresh(self._mirror.verdicts)
                self._publish()
                self._refresh_lenses()
                self._progress.update()

    def opened(self, uri: str) -> None:
        self._uris.opened(uri)
        self._publish(reopened=uri)
        self._refresh_lenses()

    def closed(self, uri: str) -> None:
        self._uris.closed(uri)
        self._publish()

    def _publish(self, reopened: str | None = None) -> None:
        """Send the diagnostics of each file where they differ from what the editor has."""
        status, is_connected = self._mirror.status(), self._mirror.connected
        found = list(findings(status, self._failing, self.root)) if is_connected else []
        lines_of, uris_of = functools.cache(read_lines), functools.cache(self._uris.of)
        units = self._server.workspace.position_codec.client_num_units
        wanted: dict[str, list[types.Diagnostic]] = defaultdict(list)
        for finding in found:
            if finding.path is None:
                if finding not in self._announced:
                    self.say(finding.message, types.MessageType[finding.severity.title()])
                continue
            diagnostic = types.Diagnostic(
                range=range_at(lines_of(finding.path), finding.line, finding.column, units),
                message=finding.message,
                severity=_SEVERITIES[finding.severity],
                source="eb-daemon",
                code=finding.check_id,
            )
            for uri in uris_of(finding.path):
                wanted[uri].append(diagnostic)
        self._announced = {finding for finding in found if finding.path is None}
        for uri in sorted(self._published.keys() - wanted.keys()) + sorted(wanted):
            # Editors drop a buffer's diagnostics when they close it.
            if wanted.get(uri) != self._published.get(uri) or uri == reopened:
                self._server.text_document_publish_diagnostics(
                    types.PublishDiagnosticsParams(uri=uri, diagnostics=wanted.get(uri, []))
                )
        self._published = dict(wanted)

    def lenses(self, uri: str) -> list[types.CodeLens]:
        if not (verdicts := self.defined_in(uri)):
            return []
        lines = self._server.workspace.get_text_document(uri).source.split("\n")
        top = types.Position(line=id_line(lines) - 1, character=0)
        return [
            types.CodeLens(
                range=types.Range(top, top),
                command=types.Command(
                    _lens_title(verdict), RUN_COMMAND, arguments=[verdict["check_id"]]
                ),
            )
            for verdict in verdicts
        ]

    def defined_in(self, uri: str) -> list["Verdict"]:
        path = path_of(uri)
        if path is None or not self._mirror.connected:
            return []
        real = os.path.realpath(path)
        # Resolving the links of thousands of checks for each request would be slow.
        names = {os.path.basename(path), os.path.basename(real)}
        return [
            verdict
            for verdict in self._mirror.verdicts.values()
            if os.path.basename(verdict["source_path"]) in names
            and os.path.realpath(os.path.join(self.root, verdict["source_path"])) == real
        ]

    def _refresh_lenses(self) -> None:
        workspace = self._server.client_capabilities.workspace
        if not (workspace and workspace.code_lens and workspace.code_lens.refresh_support):
            return
        titles = {
            document.uri: [lens.command.title for lens in lenses if lens.command]
            for document in self._server.workspace.text_documents.values()
            if (lenses := self.lenses(document.uri))
        }
        if titles != self._lens_titles:
            self._lens_titles = titles
            self._server.workspace_code_lens_refresh(None)

    def say(self, message: str, kind: types.MessageType) -> None:
        self._server.window_show_message(types.ShowMessageParams(kind, f"eb-daemon: {message}"))


def _lens_title(verdict: "Verdict") -> str:
    standing = wording.standing(verdict)
    note = wording.duration(verdict["duration_ms"]) if standing == "passed" else None
    note = shorten(note or wording.note(verdict), 60)
    return f"{wording.MARKS[standing]} {standing}{f' ({note})' if note else ''} | Run"


def serve(cwd: str | None) -> int:
    server = LanguageServer("eb-daemon", __version__)
    session: EditorSession
    following: asyncio.Task[None] | None = None
    shut_down = False

    @server.feature(types.INITIALIZE)
    def initialize(params: types.InitializeParams) -> None:
        nonlocal session
        uris = [params.root_uri, *(folder.uri for folder in params.workspace_folders or ())]
        named = next((path for uri in uris if uri and (path := path_of(uri))), params.root_path)
        start = cwd or named or "."
        if named and paths.find_root(named) == paths.find_root(start):
            start = named  # The editor's own spelling of the same project.
        session = EditorSession(server, start)

    @server.feature(types.INITIALIZED)
    def initialized(params: types.InitializedParams) -> None:
        nonlocal following
        following = asyncio.create_task(session.follow())

    @server.feature(types.SHUTDOWN)
    def shutdown(params: None) -> None:
        nonlocal shut_down
        shut_down = True
        if following:
            following.cancel()

    @server.feature(types.TEXT_DOCUMENT_DID_OPEN)
    def did_open(params: types.DidOpenTextDocumentParams) -> None:
        session.opened(params.text_document.uri)

    @server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
    def did_close(params: types.DidCloseTextDocumentParams) -> None:
        session.closed(params.text_document.uri)

    @server.feature(types.TEXT_DOCUMENT_CODE_LENS)
    def code_lens(params: types.CodeLensParams) -> list[types.CodeLens]:
        return session.lenses(params.text_document.uri)

    @server.feature(types.TEXT_DOCUMENT_CODE_ACTION)
    def code_action(params: types.CodeActionParams) -> list[types.Command]:
        """The same command for editors that show no lenses, such as Helix."""
        ours = [each.code for each in params.context.diagnostics if each.source == "eb-daemon"]
        defined = [each["check_id"] for each in session.defined_in(params.text_document.uri)]
        return [
            types.Command(f"Run check {check_id}", RUN_COMMAND, arguments=[check_id])
            for check_id in dict.fromkeys(filter(None, [*ours, *defined]))
        ]

    @server.command(RUN_COMMAND)
    async def run(*check_ids: str) -> None:
        try:
            await ask(session.root, "run", checks=check_ids)
        except (NoDaemon, Refused) as error:
            session.say(str(error), types.MessageType.Error)

    server.start_io()
    return 0 if shut_down else 1
