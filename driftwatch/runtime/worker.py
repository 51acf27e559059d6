"""The thread of one monitor, whose loop reads records, evaluates windows, saves the state and sends events."""

import logging
import math
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from queue import SimpleQueue
from threading import Event as Flag
from threading import Thread
from typing import Any

from driftwatch.concurrency import turn
from driftwatch.config.models import MonitorSettings
from driftwatch.errors import InputError, with_location
from driftwatch.outputs.logs import log, log_with_fields
from driftwatch.outputs.snapshot import Snapshot
from driftwatch.runtime.config_changes import check_state_survives, settings_record
from driftwatch.runtime.publisher import Outbox, Publisher
from driftwatch.runtime.session import IDLE_SECONDS, Session
from driftwatch.runtime.topic_reader import SourceOf
from driftwatch.store.errors import is_disk_error
from driftwatch.store.state_file import StateFile
from driftwatch.table.rows import Rows

#: While windows follow each other without a pause, their events are saved together this often. A rule of thumb.
BUSY_SAVE_SECONDS = 2.0
#: How long a monitor waits before it tries a full or failing disk again. A rule of thumb.
DISK_RETRY_SECONDS = 3.0

Command = Callable[[Session], Any]


class _RollBack(Exception):
    """Makes the worker drop its session and go back to the last saved state."""


class Worker:
    """Runs one monitor on a thread, and offers its latest snapshots and a command queue to other threads."""

    def __init__(
        self,
        settings: MonitorSettings,
        location: str,
        open_state: Callable[[], StateFile],
        source_of: SourceOf,
        publisher: Publisher,
    ) -> None:
        """Loads the state, so that the first scrape has the open incidents. Errors name the config's `location`."""
        self.settings, self.location, self.source_of, self._publisher = settings, location, source_of, publisher
        self.snapshots = [Snapshot(settings.name, settings.topic, settings)]
        self.offsets: dict[tuple[str, int], int] = {}
        self.has_worked = False  # in this run or an earlier one
        self._logged_state = "starting"
        self._commands: SimpleQueue[tuple[Command, Future[Any]]] = SimpleQueue()
        self._stop, self._thread = Flag(), Thread(target=self._run, name=settings.name, daemon=True)
        self._answers: list[tuple[Future[Any], Callable[[], None]]] = []
        self._wake, self._saved_at = Flag(), -math.inf
        self._file: StateFile | None = None
        self._session: Session | None = None
        try:
            with turn():
                self._file = open_state()
                self._open()
        except Exception as error:
            self._fail(error)

    @property
    def is_alive(self) -> bool:
        return self._thread.is_alive()

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()
        self._wake.set()

    def join(self, seconds: float) -> None:
        if self.is_alive:
            self._thread.join(seconds)

    def ask(self, command: Command) -> Future[Any]:
        """Queues a command to run between two batches. The future resolves once its effect has been saved."""
        answer: Future[Any] = Future()
        if self._session is None:
            answer.set_exception(self._not_running())
        else:
            self._commands.put((command, answer))
            self._wake.set()
        return answer

    def rows_for(self, name: str, table: Rows) -> Rows:
        """Picks a monitor's own rows from a table. That needs no state that changes, and so waits for no batch."""
        if (session := self._session) is None:
            raise self._not_running()
        return session.pipeline.group_names.rows_for(name, table)

    def check_change(self, settings: MonitorSettings, location: str) -> None:
        """Raises if the monitor's state would not be valid under new settings."""
        try:
            if self.is_alive and self._file:
                check_state_survives(settings_record(self.settings), settings, self._file.path)
                for status in filter(None, (each.status for each in self.snapshots)):
                    settings.check_a_feature_is_left(status.whole_features)
                    settings.check_no_feature_is_mistyped(self.settings, status.whole_features)
        except InputError as error:
            raise InputError(with_location(location, error)) from None

    def log_state(self) -> None:
        """Logs the monitor's state, if it has changed since it was last logged."""
        state, problem = self.snapshots[0].state, self.snapshots[0].problem
        if state != self._logged_state:
            self._logged_state = state
            log_with_fields(
                logging.ERROR if problem else logging.INFO,
                problem or state.replace("_", " "),
                monitor=self.settings.name,
                state=state,
            )

    def _not_running(self) -> InputError:
        return InputError(f"the monitor is not running: {self.snapshots[0].problem}")

    def _open(self) -> Session:
        assert self._file is not None
        session = self._session = Session(self.settings, self._file, self.source_of, self._publisher)
        self.has_worked |= session.was_restored
        self.snapshots = session.snapshots()
        return session

    def _run(self) -> None:
        """Runs sessions until the monitor stops or fails. A failure here affects no other monitor."""
        while self._file and self.snapshots[0].state != "failed" and not self._stop.is_set():
            try:
                self._loop(self._session or self._open(), self._file)
            except _RollBack:
                self._close_session()
            except Exception as error:
                self._fail(error)
                self._stop.wait(DISK_RETRY_SECONDS if is_disk_error(error) else 0)
        self._session = None
        while not self._commands.empty():
            self._commands.get()[1].set_exception(InputError("nothing was changed: the monitor has stopped"))
        if self._file:
            self._file.close()

    def _loop(self, session: Session, file: StateFile) -> None:
        outbox = Outbox(file, self._publisher)
        while not self._stop.is_set():
            self._wake.clear()
            with turn():
                pause = session.step()
                self.has_worked |= session.has_reached_its_topic
                self._finish_step(session, outbox, is_idle=pause >= IDLE_SECONDS)
            if pause and not self._stop.is_set():
                self._wake.wait(pause)
        with turn():
            self._saved_at = -math.inf
            self._finish_step(session, outbox, is_idle=False)
        session.close()

    def _finish_step(self, session: Session, outbox: Outbox, is_idle: bool) -> None:
        """Runs the queued commands and, if a save is due, saves, answers them and sends the events."""
        answers = self._answers
        while not self._commands.empty():
            command, answer = self._commands.get()
            answers.append((answer, _attempt(session, command, answer)))
        save_interval = (
            session.file.save_seconds if not session.has_unsaved_events else 0 if is_idle else BUSY_SAVE_SECONDS
        )
        is_due = session.must_save or time.monotonic() - self._saved_at >= save_interval
        # A monitor that has never reached its topic saves nothing, so that its config can still be put right.
        if answers or (is_due and self.has_worked):
            session.save()
            self.offsets, self._saved_at = session.offsets, time.monotonic()
            self.snapshots = session.snapshots(outbox.waiting)
            while answers:
                answers.pop()[1]()
            outbox.send()
            session.free_memory()
        self.snapshots = session.snapshots(outbox.waiting)

    def _close_session(self) -> None:
        if self._session:
            self._session.close()
        self._session = None
        while self._answers:
            self._answers.pop()[0].set_exception(
                InputError(
                    "the monitor could not confirm the save; check whether the change took effect before you repeat it"
                )
            )

    def _fail(self, error: Exception) -> None:
        """Drops the session and shows the error as the monitor's state. The last saved state is untouched."""
        self._close_session()
        state = "failed"
        if isinstance(error, InputError):
            problem = with_location(self.location, error)
        elif is_disk_error(error) and self._file:
            state, problem = "disk_full", f"state_dir: cannot write {self._file.path or 'its cache'}: {error}"
        else:
            log.error("monitor crashed", exc_info=error, extra={"fields": {"monitor": self.settings.name}})
            problem = f"{self.location}: an internal error ({type(error).__name__}); the log has its traceback"
        self.snapshots = [replace(snapshot, state=state, problem=problem) for snapshot in self.snapshots]


def _attempt(session: Session, command: Command, answer: Future[Any]) -> Callable[[], None]:
    """Runs a command, and returns a function that delivers its result or its input error."""
    try:
        result = command(session)
    except InputError as error:
        input_error = error
        return lambda: answer.set_exception(input_error)
    except Exception as error:
        # The monitor goes back to its last save, as after a crash in mid-command.
        log.error("command crashed", exc_info=error)
        answer.set_exception(
            InputError(f"an internal error ({type(error).__name__}); the daemon's log has its traceback")
        )
        raise _RollBack from error
    session.must_save = True
    return lambda: answer.set_result(result)
