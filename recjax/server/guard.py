"""What every request passes first: who may ask, from where, how much, and how many at once."""

import asyncio
import base64
import contextlib
import hmac
import ipaddress
import time
from typing import Any
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from recjax.results import as_json
from recjax.server import limits, metrics

KEY_VARIABLE = "RECJAX_API_KEY"

_ALWAYS_ADMITTED = ("/health", "/metrics")
_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"no-referrer"),
    (b"x-content-type-options", b"nosniff"),
    (b"x-frame-options", b"DENY"),
]


def json_response(value: Any, status: int = 200, headers: Any = None) -> Response:
    return Response(as_json(value) + "\n", status, headers, "application/json")


def refusal(error: HTTPException) -> Response:
    return json_response({"error": error.detail}, error.status_code, error.headers)


def unavailable(cause: str) -> HTTPException:
    return HTTPException(503, f"{cause} Try again in a moment.", {"Retry-After": "1"})


def is_loopback(host: str) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


class Guard:
    """ASGI middleware. It also counts and times every request, those that it refuses too."""

    def __init__(self, app: ASGIApp, key: str | None) -> None:
        self._app, self._key, self._open = app, key, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status = time.perf_counter(), 500

        async def reply(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, message["headers"] = message["status"], [*message["headers"], *_HEADERS]
            await send(message)

        self._open += 1
        try:
            headers = Headers(scope=scope)
            self._require_own_site(scope, headers)
            self._require_key(scope, headers)
            if self._open > limits.OPEN_REQUESTS and scope["path"] not in _ALWAYS_ADMITTED:
                raise unavailable("The server is overloaded.")
            await self._app(scope, await _with_body(headers, receive) if scope["method"] == "POST" else receive, reply)
        except HTTPException as error:
            await refusal(error)(scope, receive, reply)
        finally:
            self._open -= 1
            metrics.count(getattr(scope.get("route"), "path", "none"), status, time.perf_counter() - started)

    def _require_own_site(self, scope: Scope, headers: Headers) -> None:
        host = headers.get("host", "").lower()
        # A page whose own name has been pointed at this machine sends that name. It cannot know a key.
        if not self._key and not is_loopback(_host_name(host)):
            raise HTTPException(403, f"Ask for localhost or 127.0.0.1. For other host names, set {KEY_VARIABLE}.")
        origin = headers.get("origin", f"://{host}").partition("://")[2].lower()
        by_a_link = scope["path"] == "/" and headers.get("sec-fetch-dest") == "document"
        if origin != host or (headers.get("sec-fetch-site") in ("cross-site", "same-site") and not by_a_link):
            raise HTTPException(403, "A page of another site may not call this server. Call it from that site's own.")

    def _require_key(self, scope: Scope, headers: Headers) -> None:
        if not self._key or scope["path"] == "/health":
            return
        if not hmac.compare_digest(_key_in(headers.get("authorization", "")), self._key.encode()):
            raise HTTPException(
                401,
                "Give the server's key as `Authorization: Bearer KEY`, or in a browser as the password.",
                {"WWW-Authenticate": 'Basic realm="recjax", charset="UTF-8"'},
            )


def _host_name(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _key_in(authorization: str) -> bytes:
    scheme, _, credentials = authorization.partition(" ")
    if scheme.lower() == "basic":
        with contextlib.suppress(ValueError):
            return base64.b64decode(credentials).partition(b":")[2]
    return credentials.strip().encode("latin-1") if scheme.lower() == "bearer" else b""


async def _with_body(headers: Headers, receive: Receive) -> Receive:
    """`receive`, once a JSON body has arrived whole within its limits."""
    too_large = HTTPException(413, f"A body may have {limits.BODY_BYTES:,} bytes at most.")
    if int(headers.get("content-length", 0)) > limits.BODY_BYTES:
        raise too_large
    if headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise HTTPException(415, "Send the body as JSON, with `Content-Type: application/json`.")
    body, message = bytearray(), dict[str, Any](more_body=True)
    try:
        async with asyncio.timeout(limits.BODY_SECONDS):
            while message.get("more_body"):
                message = dict(await receive())
                body += message.get("body", b"")
                if len(body) > limits.BODY_BYTES:
                    raise too_large
    except TimeoutError:
        raise HTTPException(408, f"The body did not arrive within {limits.BODY_SECONDS} seconds.") from None
    waiting = [message | {"body": bytes(body)}]

    async def again() -> Message:
        return waiting.pop() if waiting else await receive()

    return again
