"""Lanes: with late labels, one engine takes records on arrival and another takes them once they have labels."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from enum import StrEnum

from driftwatch.detectors.comparison import ModelReport, Verdict
from driftwatch.detectors.features.figures import LABEL, FeatureDrift, Slice
from driftwatch.detectors.performance.losing_regions import KIND as PERFORMANCE
from driftwatch.detectors.registry import DETECTORS
from driftwatch.monitor.incidents.incident import Incident, IncidentChange
from driftwatch.monitor.stages.base import LABELLED_RECORDS, RECORDS
from driftwatch.monitor.status import LabelStatus, Status
from driftwatch.stats.figures import Metrics


class Lane(StrEnum):
    """The part of a monitor's work that one engine does. Its value is the `lane` of events."""

    ONLY = "only"
    ARRIVAL = "arrival"
    LABELLED = "labelled"

    @property
    def stream(self) -> str:
        """The stream of rows that the engine takes."""
        return LABELLED_RECORDS if self is Lane.LABELLED else RECORDS

    @property
    def kinds(self) -> list[str]:
        """The kinds of drift that this lane's engine reports."""
        is_labelled = self is Lane.LABELLED
        return [
            kind
            for kind, each in DETECTORS.items()
            if self is Lane.ONLY or each.needs_labels == is_labelled or each.needs_predictions
        ]

    def reports(self, incident: Incident, label: str | None) -> bool:
        """Says whether this lane reports an incident: by its kind, or because it is about the label's own column."""
        return incident.kind in self.kinds or any(each.columns == [label] for each in incident.hypotheses)

    def announced(
        self, changes: Iterable[IncidentChange], before: Iterable[Incident], label: str | None
    ) -> Iterator[IncidentChange]:
        """Picks the changes to announce. For the outside, an incident opens or resolves as it gains or loses the label.

        The incidents `before` are those that have been announced as open.
        """
        known = {each.id: each for each in before}
        for change, incident, more in changes:
            if change == "incident_resolved":
                yield from [(change, incident, more)] if known.pop(incident.id, None) else ()
            elif self.reports(incident, label):
                yield "incident_updated" if incident.id in known else "incident_opened", incident, more
                known[incident.id] = incident
            elif incident.id in known:
                yield "incident_resolved", known.pop(incident.id), {}


def combined(arrival: Status, labelled: Status, labels: LabelStatus) -> Status:
    """Makes one status of the two lanes', with each kind of drift from the lane that judges it."""
    latest, later = arrival.latest, labelled.latest if labelled.reference and not labels.trouble else None
    kinds = set(Lane.LABELLED.kinds) - set(Lane.ARRIVAL.kinds)
    if latest and later:
        estimated, realised = (each.drift[PERFORMANCE] for each in (latest, later))
        # A fault in the label's own column shows only in the labelled lane, whatever its kind.
        from_later = {*kinds, *(incident.kind for incident in labelled.incidents)} - {PERFORMANCE}
        if realised.judged and not estimated.detected:
            kinds, from_later = {*kinds, PERFORMANCE}, {*from_later, PERFORMANCE}
        latest = replace(
            later,
            rows=latest.rows,
            drift={kind: (later if kind in from_later else latest).drift[kind] for kind in latest.drift},
            findings=(*(each for each in later.findings if each.kind in kinds), *latest.findings),
            ordinary=(*(each for each in later.ordinary if each.kind in kinds), *latest.ordinary),
            features=_combined_features(latest.features, later.features),
            slices=tuple(_combined_slice(each, later.slices) for each in latest.slices),
            model=latest.model
            and later.model
            and _combined_model(latest.model, later.model, PERFORMANCE in kinds and realised.detected),
        )
    elif latest and labels.trouble:
        latest = replace(latest, drift={**latest.drift, **dict.fromkeys(kinds, Verdict(reason=labels.trouble[1]))})
    return replace(
        arrival,
        evaluations=arrival.evaluations + labelled.evaluations,
        latest=latest,
        windows={**arrival.windows, **labelled.windows},
        reference_has_aged=arrival.reference_has_aged or labelled.reference_has_aged,
        incidents=(*labelled.incidents, *arrival.incidents),
        labels=replace(labels, reference=labelled.reference, time=labelled.time),
    )


def _combined_model(arrival: ModelReport, labelled: ModelReport, rests_on_labels: bool) -> ModelReport:
    """Gives the latest estimates beside the latest realised figures."""
    estimated, realised = arrival.performance, labelled.performance
    if estimated and realised and estimated.metrics:
        metrics = _with_realised(estimated.metrics, realised.metrics)
        why = realised if rests_on_labels else estimated
        realised = replace(estimated, metrics=metrics, change=why.change, worse=why.worse)
    return replace(labelled, predictions=arrival.predictions, performance=realised or estimated)


def _with_realised(estimated: Metrics, realised: Metrics) -> Metrics:
    return {
        name: replace(own, current=realised[name].current) if name in realised else own
        for name, own in estimated.items()
    }


def _combined_features(arrival: Sequence[FeatureDrift], labelled: Sequence[FeatureDrift]) -> tuple[FeatureDrift, ...]:
    return tuple(sorted([*arrival, *(each for each in labelled if each.role == LABEL)], key=lambda each: each.rank))


def _combined_slice(arrival: Slice, labelled: Sequence[Slice]) -> Slice:
    """Gives a slice of the latest records the outcomes of the latest that have their labels."""
    later = next((each for each in labelled if each.box == arrival.box), None)
    if later is None:
        return arrival
    metrics = _with_realised(arrival.metrics, later.metrics or {}) if arrival.metrics else later.metrics
    return replace(later, rows=arrival.rows, share=arrival.share, features=arrival.features, metrics=metrics)
