"""`eb-client web`: take a loopback port, print the address and serve."""

import errno
import logging
import os
import secrets
import socket
import threading
import webbrowser

import uvicorn

from eb_daemon.client.connection import Refused
from eb_daemon.frontends.web.app import create_app
from eb_daemon.frontends.web.relay import Relay

LOOPBACK = "127.0.0.1"
# Browsers keep the choice of theme by port, so the same one is tried first each time.
USUAL_PORT = 8643


def serve(root: str, port: int | None, open_browser: bool) -> int:
    try:
        listener = _listen(port)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        message = f"Cannot listen on port {port}: {cause}. Choose another with --port."
        raise Refused("bad_request", message) from None

    token = secrets.token_urlsafe(24)
    address = f"http://{LOOPBACK}:{listener.getsockname()[1]}/?token={token}"
    print(f"Dashboard: {address}", flush=True)
    if open_browser:
        # A terminal browser returns only when it is closed, and needs us to be serving by then.
        threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
    with listener:
        _Server(root, token).run([listener])
    return 0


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
