"""Joins records with labels from a table that has no times. Every label is then known from the start."""

import math
from collections.abc import Iterator

import numpy as np

from driftwatch.monitor.joins.keys import hashed_keys
from driftwatch.monitor.joins.outcome_places import PlaceCheck, outcome_places, record_places
from driftwatch.monitor.settings import OutcomeSettings
from driftwatch.monitor.stages.base import RECORDS, Stage, StreamBatch
from driftwatch.table.columns import Categories
from driftwatch.table.field_names import no_such_field
from driftwatch.table.filters import matches
from driftwatch.table.parsing.cells import category_in
from driftwatch.table.rows import Rows
from driftwatch.table.settings import covers


class LabelLookup(Stage):
    """The stage that gives each record the label that a table has for its key."""

    name = "label_lookup"

    def __init__(self, settings: OutcomeSettings, label: str, outcomes: Rows, source: str) -> None:
        """Indexes the `outcomes` by their key. `source` names in errors where the records come from."""
        self._settings, self._label, self._source = settings, label, source
        self._places = PlaceCheck(settings)
        self._places.note_outcomes(outcomes)
        keys = hashed_keys(outcomes.column(settings.key), b"", outcome_places(outcomes, settings)).tolist()
        labels = outcomes.categories(label).lookup(category_in, "").tolist()
        self._labels = {key: label for key, label in zip(keys, labels, strict=True) if label and not math.isnan(key)}
        self.matched = 0

    def process(self, batch: StreamBatch) -> Iterator[StreamBatch]:
        rows, settings = batch.rows, self._settings
        if settings.key_in_records not in rows.columns:
            raise no_such_field("outcomes.key", settings.key_in_records, rows.columns, self._source)
        self._places.note_records(rows)
        keys = hashed_keys(rows.column(settings.key_in_records), b"", record_places(rows, settings))
        found = list(map(self._labels.get, keys.tolist()))
        self.matched += len(found) - found.count(None)
        labels = Categories.named(np.arange(len(rows)), [each or settings.default or "" for each in found])
        labels = Categories(np.where(matches(settings.where, rows) & ~np.isnan(keys), labels.codes, -1), labels.names)
        yield StreamBatch(RECORDS, rows.having({**rows.columns, self._label: labels}))

    def wants(self, stream: str, field: str) -> bool:
        return any(covers(field, name) for name in self._settings.record_fields)
