"""What a request must pass before any route sees it.

A page on another site can make a browser send requests to loopback, or point its own name there.
It cannot forge Host or Origin, send JSON without asking first, or learn the token.
"""

from hmac import compare_digest
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from linkcast.api.errors import Problem, refusal
from linkcast.api.settings import ApiSettings, is_loopback

LARGEST_BODY = 8_000_000  # holds a matrix of 100,000 demands
_TOO_LARGE = f"the body is larger than {LARGEST_BODY:,} bytes"
_HEADERS = {
    # plotly styles its charts inline.
    "content-security-policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "style-src 'self' 'unsafe-inline'; img-src 'self' data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-cache",
}


def _hostname(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


class Guard:
    def __init__(self, app: ASGIApp, settings: ApiSettings) -> None:
        self._app, self._token = app, settings.token
        self._proxies = {_hostname(f"//{host}") for host in settings.hosts} - {""}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        async def receive_bounded() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > LARGEST_BODY:
                raise HTTPException(413, _TOO_LARGE)
            return message

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        app = self._app
        if scope["type"] == "http" and (objection := self._objection(scope)):
            status, header, message = objection
            challenge = {"www-authenticate": "Bearer"} if status == 401 else None
            app = refusal(status, Problem(field=header, message=message), headers=challenge)
        await app(scope, receive_bounded, send_guarded)

    def _objection(self, scope: Scope) -> tuple[int, str, str] | None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", ""), headers.get("origin")
        name = _hostname(f"//{host}")
        # With a token any name will do: a page that borrows one still lacks the token.
        if not (self._token or is_loopback(name) or name in self._proxies):
            return 403, "Host", "unknown name: behind a proxy, add it to api.hosts"
        if not scope["path"].startswith("/v1/"):  # the console's own files, which hold no data
            return None
        own = not origin or origin.partition("://")[2] == host or _hostname(origin) in self._proxies
        if not own or headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
            return 403, "Origin", "other sites may not use this API; for a proxy, set api.hosts"
        if self._token:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            matches = compare_digest(given.encode(), self._token.get_secret_value().encode())
            if scheme.lower() != "bearer" or not matches:
                return 401, "Authorization", "send the value of api.token as a Bearer token"
        media = headers.get("content-type", "").partition(";")[0].strip().lower()
        if scope["method"] in ("POST", "PUT") and media != "application/json":
            return 415, "Content-Type", "must be application/json"
        if int(headers.get("content-length", 0)) > LARGEST_BODY:
            return 413, "Content-Length", _TOO_LARGE
        return None
