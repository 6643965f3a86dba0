"""Who may ask the server anything: this run's user, from this viewer's own pages."""

import re
import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY_BYTES = 256 * 1024

# Any port, because an SSH tunnel may arrive on another one.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?", re.IGNORECASE)
_HEADERS = {
    # OpenSeadragon adds a style element and decodes images from blobs.
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob: data:; style-src 'self' 'unsafe-inline'; "
        "worker-src blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",  # patients' images stay out of the browser's disk cache
}


class Guard:
    """Checks the Host, the Origin and the token, which a cookie holds after the first visit.

    The `ticket` admits one visit only. It is what a browser is launched with, since other users
    of the machine can read a command line.
    """

    def __init__(self, app: ASGIApp, port: int) -> None:
        self.token = secrets.token_urlsafe(24)
        self.ticket = secrets.token_urlsafe(24)
        self._app = app
        self._cookie = f"lobule-{port}"  # browsers share cookies among ports

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        refusal = _refuse_stranger(request) or _refuse_body(request)
        arriving = not refusal and self._redeem(request.query_params.get("token"))
        if not (refusal or arriving or _same(request.cookies.get(self._cookie), self.token)):
            refusal = PlainTextResponse(
                "Open the full address that `lobule view` printed; it changes at every start.", 403
            )

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                if arriving:
                    cookie = f"{self._cookie}={self.token}; HttpOnly; SameSite=Lax; Path=/"
                    headers.append("Set-Cookie", cookie)
            await send(message)

        await (refusal or self._app)(scope, receive, send_with_headers)

    def _redeem(self, given: str | None) -> bool:
        if _same(given, self.ticket):
            self.ticket = secrets.token_urlsafe(24)
            return True
        return _same(given, self.token)


def _same(given: str | None, secret: str) -> bool:
    return given is not None and secrets.compare_digest(given.encode(), secret.encode())


def _refuse_stranger(request: Request) -> PlainTextResponse | None:
    host = request.headers.get("host", "")
    if not _LOOPBACK.fullmatch(host):
        return PlainTextResponse("The viewer answers only at 127.0.0.1 and localhost.", 403)
    if request.headers.get("origin") not in (None, f"http://{host}"):
        return PlainTextResponse("The viewer answers only its own pages.", 403)
    return None


def _refuse_body(request: Request) -> PlainTextResponse | None:
    length = int(request.headers.get("content-length", 0))  # the HTTP parser has checked it
    if length > MAX_BODY_BYTES or "transfer-encoding" in request.headers:
        return PlainTextResponse(f"A request must state its size, {MAX_BODY_BYTES} B at most.", 413)
    return None
