"""Several monitors and one server in a process, from start to a clean stop."""

import gc
import logging
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from threading import Thread
from typing import Any

from driftwatch.config import Config, MonitorSettings, load_config
from driftwatch.daemon.control import control
from driftwatch.daemon.courier import Courier
from driftwatch.daemon.server import Server
from driftwatch.daemon.worker import Worker
from driftwatch.errors import InputError, placed
from driftwatch.kafka.failures import Trouble
from driftwatch.kafka.producer import commit_offsets
from driftwatch.kafka.settings import KafkaSettings
from driftwatch.outputs.logs import note, start_logging
from driftwatch.outputs.settings import HttpSettings
from driftwatch.outputs.snapshot import Snapshot
from driftwatch.outputs.web import web_app
from driftwatch.sources.history import CUT_OFF
from driftwatch.sources.topic import TopicSource

STOP_SECONDS = 20
COMMIT_SECONDS = 10


class Daemon:
    def __init__(self, http: HttpSettings, kafka: KafkaSettings | None = None) -> None:
        self.workers: dict[str, Worker] = {}
        self.kafka, self._http = kafka, http
        self.signals: set[int] = set()
        self._is_ready = False
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda received, _: self.signals.add(received))
        self.server = Server(http)

    def snapshots(self) -> list[Snapshot]:
        return [snapshot for worker in self.workers.values() for snapshot in worker.snapshots]

    def run(self, tick: Callable[[], bool]) -> None:
        """Until a signal, or until `tick` says to stop. Raises once no monitor is left."""
        # Only now, so that the first scrape after a restart has the open incidents.
        url = self._http.public_url or self.server.url
        self.server.start(web_app(self._http, url, self.snapshots, lambda: self._is_ready, self._control))
        try:
            self._check_any_left()
            _tune_interpreter()
            for worker in self.workers.values():
                worker.start()
            self._is_ready = True
            while not self.signals & {signal.SIGTERM, signal.SIGINT} and not tick():
                self._check_any_left()
                time.sleep(0.1)
        finally:
            self._is_ready = False
            stop(list(self.workers.values()))
            self.server.stop()

    def _check_any_left(self) -> None:
        """A missing topic beside working ones is waited for. If none ever worked, the config is likely wrong."""
        firsts = [(worker, worker.snapshots[0]) for worker in self.workers.values()]
        if all(
            first.state == "failed" or (first.state in CUT_OFF and not worker.has_worked) for worker, first in firsts
        ):
            raise InputError(
                "\n".join(dict.fromkeys(placed(worker.place, str(first.problem)) for worker, first in firsts))
            )

    def _control(self, name: str, action: str, options: dict[str, str], body: bytes) -> Any:
        return control(self.workers[name.partition("/")[0]], self.kafka, name, action, options, body)


def _tune_interpreter() -> None:
    # A scrape, and a thread that comes back from a kernel, wait this long for the GIL each time.
    sys.setswitchinterval(0.0005)
    # A batch is thousands of objects without cycles, and the libraries' own never go.
    gc.freeze()
    gc.set_threshold(50_000)


def stop(workers: list[Worker]) -> None:
    for worker in workers:
        worker.stop()
    deadline = time.monotonic() + STOP_SECONDS
    for worker in workers:
        worker.join(max(deadline - time.monotonic(), 0))


class ConfiguredDaemon:
    """The daemon of a config file, which SIGHUP reads again."""

    def __init__(self, path: Path) -> None:
        self._path, self._config = path, load_config(path)
        start_logging(self._config.log)
        self._daemon = Daemon(self._config.http, self._config.kafka)
        self._courier = Courier(self._config.kafka, self._config.events.topic)
        self._daemon.workers = {each.name: self._worker(at, each) for at, each in enumerate(self._config.monitors)}
        self._has_started = False

    def run(self) -> None:
        Thread(target=self._commit_for_lag_tools, name="offsets", daemon=True).start()
        try:
            self._daemon.run(self._tick)
        finally:
            self._courier.close()
        note(logging.INFO, "stopped")

    def _tick(self) -> bool:
        workers = self._daemon.workers.values()
        # Until one monitor works there is no log, so that a wrong config gets one message and nothing else.
        if not self._has_started and any(worker.has_worked for worker in workers):
            self._has_started = True
            note(logging.INFO, "started", url=self._daemon.server.url, monitors=list(self._daemon.workers))
        for worker in workers if self._has_started else ():
            worker.log_state()
        if signal.SIGHUP in self._daemon.signals:
            self._daemon.signals.discard(signal.SIGHUP)
            try:
                self._reload(load_config(self._path))
            except InputError as error:
                note(logging.ERROR, f"the config was not reloaded: {error}")
        return False

    def _reload(self, config: Config) -> None:
        """Monitors whose settings are as before are not touched. Nothing changes unless all of it can."""
        for name in ("kafka", "http", "events", "state_dir"):
            if getattr(config, name) != getattr(self._config, name):
                raise InputError(f"{name}: changes only with a restart")
        old, wanted = self._daemon.workers, {each.name: each for each in config.monitors}
        for position, monitor in enumerate(config.monitors):
            if monitor.name in old:
                old[monitor.name].check_change(monitor, f"monitors[{position}]")
        kept = {name: worker for name, worker in old.items() if worker.settings == wanted.get(name) and worker.is_alive}
        stop([worker for name, worker in old.items() if name not in kept])
        self._config = config
        start_logging(config.log)
        workers = {each.name: kept.get(each.name) or self._worker(at, each) for at, each in enumerate(config.monitors)}
        for name in workers.keys() - kept.keys():
            workers[name].start()
        self._daemon.workers = workers
        note(
            logging.INFO,
            "config reloaded",
            restarted=sorted(workers.keys() - kept.keys()),
            removed=sorted(old.keys() - workers.keys()),
        )

    def _worker(self, position: int, monitor: MonitorSettings) -> Worker:
        state = self._config.state_dir / f"{monitor.name}.db"
        return Worker(monitor, f"monitors[{position}]", state, partial(TopicSource, self._config.kafka), self._courier)

    def _commit_for_lag_tools(self) -> None:
        committed: dict[str, Any] = {}
        while prefix := self._config.kafka.group_prefix:
            time.sleep(COMMIT_SECONDS)
            offsets = {prefix + name: worker.offsets for name, worker in self._daemon.workers.items()}
            if changed := {group: own for group, own in offsets.items() if own and own != committed.get(group)}:
                with suppress(Trouble):  # the state file has the offsets that count
                    commit_offsets(self._config.kafka, changed)
                    committed = offsets
