"""Lets a changed config take columns from a reference, and give them back.

Before a reference first loses a column, it goes to the archive as it is. A later config picks from that copy.
"""

from typing import NamedTuple

from driftwatch.monitor.lanes import Lane
from driftwatch.monitor.reference.saved_tree import check_inputs
from driftwatch.monitor.reference.versions import ReferenceArchive, ReferenceVersion
from driftwatch.monitor.settings import EngineSettings


class Narrowing(NamedTuple):
    """A stored reference under the present settings, and how its columns differ."""

    version: ReferenceVersion
    whole_features: tuple[str, ...]  # all that a config can choose from
    dropped: set[str]
    regained: set[str]


def narrowed(
    stored: ReferenceVersion, settings: EngineSettings, lane: Lane, archive: ReferenceArchive | None
) -> Narrowing:
    """Applies the settings to a stored reference, and refuses those that it could not work under."""
    whole = _whole_version(stored, settings, lane, archive)
    settings.check_a_feature_is_left(features := features_of(whole))
    version = whole.under(settings)
    check_inputs(version.schema.source_types, settings, version.source)
    regained = (set(version.schema.names) & set(whole.schema.names)) - set(stored.schema.names)
    return Narrowing(version, features, stored.schema.columns.keys() - version.schema.columns.keys(), regained)


def features_of(version: ReferenceVersion) -> tuple[str, ...]:
    """Names the features that a config can choose from. A tree's are fixed."""
    return tuple(version.schema.feature_types) if version.schema.keeps_values else ()


def _whole_version(
    stored: ReferenceVersion, settings: EngineSettings, lane: Lane, archive: ReferenceArchive | None
) -> ReferenceVersion:
    """Gives a stored reference with all the columns that it once had, and keeps it so if it is about to lose some."""
    if archive is None:
        return stored
    record = archive.past_reference(settings.name, lane.value, stored.number)
    if record and (kept := ReferenceVersion.from_record(record)).has_the_rows_of(stored):
        return kept
    if set(stored.schema.names) - set(stored.schema.under(settings).names):
        archive.retire(settings.name, lane.value, stored.to_record(), stored.to_dict())
    return stored
