"""A running monitor's pipeline, topic readers and journals, which are restored and saved together."""

import logging
import math
import secrets
import time
from collections import Counter
from dataclasses import replace
from typing import Any

from driftwatch.config.inputs import given_reference
from driftwatch.config.models import MonitorSettings
from driftwatch.errors import InputError
from driftwatch.monitor.events import Event
from driftwatch.monitor.journal import Journal
from driftwatch.monitor.pipeline import Pipeline
from driftwatch.monitor.stages.base import OUTCOMES, RECORDS, RESPONSES
from driftwatch.monitor.status import Status
from driftwatch.outputs.history.recording import record_event
from driftwatch.outputs.logs import log_with_fields
from driftwatch.outputs.snapshot import ReadingStats, Snapshot
from driftwatch.runtime.blindness import BlindnessWatch
from driftwatch.runtime.config_changes import check_state_survives, newly_wanted, settings_record
from driftwatch.runtime.publisher import Publisher
from driftwatch.runtime.response_deadlines import ResponseDeadlines
from driftwatch.runtime.topic_reader import SourceOf, TopicReader
from driftwatch.store.errors import damaged
from driftwatch.store.records import SessionRecord
from driftwatch.store.state_file import StateFile
from driftwatch.table.parsing.durations import HOUR
from driftwatch.table.parsing.times import time_text

#: A monitor that has caught up waits so long between reads, since the fixed cost of a batch is that of some hundred
#: records. A rule of thumb.
IDLE_SECONDS = 0.5
#: A step that reads at least so many messages is followed by the next at once. A rule of thumb.
MIN_BUSY_MESSAGES = 1000
#: The first pause after an empty read during a backlog, which then doubles. It is roughly what a fetch takes.
MIN_FETCH_PAUSE_SECONDS = 0.004
#: When windows are at least so far apart, rows are evicted from memory between them. A rule of thumb.
EVICT_AFTER_SECONDS = 10
#: Of a backlog with twice so many windows or more, about so many are evaluated. A rule of thumb.
MAX_BACKLOG_WINDOWS = 150
#: The length of the random key for a monitor's keyed hashes: the usual 256 bits.
SECRET_BYTES = 32
UNREAD_OUTPUTS = "`driftwatch check --connect` lists the outputs. Those of separate messages need `responses`."


class Session:
    """One run of a monitor from its last saved state. After a failure, the worker makes a new one."""

    def __init__(self, settings: MonitorSettings, file: StateFile, source_of: SourceOf, publisher: Publisher) -> None:
        self.settings, self.file, self._settings_record = settings, file, settings_record(settings)
        saved = file.load()
        # A monitor that has yet to accept its first records has nothing to lose, and may be waiting for a typo's fix.
        if saved and not saved.has_settled and self._settings_record.binding != saved.settings.binding:
            file.clear()
            saved = None
        self.was_restored, self.must_save = bool(saved), False
        self._secret = saved.secret if saved else secrets.token_bytes(SECRET_BYTES)
        self.pipeline = Pipeline(settings, settings.topic, room=file.room, archive=file, secret=self._secret)
        self.journals: dict[str, Journal] = {}
        self.test_alerts: dict[str, tuple[str, float]] = {}
        self._events: list[Event] = []
        self._has_read, self._pause = False, 0.0
        self._last_evaluation = -1, time.monotonic()
        self._latest_waiting = -math.inf, time.monotonic()
        self._saved: Any = None
        self._new_fields: set[str] = set()
        if saved:
            self._restore(saved)
        self.announce(self.pipeline.start(given_reference(settings) if settings.group_by or not saved else None))

        self._blindness = BlindnessWatch(settings, self.pipeline)
        self._deadlines = settings.responses and ResponseDeadlines(self.pipeline, settings.responses.wait)
        records, has_settled = saved.readers if saved else {}, bool(saved and saved.has_settled)
        self._readers = {
            stream: TopicReader(settings, stream, source_of, records.get(stream), publisher, has_settled)
            for stream in settings.topics
        }

    @property
    def offsets(self) -> dict[tuple[str, int], int]:
        positions = [reader.source.position for reader in self._readers.values()]
        return {(each.topic, number): offset for each in positions for number, offset in each.offsets.items()}

    @property
    def has_reached_its_topic(self) -> bool:
        return self._readers[RECORDS].source.progress.lag_records is not None

    def step(self) -> float:
        """Processes what has been fetched of each topic, and says how many seconds to wait for more."""
        # No topic is read far ahead of another that has a backlog, or its rows would pile up on disk.
        leads = {stream: self.pipeline.lead(stream) for stream in self._readers if stream != RECORDS}
        records_lag = self._readers[RECORDS].source.progress.lag_records
        read = sum(self._read(stream) for stream, lead in leads.items() if not (lead > 0 and records_lag))
        if not any(lead < 0 and self._readers[stream].source.progress.is_behind for stream, lead in leads.items()):
            read += self._read(RECORDS)
        self._has_read = True
        if self._deadlines:
            self.announce(self._deadlines.step(*(self._readers[each].source.progress for each in (RECORDS, RESPONSES))))
        if read and leads:
            self._forget_spare_outcomes()
        self._update_journals()
        if read < MIN_BUSY_MESSAGES and not any(reader.source.progress.is_behind for reader in self._readers.values()):
            self._pause = 0.0
            return IDLE_SECONDS
        self._pause = 0.0 if read else min(max(2 * self._pause, MIN_FETCH_PAUSE_SECONDS), IDLE_SECONDS)
        return self._pause

    def announce(self, events: list[Event]) -> None:
        """Records events in the journals and the history, and queues them to be published after the next save."""
        for event in events:
            journal, now = self.journals.setdefault(event.monitor, Journal()), time.time()
            self._events.append(event := journal.completed(event))
            journal.note(event, now)
            record_event(self.file.history, event, now)
        self.must_save |= any(event.type != "window" for event in events)

    @property
    def has_unsaved_events(self) -> bool:
        return bool(self._events)

    def free_memory(self) -> None:
        """Evicts the rows from memory if windows are far apart. Call it only right after a save."""
        evaluations, now = self.pipeline.evaluations, time.monotonic()
        if evaluations != self._last_evaluation[0]:
            self._last_evaluation = evaluations, now
        if max(now - self._last_evaluation[1], self.pipeline.shortest_hop_seconds) >= EVICT_AFTER_SECONDS:
            self.file.evict_chunks()
            self.pipeline.free_memory()

    def save(self) -> None:
        """Saves the state together with the new events. While nothing is read, it does so only once an hour."""
        now, readers = time.time(), {stream: reader.to_record() for stream, reader in self._readers.items()}
        if not self.must_save and not self._events and self._saved == (readers, now // HOUR):
            return
        self.pipeline.expire(now, self.settings.retention)
        self.file.forget_before(now - self.settings.retention)
        for journal in self.journals.values():
            journal.forget_before(now - self.settings.retention)
        state = SessionRecord(
            settings=self._settings_record,
            has_settled=self.pipeline.has_passed_early_checks,
            secret=self._secret,
            pipeline=self.pipeline.to_record(),
            readers=readers,
            journals={name: journal.to_record() for name, journal in self.journals.items()},
        )
        self.file.save(state, [event.to_dict() for event in self._events], now)
        self._events, self.must_save, self._saved = [], False, (readers, now // HOUR)

    def snapshots(self, unsent_events: int = 0) -> list[Snapshot]:
        """Returns a snapshot of the monitor, followed by one for each of its groups."""
        settings, readers = self.settings, self._readers.values()
        progress = [reader.source.progress for reader in readers]
        reading = ReadingStats(
            sum((reader.rejected for reader in readers), Counter()),
            sum((reader.skipped for reader in readers), self.pipeline.skips + Counter(progress[0].unread)),
            None
            if progress[0].lag_records is None
            else sum((each.lag_records or 0) + each.withheld for each in progress),
            progress[0].lag_seconds,
            sum(each.lost_offsets for each in progress),
            sum(each.late_records for each in progress),
            unsent_events,
            max(reader.rejected_share for reader in readers),
        )
        whole = Snapshot(settings.name, settings.topic, settings, reading=reading, is_live=self._is_live)
        whole = replace(
            whole, responses=self.pipeline.response_status, periods=settings.expected, history=self.file.history
        )
        own = [self._snapshot(whole, name, self.pipeline.status(name)) for name in self.pipeline.names]
        return (
            [self._snapshot(whole, settings.name, None), *(replace(each, reading=None, responses=None) for each in own)]
            if settings.group_by
            else own
        )

    def close(self) -> None:
        for reader in self._readers.values():
            reader.source.close()

    @property
    def _is_live(self) -> bool:
        """Whether the backlog has been read. An unreadable outcome topic does not count, so it delays no alert."""
        progress = [reader.source.progress for reader in self._readers.values()]
        return progress[0].caught_up and all(each.caught_up or each.problem for each in progress)

    def _snapshot(self, whole: Snapshot, name: str, status: Status | None) -> Snapshot:
        is_learning = status is not None and status.reference is None
        trouble = status.labels.trouble if status and status.labels else None
        # Outcomes that have not been read yet look like silent ones.
        seems_silent = trouble is not None and trouble[0] == "outcomes_silent"
        is_live = self._is_live and not (seems_silent and self._readers[OUTCOMES].source.progress.is_behind)
        state = (
            "starting"
            if not self._has_read
            else "catching_up"
            if not is_live
            else "learning"
            if is_learning
            else "watching"
        )
        problems = [reader.problem for reader in self._readers.values()]
        if self._is_live and whole.responses and whole.responses.problem:
            problems.append(("responses_missing", whole.responses.problem))
        problems.append(trouble if is_live else None)
        if status and (problem := self.pipeline.problem_of(name)):
            problems.insert(0, ("failed", problem))
        problems += self._blindness.of_monitor() if name == self.settings.name else ()
        problems += self._blindness.of_group(name, status) if status else ()
        state, problem = next(filter(None, problems), (state, None))
        journal, now = self.journals.get(name, Journal()), status and status.time
        expected = next((period for period in self.settings.expected if now and period.meets(now, now)), None)
        if expected and state == "learning":
            problem = f"its reference takes no record until {time_text(expected.end)}, when an expected period ends"
        return replace(
            whole,
            name=name,
            state=state,
            problem=problem,
            status=status,
            journal=replace(journal, open=dict(journal.open)),
            expected=expected.reason if expected else None,
            test_alert=self.test_alerts.get(name),
        )

    def _update_journals(self) -> None:
        """Marks open incidents as ready to alert once the backlog is read, and logs new fields."""
        for name in self.pipeline.names:
            status = self.pipeline.status(name)
            for incident in status.incidents:
                if self._is_live and not self.journals[name].open[incident.id].announced:
                    self.journals[name].amend(incident.id, announced=True)
                    self.must_save = True
            if new := sorted(set(status.new_fields) - self._new_fields):
                self._new_fields.update(new)
                names = list(map(status.redaction.field_name, new))
                log_with_fields(
                    logging.INFO, "new fields, not watched until a reference has them", monitor=name, names=names
                )

    def _forget_spare_outcomes(self) -> None:
        """Lets outcomes go once no record has come to wait for them for `silent_after`, and none is left to read."""
        now, latest = time.monotonic(), self.pipeline.latest_waiting_time
        if latest != self._latest_waiting[0]:
            self._latest_waiting = latest, now
        is_read = self._readers[RECORDS].source.progress.lag_records == 0
        if is_read and now - self._latest_waiting[1] > self.settings.silent_after:
            self.pipeline.forget_spare_outcomes()

    def _read(self, stream: str) -> int:
        """Hands a topic's next batch to the pipeline, and says how many messages that was."""
        reader = self._readers[stream]
        if rows := reader.read(self.pipeline.wanted(stream)):
            if stream == RECORDS:
                lag = (reader.source.progress.lag_records or 0) * reader.rows_per_message
                backlog = len(rows) + lag * self.settings.sample
                self.pipeline.limit_windows(
                    backlog, MAX_BACKLOG_WINDOWS if self.settings.overload == "skip" else math.inf
                )
            try:
                self.announce(self.pipeline.add(rows, stream))
            except InputError as error:
                is_unread = self.settings.payload and str(error).startswith("prediction")
                raise InputError(f"{error} {UNREAD_OUTPUTS}") if is_unread else error from None
        if stream == RECORDS:
            self._blindness.note(len(rows) if rows else 0, reader.last_set_aside)
        return reader.last_read

    def _restore(self, saved: SessionRecord) -> None:
        before, now, name = saved.settings, self._settings_record, self.settings.name
        check_state_survives(before, self.settings, self.file.path)
        try:
            events = self.pipeline.restore(saved.pipeline, window_changed=now.window != before.window)
        except InputError:
            raise
        except (KeyError, TypeError, ValueError) as error:
            raise damaged(self.file.path, f"{type(error).__name__} in its contents") from None
        self._restore_what_was_said(saved)
        self.announce(events)
        if now.window != before.window:
            log_with_fields(
                logging.INFO, "the window changed, and fills again; the reference and incidents are kept", monitor=name
            )
        if wanted := newly_wanted(before, self.settings):
            self.pipeline.collect_anew()
            log_with_fields(
                logging.WARNING,
                "the config names more columns; promote a reference to watch them",
                monitor=name,
                names=wanted,
            )

    def _restore_what_was_said(self, saved: SessionRecord) -> None:
        """Takes over the journals, and hides in them and in the unsent events whatever may no longer be shown."""
        renamed, redaction = self.pipeline.renamed, self.pipeline.redaction_of_the_past
        for name, record in saved.journals.items():
            name = renamed.get(name, name)
            self.journals[name] = replace(Journal.from_record(record), closed=redaction(name).applied(record.closed))

        def rewritten(event: dict[str, Any]) -> dict[str, Any]:
            name = renamed.get(event["monitor"], event["monitor"])
            return {**redaction(name).applied(event), "monitor": name}

        self.file.rewrite_unsent(rewritten)
        for name in renamed.values():
            log_with_fields(logging.WARNING, "a group has this new name, and keeps its state", monitor=name)
