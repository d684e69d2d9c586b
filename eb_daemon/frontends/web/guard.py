"""Turns away every request that does not come from the user's own dashboard page.

Any web page can make a browser send requests to loopback, and any local user can connect to it.
The token stops both. `Host` and `Origin` stop a page that has somehow learned the token. No cookie
is used, since a browser would send it to every other server on this machine, whatever its port.
"""

import re
import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Any port: a tunnel may forward another one, and DNS rebinding is given away by the name.
_LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?", re.IGNORECASE)

_POLICY = (
    "default-src 'none'",
    *(f"{kind}-src 'self'" for kind in ("script", "style", "img", "connect")),
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    # With no policy allowed, the browser refuses to parse any string as markup.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = None if scope["type"] == "lifespan" else self._refusal(HTTPConnection(scope))
        await (refusal or self._app)(scope, receive, send_with_headers)

    def _refusal(self, request: HTTPConnection) -> Response | None:
        host = request.headers.get("host", "")
        if not _LOOPBACK_HOST.fullmatch(host):
            return PlainTextResponse("The dashboard answers only as 127.0.0.1 or localhost.", 403)
        if request.headers.get("origin") not in (None, f"http://{host}"):
            return PlainTextResponse("The dashboard answers only its own pages.", 403)
        # An `import` cannot carry the token, and these files are the same in every installation.
        if request.scope["path"].startswith("/static/"):
            return None
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        offered = bearer or request.query_params.get("token", "")
        if not secrets.compare_digest(offered.encode(), self._token):
            return PlainTextResponse(
                "Open the whole address that `eb-client web` printed, with its token.",
                401,
                {"WWW-Authenticate": "Bearer"},
            )
        return None
