"""Evaluates each window against a finished reference, and keeps the incidents that come of it."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec
import numpy as np

from driftwatch.detectors.comparison import Band, Comparison, ModelReport, Verdict
from driftwatch.detectors.concept.detector import ConceptDetector
from driftwatch.detectors.evaluation import evaluate, has_a_varying_column
from driftwatch.detectors.features.distances import Habit, Habits
from driftwatch.detectors.features.slices import with_verdicts
from driftwatch.detectors.features.table import first_habits
from driftwatch.detectors.history.periods import History
from driftwatch.detectors.performance.error_rate import errors_of, model_report
from driftwatch.detectors.quality.detector import QualityDetector
from driftwatch.detectors.reference import Reference
from driftwatch.detectors.registry import DETECTORS
from driftwatch.detectors.sensitivity import SENSITIVITIES
from driftwatch.monitor.incidents.creep import CreepWatch
from driftwatch.monitor.incidents.incident import Incident, IncidentChange
from driftwatch.monitor.incidents.recurrence import PastConcept, with_past_concepts
from driftwatch.monitor.incidents.rule_updates import MIN_SAME_RULE_OVERLAP
from driftwatch.monitor.incidents.step_tracker import StepTracker
from driftwatch.monitor.incidents.step_verdicts import with_step_verdicts
from driftwatch.monitor.incidents.tracker import IncidentTracker
from driftwatch.monitor.incidents.window_evaluation import WindowEvaluation
from driftwatch.monitor.ordinary_band import MAX_QUIET_WINDOWS, WINDOWS_BEFORE_AN_INCIDENT, ordinary_band, shortfall_of
from driftwatch.monitor.reference.aging import OLD_AGE, aged_by, with_ordinary, without_ordinary_findings
from driftwatch.monitor.reference.date_parts import same_hours, without_date_parts
from driftwatch.monitor.reference.model_baseline import GATHERING, ModelBaseline, version_in
from driftwatch.monitor.reference.versions import ReferenceVersion
from driftwatch.monitor.search_schedule import postponed_searches
from driftwatch.monitor.serialization import band_from_record, band_to_record, check_is_known
from driftwatch.monitor.settings import EngineSettings
from driftwatch.monitor.windows.periods import OpenPeriod, hops_of
from driftwatch.monitor.windows.reservoir import at_matched_rates
from driftwatch.monitor.windows.seasonality import Seasonality
from driftwatch.monitor.windows.sizing import WHOLE_DAY, WindowSpec
from driftwatch.overlay.affinity import Affinities
from driftwatch.regions.findings import Finding
from driftwatch.rules.tree_schema import TreeSchema
from driftwatch.stats.by_sample import BySample
from driftwatch.stats.null_models.block_permutation import BlockPermutation
from driftwatch.stats.null_models.seasonal_permutation import SeasonalPermutation
from driftwatch.stats.statistic import MIN_SAMPLE_ROWS
from driftwatch.store.records import AffinitiesRecord, EvaluatorRecord, ModelBaselineRecord, PairRecord, copied
from driftwatch.table.chunk import Chunk
from driftwatch.table.parsing.durations import DAY, duration_text
from driftwatch.table.rows import Rows, Stamps

#: The no-drift band of the affinities is averaged over so many quiet windows, and then cached. A rule of thumb.
BAND_WINDOWS = 4
#: A cached band serves samples that are up to so many times larger or smaller. A rule of thumb.
MAX_BAND_SIZE_RATIO = 1.25
#: What is ordinary for a column follows about so many lengths of the window. A rule of thumb.
HABIT_WINDOWS = 14


class Evaluator:
    """Holds one version of the reference, with the stream's past, the incident trackers and the affinities' band."""

    def __init__(self, settings: EngineSettings, version: ReferenceVersion, spec: WindowSpec) -> None:
        """Starts without incidents. If windows go by time, each is compared with the same hours of the reference."""
        self.version, self._settings, self._spec = version, settings, spec
        by_time = spec.by_time or bool(settings.reference.span)
        self.seasonality = Seasonality.within(version.start, version.end, settings.timezone) if by_time else None
        self._sensitivity = SENSITIVITIES[settings.sensitivity]
        self._learnt: Reference | None = Reference.learn(version.schema, version.chunk.load(), learner=settings.learner)
        self._with_rows = self._learnt.factory()
        self._trackers = {
            kind: IncidentTracker(_id_prefix(settings, kind), kind, self._sensitivity) for kind in DETECTORS
        }
        self.has_a_varying_feature = has_a_varying_column(self._learnt.rows, version.schema.features)
        self._detector_states: dict[str, msgspec.Struct] = {}
        self._bands: list[tuple[BySample, Band]] = []
        self._shortfalls: list[Affinities] = []
        self._habits: dict[str, Habit] = {}
        self._baseline = ModelBaseline()
        self._first_window: Reference | None = None
        self._age = 0
        period = OpenPeriod(DAY if self.seasonality or spec.holds_a_day else 0)
        self.steps = StepTracker(settings.name, self._sensitivity, History(version.schema), period)

    @property
    def reference(self) -> Reference:
        """The reference as the detectors use it. It is rebuilt from its rows after `free_memory`."""
        self._learnt = self._learnt or self._with_rows(self.version.chunk.load())
        if not self._learnt.has_predictions and self._has_a_baseline:
            own, lent = self._baseline.rows, self._baseline.lent_to(self._learnt.rows, self.version.schema)
            self._learnt = self._learnt.with_predictions(lent, own)
        return self._learnt

    @property
    def model_reference(self) -> Reference | None:
        """What the served model is held against: the reference or, if that has no predictions, the first window."""
        reference = self.reference
        if reference.has_borrowed_predictions:
            self._first_window = self._first_window or reference.with_predictions(*[self._baseline.rows] * 2)
            return self._first_window
        return reference if reference.has_predictions else None

    def after_the_model_reference(self, rows: Rows) -> Rows:
        """Leaves out of a window the rows that the model is held against."""
        if not self.reference.has_borrowed_predictions:
            return rows
        return rows.take(rows.stamps["row"] > self._baseline.rows.stamps["row"].max())

    @property
    def open_incidents(self) -> tuple[Incident, ...]:
        return (*(incident for tracker in self._trackers.values() for incident in tracker.open), *self.steps.open)

    @property
    def newest_concept_incident(self) -> Incident | None:
        concepts = (each for each in self.open_incidents if each.kind == ConceptDetector.kind)
        return max(concepts, key=lambda incident: incident.row, default=None)

    @property
    def has_aged(self) -> bool:
        """Whether the stream has long been at an ordinary distance from the reference, which is then out of date."""
        return self._age >= OLD_AGE

    @property
    def has_candidates(self) -> bool:
        return any(tracker.candidates for tracker in self._trackers.values())

    @property
    def would_spoil_a_reference(self) -> bool:
        """Whether the latest rows show a change that must not become the norm, such as a broken column."""
        candidates = (each for tracker in self._trackers.values() for each in tracker.candidates)
        findings = (each for incident in self.open_incidents for each in incident.findings)
        hypotheses = [*(each.hypothesis for each in candidates), *(each.hypothesis for each in findings)]
        return any(DETECTORS[each.kind].spoils_a_reference(each) for each in hypotheses)

    def describe(self) -> dict[str, Any]:
        """Describes the reference and its window, as the event `reference_ready` does."""
        reference = self.reference
        return {
            **self.version.to_dict(),
            "window": self._spec.to_dict(),
            "cycle": duration_text(self.seasonality.period) if self.seasonality else None,
            "give_aways": list(reference.give_aways),
            "classes": list(reference.classes_of(reference.rows).in_use().names),
        }

    def free_memory(self) -> None:
        """Frees the reference's rows, and all that can be worked out from them again."""
        self._learnt = self._first_window = None
        self.steps.history.free_memory()

    def start_history(self, previous: "Evaluator | None") -> None:
        """Starts the stream's past, for a reference that was collected from its latest rows.

        The past under the `previous` reference goes on, unless it ends in a step, which now becomes the norm.
        """
        is_calm = previous and not previous.steps.history.lasting_steps
        if previous and is_calm and previous.version.schema.feature_types == self.version.schema.feature_types:
            self.steps.restore(previous.steps.to_record(), set())
        else:
            for hop, end in hops_of(self.version.chunk.load(), self._spec):
                self.remember(hop, end)
            self.steps.history.earliest_start = self.steps.history.next_number - 1
        self.steps.creep = CreepWatch(self.steps.history.next_number)

    def remember(self, hop: Rows, end: float) -> None:
        """Adds a hop to the stream's past, whether its window is evaluated or not."""
        if not isinstance(self.version.schema, TreeSchema):  # its only column is the tree's leaf
            self.steps.add(hop, end)

    def past_stamps(self) -> list[Stamps]:
        return [each.chunk.load().stamps for each in self.steps.history.periods]

    def expire(self, now: float, retention: float) -> None:
        self.steps.expire(now, retention)

    def without_date_parts(self, rows: Rows, start: float, end: float) -> "Evaluator | None":
        """Gives a copy without the features that the first window shows to be parts of the date, if there are any."""
        version = without_date_parts(self.version, self._settings, rows, self.matched_rows(rows, start, end))
        if version is None:
            return None
        other = Evaluator(self._settings, version, self._spec)
        other.restore(self.to_record(), self.version.schema.features.keys() - version.schema.features.keys())
        return other

    def for_whole_days(self) -> "Evaluator":
        """Gives a copy for windows of a day. It lacks the past, whose periods were hours, and its incidents."""
        other = Evaluator(self._settings, self.version, WHOLE_DAY)
        other.restore(msgspec.structs.replace(self.to_record(), steps=None, shortfalls=[], habits={}, age=0), set())
        return other

    def evaluate(
        self,
        rows: Rows,
        start: float,
        end: float,
        row: int,
        time: float | None,
        past: list[PastConcept],
        latest: Comparison | None,
    ) -> tuple[Comparison, list[IncidentChange]]:
        """Evaluates the window from the time `start` to `end`, which are NaN without times. It may add to `past`.

        If the `latest` window's comparison is given, this one need not be searched; see `search_schedule`.
        """
        whole, schema = self.reference, self.version.schema
        if schema.prediction and (whole.has_borrowed_predictions or not whole.has_predictions):
            is_full = not self._spec.by_time or end - start >= self._spec.length
            if self._baseline.takes(rows, schema, is_full):
                self._learnt = self._first_window = None
        if whole.has_borrowed_predictions:
            rows = self._baseline.typed(rows, schema)
        season = None if math.isnan(start) else self.seasonality
        matched, rows = at_matched_rates(self.matched_rows(rows, start, end), rows.only(schema.names), schema.label)
        reference = whole if matched is whole.rows else whole.latest_part(matched)
        postponed = postponed_searches(latest, rows, self.steps, self._trackers) if latest else {}
        evaluation = evaluate(
            reference,
            rows,
            self._sensitivity,
            seed=row,
            null_model=SeasonalPermutation(partial(season.phase, start=start)) if season else BlockPermutation(),
            states=self._detector_states,
            habits=(habits := self._habits or first_habits(whole, max(len(rows), 1))),
            band=self._band(matched, rows),
            band_is_kept=True,
            model_is_watched=True,
            postponed=postponed,
        )
        comparison = evaluation.comparison
        self._detector_states |= evaluation.states
        if comparison.band and not comparison.detected and len(self._bands) < BAND_WINDOWS:
            self._bands.append((comparison.rows, comparison.band))
        if schema.prediction and not comparison.model:
            evaluation = replace(evaluation, comparison=replace(comparison, model=self._model_report(rows)))
        history, is_open = self.steps.history, partial(self._is_open, rows=evaluation.pooled.rows)
        evaluation = without_ordinary_findings(
            evaluation,
            self.steps.creep.anchor(whole, history),
            history,
            is_open,
            season.period if season else None,
        )
        ends_a_period = self.steps.has_new_period

        window = WindowEvaluation(
            evaluation,
            reference,
            Chunk(rows),
            row,
            time,
            shares_reference=not season or end - start > season.period / 2,
            model_version=version_in(rows, schema.model_version),
            expected=self.expected(start, end),
            is_covered=partial(self.steps.covers, rows=evaluation.pooled.rows),
        )
        open_kinds = {incident.kind for incident in self.open_incidents}
        is_part_of_a_day = self.is_part_of_a_day(start, end)  # a broken column is broken at any hour
        changes = [
            change
            for kind, tracker in self._trackers.items()
            if kind == QualityDetector.kind or not is_part_of_a_day
            for change in tracker.step(window, not open_kinds.isdisjoint(DETECTORS[kind].possible_causes))
        ]
        expected = self.expected(float(np.fmin(start, self.steps.recent_since)), end)
        changes += self.steps.step(replace(window, expected=expected), whole, self._trackers.values())
        changes = list(map(self._with_back_to, changes))
        if {each.kind for each in self.open_incidents} - open_kinds and open_kinds <= {"covariate"}:
            del self._shortfalls[-WINDOWS_BEFORE_AN_INCIDENT:]
        comparison = self._with_ordinary_band(
            with_step_verdicts(
                window, self.steps, whole, [each for own in self._trackers.values() for each in own.open]
            )
        )
        reported = [each for incident in self.open_incidents for each in incident.hypotheses]
        if latest:
            carried = (each for each in latest.ordinary if each.kind in postponed)
            comparison = replace(comparison, ordinary=(*carried, *comparison.ordinary))
        comparison = with_ordinary(comparison, self.steps.creep.ordinary, reported, evaluation.pooled.rows)
        comparison = with_verdicts(comparison, evaluation.pooled)
        if not self._spec.by_time or end - start >= self._spec.length:
            self._learn_habits(habits, comparison, evaluation.moves)
        self._age = aged_by(self._age, comparison) if ends_a_period else self._age
        return comparison, self._with_past_concepts(changes, window, past)

    def is_part_of_a_day(self, start: float, end: float) -> bool:
        """Says whether a window of a day has only some hours so far, which are no match for a table of all hours."""
        return self._spec.holds_a_day and not self.seasonality and end - start < DAY

    def to_record(self) -> EvaluatorRecord:
        return EvaluatorRecord(
            version=self.version.to_record(),
            bands=[(copied(PairRecord, sizes), band_to_record(band)) for sizes, band in self._bands],
            baseline=copied(ModelBaselineRecord, self._baseline),
            trackers={kind: each.to_record() for kind, each in self._trackers.items() if each.open or each.candidates},
            detector_states=dict(self._detector_states),
            steps=self.steps.to_record(),
            shortfalls=[AffinitiesRecord(*each) for each in self._shortfalls],
            habits={name: (own.mean, own.variance) for name, own in self._habits.items()},
            age=self._age,
        )

    def restore(self, record: EvaluatorRecord, dropped: set[str]) -> list[Incident]:
        """Takes over a stored state. Gives the incidents that were only about `dropped` columns, and so have ended."""
        for kind in (*record.trackers, *record.detector_states):
            check_is_known(kind, DETECTORS, "kind of drift")
        self._bands = [(copied(BySample, sizes), band_from_record(band)) for sizes, band in record.bands]
        self._baseline = copied(ModelBaseline, record.baseline)
        self._detector_states = {
            kind: msgspec.convert(state, DETECTORS[kind].State) for kind, state in record.detector_states.items()
        }
        self._shortfalls = [copied(Affinities, each) for each in record.shortfalls]
        self._habits = {name: Habit(*own) for name, own in record.habits.items() if name not in dropped}
        self._age = record.age
        ended = self.steps.restore(record.steps, dropped) if record.steps else []
        for kind, own in record.trackers.items():
            ended += self._trackers[kind].restore(own, self.version.schema, dropped)
        return ended

    @property
    def _has_a_baseline(self) -> bool:
        return bool(self.version.schema.prediction) and self._baseline.has_predictions(self.version.schema)

    def _model_report(self, window: Rows) -> ModelReport:
        """Compares the model's errors and predictions with those of its first window."""
        first, later = self.model_reference, self.after_the_model_reference(window)
        if not first or len(later) < MIN_SAMPLE_ROWS:
            return ModelReport(BySample(None, None), Verdict(reason=GATHERING), None)
        before, later = at_matched_rates(first.rows, later.stamped(extra=False, weight=1), first.schema.label)
        pooled = first.part(before).pooled_with(later)
        return model_report(
            pooled, first.served, errors_of(pooled.rows, first.served), BlockPermutation(), self._sensitivity
        )

    def matched_rows(self, window: Rows, start: float, end: float) -> Rows:
        """Gives the reference's rows that a window between two times is compared with."""
        rows, season = self.reference.rows, None if math.isnan(start) else self.seasonality
        return season.same_phase_rows(rows, start, end) if season else same_hours(rows, window, self.version.schema)

    def expected(self, start: float, end: float) -> dict[str, str]:
        """Gives the kinds of change that are expected between two times, each with its reason."""
        periods = (period for period in self._settings.expected if period.meets(start, end))
        return {kind: period.reason for period in periods for kind in period.kinds}

    def _with_ordinary_band(self, comparison: Comparison) -> Comparison:
        """Gives a window the band that is ordinary for this stream, and learns from it if it is quiet."""
        if comparison.band is None:
            return comparison
        band = ordinary_band(comparison.band, self._shortfalls)
        if shortfall := shortfall_of(comparison, {each.kind for each in self.open_incidents}):
            self._shortfalls = [*self._shortfalls, shortfall][-MAX_QUIET_WINDOWS:]
        return replace(comparison, band=band)

    def _learn_habits(self, habits: Habits, comparison: Comparison, moves: Mapping[str, float]) -> None:
        """Notes how far the columns that have not drifted are from the reference."""
        weight = min(self._spec.hop / self._spec.length, 1) / HABIT_WINDOWS
        self._habits = dict(habits)
        for each in comparison.features:
            if not each.drifted:
                self._habits[each.name] = habits.get(each.name, Habit()).after(moves[each.name], weight)

    def _is_open(self, finding: Finding, rows: Rows) -> bool:
        """Says whether an incident that was found against the reference is open in the place of a finding."""
        own = (each for incident in self._trackers[finding.kind].open for each in incident.hypotheses)
        return any(
            DETECTORS[finding.kind].overlap(finding.hypothesis, each, rows)[1] >= MIN_SAME_RULE_OVERLAP for each in own
        )

    def _with_past_concepts(
        self, changes: list[IncidentChange], window: WindowEvaluation, past: list[PastConcept]
    ) -> list[IncidentChange]:
        tracker = self._trackers[ConceptDetector.kind]
        filled = tracker.open[-1].id if tracker.open and tracker.settled is window.chunk else None
        changes = with_past_concepts(changes, tracker.open, filled, window, past)
        filled = self.steps.end_window(window, ConceptDetector.kind)
        return with_past_concepts(changes, self.steps.open, filled, window, past)

    def _with_back_to(self, change: IncidentChange) -> IncidentChange:
        """Adds `back_to` to the event when the last concept incident resolves without a successor."""
        what, incident, more = change
        is_concept_over = incident.kind == ConceptDetector.kind and not self.newest_concept_incident
        if what == "incident_resolved" and is_concept_over and not more:
            return what, incident, {"back_to": f"reference {self.version.number}"}
        return change

    def _band(self, reference: Rows, current: Rows) -> Band | None:
        """Gives the cached band for samples of these sizes, or None if too few quiet windows have had such sizes."""
        sizes = BySample(*(int((~rows.stamps["extra"]).sum()) for rows in (reference, current)))
        self._bands = [(known, band) for known, band in self._bands if _have_similar_sizes(known, sizes)]
        if len(self._bands) < BAND_WINDOWS:
            return None
        expected, floor = np.mean([(band.expected, band.floor) for _, band in self._bands], axis=0).tolist()
        return Band(Affinities(*expected), Affinities(*floor))


def _have_similar_sizes(first: BySample, second: BySample) -> bool:
    pairs = (first.reference, second.reference), (first.current, second.current)
    return all(max(pair) <= MAX_BAND_SIZE_RATIO * min(pair) for pair in pairs)


def _id_prefix(settings: EngineSettings, kind: str) -> str:
    """Keeps apart the ids of two lanes, which may see one broken column in the same rows."""
    is_other_lanes = settings.outcomes and settings.label and not DETECTORS[kind].needs_labels
    return f"{settings.name} labels" if is_other_lanes else settings.name
