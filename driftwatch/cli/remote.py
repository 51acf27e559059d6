"""The HTTP client and the options of the commands that talk to a running daemon."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from driftwatch.errors import InputError

#: How long a command waits for the daemon, which may have to read a long range of a topic first. A rule of thumb.
DAEMON_TIMEOUT_SECONDS = 3600

DaemonUrl = Annotated[
    str | None, typer.Option("--url", envvar="DRIFTWATCH_URL", help="Of the daemon. Default: http://127.0.0.1:9464.")
]
DaemonConfig = Annotated[
    Path | None,
    typer.Option(
        "--config", "-c", help="Take the address and the token from the daemon's config, not DRIFTWATCH_TOKEN."
    ),
]


class DaemonClient:
    """Calls a daemon's /api, at the address and with the token from the options, the config or the environment."""

    def __init__(self, url: str | None, config: Path | None) -> None:
        self._url, self._token = url or "http://127.0.0.1:9464", os.environ.get("DRIFTWATCH_TOKEN")
        if config:
            from driftwatch.config.loading import load_config

            http = load_config(config)[0].http
            host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(http.host, http.host)
            self._url = url or f"http://{f'[{host}]' if ':' in host else host}:{http.port}"
            token = http.token or http.read_token
            self._token = token.get_secret_value() if token else self._token
        if not self._url.startswith(("http://", "https://")):
            raise InputError("--url: must start with http:// or https://")

    def get(self, path: str, **options: Any) -> Any:
        return self._request("GET", path, options, None)

    def post(self, path: str, body: Iterable[bytes] | None = None, **options: Any) -> Any:
        return self._request("POST", path, options, body)

    def owner_of(self, incident: str) -> str:
        """Finds the name of the monitor that has an incident, open or resolved."""
        return str(self.get("incidents", id=incident)["monitor"])

    def _request(self, method: str, path: str, options: dict[str, Any], body: Iterable[bytes] | None) -> Any:
        from driftwatch.outputs.web.client import NoAnswer, request_json

        given = {
            name: "true" if value is True else value for name, value in options.items() if value not in (None, False)
        }
        try:
            status, answer = request_json(self._url, method, path, given, body, self._token, DAEMON_TIMEOUT_SECONDS)
        except NoAnswer as error:
            raise InputError(f"no daemon answers at {self._url} ({error}); pass --url") from None
        if status != 200:
            raise InputError(f"{answer}{'. Put it into DRIFTWATCH_TOKEN, or pass --config.' if status == 401 else ''}")
        return answer


def show(result: Any, as_json: bool, text: str) -> None:
    """Prints a result as JSON, or else its text for people."""
    print(json.dumps(result, indent=2) if as_json else text)
