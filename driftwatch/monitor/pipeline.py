"""The pipeline of one configured monitor: its stages, then an engine for each group and lane."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from driftwatch.compute.arrays import Bools
from driftwatch.errors import InputError
from driftwatch.monitor.engine import Engine
from driftwatch.monitor.events import Event
from driftwatch.monitor.fields import EARLY_CHECK_ROWS
from driftwatch.monitor.group import Group, Promotion
from driftwatch.monitor.group_names import GroupNames, shows_its_value
from driftwatch.monitor.group_places import WaitingList, silences_of
from driftwatch.monitor.joins.labels import LabelJoin
from driftwatch.monitor.joins.responses import Mark, ResponseJoin
from driftwatch.monitor.joins.waiting_room import WaitingRoom
from driftwatch.monitor.lanes import Lane
from driftwatch.monitor.redaction import Redaction
from driftwatch.monitor.reference.promotion import from_table, from_window
from driftwatch.monitor.reference.saved_tree import first_version
from driftwatch.monitor.reference.versions import ReferenceArchive, ReferenceVersion
from driftwatch.monitor.serialization import check_is_known
from driftwatch.monitor.settings import EngineSettings
from driftwatch.monitor.stages.base import RECORDS, Stage, StreamBatch, through
from driftwatch.monitor.stages.filter import Filter
from driftwatch.monitor.status import GateCounts, ResponseStatus, Status
from driftwatch.monitor.waiting_columns import waiting_parts, waiting_rows_of_groups
from driftwatch.rules.scope import Scope
from driftwatch.store.records import LayoutRecord, PipelineRecord, copied
from driftwatch.table.field_names import no_such_field
from driftwatch.table.flattening import Wanted
from driftwatch.table.layout import Layout
from driftwatch.table.rows import Rows
from driftwatch.table.schema import Schema
from driftwatch.table.settings import covers
from driftwatch.trees.saved_format import SavedTree

#: A table or a saved tree, and where it came from.
GivenReference = tuple[Rows | SavedTree, str]

#: A group with fewer rows in a given reference table collects its own reference from the stream. A rule of thumb.
MIN_GROUP_REFERENCE_ROWS = 500


class Pipeline:
    """Takes a monitor's batches and gives its events. The layers above use the engines only through it."""

    def __init__(
        self,
        settings: EngineSettings,
        source: str,
        *,
        room: WaitingRoom | None = None,
        archive: ReferenceArchive | None = None,
        secret: bytes = b"",
        first_stages: Sequence[Stage] = (),
    ) -> None:
        """Starts without groups. `source` names the records in errors, and the joins need a `room`.

        Join keys, and values that may not be shown, are hashed under the `secret`. By default the first row gives one.
        """
        self.settings, self._source, self._archive = settings, source, archive
        self.redaction = Redaction(settings, secret)
        self._join = LabelJoin(settings, room, secret, self._columns_to_keep) if room and settings.outcomes else None
        self._responses = ResponseJoin(settings, room.for_responses(), secret) if room and settings.responses else None
        self._stages = [
            *filter(None, [self._responses]),
            *first_stages,
            Filter(settings.where, self._skip_filtered),
            *filter(None, [self._join]),
        ]
        self._lanes = (Lane.ARRIVAL, Lane.LABELLED) if self._join else (Lane.ONLY,)
        self._groups: dict[str, Group] = {}
        self._group_values: dict[str, str] = {}
        #: The new names of the stored groups that the settings now hide, or show.
        self.renamed: dict[str, str] = {}
        self._skipped: Counter[str] = Counter()
        self._waiting_list = WaitingList()
        #: How the records are written. Whoever converts their times before they come here says so in it.
        self.layout = Layout()
        self._names_seen: set[str] = set()
        self._given_reference: GivenReference | None = None

    # Rows in, events out

    def start(self, reference: GivenReference | None = None) -> list[Event]:
        """Sets the first reference of each new group, if one is given. Without groups, it opens the one monitor."""
        self._given_reference = reference
        if reference:
            self.redaction = self.redaction.keyed_by(given if isinstance(given := reference[0], Rows) else repr(given))
        if self.settings.group_by or self._groups:
            return []
        events, self._given_reference = self._open(self.settings.name), None
        return self._redacted(events)

    def wanted(self, stream: str = RECORDS) -> Wanted:
        """Gives the test of which fields are worth reading, for one batch of a stream."""
        stages = [stage for stage in self._stages if stream in stage.inputs]

        def wants(name: str) -> bool:
            if any(stage.wants(stream, name) for stage in stages):
                return True
            if stream != RECORDS:
                return False
            if whole := self._groups.get(self.settings.name):
                return whole.first.wants(name)
            return not self.settings.ignores(name) or covers(name, self.settings.group_by or "")

        return wants

    def add(self, raw: Rows, stream: str = RECORDS) -> list[Event]:
        """Takes the next batch of one of the monitor's topics."""
        if stream == RECORDS:
            self.redaction, settings = self.redaction.keyed_by(raw), self.settings
            self.layout = self.layout.seen(raw, settings.time, [*settings.where, *filter(None, [settings.group_by])])
        return self._events_of(through(self._stages, StreamBatch(stream, raw)))

    @property
    def response_mark(self) -> Mark:
        """Notes which requests and responses have come so far, to stop waiting for their partners later."""
        return self._responses.mark if self._responses else (0, 0)

    def stop_waiting_for_responses(self, mark: Mark) -> list[Event]:
        """Lets the requests that had come by then go on. Call it when no response to them can come any more."""
        released = self._responses.give_up(mark) if self._responses else ()
        return self._events_of(each for batch in released for each in through(self._stages[1:], batch))

    def forget_spare_responses(self, mark: Mark) -> None:
        """Drops the responses that had come by then. Call it when no request for them can come any more."""
        if self._responses:
            self._responses.forget_responses(mark)

    def lead(self, stream: str) -> float:
        """Says by how many seconds another topic is ahead of the records, or NaN if that is not known."""
        return next((stage.lead(stream) for stage in self._stages if stream in stage.inputs), math.nan)

    @property
    def next_stop(self) -> tuple[float, float]:
        """The number of records, and the event time, after which a known group next has something to do."""
        stops = [(math.inf, math.inf), *(group.first.next_stop for group in self._groups.values())]
        return min(rows for rows, _ in stops), min(time for _, time in stops)

    # Status

    @property
    def names(self) -> list[str]:
        """The names of the monitors that the outside sees: one for each group."""
        return list(self._groups)

    @property
    def group_names(self) -> GroupNames:
        return GroupNames(self.settings, self.redaction.secret)

    @property
    def group_values(self) -> dict[str, str]:
        """The value behind each group's name. That of an older release's group is known from its next record on."""
        return {name: value for name in self._groups if (value := self._group_values.get(name))}

    def redaction_for(self, name: str) -> Redaction:
        return self.redaction_of_the_past(name).beside(self._groups[name].classes if name in self._groups else ())

    def redaction_of_the_past(self, name: str) -> Redaction:
        """Gives the redaction for what a group has given out before, whose classes have been judged already."""
        return self.redaction.within(self.scope_of(name))

    def scope_of(self, name: str, is_revealed: bool = False) -> Scope:
        """Says which of the stream's records a group takes. Its value is left out if its name hides it."""
        settings, value = self.settings, self._group_values.get(name)
        value = value if value and (is_revealed or shows_its_value(name, value)) else None
        return Scope(
            settings.where, (settings.group_by, value) if settings.group_by else None, settings.time, self.layout
        )

    def schema_of(self, name: str) -> Schema | None:
        """Says how a group reads its records, once it has a reference."""
        reference = self._groups[name].first.reference if name in self._groups else None
        return reference.schema if reference else None

    def status(self, name: str) -> Status:
        status = self._groups[name].status(self._join.status if self._join else None)
        return replace(status, redaction=self.redaction_for(name))

    @property
    def response_status(self) -> ResponseStatus | None:
        return self._responses.status if self._responses else None

    @property
    def gate_counts(self) -> dict[str, GateCounts]:
        """The counts of each group's time gate. With late labels they all share one, under the monitor's name."""
        if self._join:
            return {self.settings.name: self._join.gates[RECORDS].counts}
        return {name: group.first.gate_counts for name, group in self._groups.items()}

    def problem_of(self, name: str) -> str | None:
        """Says why a group has stopped, if it has."""
        return self._groups[name].problem

    def silence_of(self, name: str) -> float:
        """Gives the seconds of event time between a group's last record and the newest record of any group."""
        return silences_of(self._groups)[name]

    @property
    def skips(self) -> Counter[str]:
        """The numbers of records that were not evaluated, by reason."""
        own = Counter({"out_of_time": sum(engine.out_of_time for engine in self._engines)})
        if self._join:
            own.update(labels_in_doubt=self._join.progress.unjudged, out_of_time=self._join.gates[RECORDS].set_aside)
        return self._skipped + own

    @property
    def latest_waiting_time(self) -> float:
        """The time that the records which wait for labels have reached, or minus infinity."""
        return float(np.fmax(self._join.progress.record_clock.now, -np.inf)) if self._join else -math.inf

    @property
    def no_outcome_has_matched(self) -> bool:
        """Whether records have waited out their `wait`, and none of them had an outcome."""
        return bool(self._join and self._join.progress.came_of_age and not self._join.progress.matched)

    @property
    def has_passed_early_checks(self) -> bool:
        """Whether any group has got past the checks on its first records, and so has something to lose."""
        engines = (engine for group in self._groups.values() if not group.problem for engine in group.engines.values())
        return any(engine.reference or engine.row >= EARLY_CHECK_ROWS for engine in engines)

    @property
    def evaluations(self) -> int:
        """The number of windows that all engines together have evaluated."""
        return sum(engine.evaluations for engine in self._engines)

    @property
    def shortest_hop_seconds(self) -> float:
        """The least time between two windows of any engine: 0 where it is not known, and infinite without windows."""
        return min((engine.status.hop_seconds or 0 for engine in self._engines if engine.reference), default=math.inf)

    # Operators' commands

    def references(self, name: str) -> list[dict[str, Any]]:
        """Describes a group's present and past references."""
        return list(map(self.redaction.applied, self._group(name).references()))

    def breakdown(self, name: str, incident: str, column: str) -> dict[str, Any]:
        """Breaks a group's open incident down by the values of a column."""
        return dict(self.redaction_for(name).applied(self._group(name).breakdown(incident, column)))

    def promote_window(self, name: str, dry_run: bool) -> Promotion:
        """Makes a group's latest window its reference."""
        return self._promote(name, from_window, dry_run)

    def promote_table(self, name: str, dry_run: bool, table: Rows, source: str) -> Promotion:
        """Makes a group's rows of a table its reference."""
        table = self.group_names.rows_for(name, table)
        return self._promote(name, partial(from_table, table=table, source=source), dry_run)

    def restore_reference(self, name: str, dry_run: bool, number: int) -> Promotion:
        """Goes back to a past reference. A lane that never had it, because only the other renewed, stays as it is."""
        changes, events = self._promote(name, partial(self._group(name).past_version, number=number), dry_run)
        if not changes:
            raise InputError(
                f"version {number} is not among the past references of {name}; `reference history` lists them"
            )
        return changes, events

    # Pace, memory and stored state

    def limit_windows(self, backlog: float, most: float) -> None:
        """Has each engine evaluate about `most` of the windows in a backlog of so many records, and skip the rest."""
        records = sum(group.first.row for group in self._groups.values())
        for engine in self._engines:
            engine.limit_windows(backlog * engine.row / max(records, 1), most)

    def free_memory(self) -> None:
        """Frees the memory that can be worked out again from the stored rows."""
        for engine in self._engines:
            engine.free_memory()

    def expire(self, now: float, retention: float) -> None:
        """Drops what has been kept for longer than the retention. `now` is the wall clock's."""
        for engine in self._engines:
            engine.expire(now, retention)

    def forget_spare_outcomes(self) -> None:
        """Drops the outcomes that no record waits for. Call it only when the records have stopped."""
        if self._join:
            self._join.forget_spare_outcomes()

    def collect_anew(self) -> None:
        """Drops the rows so far of each first reference, since they lack a column that is now wanted."""
        for engine in self._engines:
            engine.collect_anew()

    def to_record(self) -> PipelineRecord:
        return PipelineRecord(
            groups={
                name: {lane.value: engine.to_record() for lane, engine in group.engines.items()}
                for name, group in self._groups.items()
                if not group.problem
            },
            group_values=self.group_values,
            stages={stage.name: record for stage in self._stages if (record := stage.to_record())},
            skipped=dict(self._skipped),
            refused_groups=dict(self._waiting_list.refused),
            layout=copied(LayoutRecord, self.layout),
        )

    def restore(self, record: PipelineRecord, window_changed: bool = False) -> list[Event]:
        """Takes over a stored state, under settings that may have changed in ways that it survives."""
        self._skipped, self._waiting_list = Counter(record.skipped), WaitingList(record.refused_groups)
        self.layout = copied(Layout, record.layout)
        stages = {stage.name: stage for stage in self._stages}
        for name, own in record.stages.items():
            check_is_known(name, stages, "stage")
            stages[name].restore(own)
        renamed = self.renamed = self.group_names.renamed(record.groups, record.group_values)
        self._group_values = {renamed.get(name, name): value for name, value in record.group_values.items()}
        for name, new_name in renamed.items():
            if self._archive:
                self._archive.rename(name, new_name)
        return self._redacted(
            event
            for name, engines in record.groups.items()
            for lane, engine in self._new_group(renamed.get(name, name)).engines.items()
            for event in engine.restore(engines[lane.value], window_changed)
        )

    def _events_of(self, batches: Iterable[StreamBatch]) -> list[Event]:
        return self._redacted(event for batch in batches for event in self._route(batch))

    def _redacted(self, events: Iterable[Event]) -> list[Event]:
        redacted, known = [], Redaction()
        for event in events:
            own = self.redaction_for(event.monitor)
            known = known if own == known else own  # it remembers its answers
            redacted.append(replace(event, details=known.applied(event.details)))
        return redacted

    @property
    def _engines(self) -> list[Engine]:
        return [engine for group in self._groups.values() for engine in group.engines.values()]

    def _group(self, name: str) -> Group:
        if name not in self._groups:
            raise InputError(f"{name} has a reference for each of its groups; name one, such as {name}/GROUP")
        return self._groups[name]

    def _promote(self, name: str, version_for: Callable[[Engine], ReferenceVersion | None], dry_run: bool) -> Promotion:
        changes, events = self._group(name).promote(version_for, dry_run)
        for join in (self._join, self._responses):
            if join and not dry_run:
                join.start_anew()
        return self.redaction.applied(changes), self._redacted(events)

    def _new_group(self, name: str) -> Group:
        settings = self.settings.model_copy(update={"name": name})
        labels_so_far = self._join.labels_so_far if self._join else None
        self._groups[name] = Group(settings, self._source, self._lanes, self._archive, labels_so_far)
        return self._groups[name]

    def _route(self, batch: StreamBatch) -> Iterator[Event]:
        """Hands each group's rows to its engine, and opens new groups. A group whose input is refused stops alone."""
        lane, is_arriving = next(lane for lane in self._lanes if lane.stream == batch.stream), batch.stream == RECORDS
        for engine in self._engines if batch.back_to is not None else ():
            engine.go_back(batch.back_to)
        for name, value, rows in self._by_group(batch.rows, is_arriving):
            if is_arriving and name and name not in self._groups:
                is_full = len(self._groups) >= self.settings.max_groups
                leaving = self._waiting_list.displaced_by(name, self._groups) if is_full else None
                if is_full and not leaving:
                    self._waiting_list.note(name, len(rows))
                    self._skip("too_many_groups", len(rows), batch.rows)
                    continue
                yield from self._retire(leaving) if leaving else ()
                yield from self._open(name)
            if (group := self._groups.get(name)) and not group.problem:
                self._group_values[name] = value
                try:
                    yield from group.engines[lane].add(rows)
                except InputError as error:
                    if not self.settings.group_by:
                        raise
                    group.problem = str(error)
            elif is_arriving:
                self._skip("group_failed" if group else "no_group", len(rows), batch.rows)

    def _columns_to_keep(self, arrived: Rows) -> Iterator[tuple[Rows, list[str]]]:
        if whole := self._groups.get(self.settings.name):
            return waiting_parts(arrived, whole.first, self.settings)
        groups = self.group_names.split(arrived.stamped(row=np.arange(len(arrived))), self._groups, self._group_values)
        engines = {name: group.first for name, group in self._groups.items()}
        places = [(rows.stamps["row"], engines.get(name)) for name, _, rows in groups]
        return iter([waiting_rows_of_groups(arrived, places, self.settings)])

    def _by_group(self, raw: Rows, is_arriving: bool) -> Iterator[tuple[str, str, Rows]]:
        """Splits rows by group, and first where a refused group asks for a place, so that batching does not matter."""
        if self.settings.group_by:
            raw = raw.stamped(row=np.arange(len(raw)))
        split = partial(self.group_names.split, known=self._groups, values=self._group_values)
        groups = list(split(raw))
        new = [(name, rows) for name, _, rows in groups if is_arriving and name and name not in self._groups]
        if len(self._groups) + len(new) <= self.settings.max_groups:
            yield from split(raw) if new else groups  # a new group is named once those before it are open
            return
        for start, end in pairwise(sorted({0, *self._waiting_list.asking_rows(new), len(raw)})):
            yield from split(raw.take(slice(start, end)))

    def _retire(self, name: str) -> Iterator[Event]:
        for engine in self._groups.pop(name).engines.values():
            self._skipped["out_of_time"] += engine.out_of_time
            yield from engine.resolve_all("its group has gone")
        self._group_values.pop(name, None)

    def _open(self, name: str) -> list[Event]:
        """Starts a group, with its rows of the given reference if there is one."""
        del self._waiting_list.refused[name]
        engines = self._new_group(name).engines.values()
        if self._given_reference is None:
            return []
        given, source = self._given_reference
        if isinstance(given, Rows):
            given = self.group_names.rows_for(name, given)
            if self.settings.group_by and len(given) < MIN_GROUP_REFERENCE_ROWS:
                return []
        return [event for each in engines for event in each.adopt(first_version(given, each.settings, source))]

    def _skip_filtered(self, raw: Rows, is_dropped: Bools) -> None:
        self._skip("filtered", int(is_dropped.sum()), raw)
        if self._join:
            self._join.note_filtered(raw.take(is_dropped))

    def _skip(self, reason: str, count: int, raw: Rows) -> None:
        """Counts skipped records, and refuses a filter on a field that none has, which would skip them all for ever."""
        self._skipped[reason] += count
        if not any(engine.row for engine in self._engines):
            self._names_seen.update(raw.names)
            named = [("where", name) for name in self.settings.where] + [("group_by", self.settings.group_by or "")]
            for setting, name in named if self._skipped.total() >= EARLY_CHECK_ROWS else ():
                if name and name not in self._names_seen:
                    raise no_such_field(setting, name, sorted(self._names_seen), f"the first records of {self._source}")
