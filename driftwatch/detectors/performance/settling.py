"""Settles, from the reference and the config alone, what a served model's output means. The rules are our own."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from driftwatch.compute.arrays import Floats
from driftwatch.detectors.performance.metrics import metric_names
from driftwatch.detectors.performance.predictions import mid_ranks
from driftwatch.detectors.performance.served_model import FULL_SCORES, RANGE_SLACK, ServedModel, numbers_in
from driftwatch.errors import InputError
from driftwatch.table.column_types.inference import holds_lists
from driftwatch.table.column_types.number import holds_fractions, holds_numbers
from driftwatch.table.columns import Numbers
from driftwatch.table.parsing.cells import category_in, number_in, truth_in
from driftwatch.table.prediction_settings import PredictionSettings, Scale
from driftwatch.table.rows import Rows
from driftwatch.trees.classes import MAX_NAMED_CLASSES

#: A score has a scale if this share of its values lie in that range. The others may be sentinels. A rule of thumb.
MIN_SHARE_IN_RANGE = 0.98
#: Whole numbers up to this are grades, not percentages.
MAX_GRADE = 20
#: No logit lies further from 0.
MAX_LOGIT = 50
#: A label has two classes if all further ones have less of the rows than this. A rule of thumb.
MAX_STRAY_SHARE = 0.002
#: The reference shows which class an output goes with if their correlation has this z. A rule of thumb.
MIN_DIRECTION_Z = 3.0
#: Predictions are classes if this share of them are among the label's. A rule of thumb.
MIN_KNOWN_SHARE = 0.5
DEFAULT_THRESHOLDS = {"probability": 0.5, "percent": 50.0, "logit": 0.0}


def settle(settings: PredictionSettings, label: str | None, rows: Rows) -> ServedModel:
    """Works out how to read the predictions from a reference's typed rows, or raises `InputError` to say why not."""
    for setting, name in settings.fields.items():
        if holds_lists(rows.column(name)) or _holds_written_lists(rows, name):
            raise InputError(
                f'{setting}: "{name}" holds lists. If they are class probabilities, name their classes in order: '
                f"`prediction: {{score: {name}, classes: [...]}}`"
            )
        if rows.column(name).missing.all():
            hint = f" It takes {len(settings.classes)} probabilities that add up to 1." if settings.vector else ""
            raise InputError(f'{setting}: "{name}" is empty in the reference.{hint}')
    served = _settled(settings, label, rows)
    if not rows.column(label or "").missing.all():
        _check_metrics(served, rows)
    return served


def scale_of(scores: Floats) -> Scale:
    """Tells a score's scale by its range."""
    scores = scores[~np.isnan(scores)]
    for scale, full in FULL_SCORES.items():
        if np.mean(np.abs(scores / full - 0.5) <= 0.5 + RANGE_SLACK) >= MIN_SHARE_IN_RANGE:
            are_grades = scores.max() <= MAX_GRADE and not (scores % 1).any()
            return "probability" if scale == "probability" else "rank" if are_grades else "percent"
    return "logit" if scores.min() < 0 and np.quantile(np.abs(scores), MIN_SHARE_IN_RANGE) < MAX_LOGIT else "rank"


def _check_metrics(served: ServedModel, rows: Rows) -> None:
    settings = served.settings
    if settings.cost and served.task != "binary":
        raise InputError("prediction.cost: needs two classes. Of more, name the one that matters in `positive`")
    if settings.cost and served.threshold is None and served.decision is None:
        raise InputError("prediction.cost: needs `threshold` or `decision`")
    if settings.metric not in (None, *(known := metric_names(served.read(rows)))):
        if settings.metric == "cost":
            raise InputError("prediction.cost: its field is empty in the reference")
        raise InputError(f"prediction.metric: these predictions have no {settings.metric}, only {', '.join(known)}")


def _settled(settings: PredictionSettings, label: str | None, rows: Rows) -> ServedModel:
    setting, main = next(iter(settings.fields.items()))
    column, labels = rows.column(main), rows.column(label or "")
    is_number = holds_numbers(column)
    has_score = bool(settings.class_fields or (settings.score and settings.decision)) or (
        is_number
        and bool(settings.score)
        and bool(settings.scale or column.distinct_count > 2 or holds_fractions(column))
    )
    counts = {} if isinstance(labels, Numbers) else labels.counts()
    is_quantity = isinstance(labels, Numbers) or (len(counts) > 2 and holds_numbers(labels) and holds_fractions(column))
    if not labels.missing.all() and is_quantity and len(settings.fields) == 1 and not settings.positive:
        if not is_number:
            raise InputError(f'{setting}: "{main}" holds no numbers, and the label "{label}" is a quantity')
        return ServedModel(settings, label, "quantity")

    counts = labels.as_text().counts()
    scale = None
    if has_score:
        fields = list(settings.class_fields.values()) or [main]
        if wrong := [name for name in fields if not holds_numbers(rows.column(name))]:
            raise InputError(f'prediction.score: "{wrong[0]}" holds no numbers')
        scale = settings.scale or scale_of(np.concatenate([numbers_in(rows, name) for name in fields]))
    served = ServedModel(settings, label, "classes", scale=scale, decision=settings.decision if has_score else main)
    if not counts:
        return _without_labels(served, rows)
    common = [name for name, count in counts.items() if count > MAX_STRAY_SHARE * sum(counts.values())]
    if settings.positive or (len(common) <= 2 and len(settings.class_fields) <= 2):
        return _of_two_classes(served, counts, rows)
    if has_score and not (settings.class_fields or settings.decision):
        served = replace(served, scale=None, decision=main)  # numbers that stand for classes
    return _of_many_classes(served, list(counts)[:MAX_NAMED_CLASSES], rows)


def _without_labels(served: ServedModel, rows: Rows) -> ServedModel:
    """Settles as much as it takes to see whether the outputs still follow the inputs."""
    settings = served.settings
    if served.scale and not settings.class_fields:
        return (
            ServedModel(settings, served.label, "quantity")
            if served.scale == "rank"
            else replace(served, task="binary", decision=None)
        )
    names = list(settings.class_fields) or list(rows.categories(str(served.decision)).renamed(category_in).counts())
    return _of_many_classes(served, names[:MAX_NAMED_CLASSES], rows)


def _of_two_classes(served: ServedModel, counts: Mapping[str, int], rows: Rows) -> ServedModel:
    settings, names = served.settings, list(counts)
    if len(names) < 2:
        raise InputError(f'label: "{served.label}" has one class in the reference, so no prediction can be scored')
    if settings.positive:
        if not (positive := _same_class(settings.positive, names)):
            raise InputError(f'prediction.positive: the label "{served.label}" has no class "{settings.positive}"')
    else:
        truthy = [name for name in names[:2] if truth_in(name) == "true"]
        positive = truthy[0] if truthy else names[1]
        if served.scale and not settings.class_fields:
            z = _z_of_correlation(numbers_in(rows, str(settings.score)), served, positive, rows)
            positive = next(name for name in names if name != positive) if z < -MIN_DIRECTION_Z else positive
    negative = next(name for name in names if name != positive)
    labelled = {name: int(name == positive) for name in names}
    served = replace(served, task="binary", classes=(negative, positive), labelled=labelled)
    decided = _scored_classes(settings, labelled)
    if decided and 1 not in decided.values():
        raise InputError("prediction.score: names no field for the positive class")
    if served.decision:
        decided |= _decisions_of_two_classes(served, rows)
    served = replace(served, decided=decided)
    if served.scale == "rank":
        scores = numbers_in(rows, next(iter(settings.fields.values())))
        served = replace(served, standard=(float(np.nanmean(scores)), float(np.nanstd(scores)) or 1.0))
    if served.decision or not served.scale:
        return served
    threshold = DEFAULT_THRESHOLDS.get(served.scale) if settings.threshold is None else settings.threshold
    if served.scale in FULL_SCORES and not 0 <= (threshold or 0) <= FULL_SCORES[served.scale]:
        raise InputError(f"prediction.threshold: must be from 0 to {FULL_SCORES[served.scale]:g}, like the score")
    return replace(served, threshold=threshold)


def _decisions_of_two_classes(served: ServedModel, rows: Rows) -> dict[str, int]:
    """Says which class each decision stands for: by its name, or else by the labels that its rows have."""
    name, labelled = str(served.decision), served.labelled
    column = rows.categories(name).renamed(category_in)
    values = list(column.counts())
    named = {each: labelled[own] for each in values if (own := _same_class(each, labelled))}
    if len(named) < len(values) <= 2:
        z = _z_of_correlation(column.lookup(values[-1].__eq__, False).astype(float), served, served.classes[1], rows)
        if named:
            named = dict.fromkeys(values, 1 - next(iter(named.values()))) | named
        elif abs(z) >= MIN_DIRECTION_Z:
            named = {values[0]: int(z < 0), values[-1]: int(z > 0)}
    if column.lookup(named.__contains__, False).sum() < MIN_KNOWN_SHARE * len(column.present):
        raise _not_classes(served)
    # A class that the reference's model never chose may come later, in any of the usual spellings.
    spellings = (*labelled, "true", "false", "0", "1", "yes", "no")
    return {each: labelled[own] for each in spellings if (own := _same_class(each, labelled))} | named


def _of_many_classes(served: ServedModel, names: list[str], rows: Rows) -> ServedModel:
    settings = served.settings
    if settings.class_fields and not any(_same_class(each, names) for each in settings.class_fields):
        raise InputError(f'prediction.score: none of its classes is one of the label "{served.label}"')
    names += [each for each in settings.class_fields if not _same_class(each, names)]
    labelled = {name: at for at, name in enumerate(names)}
    decided = labelled | _scored_classes(settings, labelled)
    if served.decision:
        column = rows.categories(served.decision).renamed(category_in)
        decided |= {each: labelled[own] for each in list(column.counts())[:1000] if (own := _same_class(each, names))}
        if column.lookup(decided.__contains__, False).sum() < MIN_KNOWN_SHARE * len(column.present):
            raise _not_classes(served)
    return replace(served, classes=tuple(names), labelled=labelled, decided=decided)


def _scored_classes(settings: PredictionSettings, labelled: Mapping[str, int]) -> dict[str, int]:
    found = {each: _same_class(each, labelled) for each in settings.class_fields}
    if unknown := [each for each, own in found.items() if not own]:
        raise InputError(f'prediction.score: the label has no class "{unknown[0]}"')
    return {each: labelled[own] for each, own in found.items()}


def _same_class(name: str, classes: Collection[str]) -> str:
    """Finds a class among the label's, in any letter case or spelling of a truth value. The empty text means none."""
    if name in classes:
        return name
    truth = truth_in(name) if len(classes) <= 2 else ""
    alike = (each for each in classes if each.casefold() == name.casefold() or (truth and truth_in(each) == truth))
    return next(alike, "")


def _z_of_correlation(values: Floats, served: ServedModel, positive: str, rows: Rows) -> float:
    labels = rows.categories(str(served.label))
    known = ~labels.missing & ~np.isnan(values)
    # Ranks, so that a sentinel does not decide.
    ranks, hits = mid_ranks(values[known]), labels.lookup(positive.__eq__, False)[known]
    spread = ranks.std() * hits.std() if known.any() else 0
    return float((ranks - ranks.mean()) @ hits / spread / math.sqrt(len(ranks))) if spread else 0.0


def _holds_written_lists(rows: Rows, name: str) -> bool:
    """Says whether a field holds lists of numbers as a CSV file has them."""
    column = rows.column(name)
    first = "" if isinstance(column, Numbers) else next(iter(column.counts()), "")
    return first.startswith(("[", "{")) and not math.isnan(number_in(first[1:].replace(",", " ").strip().split(" ")[0]))


def _not_classes(served: ServedModel) -> InputError:
    setting = "prediction.decision" if served.settings.decision else "prediction"
    advice = "For one class's score, name that class in `prediction.positive`"
    if served.task == "binary" and served.settings.decision:
        advice = "A decision in other words must have two values, which go with the labels"
    return InputError(
        f'{setting}: the values of "{served.decision}" are not the classes of the label "{served.label}". {advice}'
    )
