"""The `eb-client` commands that start a front end, each imported only when asked for."""

import argparse
import os
import sys

from eb_daemon.cli.client.options import add_start, connect, parser_for, project_root, seconds


def main(command: str, argv: list[str]) -> int:
    return {"watch": _watch, "web": _web, "lsp": _lsp, "mcp": _mcp, "hook": _hook}[command](argv)


def _watch(argv: list[str]) -> int:
    parser = parser_for("watch", "Follow the verdicts: a live view on a terminal, else lines.")
    parser.add_argument(
        "--format",
        choices=("live", "plain", "gcc", "json"),
        help="gcc is path:line:column: severity: message, for editors",
    )
    parser.add_argument(
        "--json", dest="format", action="store_const", const="json", help="print the event stream"
    )
    parser.add_argument("--note", metavar="TEXT", help="a line of your own for the live view")
    add_start(parser)
    options = parser.parse_args(argv)
    root = project_root(options)
    on_terminal = sys.stdin.isatty() and sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
    form = options.format or ("live" if on_terminal else "plain")
    if form == "live" and not on_terminal:
        parser.error("the live view needs a terminal")
    # People and editors can wait for a first daemon; a script would hang on it.
    if options.start or form in ("json", "plain"):
        connect(root, options.start).close()

    if form == "live":
        from eb_daemon.frontends.live.app import LiveView

        view = LiveView(root, options.note or os.environ.get("EB_DAEMON_NOTE"))
        view.run()
        return view.return_code or 0

    from eb_daemon.frontends import lines

    {"json": lines.as_json, "gcc": lines.as_gcc, "plain": lines.as_plain}[form](root)
    return 0


def _web(argv: list[str]) -> int:
    from eb_daemon.frontends.web.main import USUAL_PORT, serve

    parser = parser_for("web", "Serve the dashboard on this machine's loopback address.")
    parser.add_argument(
        "--port",
        metavar="N",
        type=_port,
        help=f"0 takes any free one (default: {USUAL_PORT}, or a free one if that is taken)",
    )
    parser.add_argument("--open", action="store_true", help="open the address in a browser")
    options = parser.parse_args(argv)
    return serve(project_root(options), options.port, options.open)


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 0 to 65535")
    return int(text)


def _lsp(argv: list[str]) -> int:
    parser = parser_for("lsp", "A language server. Without --cwd, the editor names the project.")
    parser.add_argument("--stdio", action="store_true", help="accepted; stdio is always used")
    options = parser.parse_args(argv)
    from eb_daemon.frontends.lsp.server import serve

    return serve(options.cwd)


def _mcp(argv: list[str]) -> int:
    options = parser_for("mcp", "A Model Context Protocol server on stdio.").parse_args(argv)
    from eb_daemon.frontends.mcp import serve

    project_root(options)  # For its complaint about a folder that is gone.
    serve(os.path.realpath(options.cwd or "."))
    return 0


def _hook(argv: list[str]) -> int:
    parser = parser_for("hook", "Answer a coding agent's hook event on standard input.")
    parser.add_argument(
        "--timeout", metavar="S", type=seconds, default=50, help="wait this long (default: 50)"
    )
    parser.add_argument(
        "--tag", dest="tags", metavar="T", action="append", default=[], help="only checks with it"
    )
    add_start(parser)
    try:
        options = parser.parse_args(argv)
    except SystemExit as leaving:
        # To an agent, status 2 means "keep working": a typo in the settings would never let go.
        return 1 if leaving.code else 0
    from eb_daemon.frontends.hook.main import respond

    start = (lambda root: connect(root, start=True)) if options.start else None
    return respond(options.cwd, options.tags, options.timeout, start)
