"""Says which row of a batch an outcome is for, where all its rows share one key: by a field, or by a list's order."""

import numpy as np

from driftwatch.compute.arrays import Floats
from driftwatch.errors import InputError
from driftwatch.monitor.settings import OutcomeSettings
from driftwatch.table.places import MAX_PLACES, bare_places, places_of
from driftwatch.table.rows import Rows

#: The first so many outcomes and requests show whether they are for batches. A rule of thumb.
MIN_CHECKED_ROWS = 30


def record_places(rows: Rows, settings: OutcomeSettings) -> Floats:
    coded = places_of(rows, settings.key_in_records)
    return bare_places(coded) if settings.place else coded


def outcome_places(rows: Rows, settings: OutcomeSettings) -> Floats:
    """Gives the places as `record_places` has them. One that is no whole number from 0 on is that of no row."""
    coded = places_of(rows, settings.key)
    if not settings.place:
        return coded
    stated = rows.column(settings.place).as_numbers().values
    is_valid = (stated >= 0) & (stated < MAX_PLACES) & (stated == np.rint(stated))
    return np.where(is_valid, stated, np.where(np.isnan(coded), MAX_PLACES, bare_places(coded)))


def check_places(records: Rows, outcomes: Rows, settings: OutcomeSettings) -> None:
    check = PlaceCheck(settings)
    check.note_records(records)
    check.note_outcomes(outcomes)


class PlaceCheck:
    """Refuses single outcomes for whole batches at once, and not only when the first records have waited in vain."""

    def __init__(self, settings: OutcomeSettings) -> None:
        self._settings = settings
        self._requests = self._batches = self._outcomes = self._placed = 0

    def note_records(self, rows: Rows) -> None:
        if self._requests < MIN_CHECKED_ROWS:
            coded = places_of(rows, self._settings.key_in_records)
            firsts = coded[bare_places(coded) == 0][: MIN_CHECKED_ROWS - self._requests]
            self._requests, self._batches = self._requests + len(firsts), self._batches + int((firsts > 0).sum())
            self._check()

    def note_outcomes(self, rows: Rows) -> None:
        if self._outcomes < MIN_CHECKED_ROWS:
            self._outcomes += len(rows)
            self._placed += int((outcome_places(rows, self._settings) >= 0).sum())
            self._check()

    def _check(self) -> None:
        is_known = min(self._requests, self._outcomes) >= MIN_CHECKED_ROWS
        if is_known and not self._placed and self._batches > self._requests / 2:
            raise InputError(
                f'outcomes.key: all rows of a batch have the same "{self._settings.key_in_records}", and no outcome '
                "says which it is for. Name the field with the row's place, from 0, in `outcomes.place`; or send a "
                "batch's labels as one list; or name a key that each row has of its own."
            )
