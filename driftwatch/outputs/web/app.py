"""The routes of the daemon's HTTP interface, and their access control."""

import asyncio
import base64
import binascii
import hmac
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import get_args

import msgspec
from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import SecretStr
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route

from driftwatch.errors import InputError
from driftwatch.outputs.metrics.exposition import exposition
from driftwatch.outputs.settings import HttpSettings
from driftwatch.outputs.web.directory import Body, Listing, MonitorDirectory, RequestError
from driftwatch.outputs.web.download import Download
from driftwatch.outputs.web.pages import CONTENT_POLICY, error_page, fleet_page, monitor_page
from driftwatch.outputs.web.views import monitor_view
from driftwatch.settings import is_loopback

#: The actions under /api/ACTION/NAME, each with its HTTP method.
ACTIONS = {
    **dict.fromkeys(("monitors", "references", "history", "windows", "incidents", "breakdown"), "GET"),
    # `reveal` and `rows` change nothing, but must take the token of http.token, and be kept by no cache.
    **dict.fromkeys(("promote", "restore", "ack", "note", "test-alert", "reveal", "rows"), "POST"),
}

Endpoint = Callable[[Request], Awaitable[Response]]
#: Marks a request from another replica. It is never forwarded again, and so cannot go round in a circle.
FORWARDED_HEADER = "x-driftwatch-forwarded"


def web_app(settings: HttpSettings, url: str, directory: MonitorDirectory, is_ready: Callable[[], bool]) -> Starlette:
    """Builds the ASGI app with the metrics, the health checks, the status pages and /api."""
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)

    def directory_for(request: Request) -> MonitorDirectory:
        return replace(directory, remote_monitors=None) if FORWARDED_HEADER in request.headers else directory

    async def metrics(request: Request) -> Response:
        text = exposition(directory.snapshots(), directory.remote_monitors, url).encode(errors="replace")
        return Response(text + generate_latest(registry), headers={"content-type": CONTENT_TYPE_PLAIN_0_0_4})

    async def health(request: Request) -> Response:
        return PlainTextResponse("ok\n")

    async def readiness(request: Request) -> Response:
        return PlainTextResponse("ok\n") if is_ready() else PlainTextResponse("starting or stopping\n", 503)

    def guarded(answer: Callable[[Request, MonitorDirectory, Body], Response]) -> Endpoint:
        async def endpoint(request: Request) -> Response:
            _check_access(settings, request)
            parts = request.stream()
            first = await anext(parts, b"")
            if first and request.method != "POST":
                raise HTTPException(413, "only a POST may have a body")
            body = _arriving(first, parts, asyncio.get_running_loop()) if first else None
            try:
                # On a thread, so that a scrape waits for no page and no other replica.
                return await run_in_threadpool(answer, request, directory_for(request), body)
            finally:
                async for _ in parts:  # a refusal in mid-upload would only show as a broken pipe
                    pass

        return endpoint

    def home(request: Request, monitors: MonitorDirectory, _: Body) -> Response:
        return _page(fleet_page(monitors.listing("overview")))

    def page(request: Request, monitors: MonitorDirectory, _: Body) -> Response:
        return _page(monitor_page(monitor_view(monitors, request.path_params["name"], dict(request.query_params))))

    def listing(request: Request, monitors: MonitorDirectory, _: Body) -> Response:
        kinds: list[Listing] = [kind for kind in get_args(Listing) if kind in request.query_params]
        return _json(monitors.listing(kinds[0] if kinds else "summary"))

    def incident(request: Request, monitors: MonitorDirectory, _: Body) -> Response:
        return _json(monitors.incident(request.query_params.get("id", "")))

    def command(action: str, request: Request, monitors: MonitorDirectory, body: Body) -> Response:
        answer = monitors.ask(request.path_params["name"], action, dict(request.query_params), body)
        return StreamingResponse(answer, headers=answer.headers) if isinstance(answer, Download) else _json(answer)

    return Starlette(
        routes=[
            Route("/metrics", metrics),
            Route("/healthz", health),
            Route("/readyz", readiness),
            Route("/", guarded(home)),
            Route("/monitors/{name:path}", guarded(page)),
            Route("/api/monitors", guarded(listing)),
            Route("/api/incidents", guarded(incident)),
            *(
                Route(f"/api/{action}/{{name:path}}", guarded(partial(command, action)), methods=[method])
                for action, method in ACTIONS.items()
            ),
        ],
        exception_handlers=dict.fromkeys(
            (HTTPException, RequestError, InputError, TimeoutError, ClientDisconnect), _error_response
        ),
    )


def _arriving(part: bytes, rest: AsyncIterator[bytes], loop: asyncio.AbstractEventLoop) -> Iterator[bytes]:
    """Yields a request's body to another thread as it comes in, so that it is never held whole."""

    async def next_part() -> bytes:
        return await anext(rest, b"")

    while part:
        yield part
        part = asyncio.run_coroutine_threadsafe(next_part(), loop).result()


def _json(content: object) -> Response:
    """Writes a number that is not finite as null, so that one monitor's overflow cannot fail the answer for all."""
    return Response(msgspec.json.encode(content), media_type="application/json")


def _page(html: str, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    own = {"content-security-policy": CONTENT_POLICY, "cache-control": "no-store", **(headers or {})}
    return HTMLResponse(html.encode(errors="replace"), status, own)


def _error_response(request: Request, error: Exception) -> Response:
    """Answers with JSON under /api, and elsewhere with a page for people."""
    status, message, headers = error.status if isinstance(error, RequestError) else 400, str(error), None
    if isinstance(error, HTTPException):
        status, message, headers = error.status_code, error.detail, error.headers
    elif isinstance(error, TimeoutError):
        status, message = 504, "the monitor has not answered yet; it may still do what was asked"
    if (path := request.scope["path"]).startswith("/api/"):
        return JSONResponse({"error": message}, status, headers)
    return _page(error_page(status, message, path), status, headers)


def _check_access(settings: HttpSettings, request: Request) -> None:
    """Raises unless the request has the token that it needs. Reading on loopback needs none, unless one is set."""
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if request.method == "POST":
        # Never by basic authentication, which a browser would also send for another site's form.
        if settings.token is None:
            raise HTTPException(403, "commands are off until the config sets http.token")
        if scheme.lower() != "bearer" or not _is_one_of(given.encode(), settings.token):
            raise HTTPException(401, "this needs the token of http.token", {"www-authenticate": "Bearer"})
        return
    if settings.token is None and settings.read_token is None:
        # The Host header counts too, against DNS rebinding: a web page can point a name of its own at 127.0.0.1.
        if is_loopback(settings.host) and is_loopback(request.url.hostname or ""):
            return
        raise HTTPException(403, "except on localhost, this needs http.token or http.read_token in the config")
    try:
        secret = base64.b64decode(given).partition(b":")[2] if scheme.lower() == "basic" else given.encode()
    except (binascii.Error, ValueError):
        secret = b""
    if not _is_one_of(secret, settings.token, settings.read_token):
        raise HTTPException(
            401,
            "this needs a token; in a browser, give it as the password",
            {"www-authenticate": 'Basic realm="driftwatch"'},
        )


def _is_one_of(given: bytes, *tokens: SecretStr | None) -> bool:
    return any(hmac.compare_digest(given, token.get_secret_value().encode()) for token in tokens if token)
