"""Forwards requests for monitors that run on other replicas to those replicas' HTTP interfaces."""

import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Thread
from typing import Any, TypeVar

from driftwatch.outputs.settings import HttpSettings
from driftwatch.outputs.snapshot import Snapshot
from driftwatch.outputs.web.app import ACTIONS, FORWARDED_HEADER
from driftwatch.outputs.web.client import NoAnswer, request_json
from driftwatch.outputs.web.directory import Body, Json, Listing, RequestError, entry_of, no_such_monitor
from driftwatch.runtime.control import COMMAND_TIMEOUT_SECONDS

#: How long to wait for a peer, by action. It answers these from a snapshot, from a monitor's thread, and after reading
#: a range of the topic. Rules of thumb.
PEER_TIMEOUT_SECONDS = {
    "monitors": 5,
    **dict.fromkeys(("references", "history", "windows", "incidents", "breakdown"), 30),
    **dict.fromkeys(("promote", "rows"), 3600),
}
#: So many peers are asked for their monitors at the same time. A rule of thumb.
MAX_PARALLEL_REQUESTS = 32
#: How often each peer is asked which monitors it really runs. A rule of thumb.
PEER_POLL_SECONDS = 15
NOT_RUN = "its replica does not run it: it is moving, or cannot be restored, or is not in that replica's config"
#: Any other action waits this much longer than the peer waits for its monitor, so that the peer's own answer arrives.
PEER_MARGIN_SECONDS = 5

Answer = TypeVar("Answer")


class Peers:
    """Implements `RemoteMonitors` by asking the other replicas of the cluster."""

    def __init__(
        self,
        http: HttpSettings,
        owners: Callable[[], Mapping[str, str | None]],
        as_unowned: Callable[[str], Snapshot],
        gauges: Callable[[], dict[str, float]],
    ) -> None:
        """Takes `owners`, which maps each monitor that does not run here to its replica's address, or to None."""
        self._http, self._owners, self._as_unowned, self.gauges = http, owners, as_unowned, gauges
        self._absent: set[tuple[str, str]] = set()  # monitors, each with the replica that should run it and does not
        Thread(target=self._poll_for_absent_monitors, name="peers", daemon=True).start()

    def unowned(self) -> list[Snapshot]:
        return [
            self._as_unowned(name) for name, url in self._owners().items() if not url or (name, url) in self._absent
        ]

    def listing(self, kind: Listing) -> list[Json]:
        owners = self._owners()
        answers = self._listings(owners, kind)
        listed = [each for answer in answers.values() if isinstance(answer, list) for each in answer]
        for name in owners.keys() - {each["name"] for each in listed}:
            snapshot = self._as_unowned(name)
            answer = answers[url] if (url := owners[name]) else snapshot.problem
            listed.append(entry_of(replace(snapshot, problem=answer if isinstance(answer, str) else NOT_RUN), kind))
        return listed

    def ask(self, name: str, action: str, options: dict[str, str], body: Body) -> Any:
        if (monitor := name.partition("/")[0]) not in (owners := self._owners()):
            raise no_such_monitor(name, list(owners))
        url, snapshot, method = owners[monitor], self._as_unowned(monitor), ACTIONS[action]
        try:
            if url:
                return self._request(url, method, f"{action}/{name}", options, body if method == "POST" else None)
        except RequestError as error:
            is_not_run = error.status == 404 and name == snapshot.name
            if not is_not_run and (error.status != 502 or action != "monitors"):
                raise
            snapshot = replace(snapshot, problem=NOT_RUN if is_not_run else str(error))
        if action == "monitors":
            return replace(snapshot, name=name).details()
        raise RequestError(503, f"nothing was done, since no replica runs {name} just now: {snapshot.problem}")

    def incident(self, incident: str) -> Json | None:
        """Asks all other replicas for an incident's record. If none has it, a replica's failure is passed on."""

        def answer_of(url: str) -> Json | RequestError:
            try:
                return dict(self._request(url, "GET", "incidents", {"id": incident}, None))
            except RequestError as error:
                return error

        answers = _from_each(self._owners(), answer_of).values()
        found = next((each for each in answers if not isinstance(each, RequestError)), None)
        if not found and (
            failures := [each for each in answers if isinstance(each, RequestError) and each.status != 404]
        ):
            raise failures[0]
        return found

    def _poll_for_absent_monitors(self) -> None:
        """Keeps track of the monitors that their replica does not run.

        The consumer group knows who has a partition, but not whether that replica's config has all its monitors.
        """
        missed: set[tuple[str, str]] = set()
        while True:
            time.sleep(PEER_POLL_SECONDS)
            answers = self._listings(owners := self._owners(), "name")
            present = {url: {each["name"] for each in own} for url, own in answers.items() if isinstance(own, list)}
            before, missed = (
                missed,
                {(name, url) for name, url in owners.items() if url and url in present and name not in present[url]},
            )
            self._absent = before & missed  # once may be a handover

    def _listings(self, owners: Mapping[str, str | None], kind: Listing) -> dict[str, list[Json] | str]:
        """Gives, for each peer's address, its list of monitors or the reason why it gave none."""

        def listing_of(url: str) -> list[Json] | str:
            try:
                return list(self._request(url, "GET", "monitors", {kind: "true"}, None))
            except RequestError as error:
                return str(error)

        return _from_each(owners, listing_of)

    def _request(self, url: str, method: str, path: str, options: dict[str, str], body: Body) -> Any:
        """Calls a peer with the config's own token, since this replica has already checked the caller's."""
        token = self._http.token if method == "POST" else self._http.read_token or self._http.token
        seconds = PEER_TIMEOUT_SECONDS.get(path.partition("/")[0], COMMAND_TIMEOUT_SECONDS + PEER_MARGIN_SECONDS)
        try:
            status, answer = request_json(
                url,
                method,
                path,
                options,
                body,
                token.get_secret_value() if token else None,
                seconds,
                {FORWARDED_HEADER: "1"},
            )
        except NoAnswer as error:
            raise RequestError(
                502, f"its replica does not answer at {url} ({error}); if that lasts, see cluster.advertise"
            ) from None
        if status in (401, 403):
            raise RequestError(
                502, f"its replica at {url} refuses this one; all need the same http.token and http.read_token"
            )
        if status != 200:
            raise RequestError(status, answer)
        return answer


def _from_each(owners: Mapping[str, str | None], ask: Callable[[str], Answer]) -> dict[str, Answer]:
    """Asks the replicas at the same time, and gives their answers by address."""
    urls = sorted(set(filter(None, owners.values())))
    with ThreadPoolExecutor(MAX_PARALLEL_REQUESTS) as pool:
        return dict(zip(urls, pool.map(ask, urls), strict=True))
