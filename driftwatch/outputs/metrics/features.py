"""The bounded series of a window's features and slices. They are chosen so that few come and go between windows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import attrgetter

from driftwatch.detectors.features.figures import FEATURE, FeatureDrift, Slice, largest_slices
from driftwatch.monitor.redaction import Redaction
from driftwatch.outputs.metrics.families import MAX_LABEL_LENGTH, Sample
from driftwatch.outputs.text.features import class_shares, outcome_class, slice_name
from driftwatch.outputs.text.results import Json

#: A monitor exports so many features, and so many slices. Rules of thumb.
MAX_EXPORTED_FEATURES, MAX_EXPORTED_SLICES = 20, 20
#: Of those places, the label and the prediction's columns keep so many.
MAX_RESERVED_PLACES = 4

_FAMILIES = {
    "feature_drift": "distance",
    "feature_ordinary_drift": "ordinary",
    "feature_drifted": "drifted",
    "feature_psi": "psi",
    "feature_harm": "harm",
}


def feature_samples(features: Sequence[FeatureDrift], redaction: Redaction) -> Iterator[Sample]:
    """Gives the series of the label, the prediction and the drifted features, and of others as far as there is room.

    Those others are the first by name: by rank, noise would pick new ones in each window.
    """
    if not features:
        return
    yield "drifted_features", (), sum(each.drifted and each.role == FEATURE for each in features)
    by_name = sorted(features, key=attrgetter("name"))
    reserved = sorted((each for each in by_name if each.role != FEATURE), key=attrgetter("role"))[:MAX_RESERVED_PLACES]
    candidates = {each.name: each for each in (*reserved, *(each for each in features if each.drifted), *by_name)}
    chosen = [replace(each, bins=()).to_dict() for each in list(candidates.values())[:MAX_EXPORTED_FEATURES]]
    shown = redaction.applied({"features": chosen})["features"]
    for name, own in _distinct([(each["name"], each) for each in shown]):
        yield from ((family, (name,), own[key]) for family, key in _FAMILIES.items())
        yield "feature_missing_share", (name,), own["missing"]["current"]


def slice_samples(
    slices: Sequence[Slice], metric: str | None, positive: str | None, redaction: Redaction
) -> Iterator[Sample]:
    """Gives the series of the slices that are largest in the reference. The columns take turns."""
    chosen = largest_slices(slices, MAX_EXPORTED_SLICES, lambda each: (each.column, each.share.reference))
    shown = redaction.applied([replace(each, features=()).to_dict() for each in chosen])
    outcome = outcome_class(shown, positive and redaction.class_name(positive))
    for name, own in _distinct([(slice_name(each), each) for each in shown]):
        yield from _sides("slice_share", (name,), own["share"])
        yield "slice_changed_share", (name,), own["changed_share"]
        if "mean" in own:
            yield from _sides("slice_label_mean", (name,), own["mean"])
        elif outcome and own["classes"]:
            yield from _sides("slice_class_share", (name, outcome), class_shares(own, outcome))
        if metric and (figures := own.get("metrics", {}).get(metric)):
            values = {side: figures[side] for side in ("reference", "current")}
            values["estimated"] = (figures["estimated"] or {}).get("value")
            yield from _sides("slice_model_metric", (name, metric), values)


def _sides(family: str, labels: tuple[str, ...], values: Json) -> Iterator[Sample]:
    return ((family, (*labels, sample), value) for sample, value in values.items())


def _distinct(named: Sequence[tuple[str, Json]]) -> Iterator[tuple[str, Json]]:
    """Leaves out what its label cannot tell apart, as when values are hidden. One series would mix them up."""
    counts = Counter(name[:MAX_LABEL_LENGTH] for name, _ in named)
    return ((name, own) for name, own in named if counts[name[:MAX_LABEL_LENGTH]] == 1)
