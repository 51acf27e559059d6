"""The engine, which collects a reference, slides a window over the rows that follow, and gives the events.

The same rows in the same order give the same events, however they are batched.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from driftwatch.detectors.comparison import Comparison, Verdict
from driftwatch.detectors.labels import WAITING_FOR_LABELS
from driftwatch.errors import InputError
from driftwatch.monitor.breakdown import slices_within
from driftwatch.monitor.evaluator import Evaluator
from driftwatch.monitor.events import Event, EventType, abridged
from driftwatch.monitor.fields import EARLY_CHECK_ROWS, Fields
from driftwatch.monitor.incidents.announcements import Courses
from driftwatch.monitor.incidents.course import Course
from driftwatch.monitor.incidents.incident import Incident, IncidentChange
from driftwatch.monitor.incidents.recurrence import MAX_PAST_CONCEPTS, PastConcept, retained
from driftwatch.monitor.lanes import Lane
from driftwatch.monitor.model.watch import ModelWatch
from driftwatch.monitor.model.window import ModelWindow
from driftwatch.monitor.reference.collector import Collector
from driftwatch.monitor.reference.model_baseline import version_in
from driftwatch.monitor.reference.narrowing import features_of, narrowed
from driftwatch.monitor.reference.provisional import provisional_comparison
from driftwatch.monitor.reference.renewal import Renewal, renewed
from driftwatch.monitor.reference.versions import ReferenceArchive, ReferenceVersion, version_of
from driftwatch.monitor.search_schedule import is_search_due
from driftwatch.monitor.serialization import comparison_from_record, comparison_to_record
from driftwatch.monitor.settings import EngineSettings
from driftwatch.monitor.stages.base import RECORDS
from driftwatch.monitor.status import DatedComparison, GateCounts, Span, Status
from driftwatch.monitor.windows.clock import MAX_STEP, MIN_AGREEING_ROWS, Clock
from driftwatch.monitor.windows.first_day import FirstDay
from driftwatch.monitor.windows.periods import hops_of
from driftwatch.monitor.windows.seasonality import Seasonality
from driftwatch.monitor.windows.sizing import REFERENCE_SAMPLE, WHOLE_DAY, Traffic, WindowSpec, window_spec_for
from driftwatch.monitor.windows.sliding import ClosedWindow, Window
from driftwatch.monitor.windows.time_gate import TimeGate, with_stated_times
from driftwatch.overlay.leaves import Leaves
from driftwatch.regions.findings import findings_as_json
from driftwatch.store.records import CollectorRecord, EngineRecord, PastConceptRecord, RenewalRecord, copied
from driftwatch.table.field_names import check_roles
from driftwatch.table.parsing.durations import DAY
from driftwatch.table.rows import Rows

#: After so many records in a row without a time, the clock has stopped. A rule of thumb; docs/state.md states it.
MAX_UNTIMED_ROWS = 200
REFERENCE_CHANGED = "the reference changed"


class Engine:
    """One reference and its sliding window, for one group and lane of a monitor."""

    def __init__(
        self,
        settings: EngineSettings,
        source: str,
        lane: Lane,
        archive: ReferenceArchive | None,
        model: ModelWatch | None = None,
        courses: Courses | None = None,
    ) -> None:
        """Starts without a reference. `source` names the records in errors; replaced references go to `archive`.

        Two lanes share the watch over the served `model`. The one with the labels stores it and lists its incident.
        They also share the `courses` of their incidents, which the other stores.
        """
        self._model, self._courses = model or ModelWatch(settings, None), Courses() if courses is None else courses
        self.settings, self._source, self.lane, self._archive = settings, source, lane, archive
        self.row = self.evaluations = self._skipped_windows = 0
        self.time = math.nan
        #: Only one window in so many is evaluated, which is how a daemon catches up on a long backlog.
        self._pace = 1
        self._clock, self._gate = Clock(), TimeGate(settings.goes_by_time)
        self._untimed_rows = 0  # since the last with a time
        self._fields = Fields(settings)
        #: Where in the latest batch each reference took over, with the fields that it reads.
        self._fields_from: list[tuple[int, Fields]] = [(0, self._fields)]
        self._buffer: Collector | Window = Collector(settings)
        self._evaluator: Evaluator | None = None
        self._renewal: Renewal | None = None
        self._first_day: FirstDay | None = None
        self._latest: Comparison | None = None
        self._latest_span: Span | None = None
        self._model_version: str | None = None
        self._described_reference: dict[str, Any] | None = None
        self._whole_features: tuple[str, ...] = ()
        self._past: list[PastConcept] = []

    @property
    def status(self) -> Status:
        return Status(
            self.row,
            self.evaluations,
            self._skipped_windows,
            _known(self.time),
            self._described_reference,
            self._buffer.progress if isinstance(self._buffer, Collector) else 1.0,
            self._latest,
            (*self._model_incidents, *self._reported(self._evaluator.open_incidents if self._evaluator else ())),
            self._fields.new,
            self._model_version,
            self._buffer.hop_seconds if isinstance(self._buffer, Window) else None,
            times_are_missing=self._untimed_rows >= MAX_UNTIMED_ROWS and self._needs_times,
            goes_by_time=self._needs_times,
            has_no_feature=bool(self._evaluator and not self._evaluator.has_a_varying_feature),
            whole_features=self._whole_features,
            columns=self.reference.schema.sliceable if self.reference else (),
            reference_has_aged=bool(self._evaluator and self._evaluator.has_aged),
            has_prediction=self.settings.prediction is not None,
            windows={self.lane.value: DatedComparison(self._latest, self._latest_span)} if self._latest else {},
            courses=dict(self._courses),
        )

    @property
    def reference(self) -> ReferenceVersion | None:
        return self._evaluator.version if self._evaluator else None

    @property
    def gate_counts(self) -> GateCounts:
        return self._gate.counts

    @property
    def out_of_time(self) -> int:
        """The number of records that have been set aside for their times."""
        return self._gate.set_aside if self.lane.stream == RECORDS else 0

    @property
    def next_version(self) -> int:
        return self.reference.number + 1 if self.reference else 1

    @property
    def known_fields(self) -> list[str]:
        """The fields that the stream has been seen to have, as far as they could be features."""
        return [*self._fields.names, *(self.reference.schema.source_types if self.reference else ())]

    @property
    def next_stop(self) -> tuple[float, float]:
        """The number of rows, and the event time, after which the engine next has something to do."""
        rows = self._buffer.next_row - self.row - self._gate.held_rows
        return rows, 0 if self._buffer.awaits_time else self._buffer.next_time

    @property
    def uncovered_season(self) -> int | None:
        """The reference's seasonal period in seconds if a window covers only a part of it, and otherwise None."""
        season, window = self._evaluator and self._evaluator.seasonality, self._buffer
        is_short = season and isinstance(window, Window) and window.spec.by_time and window.spec.length < season.period
        return season.period if season and is_short else None

    def latest_rows(self) -> Rows:
        """Gives a window's length of rows, up to the last one added. There must be a reference."""
        assert isinstance(self._buffer, Window)
        return self._buffer.latest()

    def breakdown(self, incident: Incident, column: str) -> dict[str, Any]:
        """Slices an open incident's rows among the latest window's length of rows, and says which those are."""
        if not self._evaluator or not len(rows := self.latest_rows()):
            raise InputError("the window is empty just now; ask again once records have come")
        slices = slices_within(incident, column, rows, self._evaluator)
        return {**self._span_of(rows).to_dict(), "slices": [each.to_dict() for each in slices]}

    def wants(self, name: str) -> bool:
        """Says whether a field is worth reading; see `Fields.wants`."""
        return self._fields.wants(name)

    def fields_of_the_last(self, rows: int) -> Iterator[tuple[slice, Fields]]:
        """Cuts so many rows of the latest batch where a reference changed, and says how each part was read."""
        starts = [0, *(max(row - self.row + rows, 0) for row, _ in self._fields_from[1:]), rows]
        for (_, own), (start, end) in zip(self._fields_from, pairwise(starts), strict=True):
            yield slice(start, end), own

    def add(self, raw: Rows) -> list[Event]:
        """Takes the next rows of the stream, and gives the events that they complete."""
        if self.lane is not Lane.ONLY:  # the join has its own gate, and has stamped the rows
            return self._add_in_time(raw)
        events = []
        for rows, back_to in self._gate.admit(with_stated_times(raw, self.settings.time)):
            self.go_back(back_to)
            events += self._add_in_time(rows)
        return events

    def go_back(self, time: float | None) -> None:
        """Sets a wrong clock back to a time, if there is one, and starts anew whatever was being filled by it.

        Where that would cost more than to wait for the records to catch up, the clock stays.
        """
        buffer = self._buffer
        if time is None or not (ahead := self._clock.now - time) > MAX_STEP:
            return
        if isinstance(buffer, Collector):
            if ahead <= time - buffer.start:
                return
            self._gate.set_aside += buffer.start_anew(time)
        elif buffer.spec.by_time:
            if ahead <= buffer.spec.hop:
                return
            self._gate.set_aside += buffer.open.count
            self._buffer = self._empty_window(buffer.spec, time)
        self._clock, self.time, self._renewal = Clock(time), time, None

    def _add_in_time(self, raw: Rows) -> list[Event]:
        timed = np.flatnonzero(~np.isnan(raw.times))
        self._untimed_rows = len(raw) - 1 - int(timed[-1]) if len(timed) else self._untimed_rows + len(raw)
        raw = raw.stamped(row=self.row + np.arange(len(raw)), time=self._clock.read(raw.times))
        clock, at = np.fmax(raw.times, -np.inf), 0
        self._fields_from = [(self.row, self._fields)]
        events: list[Event] = []
        while at < len(raw):
            buffer, now = self._buffer, float(clock[at])
            if buffer.awaits_time and now > -np.inf:
                buffer.start_at(now)
            if now >= buffer.next_time:
                events += self._at_time(now)
                continue
            rows_left, stop_time = buffer.next_row - self.row, self.next_stop[1]
            end = int(min(int(np.searchsorted(clock, stop_time)), at + rows_left, at + REFERENCE_SAMPLE, len(raw)))
            part = raw.take(slice(at, end))
            buffer.add(part, self._fields.admit)
            self.row, self.time, at = self.row + len(part), float(part.times[-1]), end
            if len(part) == rows_left:
                events += self._at_row()
            if self.row >= EARLY_CHECK_ROWS and self._buffer.awaits_time and math.isnan(self.time):
                raise self._no_times()
        return events

    def adopt(self, version: ReferenceVersion, traffic: Traffic | None = None) -> list[Event]:
        """Makes `version` the reference, resolves the open incidents but the model's, and starts a new window."""
        own = self._reported(self._evaluator.open_incidents) if self._evaluator else ()
        events = self._resolve(own, REFERENCE_CHANGED)
        if self._evaluator:
            self._retire(self._evaluator)
            if not version.schema.has_the_topics_of(self._evaluator.version.schema):
                self._past = []
        if isinstance(self._buffer, Window):
            spec = self._buffer.spec
        else:
            spec = window_spec_for(self.settings, version.records, traffic)
        if self._lacks_the_hours(version, spec):
            spec = WHOLE_DAY
        described = self._start_windows(version, spec, version.end if traffic else self.time)
        if self.settings.window.is_auto and not (spec.by_time or self.settings.reference.rows):
            self._first_day = FirstDay.empty(version.schema)
        return [*events, self._event("reference_ready", described)]

    def promote(self, version: ReferenceVersion) -> list[Event]:
        """Adopts a reference that an operator chose, and sets back a clock that wrong times have carried ahead."""
        self._gate.start_anew()
        self._clock.recover()
        self.time = self._clock.now
        events = self._resolve(self._model_incidents, REFERENCE_CHANGED)
        if self.lane is not Lane.ARRIVAL:
            self._model.start_anew()
        return events + self.adopt(version)

    def resolve_all(self, reason: str) -> list[Event]:
        """Gives the events that end all open incidents, for when the engine goes."""
        return self._resolve(self.status.incidents, reason)

    def collect_anew(self) -> None:
        """Drops the rows so far of a first reference."""
        if isinstance(self._buffer, Collector):
            self._buffer.drop_rows(self.time)

    def limit_windows(self, backlog: float, most: float) -> None:
        """Sets the pace so that about `most` of the windows in a backlog of so many rows are evaluated."""
        if isinstance(self._buffer, Window):
            spec, hops = self._buffer.spec, self.evaluations + self._skipped_windows
            per_hop = self.row / max(hops, 1) if spec.by_time else spec.hop
            self._pace = max(int(backlog / max(per_hop, 1) / most), 1)

    def free_memory(self) -> None:
        """Frees the memory that can be worked out again from the stored rows."""
        if self._evaluator:
            self._evaluator.free_memory()

    def expire(self, now: float, retention: float) -> None:
        """Drops the past concepts and periods that have been kept for longer than the retention, by the wall clock."""
        self._past = retained(self._past, now, retention)
        if self._evaluator:
            self._evaluator.expire(now, retention)

    def to_record(self) -> EngineRecord:
        return EngineRecord(
            row=self.row,
            evaluations=self.evaluations,
            skipped_windows=self._skipped_windows,
            pace=self._pace,
            time=self.time,
            model_version=self._model_version,
            clock=self._clock.to_record(),
            gate=self._gate.to_record(),
            fields=self._fields.to_record(),
            latest=comparison_to_record(self._latest) if self._latest else None,
            latest_span=self._latest_span,
            buffer=self._buffer.to_record(),
            evaluator=self._evaluator.to_record() if self._evaluator else None,
            past=[copied(PastConceptRecord, each) for each in self._past],
            renewal=copied(RenewalRecord, self._renewal) if self._renewal else None,
            first_day=self._first_day.window.to_record() if self._first_day else None,
            model=None if self.lane is Lane.ARRIVAL else self._model.to_record(),
            courses={key: own.to_record() for key, own in self._courses.items() if self.lane is not Lane.LABELLED},
        )

    def restore(self, record: EngineRecord, window_changed: bool) -> list[Event]:
        """Takes over a stored state under settings that may have changed, and resolves the incidents that they end."""
        self.row, self.evaluations, self._skipped_windows = record.row, record.evaluations, record.skipped_windows
        self._pace, self.time, self._model_version = record.pace, record.time, record.model_version
        self._clock = copied(Clock, record.clock)
        self._gate.restore(record.gate)
        latest = comparison_from_record(record.latest) if record.latest else None
        self._latest_span = record.latest_span and Span(*record.latest_span)
        self._courses.update({key: Course.from_record(own) for key, own in record.courses.items()})
        ended, dropped = [], set[str]()
        if isinstance(record.buffer, CollectorRecord):
            assert isinstance(self._buffer, Collector)
            self._buffer.restore(record.buffer)
        elif record.evaluator:
            stored = ReferenceVersion.from_record(record.evaluator.version)
            narrowing = narrowed(stored, self.settings, self.lane, self._archive)
            version, spec = narrowing.version, copied(WindowSpec, record.buffer.spec)
            if window_changed:
                spec = window_spec_for(self.settings, version.records, version.traffic if spec.by_time else None)
            self._start_windows(version, spec, self.time)
            self._whole_features = narrowing.whole_features
            assert self._evaluator and isinstance(self._buffer, Window)
            # The stored window lacks a column that comes back, and would show it as broken.
            if not window_changed and not narrowing.regained:
                self._buffer.restore(record.buffer)
            if record.first_day and not window_changed:
                self._first_day = FirstDay.empty(version.schema)
                if not narrowing.regained:
                    self._first_day.window.restore(record.first_day)
            ended = self._evaluator.restore(record.evaluator, dropped := narrowing.dropped)
            self._courses.update({key: own.under(version.schema, dropped) for key, own in self._courses.items()})
            if narrowing.dropped:
                latest = None
            elif latest and version.schema.hidden != stored.schema.hidden:
                findings = tuple(each.under(version.schema) for each in latest.findings)
                latest = replace(
                    latest, findings=findings, changing_regions=(), ordinary=(), slices=(), leaves=Leaves()
                )
        self._latest, self._renewal = latest, copied(Renewal, record.renewal) if record.renewal else None
        self._fields.restore(record.fields)
        self._past = [copied(PastConcept, each).under(self.settings) for each in record.past]
        outdated = self._model.restore(record.model, dropped) if record.model else []
        return [
            *self._resolve(self._reported(ended), "its columns are no longer watched"),
            *self._resolve(outdated, "the setting `prediction` changed"),
        ]

    def _empty_window(self, spec: WindowSpec, time: float) -> Window:
        assert self.reference
        schema, renews = self.reference.schema, bool(self.settings.reference.renew)
        return Window(spec, schema.label, self.row, time, keeps_gaps=renews, width=max(len(schema.names), 1))

    def _adopt_collected(self, version: ReferenceVersion, traffic: Traffic | None = None) -> list[Event]:
        """Adopts a reference of the stream's latest rows, which are then also the start of its past."""
        previous, events = self._evaluator, self.adopt(version, traffic)
        assert self._evaluator
        self._evaluator.start_history(previous)
        if self.lane is not Lane.ARRIVAL:
            self._model.note_renewal()
        return events

    def _retire(self, evaluator: Evaluator) -> None:
        """Archives a reference that is being replaced, and keeps a sample of it as a past concept."""
        old = evaluator.version
        if self._archive:
            self._archive.retire(self.settings.name, self.lane.value, old.to_record(), old.to_dict())
        # A rolling renewal without drift has the same concept, which would push out those that are worth keeping.
        is_same = self.settings.reference.renew == "rolling" and not evaluator.newest_concept_incident
        if old.schema.label and old.schema.keeps_values and not is_same:
            rows = old.chunk.load()
            concept = PastConcept.of(f"reference {old.number}", _known(float(np.fmin.reduce(rows.times))), rows)
            self._past = [*self._past, concept][-MAX_PAST_CONCEPTS:]

    def _start_windows(self, version: ReferenceVersion, spec: WindowSpec, time: float) -> dict[str, Any]:
        """Starts an empty window against a reference, and gives the description for `reference_ready`."""
        described = self._use(Evaluator(self.settings, version, spec))
        self._buffer = self._empty_window(spec, time)
        self._latest = self._renewal = self._first_day = None
        return described

    def _lacks_the_hours(self, version: ReferenceVersion, spec: WindowSpec) -> bool:
        """Says whether `auto` chose a part of a day for a reference whose hours it could match, unlike a new one's."""
        could_match = self._evaluator and self._evaluator.seasonality and spec.by_time and not spec.holds_a_day
        can_match = Seasonality.within(version.start, version.end, None)
        return bool(self.settings.window.is_auto and could_match and not can_match)

    def _watch_the_first_day(self, closed: ClosedWindow) -> Iterator[Event]:
        """Lets the first day replace a window by rows, once it is whole, if its hours differ."""
        day, evaluator = self._first_day, self._evaluator
        if day is None or evaluator is None:
            return
        if not np.ptp(closed.rows().times) < DAY:  # so far, the window holds all hours
            self._first_day = FirstDay.empty(evaluator.version.schema)
            return
        day.add(closed.parts[-1])
        if day.is_whole:
            self._first_day = None
            if day.has_a_rhythm(evaluator.reference):
                yield from self._resolve(self._reported(evaluator.steps.open), "the window is now a whole day")
                self._buffer, self._renewal = day.window, None
                yield self._event("window_resized", {"window": self._use(evaluator.for_whole_days())["window"]})

    def _use(self, evaluator: Evaluator) -> dict[str, Any]:
        """Judges by an evaluator from now on, and describes its reference."""
        self._evaluator, self._fields = evaluator, Fields(self.settings, evaluator.version.schema)
        self._model.evaluators[self.lane] = evaluator
        self._fields_from.append((self.row, self._fields))
        self._described_reference, self._whole_features = evaluator.describe(), features_of(evaluator.version)
        return self._described_reference

    def _announce(self, changes: list[IncidentChange], before: Sequence[Incident]) -> list[Event]:
        return list(map(self._incident_event, self.lane.announced(changes, before, self.settings.label)))

    def _incident_event(self, change: IncidentChange) -> Event:
        details, extent = self._courses.announced(change, self._open_incidents, _known(self.time))
        return replace(self._event(change[0], details), extent=extent)

    @property
    def _open_incidents(self) -> list[Incident]:
        """Those that this lane reports, and that of the model, which either lane may move on."""
        own = self._reported(self._evaluator.open_incidents if self._evaluator else ())
        return [*filter(None, [self._model.incident]), *own]

    @property
    def _model_incidents(self) -> list[Incident]:
        return [self._model.incident] if self._model.incident and self.lane is not Lane.ARRIVAL else []

    def _resolve(self, incidents: Sequence[Incident], reason: str) -> list[Event]:
        return self._announce([("incident_resolved", each, {"reason": reason}) for each in incidents], incidents)

    def _reported(self, incidents: Iterable[Incident]) -> tuple[Incident, ...]:
        return tuple(each for each in incidents if self.lane.reports(each, self.settings.label))

    def _at_row(self) -> Iterator[Event]:
        """Acts at a row that the buffer asked to stop at: closes a window, or checks on the reference so far."""
        collector = self._buffer
        if isinstance(collector, Window):
            yield from self._slide(collector, self.time)
            return
        if self.row <= EARLY_CHECK_ROWS:
            if self.lane.stream == RECORDS:
                check_roles(self._fields.names, self.settings, self._first_records)
            if math.isnan(self.time) and self.settings.time is not None:
                raise self._no_times()
            if math.isnan(self.time) and not collector.wanted:
                collector.count_rows_instead()
        if collector.kept == collector.wanted:
            version = version_of(collector.rows(), self.settings, self._first_records, 1)
            yield from self._adopt_collected(replace(version, records=collector.kept))
        elif self.row > EARLY_CHECK_ROWS and not collector.wanted:
            provisional = provisional_comparison(collector.rows(), self.row, self.settings, self._first_records)
            yield from [self._window_event(*provisional)] if provisional else ()

    def _at_time(self, now: float) -> Iterator[Event]:
        """Acts at a time that the buffer asked to stop at: closes a window, or a reservoir of the reference."""
        collector = self._buffer
        if isinstance(collector, Window):
            yield from self._slide(collector, now)
        elif collector.has_only_a_stray_head(now):
            self._gate.set_aside += collector.start_anew(now)
        elif collector.advance_to(now):
            span = collector.start, collector.reached
            version = version_of(collector.rows(), self.settings, self._first_records, 1, span)
            yield from self._adopt_collected(replace(version, records=collector.kept), collector.traffic())

    def _slide(self, window: Window, now: float) -> Iterator[Event]:
        """Closes a window, evaluates it unless the pace skips it, and hands its last hop to the renewal."""
        evaluator = self._evaluator
        assert evaluator is not None
        if (closed := window.slide(now)) is None:
            return
        last = [(closed.parts[-1], closed.end if window.spec.by_time else math.nan)]
        # The first window by rows has been filled in one go.
        for hop, end in hops_of(last[0][0], window.spec) if window.hops == 1 and not window.spec.by_time else last:
            evaluator.remember(hop, end)
        # A candidate is always followed up, so a slower pace delays an incident but loses none that was seen.
        if window.hops % self._pace and not (evaluator.has_candidates or self._model.has_a_candidate):
            self._skipped_windows += 1
        elif len(rows := closed.rows()):
            start, end = (closed.start, closed.end) if window.spec.by_time else rows.times[[0, -1]].tolist()
            is_first = self._latest is None and not evaluator.open_incidents
            if is_first and (narrower := evaluator.without_date_parts(rows, start, end)):
                self._use(evaluator := narrower)
            had_aged, before = evaluator.has_aged, self._reported(evaluator.open_incidents)
            known = [each.id for each in self._open_incidents]
            latest = None if is_search_due(self.evaluations, window.spec) else self._latest
            comparison, changes = evaluator.evaluate(rows, start, end, self.row, _known(self.time), self._past, latest)
            own = ModelWindow(
                self.lane, rows, start, end, self.row, _known(self.time), evaluator.is_part_of_a_day(start, end)
            )
            comparison, of_the_model = self._model.judged(comparison, own)
            self._courses.note(self._open_incidents, known, rows, (self.row, own.time), evaluator.past_stamps)
            yield self._window_event(comparison, rows)
            yield from self._announce(changes, before)
            yield from map(self._incident_event, of_the_model)
            if evaluator.has_aged and not had_aged:
                aged = {"version": evaluator.version.number, **findings_as_json(comparison.ordinary)}
                yield self._event("reference_aged", aged)
        self._fields.forget_all_but({name for part in closed.parts for name in part.columns})
        hop, spec = closed.parts[-1], window.spec
        self._renewal, version = (
            (None, None)
            if self._model.would_spoil_a_reference(self.lane, self.time)
            else renewed(self._renewal, self.settings, evaluator, hop, spec, self.time)
        )
        if version:
            yield from self._adopt_collected(version)
        else:
            yield from self._watch_the_first_day(closed)

    def _window_event(self, comparison: Comparison, rows: Rows) -> Event:
        """Notes a comparison as the latest, and gives its event."""
        if self.lane is Lane.ARRIVAL:
            waiting = dict.fromkeys(set(Lane.LABELLED.kinds) - set(self.lane.kinds), Verdict(reason=WAITING_FOR_LABELS))
            comparison = replace(comparison, drift={**comparison.drift, **waiting})
        self._latest, self.evaluations = comparison, self.evaluations + 1
        self._model_version = version_in(rows, self.settings.model_version)
        self._latest_span = self._span_of(rows)
        since = self._latest_span.to_dict()["since"]
        version = {"model_version": self._model_version} if self.settings.model_version else {}
        details = {"since": since, "provisional": self._evaluator is None, **version, **abridged(comparison).to_dict()}
        return self._event("window", details)

    def _span_of(self, rows: Rows) -> Span:
        return Span(int(rows.stamps["row"][0]), _known(float(rows.times[0])), self.row, _known(self.time))

    def _event(self, kind: EventType, details: dict[str, Any]) -> Event:
        lane = {} if self.lane is Lane.ONLY else {"lane": self.lane.value}
        return Event(kind, self.settings.name, self.row, _known(self.time), {**lane, **details})

    @property
    def _needs_times(self) -> bool:
        return self.lane is not Lane.ONLY or self._buffer.next_time < math.inf

    @property
    def _first_records(self) -> str:
        return f"the first {self.row:,} records of {self._source}"

    def _no_times(self) -> InputError:
        if self.settings.time is None:
            return InputError(
                f"time: a `span` needs times, and {self._first_records} have none. Name the field that holds them."
            )
        return InputError(
            f'time: fewer than {MIN_AGREEING_ROWS} of {self._first_records} have a time in "{self.settings.time}". '
            "It must be a past Unix time, or a past date with the year first, such as 2024-03-01T12:00:00Z."
        )


def _known(time: float) -> float | None:
    """Turns NaN into None."""
    return None if math.isnan(time) else time
