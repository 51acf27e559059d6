"""Sends requests to a daemon's /api, from a command or from another replica."""

import ssl
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any
from urllib.parse import quote, urlencode

from driftwatch.outputs.web.download import Download

#: The actions that answer with a file.
DOWNLOADS = ("rows",)

_system_tls = cache(ssl.create_default_context)


class NoAnswer(Exception):
    """The daemon could not be reached, or its answer could not be read."""


def request_json(
    url: str,
    method: str,
    path: str,
    options: Mapping[str, Any],
    body: Iterable[bytes] | None,
    token: str | None,
    seconds: float,
    headers: Mapping[str, str] | None = None,
) -> tuple[int, Any]:
    """Returns 200 and the JSON answer, or another HTTP status and the reason for it. No proxy is used.

    One of the `DOWNLOADS` gives a `Download` instead, which raises `NoAnswer` if it breaks off.
    """
    import httpx  # a daemon outside a cluster need not load it

    def drop_token(answer: httpx.Response) -> None:
        """Keeps the token out of a redirected request, which httpx builds from the one that was answered."""
        answer.request.headers.pop("Authorization", None)

    if not url.startswith(("http://", "https://")):
        raise NoAnswer("the address must start with http:// or https://")
    # A group's name may be "..", which httpx would take for a step up the path.
    address = f"{url.rstrip('/')}/api/{quote(path).replace('.', '%2E')}?{urlencode(options)}"
    with _translated_errors(), ExitStack() as opened:
        sent = {name.encode(): value.encode() for name, value in (headers or {}).items()}
        if token:
            sent[b"Authorization"] = f"Bearer {token.strip()}".encode("latin-1")
        client = opened.enter_context(
            httpx.Client(verify=_system_tls(), trust_env=False, event_hooks={"response": [drop_token]})
        )
        # A body may hold records, which must not go wherever a redirect points.
        answer = opened.enter_context(
            client.stream(
                method, address, content=body, headers=sent, timeout=seconds, follow_redirects=method == "GET"
            )
        )
        media_type = answer.headers.get("content-type", "")
        # A proxy's login page is no file of rows.
        is_file = path.partition("/")[0] in DOWNLOADS and not media_type.startswith(("application/json", "text/html"))
        if answer.is_success and is_file:
            parts = _arriving(answer.iter_bytes(), opened.pop_all())
            return httpx.codes.OK.value, Download.received(parts, answer.headers)
        answer.read()
        if answer.is_success:
            return httpx.codes.OK.value, answer.json()
        if media_type.startswith("application/json"):
            return answer.status_code, answer.json().get("error")
        return answer.status_code, f"{url} answered {answer.status_code} {answer.reason_phrase}"


def _arriving(parts: Iterator[bytes], connection: ExitStack) -> Iterator[bytes]:
    with _translated_errors(), connection:
        yield from parts


@contextmanager
def _translated_errors() -> Iterator[None]:
    import httpx

    try:
        yield
    except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError) as error:
        # The words of other errors may quote the token.
        is_quotable = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
        raise NoAnswer(str(error) if is_quotable else type(error).__name__) from None
