"""Decides from one lane's windows whether the served model is worse: slowly to yes, and slowly back to no."""

from dataclasses import dataclass

import numpy as np

from driftwatch.detectors.performance.detector import Judgement
from driftwatch.detectors.performance.losses import Loss, worsening
from driftwatch.detectors.performance.metrics import measured
from driftwatch.detectors.sensitivity import Sensitivity
from driftwatch.monitor.model.window import ModelWindow

#: A loss becomes a candidate at so much more z than confirms other kinds, since all windows share one reference.
EXTRA_Z = 0.7
#: A changed model's loss with so many times that z needs no second window.
OVERWHELMING = 2.0
#: The rows since the candidate must be this share of the window, and show this share of its loss. Rules of thumb.
MIN_LATER_SHARE, MIN_LATER_LOSS = 0.3, 0.6
#: A loss lasts while it has this share of the least that matters, and either this z or this share of its first size.
MIN_LASTING_SHARE, MIN_LASTING_Z, MIN_LEFT_SHARE = 0.5, 2.0, 0.5
#: It also lasts while it is so many times that least, however wide a restless stream has made the intervals.
LARGE_LOSS = 2.0


@dataclass
class Confirmation:
    candidate_row: int | None = None  # later rows begin here
    #: While the model is worse: the loss's size when it was confirmed, and the start of that window.
    size: float | None = None
    since: float | None = None
    quiet_since: int | None = None  # the row since which no window has shown it

    def step(self, judgement: Judgement, sensitivity: Sensitivity, window: ModelWindow) -> Loss | None:
        """Takes a judged window, and gives its loss if the model is confirmed to be worse and still shows it."""
        if self.size is not None:
            return self._follow(judgement, sensitivity, window.first_row, window.row)
        if not (worst := judgement.worst) or not is_clear(worst, sensitivity):
            self.candidate_row = None
            return None
        if is_overwhelming(worst, sensitivity) or (
            self.candidate_row is not None and _lasts(worst, self.candidate_row)
        ):
            self.candidate_row, self.size, self.since = None, worst.size, window.start
            return worst
        if self.candidate_row is None or self.candidate_row <= window.first_row:
            self.candidate_row = window.row
        return None

    def clear(self) -> None:
        self.candidate_row = self.size = self.since = self.quiet_since = None

    def _follow(self, judgement: Judgement, sensitivity: Sensitivity, first_row: int, row: int) -> Loss | None:
        large = min(MIN_LEFT_SHARE * (self.size or 0), LARGE_LOSS * sensitivity.least_loss)
        left = [
            each
            for each in judgement.losses
            if each.size >= MIN_LASTING_SHARE * sensitivity.least_loss
            and (each.z >= MIN_LASTING_Z or each.size >= large)
        ]
        if left:
            self.quiet_since = None
            return judgement.worst or left[0]
        if self.quiet_since is None:
            self.quiet_since = row
        elif row - self.quiet_since >= (row - first_row) / 2:
            self.clear()
        return None


def is_clear(loss: Loss, sensitivity: Sensitivity) -> bool:
    return loss.z >= sensitivity.confirmation + EXTRA_Z


def is_overwhelming(loss: Loss, sensitivity: Sensitivity) -> bool:
    return loss.is_of_the_model and loss.z >= OVERWHELMING * (sensitivity.confirmation + EXTRA_Z)


def _lasts(loss: Loss, since_row: int) -> bool:
    """Says whether the rows from one on show a loss too. One bad day stays in a window long after it is over."""
    part, own = loss.part, loss.degradation
    if loss.is_of_the_model or not part.estimate or not own.metric:
        return True
    later = part.rows.rows.stamps["row"] >= since_row
    if np.average(later, weights=part.rows.weights) < MIN_LATER_SHARE:
        return False
    whole, recent = (
        measured(part.rows.said, part.estimate.outcomes.within(rows), [own.metric]).get(own.metric)
        for rows in (np.ones(len(later), bool), later)
    )
    if not (whole and recent):
        return False
    before, now = own.reference or 0, own.current or 0
    lost, lost_later = (
        worsening(own.metric, now + shift - before, before) for shift in (0, recent.value - whole.value)
    )
    return lost_later >= MIN_LATER_LOSS * lost
