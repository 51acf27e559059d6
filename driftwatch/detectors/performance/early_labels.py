"""Learns from the labels that are in, and from the silence of the others, how the concept has moved.

The labels that are in mislead by themselves, since one class may come sooner. So a row is labelled as one class, as the
other, or not yet, by each class's own delays: the censored likelihood of Chapelle (2014), "Modeling delayed feedback in
display advertising". Priors of several widths, for the concept and for the pace of the labels, are averaged by their
evidence (Laplace's approximation). Those widths are this project's own.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from driftwatch.compute.arrays import Floats, Ints
from driftwatch.detectors.performance.predictions import expit

#: How far the concept may have moved, in log-odds for each term of the basis, and how likely that is beforehand.
CONCEPT_PRIORS = ((0.04, 0.6), (0.3, 0.3), (1.5, 0.1))
#: The same for the logarithm of the rate at which each class's labels come.
PACE_PRIORS = ((0.03, 0.9), (0.5, 0.1))
#: A class's delays are kept as so many quantiles.
DELAY_QUANTILES = 100
#: No label is ever certain to have come, or not to have.
MIN_CHANCE = 1e-6
MAX_STEPS, TOLERANCE = 15, 0.05
#: A fit with less of the weight than this is dropped.
MIN_FIT_WEIGHT = 0.005


@dataclass(frozen=True)
class Delays:
    """How long each class's labels take. One that was given by default has a delay that no age reaches."""

    quantiles: tuple[tuple[float, ...], ...]  # for each class
    shares: tuple[float, ...]  # of the classes
    coverage: float  # the share of the rows that get a label at all

    @classmethod
    def of(cls, labels: Floats, waits: Floats, weights: Floats, width: int) -> Delays | None:
        """Learns from rows whose wait is over, or gives None if none says how long its label took."""
        known = ~np.isnan(labels) & ~np.isnan(waits)
        if not known.any():
            return None
        levels = (np.arange(DELAY_QUANTILES) + 0.5) / DELAY_QUANTILES
        groups = (np.sort(waits[own if (own := known & (labels == each)).any() else known]) for each in range(width))
        shares = np.bincount(labels[known].astype(np.int64), weights[known], width) / weights[known].sum()
        return cls(
            tuple(tuple(own[(levels * len(own)).astype(int)].tolist()) for own in groups),
            tuple(shares.tolist()),
            float(np.average(~np.isnan(labels), weights=weights)),
        )

    def silences(self, ages: Floats, target_class: Ints) -> Floats:
        """Gives the chance that a row of each age has no label: if it is not of its `target_class`, and if it is."""
        arrived = np.column_stack([np.searchsorted(own, ages, "right") / len(own) for own in self.quantiles])
        own, share = arrived[np.arange(len(ages)), target_class], np.take(self.shares, target_class)
        others = (arrived @ self.shares - share * own) / (1 - share).clip(1e-9)
        # The quantiles say nothing of the first and the last half of a step.
        return np.asarray(1 - self.coverage * np.column_stack([others, own])).clip(0.5 / DELAY_QUANTILES, 1)


@dataclass(frozen=True)
class Waiting:
    """Rows of which some have their label."""

    links: Floats  # the log-odds of each row's target, if the concept holds
    basis: Floats  # rows x terms by which those may have moved
    target: Floats  # 0, 1 or NaN
    silences: Floats  # rows x 2: the chance of no label yet, for each value of the target

    def followed_by(self, other: Waiting) -> Waiting:
        return Waiting(*(np.concatenate(pair) for pair in zip(vars(self).values(), vars(other).values(), strict=True)))

    def take(self, rows: slice | Ints) -> Waiting:
        return Waiting(*(own[rows] for own in vars(self).values()))

    @property
    def information(self) -> Floats:
        """For each row, about the part of a label that its state is worth."""
        return np.asarray(1 - self.silences.min(axis=1))


@dataclass(frozen=True)
class Recalibration:
    """One fit: the moves of the basis' terms and then of the two paces, with their covariance."""

    weight: float
    concept_holds: bool  # whether it is under the narrowest prior
    moves: Floats
    covariance: Floats

    def chances(self, rows: Waiting) -> tuple[Floats, Floats]:
        """Gives each row's chance of its target if it has no label yet, and the slope of its log-odds in each move."""
        hazards = np.log(rows.silences) * np.exp(self.moves[-2:])
        links = rows.links + rows.basis @ self.moves[:-2] + hazards[:, 1] - hazards[:, 0]
        return expit(links), np.column_stack([rows.basis, -hazards[:, 0], hazards[:, 1]])


def recalibrations(rows: Waiting, may_hold: bool = True, knows_pace: bool = False) -> list[Recalibration]:
    """Fits the rows under each prior. Unless the concept `may_hold`, the narrowest is left out."""
    fits, terms, start = [], rows.basis.shape[1], np.zeros(rows.basis.shape[1] + 2)
    for pace, pace_chance in PACE_PRIORS[: 1 if knows_pace else None]:
        for concept, chance in CONCEPT_PRIORS[not may_hold :]:
            evidence, start, covariance = _fit(rows, np.array([concept] * terms + [pace] * 2), start)
            fits.append((evidence + np.log(chance * pace_chance), concept == CONCEPT_PRIORS[0][0], start, covariance))
    weights = np.exp([fit[0] - max(each[0] for each in fits) for fit in fits])
    kept = weights >= MIN_FIT_WEIGHT * weights.sum()
    return [
        Recalibration(float(weight / weights[kept].sum()), *fit[1:])
        for fit, weight, is_kept in zip(fits, weights, kept, strict=True)
        if is_kept
    ]


def _fit(rows: Waiting, spreads: Floats, moves: Floats) -> tuple[float, Floats, Floats]:
    """Finds the likeliest moves by Fisher scoring. Gives the log of the evidence, the moves and their covariance."""
    state = np.nan_to_num(rows.target, nan=2).astype(np.int64)
    is_in, logs = np.equal.outer(np.arange(3), state), np.log(rows.silences.T)
    best, step = (-np.inf, moves, np.diag(spreads**2)), np.zeros(len(moves))
    for _ in range(MAX_STEPS):
        one = expit(rows.links + rows.basis @ moves[:-2])
        hazards = logs * np.exp(moves[-2:, None])
        silent, classes = np.exp(hazards), np.array([1 - one, one])
        chances = np.vstack([classes * (1 - silent), (classes * silent).sum(axis=0)]).clip(MIN_CHANCE)
        fit = np.log(chances[is_in]).sum() - ((moves / spreads) ** 2).sum() / 2
        if fit < best[0]:  # too long a step
            moves, step = moves - step / 2, step / 2
            continue
        # The slopes of each state's chance: in the link, and in each pace.
        by_link = one * (1 - one) * np.array([silent[0] - 1, 1 - silent[1], silent[1] - silent[0]])
        by_pace, inverse = -classes * silent * hazards, 1 / chances
        observed = is_in * inverse
        slope = np.append(
            (by_link * observed).sum(axis=0) @ rows.basis, (by_pace * (observed[:2] - observed[2])).sum(axis=1)
        )
        information = np.diag(spreads**-2.0)
        information[:-2, :-2] += rows.basis.T * (by_link**2 * inverse).sum(axis=0) @ rows.basis
        scaled = by_link * inverse
        information[-2:, :-2] = (by_pace * (scaled[:2] - scaled[2])) @ rows.basis
        information[:-2, -2:] = information[-2:, :-2].T
        information[-2:, -2:] += np.diag((by_pace**2 * inverse[:2]).sum(axis=1)) + by_pace * inverse[2] @ by_pace.T
        best = fit, moves, np.linalg.inv(information).astype(np.float64)
        slope -= moves / spreads**2
        step = best[2] @ slope
        if step @ slope < TOLERANCE:
            break
        step /= max(np.abs(step).max(), 1)
        moves = moves + step
    return float(best[0] + np.linalg.slogdet(best[2] / np.outer(spreads, spreads))[1] / 2), best[1], best[2]
