"""`eb-client web`: parse the options, take a loopback port, print the address and serve."""

import argparse
import errno
import logging
import os
import secrets
import socket
import threading
import webbrowser

import uvicorn

from eb_daemon import locate
from eb_daemon.frontends.web.app import create_app
from eb_daemon.frontends.web.relay import Relay

LOOPBACK = "127.0.0.1"
# Browsers keep the choice of theme by port, so the same one is tried first each time.
USUAL_PORT = 8643


def main(argv: list[str]) -> int:
    parser = _parser()
    options = parser.parse_args(argv)
    try:
        root = locate.find_root(options.cwd)
    except OSError as error:
        parser.error(f"cannot tell the current folder: {error.strerror}. Pass --cwd DIR")
    try:
        listener = _listen(options.port)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        parser.error(f"cannot listen on port {options.port}: {cause}. Choose another with --port")

    token = secrets.token_urlsafe(24)
    address = f"http://{LOOPBACK}:{listener.getsockname()[1]}/?token={token}"
    print(f"Dashboard: {address}", flush=True)
    if options.open:
        # A terminal browser returns only when it is closed, and needs us to be serving by then.
        threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
    with listener:
        _Server(root, token).run([listener])
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "eb-client web", description="Serve the dashboard on this machine's loopback address."
    )
    parser.add_argument(
        "--cwd",
        metavar="DIR",
        type=_folder,
        default=".",
        help="find the project from here (default: .)",
    )
    parser.add_argument(
        "--port",
        type=_port,
        help=f"0 takes any free one (default: {USUAL_PORT}, or a free one if that is taken)",
    )
    parser.add_argument("--open", action="store_true", help="open the address in a browser")
    return parser


def _folder(text: str) -> str:
    if not os.path.isdir(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a folder")
    return text


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 0 to 65535")
    return int(text)


def _listen(port: int | None) -> socket.socket:
    try:
        listener = socket.create_server((LOOPBACK, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:
            return _listen(0)
        raise
    # asyncio sets this only on sockets that it made. Without it, each reply can wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class _Server(uvicorn.Server):
    def __init__(self, root: str, token: str) -> None:
        self._relay = Relay(root)
        config = uvicorn.Config(
            create_app(root, token, self._relay),
            log_level="error",
            access_log=False,  # It would record the token.
            proxy_headers=False,
            ws="none",
            timeout_graceful_shutdown=1,
        )
        super().__init__(config)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # uvicorn waits for every response to end, and event streams never would by themselves.
        self._relay.close()
        # A request still waiting on the daemon is cancelled, which is not worth a traceback.
        logging.getLogger("uvicorn.error").disabled = True
        await super().shutdown(sockets)
