"""Reaching the monitors of other replicas, over their own HTTP interface."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

from driftwatch.outputs.client import NoAnswer, request_json
from driftwatch.outputs.directory import Json, Listing, Refused, no_such_monitor
from driftwatch.outputs.settings import HttpSettings
from driftwatch.outputs.snapshot import Snapshot
from driftwatch.outputs.web import ACTIONS, FORWARDED

READ_SECONDS, COMMAND_SECONDS = 5, 3600
AT_ONCE = 32
MOVING = "it is moving to another replica"


@dataclass(frozen=True)
class Peers:
    http: HttpSettings
    #: The monitors that do not run here, each with its owner's address, and as it looks without an owner.
    whereabouts: Callable[[], list[tuple[str | None, Snapshot]]]
    gauges: Callable[[], dict[str, float]]

    def unowned(self) -> list[Snapshot]:
        return [snapshot for url, snapshot in self.whereabouts() if url is None]

    def listing(self, kind: Listing) -> list[Json]:
        def listing_of(url: str) -> list[Json] | str:
            try:
                return list(self._request(url, "GET", "monitors", {kind: "true"}, None))
            except Refused as refusal:
                return str(refusal)

        whereabouts = self.whereabouts()
        urls = sorted({url for url, _ in whereabouts if url})
        with ThreadPoolExecutor(AT_ONCE) as pool:
            answers = dict(zip(urls, pool.map(listing_of, urls), strict=True))
        listed = [each for answer in answers.values() if isinstance(answer, list) for each in answer]
        names = {each["name"] for each in listed}
        for url, snapshot in whereabouts:
            if snapshot.name not in names:
                answer = answers[url] if url else snapshot.problem
                unseen = replace(snapshot, problem=answer if isinstance(answer, str) else MOVING)
                listed.append(unseen.summary() if kind == "summary" else unseen.overview())
        return listed

    def ask(self, name: str, action: str, options: dict[str, str], body: bytes) -> Any:
        known = {snapshot.name: (url, snapshot) for url, snapshot in self.whereabouts()}
        if (found := known.get(name.partition("/")[0])) is None:
            raise no_such_monitor(name, list(known))
        (url, snapshot), method = found, ACTIONS[action]
        try:
            if url:
                return self._request(url, method, f"{action}/{name}", options, body if method == "POST" else None)
        except Refused as refusal:
            is_moving = refusal.status == 404 and name == snapshot.name
            if not is_moving and (refusal.status != 502 or action != "monitors"):
                raise
            snapshot = replace(snapshot, problem=MOVING if is_moving else str(refusal))
        if action == "monitors":
            return replace(snapshot, name=name).details()
        raise Refused(503, f"nothing was done, since no replica runs {name} just now: {snapshot.problem}")

    def _request(self, url: str, method: str, path: str, options: dict[str, str], body: bytes | None) -> Any:
        """With the config's own token, since this replica has checked the caller's."""
        token = self.http.token if method == "POST" else self.http.read_token or self.http.token
        seconds = READ_SECONDS if path.startswith("monitors") else COMMAND_SECONDS
        try:
            status, answer = request_json(
                url, method, path, options, body, token.get_secret_value() if token else None, seconds, {FORWARDED: "1"}
            )
        except NoAnswer as error:
            raise Refused(
                502, f"its replica does not answer at {url} ({error}); if that lasts, see cluster.advertise"
            ) from None
        if status in (401, 403):
            raise Refused(
                502, f"its replica at {url} refuses this one; all need the same http.token and http.read_token"
            )
        if status != 200:
            raise Refused(status, answer)
        return answer
