"""Workers for a set of monitors that may change."""

import time
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Protocol

from driftwatch.config.models import Config
from driftwatch.config.roster import Monitors
from driftwatch.daemon.courier import Courier
from driftwatch.daemon.worker import Worker
from driftwatch.errors import InputError, placed
from driftwatch.outputs.directory import Elsewhere
from driftwatch.sources.history import CUT_OFF
from driftwatch.sources.topic import TopicSource
from driftwatch.store.state_file import StateFile

STOP_SECONDS = 20

#: For some monitors' names, what opens the state of each.
States = Callable[[Collection[str]], Mapping[str, Callable[[], StateFile]]]


class Placement(Protocol):
    """Decides which of the monitors run in this process, and where their state is."""

    @property
    def workers(self) -> Mapping[str, Worker]: ...

    @property
    def is_ready(self) -> bool: ...

    @property
    def elsewhere(self) -> Elsewhere | None: ...

    def follow(self, monitors: Monitors, retry: bool) -> None:
        """Only those that have changed start again and, with `retry`, those that have failed."""

    def tend(self) -> None:
        """Called often. Raises if the process has no reason to go on."""

    def close(self) -> None: ...


class Crew:
    def __init__(self, config: Config, courier: Courier, states: States) -> None:
        self._source_of, self._courier, self._states = partial(TopicSource, config.kafka), courier, states
        self.workers: Mapping[str, Worker] = {}  # replaced and never changed, since other threads read it

    def follow(self, monitors: Monitors, retry: bool) -> None:
        old = self.workers
        kept = {
            name: worker
            for name, worker in old.items()
            if name in monitors and worker.settings == monitors[name].settings and (worker.is_alive or not retry)
        }
        # However long it takes, since a state must never have two writers.
        stop([worker for name, worker in old.items() if name not in kept], 86_400)
        new = [name for name in monitors if name not in kept]
        for name, open_state in self._states(new).items() if new else ():
            settings, entry = monitors[name]
            kept[name] = Worker(settings, entry.place, open_state, self._source_of, self._courier)
        for name in new:
            kept[name].start()
        self.workers = {name: kept[name] for name in monitors}


class Alone(Crew):
    """The placement of a single process: all monitors, each with its file."""

    is_ready, elsewhere = True, None

    def __init__(self, config: Config, courier: Courier) -> None:
        folder = config.state_dir
        super().__init__(
            config, courier, lambda names: {name: partial(StateFile, folder / f"{name}.db") for name in names}
        )

    def tend(self) -> None:
        """A missing topic beside working ones is waited for. If none ever worked, the config is likely wrong."""
        firsts = [(worker, worker.snapshots[0]) for worker in self.workers.values()]
        if firsts and all(
            first.state == "failed" or (first.state in CUT_OFF and not worker.has_worked) for worker, first in firsts
        ):
            raise InputError(
                "\n".join(dict.fromkeys(placed(worker.place, str(first.problem)) for worker, first in firsts))
            )

    def close(self) -> None:
        stop(self.workers.values())


def stop(workers: Collection[Worker], seconds: float = STOP_SECONDS) -> None:
    for worker in workers:
        worker.stop()
    deadline = time.monotonic() + seconds
    for worker in workers:
        worker.join(max(deadline - time.monotonic(), 0))
