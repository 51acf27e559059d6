"""Runs a monitor over past records with the daemon's own engine, as a backtest."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from driftwatch.config.inputs import given_reference
from driftwatch.config.models import MonitorSettings
from driftwatch.errors import InputError
from driftwatch.monitor.events import Event
from driftwatch.monitor.joins.label_lookup import LabelLookup
from driftwatch.monitor.journal import Journal
from driftwatch.monitor.pipeline import Pipeline
from driftwatch.monitor.stages.base import OUTCOMES
from driftwatch.monitor.status import Status
from driftwatch.outputs.history.recording import record_event
from driftwatch.outputs.snapshot import Snapshot
from driftwatch.outputs.text.replay_summary import ReplaySummary
from driftwatch.outputs.text.starter_roles import holds_times
from driftwatch.outputs.web.directory import MonitorDirectory
from driftwatch.outputs.web.views import replay_view
from driftwatch.store.history import HistoryStore
from driftwatch.store.sqlite import scratch_database
from driftwatch.store.waiting import SqliteWaitingRoom
from driftwatch.table.column_types.inference import holds_dates
from driftwatch.table.field_names import check_roles
from driftwatch.table.layout import OTHER_TIME
from driftwatch.table.parsing.times import times_in
from driftwatch.table.plain_fields import public_name
from driftwatch.table.quoting import shown
from driftwatch.table.rows import Rows
from driftwatch.table.sortedness import spaced
from driftwatch.table.time_column import SPELLING_TEST_ROWS, TimeColumn, spelling_of_numbers
from driftwatch.table.time_order import TimeOrder

#: With a prediction, records and outcomes take turns so many times in each `wait`. A rule of thumb.
TURNS_PER_WAIT = 48


class Replay:
    """Feeds batches of past rows to a pipeline, and keeps a summary of its events for each group."""

    def __init__(
        self, settings: MonitorSettings, source: str, outcomes: Rows | None = None, keeps_history: bool = False
    ) -> None:
        """Joins `outcomes` without times to the rows at once, and delivers those with times when they are due."""
        self._settings, self._source, self._keeps_history = settings, source, keeps_history
        self._outcomes: Rows | None = None  # those with times that have not come yet
        self._lookup: LabelLookup | None = None
        #: Whoever reads the rows converts their times with this.
        self.times = TimeColumn(settings.time)
        self._rows, self._order = 0, TimeOrder()
        self._other_times: dict[str, tuple[TimeColumn, TimeOrder]] = {}  # by column, where `time` names none
        if (late := settings.outcomes) and outcomes is not None:
            settings.check_outcome_fields(outcomes.columns, "the outcomes")
            if late.time:
                times = times_in(outcomes.column(late.time))
                self._outcomes = outcomes.stamped(time=times).take(np.argsort(times, kind="stable"))
            else:
                self._lookup = LabelLookup(late, str(settings.label), outcomes, source)
                settings = settings.model_copy(
                    update={"outcomes": None, "ignore": (*settings.ignore, *late.record_fields)}
                )
        self._given_reference = given_reference(self._settings)
        if answers := settings.responses:  # they have been joined already
            ignore = (*settings.ignore, *[answers.key_in_records] * (not settings.insists_on(answers.key_in_records)))
            settings = settings.model_copy(update={"responses": None, "ignore": ignore})
        room = SqliteWaitingRoom(scratch_database()) if settings.outcomes else None
        self.pipeline = Pipeline(settings, source, room=room, first_stages=[self._lookup] if self._lookup else [])
        self._summaries: dict[str, ReplaySummary] = {}
        self._journals: dict[str, Journal] = {}
        self._history = HistoryStore(scratch_database())

    def run(self, batches: Iterable[Rows]) -> Iterator[Event]:
        """Yields the events of all batches, and raises if no window could be evaluated or no outcome matched."""
        yield from self._recorded(self.pipeline.start(self._given_reference))
        for rows in batches:
            yield from self._recorded(self._add(rows))
        if self._outcomes:
            yield from self._recorded(self.pipeline.add(self._outcomes, OUTCOMES))
        if problems := [
            f"{name}: {problem}" for name in self.pipeline.names if (problem := self.pipeline.problem_of(name))
        ]:
            raise InputError(problems[0])
        is_unmatched = not self._lookup.matched if self._lookup else self.pipeline.no_outcome_has_matched
        if (late := self._settings.outcomes) and is_unmatched:
            raise InputError(f'no outcome matches a row of {self._source} on "{late.key}"')
        if not any(summary.windows for summary in self._summaries.values()):
            raise InputError(
                f"{self._source} ends too soon: {self._progress_text()}. "
                "Lower --reference and --window, to 50 rows at least."
            )

    def monitors(self) -> list[dict[str, Any]]:
        """Returns each monitor's details as /api has them, with the lines of its `summary`."""
        held = {name: counts.held for name, counts in self.pipeline.gate_counts.items()}
        return [
            {
                **each.details(),
                "summary": [
                    *self._summaries[each.name].lines(status, held.get(each.name, 0)),
                    *self._backwards(status),
                ],
            }
            for each in self._snapshots()
            if (status := each.status)
        ]

    def views(self) -> list[dict[str, Any]]:
        """Returns what the report shows of each monitor. The replay must keep its history."""
        directory = MonitorDirectory(self._snapshots, lambda *_: None)
        return [{**replay_view(directory, each["name"]), "summary": each["summary"]} for each in self.monitors()]

    def _snapshots(self) -> list[Snapshot]:
        """Returns each monitor that has judged a window, with its history."""
        whole = Snapshot(
            "", self._source, self._settings, "watching", periods=self._settings.expected, history=self._history
        )
        return [
            replace(whole, name=name, status=self.pipeline.status(name), journal=self._journals[name])
            for name, summary in self._summaries.items()
            if summary.windows and name in self.pipeline.names
        ]

    def unjudged(self) -> Iterator[str]:
        """Yields a sentence on each part of the rows that no window has judged."""
        for name in self.pipeline.names:
            if name not in self._summaries or not self._summaries[name].windows:
                rows = self.pipeline.status(name).rows
                yield f"{name} was not judged: its {rows:,} rows fill no reference and window"
        for reason, count in self.pipeline.skips.items():
            yield f"{count:,} rows were not judged: {reason.replace('_', ' ')}"

    def _add(self, rows: Rows) -> list[Event]:
        settings = self._settings
        if not self._rows:
            check_roles(rows.columns, settings.on_arrival() if settings.outcomes else settings, self._source)
        if settings.time:
            self._order.add(times_in(rows.column(settings.time)))
        else:
            self._follow_other_times(rows)
        if not self.times.is_ordinary:  # the pipeline would take the converted times for the user's own
            self.pipeline.layout = replace(self.pipeline.layout, time=OTHER_TIME)
        self._rows += len(rows)
        if self._order.is_unsorted:
            raise InputError(f'time: {self._source} is not in the order of "{settings.time}"; sort it, oldest first')
        if not (self._outcomes and settings.outcomes and settings.prediction and settings.time):
            return self.pipeline.add(rows) + self._deliver_outcomes(self._order.newest)
        # A model's estimates use the labels that had come by then, so the two files take turns in small steps.
        times = np.fmin(np.fmax.accumulate(times_in(rows.column(settings.time))), self._order.newest)
        turns = np.flatnonzero(np.diff(times // (settings.outcomes.wait / TURNS_PER_WAIT)) > 0) + 1
        events = []
        for start, end in pairwise([0, *turns.tolist(), len(rows)] if len(rows) else []):
            events += self._deliver_outcomes(times[start]) + self.pipeline.add(rows.take(slice(start, end)))
        return events

    def _deliver_outcomes(self, until: float) -> list[Event]:
        if not self._outcomes or not (due := int(np.searchsorted(self._outcomes.times, until))):
            return []
        delivered, self._outcomes = self._outcomes.take(slice(due)), self._outcomes.take(slice(due, None))
        return self.pipeline.add(delivered, OUTCOMES)

    def _follow_other_times(self, rows: Rows) -> None:
        """Notes the order of each column that may tell the time, from a sample of the batch."""
        if not self._rows:
            for name in filter(self._settings.is_candidate, rows.columns):
                sample = spaced(rows.columns[name], SPELLING_TEST_ROWS)
                if holds_dates(sample) or holds_times(times_in(sample)) or spelling_of_numbers(sample) == "compact":
                    spelling = TimeColumn(name)
                    spelling.look_ahead([rows])
                    self._other_times[name] = spelling, TimeOrder()
        for name, (spelling, order) in self._other_times.items():
            order.add(spelling.seconds_in(spaced(rows.column(name), SPELLING_TEST_ROWS)))

    def _backwards(self, status: Status) -> Iterator[str]:
        """Yields a sentence on each column of times that is left out, and runs newest first."""
        for name, (_, order) in self._other_times.items():
            if order.seconds_backwards and name not in status.whole_features:
                yield (
                    f"{shown(public_name(name))} runs newest first: if it says when the rows came, this replay ran "
                    "backwards; sort the file, oldest first"
                )

    def _recorded(self, events: list[Event]) -> list[Event]:
        for event in events:
            self._summaries.setdefault(event.monitor, ReplaySummary(self._settings.page_when)).note(event)
            self._journals.setdefault(event.monitor, Journal()).note(event, 0.0)
            if self._keeps_history:
                record_event(self._history, event, 0.0)
        return events

    def _progress_text(self) -> str:
        status = next(map(self.pipeline.status, self.pipeline.names), Status())
        if status.reference is None:
            return f"its {self._rows:,} rows are {status.reference_progress:.0%} of the reference"
        return f"its {self._rows:,} rows fill the reference, but no window"
