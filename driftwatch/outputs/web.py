"""The daemon's HTTP interface."""

import base64
import binascii
import hmac
from collections.abc import Awaitable, Callable
from typing import Any

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import SecretStr
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from driftwatch.errors import InputError, did_you_mean
from driftwatch.kafka.settings import is_loopback
from driftwatch.outputs.metrics import exposition
from driftwatch.outputs.pages import CONTENT_POLICY, fleet_page, monitor_page
from driftwatch.outputs.settings import HttpSettings
from driftwatch.outputs.snapshot import Snapshot, Snapshots

LARGEST_UPLOAD = 2**30
ACTIONS = ("promote", "restore", "ack", "test-alert")

Endpoint = Callable[[Request], Awaitable[Response]]
#: The monitor's name, the action, its options and the request's body.
Control = Callable[[str, str, dict[str, str], bytes], Any]


def web_app(
    settings: HttpSettings, url: str, snapshots: Snapshots, is_ready: Callable[[], bool], control: Control
) -> Starlette:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)

    def named(request: Request) -> Snapshot:
        name, known = request.path_params["name"], {snapshot.name: snapshot for snapshot in snapshots()}
        if name not in known:
            raise HTTPException(404, f"no such monitor.{did_you_mean(name, known)}")
        return known[name]

    async def metrics(request: Request) -> Response:
        text = exposition(snapshots(), url).encode(errors="replace") + generate_latest(registry)
        return Response(text, headers={"content-type": CONTENT_TYPE_PLAIN_0_0_4})

    async def health(request: Request) -> Response:
        return PlainTextResponse("ok\n")

    async def readiness(request: Request) -> Response:
        return PlainTextResponse("ok\n") if is_ready() else PlainTextResponse("starting or stopping\n", 503)

    async def home(request: Request) -> Response:
        return _page(fleet_page([snapshot.details() for snapshot in snapshots()]))

    async def page(request: Request) -> Response:
        return _page(monitor_page(named(request).details()))

    async def monitors(request: Request) -> Response:
        return JSONResponse([snapshot.summary() for snapshot in snapshots()])

    async def monitor(request: Request) -> Response:
        return JSONResponse(named(request).details())

    def command(action: str) -> Endpoint:
        async def run(request: Request) -> Response:
            name, body = named(request).name, bytearray()
            async for part in request.stream():
                body += part
                if len(body) > LARGEST_UPLOAD:
                    raise HTTPException(413, "the table is larger than 1 GiB; promote a sample of it")
            return JSONResponse(await run_in_threadpool(control, name, action, dict(request.query_params), bytes(body)))

        return run

    def guarded(endpoint: Endpoint) -> Endpoint:
        async def guard(request: Request) -> Response:
            _check_access(settings, request)
            return await endpoint(request)

        return guard

    return Starlette(
        routes=[
            Route("/metrics", metrics),
            Route("/healthz", health),
            Route("/readyz", readiness),
            Route("/", guarded(home)),
            Route("/monitors/{name:path}", guarded(page)),
            Route("/api/monitors", guarded(monitors)),
            Route("/api/monitors/{name:path}", guarded(monitor)),
            Route("/api/references/{name:path}", guarded(command("references"))),
            *(Route(f"/api/{action}/{{name:path}}", guarded(command(action)), methods=["POST"]) for action in ACTIONS),
        ],
        exception_handlers={HTTPException: _refused, InputError: _refused, TimeoutError: _refused},
    )


def _page(html: str) -> Response:
    return HTMLResponse(html, headers={"content-security-policy": CONTENT_POLICY, "cache-control": "no-store"})


def _refused(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    if isinstance(error, TimeoutError):
        return JSONResponse({"error": "the monitor has not answered yet; it may still do what was asked"}, 504)
    return JSONResponse({"error": str(error)}, 400)


def _check_access(settings: HttpSettings, request: Request) -> None:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if request.method == "POST":
        # Never by basic authentication, which a browser would also send for another site's form.
        if settings.token is None:
            raise HTTPException(403, "changes are off until the config sets http.token")
        if scheme.lower() != "bearer" or not _is_one_of(given.encode(), settings.token):
            raise HTTPException(401, "this needs the token of http.token", {"www-authenticate": "Bearer"})
        return
    # The name in the request counts too: a web page can point a name of its own at 127.0.0.1.
    if is_loopback(settings.host) and is_loopback(request.url.hostname or ""):
        return
    if settings.token is None and settings.read_token is None:
        raise HTTPException(403, "off loopback, this is closed until the config sets http.token or http.read_token")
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
