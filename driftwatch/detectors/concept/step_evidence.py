"""Turns the residuals of a stream's periods into the evidence that the search for a stepping box adds up."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from driftwatch.compute.arrays import Bools, Floats, Ints
from driftwatch.compute.kernels import kernel
from driftwatch.detectors.history.periods import History
from driftwatch.detectors.history.residuals import RANK, outcomes_of, residuals_of
from driftwatch.regions.step_scan import StepScan
from driftwatch.regions.step_score import EVIDENCE, ROWS, VARIANCE, WEIGHT
from driftwatch.stats.step_test import BASELINE_PERIODS, MIN_PAST_PERIODS, STEP_LENGTHS

#: A storm can hit one airport for three or four days, so these short steps of a box need yet more evidence.
SHORT_BOX_STEP_DISCOUNTS = {2: 0.6, 3: 0.75, 4: 0.9}
#: Small periods have few rows in a box, so a step is also looked for over so many, if they have at most so many rows.
LONG_BOX_STEPS, MAX_LONG_STEP_ROWS = (15, 19), 6000
#: A quantity's residual counts for at most so many standard deviations.
MAX_DEVIATIONS = 4.0
#: A residual is divided by its class's probability plus this. A label that turns where the model is sure says most.
SURPRISE_SMOOTHING = 0.2
#: No model is as sure as it says. So a row's variance has this floor, and this part of it is its own squared residual.
VARIANCE_FLOOR, OWN_VARIANCE = 0.01, 0.1
#: Of a known step, up to so many times its size is taken out of each period. What is beyond that is a further step.
KNOWN_STEP_ALLOWANCE = 1.25


def scans_of(
    history: History, target: str, directions: Iterable[bool] = (True, False)
) -> Iterator[tuple[bool, StepScan]]:
    """Prepares the scans for a rise and for a fall of one class, if the latest period has its residuals."""
    residual, place, timeline = residuals_of(history, target), history.period_of_row, history.timeline()
    longer = [each for each in LONG_BOX_STEPS if history.sizes[-each:].sum() <= MAX_LONG_STEP_ROWS]
    timeline = replace(timeline, lengths=(*STEP_LENGTHS, *longer), discounts=SHORT_BOX_STEP_DISCOUNTS)
    if history.anchor_periods:  # far from the anchor, the known ones would hide any other
        residual = history.outside_box_steps(residual)
    is_labelled = ~np.isnan(residual)
    kept = (is_labelled & ~_repeats(history, residual)).nonzero()[0]
    if not len(kept) or place[kept[-1]] < len(history) - 1 or not list(timeline.splits()):
        return
    scan = partial(StepScan, history.binned, place, kept, timeline)
    if target == RANK:
        is_past = is_labelled & (
            place < (history.anchor_periods or max(len(history) - max(STEP_LENGTHS), MIN_PAST_PERIODS))
        )
        spread = math.sqrt(np.mean(residual[is_past if is_past.any() else is_labelled] ** 2) + 1e-9)
        residual = np.clip(residual, -MAX_DEVIATIONS * spread, MAX_DEVIATIONS * spread)
        residual = _without_known_steps(history, residual, np.full(len(place), 0.5))
        for sign in (1 if rises else -1 for rises in directions):
            values = np.ones((len(place), 4))
            values[:, EVIDENCE], values[:, VARIANCE] = sign * residual, spread**2
            yield sign > 0, scan(sign * residual, values)
        return
    outcome = outcomes_of(history, target)
    plain = outcome - residual
    residual = _without_known_steps(history, residual, plain)
    for rises in directions:
        yield rises, scan(residual if rises else -residual, _evidence_of_turns(outcome, residual, plain, kept, rises))


def _repeats(history: History, residual: Floats) -> Bools:
    """Marks each record that repeats the one before it. A retry or a group's booking is no further evidence."""
    repeats, codes = np.append(False, residual[1:] == residual[:-1]), history.binned.codes
    rows = repeats.nonzero()[0]
    repeats[rows] = (codes.take(rows, axis=0) == codes.take(rows - 1, axis=0)).all(axis=1)
    return repeats


@kernel
def _evidence_of_turns(outcome: Floats, residual: Floats, plain: Floats, kept: Ints, rises: bool) -> Floats:
    """Fills in the `kept` rows' values for a scan, in which labels turn toward a class, or else away from it.

    The `residual` is without the known steps, and `plain` is what the model expected.
    """
    values, room, weighted_room, exposures = np.empty((len(outcome), 4)), 0.0, 0.0, 0.0
    for at in range(len(kept)):
        row = np.uint64(kept[at])
        expected = min(max(outcome[row] - residual[row], 0.0), 1.0)
        variance = (1 - OWN_VARIANCE) * (expected * (1 - expected) + VARIANCE_FLOOR) + OWN_VARIANCE * residual[row] ** 2
        chance, usual = (expected, plain[row]) if rises else (1 - expected, 1 - plain[row])
        weight = 1 / (chance + SURPRISE_SMOOTHING)
        # Rows that a known step has left no room would otherwise cost a box nothing.
        usual = min(chance, usual)
        exposure = (1 - usual) / (usual + SURPRISE_SMOOTHING) + VARIANCE_FLOOR
        values[row, ROWS], values[row, WEIGHT] = 1.0, exposure
        values[row, EVIDENCE], values[row, VARIANCE] = residual[row] * weight, variance * weight**2
        room, weighted_room, exposures = (
            room + (1 - chance),
            weighted_room + weight * (1 - chance),
            exposures + exposure,
        )
    # So scaled, the evidence rises by about the share of the rows that turn.
    scale, per_exposure = (room if rises else -room) / max(weighted_room, 1e-9), len(kept) / exposures
    for at in range(len(kept)):
        row = np.uint64(kept[at])
        values[row, EVIDENCE] *= scale
        values[row, VARIANCE] *= scale**2
        values[row, WEIGHT] *= per_exposure
    return values


def _without_known_steps(history: History, residual: Floats, expected: Floats) -> Floats:
    """Takes out the steps that are known, so that they neither hide a new one nor count as ordinary variation."""
    if history.anchor_periods or not history.box_steps:
        return residual
    place, is_labelled, labelled = history.period_of_row, ~np.isnan(residual), history.means(residual).weights
    for step in history.box_steps:
        inside, start = (
            (history.inside(step.hypothesis) & is_labelled).nonzero()[0],
            max(history.place_of(step.start), 0),
        )
        if not len(inside):
            continue
        series = history.means(residual, inside)
        limit = KNOWN_STEP_ALLOWANCE * step.size
        shown = np.clip(series.levels - np.nan_to_num(series.over(start - BASELINE_PERIODS, start)), -limit, limit)
        shown[: max(start - 1, 0)] = shown[len(history) if step.end is None else history.place_of(step.end) + 1 :] = 0
        shares = series.weights / np.maximum(labelled, 1)
        # Within the box, the rows that had the most room to turn have done so most.
        room = 1 - expected[inside] if shown @ series.weights > 0 else expected[inside]
        within = residual[inside] - shown[place[inside]] * (room / max(room.mean(), VARIANCE_FLOOR))
        # The period's shock took up a part of the step, which the other rows now get back.
        residual = residual + np.repeat(shown * (shares / np.maximum(1 - shares, 0.5)), history.sizes)
        residual[inside] = within
    return residual
