"""Converts rules, findings, comparisons and schemas to stored records, and back."""

from collections.abc import Collection, Mapping
from dataclasses import asdict
from typing import Any

import msgspec

from driftwatch.detectors.comparison import Band, Comparison, ModelReport, Verdict
from driftwatch.detectors.features.figures import Bar, FeatureDrift, Slice
from driftwatch.detectors.performance.figures import Interpretation, Performance
from driftwatch.detectors.reference import NO_PREDICTION
from driftwatch.detectors.registry import DETECTORS
from driftwatch.errors import InputError
from driftwatch.overlay.affinity import Affinities
from driftwatch.overlay.changing_regions import ChangingRegion
from driftwatch.overlay.leaves import Leaves
from driftwatch.regions.findings import Finding, Hypothesis, Region
from driftwatch.rules.box import Box
from driftwatch.rules.conditions import Condition, Interval, OneOf
from driftwatch.rules.tree_schema import TreeSchema
from driftwatch.rules.union import BoxUnion
from driftwatch.stats.by_sample import BySample
from driftwatch.stats.figures import Metrics
from driftwatch.store.records import (
    AffinitiesRecord,
    BandRecord,
    BoxRecord,
    ChangingRegionRecord,
    ColumnTypeRecord,
    ComparisonRecord,
    FeatureRecord,
    FindingRecord,
    HypothesisRecord,
    InterpretationRecord,
    IntervalRecord,
    MetricsRecord,
    ModelReportRecord,
    OneOfRecord,
    PairRecord,
    PerformanceRecord,
    PhrasedRecord,
    RegionRecord,
    SchemaRecord,
    SliceRecord,
    TreeSchemaRecord,
    VerdictRecord,
    converted,
    copied,
)
from driftwatch.table.column_types.base import ColumnType
from driftwatch.table.column_types.registry import COLUMN_TYPES
from driftwatch.table.schema import Schema


def check_is_known(name: str, known: Collection[str], what: str) -> None:
    """Refuses a state that has something which this release lacks, since going on would drop it."""
    if name not in known:
        raise InputError(f'the state has the {what} "{name}", which this driftwatch lacks. Run the one that saved it.')


def box_to_record(box: Box) -> BoxRecord:
    def record_of(own: Condition) -> IntervalRecord | OneOfRecord | PhrasedRecord:
        plain = copied(OneOfRecord, own) if isinstance(own, OneOf) else copied(IntervalRecord, own)
        return plain if own.phrase is None else PhrasedRecord(plain, own.phrase)

    return tuple(map(record_of, box.conditions))


def box_from_record(record: BoxRecord) -> Box:
    def condition_of(own: IntervalRecord | OneOfRecord | PhrasedRecord) -> Condition:
        plain, phrase = (own.condition, own.phrase) if isinstance(own, PhrasedRecord) else (own, None)
        if isinstance(plain, OneOfRecord):
            return copied(OneOf, plain, phrase=phrase)
        return copied(Interval, plain, phrase=phrase)

    return Box(tuple(map(condition_of, record)))


def place_to_record(place: BoxUnion) -> tuple[BoxRecord, ...]:
    return tuple(map(box_to_record, place.boxes))


def place_from_record(record: tuple[BoxRecord, ...]) -> BoxUnion:
    return BoxUnion(tuple(map(box_from_record, record)))


def hypothesis_to_record(hypothesis: Hypothesis) -> HypothesisRecord:
    return copied(HypothesisRecord, hypothesis, box=hypothesis.box and box_to_record(hypothesis.box))


def hypothesis_from_record(record: HypothesisRecord) -> Hypothesis:
    return copied(Hypothesis, record, box=None if record.box is None else box_from_record(record.box))


def finding_to_record(finding: Finding) -> FindingRecord:
    hypothesis = hypothesis_to_record(finding.hypothesis)
    if not isinstance(finding, Region):
        return copied(FindingRecord, finding, hypothesis=hypothesis)
    place = place_to_record(finding.place)
    return copied(
        RegionRecord,
        finding,
        hypothesis=hypothesis,
        place=place,
        metrics=converted(MetricsRecord | None, finding.metrics),
        **_pairs(PairRecord, finding),
    )


def finding_from_record(record: FindingRecord) -> Finding:
    hypothesis = hypothesis_from_record(record.hypothesis)
    if not isinstance(record, RegionRecord):
        return copied(Finding, record, hypothesis=hypothesis)
    place = place_from_record(record.place)
    return copied(
        Region,
        record,
        hypothesis=hypothesis,
        place=place,
        metrics=converted(Metrics | None, record.metrics),
        **_pairs(BySample, record),
    )


def band_to_record(band: Band) -> BandRecord:
    return BandRecord(copied(AffinitiesRecord, band.expected), copied(AffinitiesRecord, band.floor))


def band_from_record(record: BandRecord) -> Band:
    return Band(copied(Affinities, record.expected), copied(Affinities, record.floor))


def comparison_to_record(comparison: Comparison) -> ComparisonRecord:
    model = comparison.model
    return copied(
        ComparisonRecord,
        comparison,
        rows=copied(PairRecord, comparison.rows),
        drift={kind: copied(VerdictRecord, verdict) for kind, verdict in comparison.drift.items()},
        findings=tuple(map(finding_to_record, comparison.findings)),
        ordinary=tuple(map(finding_to_record, comparison.ordinary)),
        affinity=comparison.affinity and copied(AffinitiesRecord, comparison.affinity),
        band=comparison.band and band_to_record(comparison.band),
        features=tuple(copied(FeatureRecord, each) for each in comparison.features),
        leaves=tuple(tuple(map(place_to_record, own)) for own in comparison.leaves.places),
        slices=tuple(map(_slice_to_record, comparison.slices)),
        changing_regions=tuple(
            copied(ChangingRegionRecord, cell, place=place_to_record(cell.place))
            for cell in comparison.changing_regions
        ),
        model=model
        and copied(
            ModelReportRecord,
            model,
            error=model.error and copied(PairRecord, model.error),
            predictions=copied(VerdictRecord, model.predictions),
            interpretation=converted(InterpretationRecord | None, model.interpretation),
            performance=converted(PerformanceRecord | None, model.performance),
        ),
    )


def comparison_from_record(record: ComparisonRecord) -> Comparison:
    """Rebuilds a comparison with a verdict for each kind of drift that this release has, and for no other."""
    model = record.model
    drift = {
        kind: Verdict(
            reason=NO_PREDICTION if each.needs_predictions and not model else "no window has been tested for it yet"
        )
        for kind, each in DETECTORS.items()
    }
    return copied(
        Comparison,
        record,
        rows=copied(BySample, record.rows),
        drift=drift | {kind: copied(Verdict, record.drift[kind]) for kind in drift.keys() & record.drift.keys()},
        findings=tuple(finding_from_record(each) for each in record.findings if each.hypothesis.kind in drift),
        ordinary=tuple(finding_from_record(each) for each in record.ordinary if each.hypothesis.kind in drift),
        affinity=record.affinity and copied(Affinities, record.affinity),
        band=record.band and band_from_record(record.band),
        features=tuple(map(_feature_from_record, record.features)),
        leaves=Leaves(tuple(tuple(map(place_from_record, own)) for own in record.leaves)),
        slices=tuple(map(_slice_from_record, record.slices)),
        changing_regions=tuple(
            copied(ChangingRegion, cell, place=place_from_record(cell.place)) for cell in record.changing_regions
        ),
        model=model
        and copied(
            ModelReport,
            model,
            error=model.error and copied(BySample, model.error),
            predictions=copied(Verdict, model.predictions),
            interpretation=converted(Interpretation | None, model.interpretation),
            performance=converted(Performance | None, model.performance),
        ),
    )


def schema_to_record(schema: Schema) -> SchemaRecord:
    def records(types: Mapping[str, ColumnType]) -> dict[str, ColumnTypeRecord]:
        return {name: ColumnTypeRecord(own.stored_name(), asdict(own)) for name, own in types.items()}

    types = {"feature_types": records(schema.feature_types), "role_types": records(schema.role_types)}
    if not isinstance(schema, TreeSchema):
        return copied(SchemaRecord, schema, **types)
    leaves = tuple(tuple(map(box_to_record, boxes)) for boxes in schema.leaves)
    return copied(TreeSchemaRecord, schema, **types, inputs=records(schema.inputs), leaves=leaves)


def schema_from_record(record: SchemaRecord) -> Schema:
    def fitted(types: Mapping[str, ColumnTypeRecord]) -> dict[str, ColumnType]:
        for own in types.values():
            check_is_known(own.name, COLUMN_TYPES, "column type")
        return {name: msgspec.convert(own.parameters, COLUMN_TYPES[own.name]) for name, own in types.items()}

    types = {"feature_types": fitted(record.feature_types), "role_types": fitted(record.role_types)}
    if not isinstance(record, TreeSchemaRecord):
        return copied(Schema, record, **types, prediction=None, slices=(), masks=frozenset())
    leaves = tuple(tuple(map(box_from_record, boxes)) for boxes in record.leaves)
    return copied(
        TreeSchema,
        record,
        **types,
        prediction=None,
        slices=(),
        masks=frozenset(),
        inputs=fitted(record.inputs),
        leaves=leaves,
    )


def _feature_from_record(record: FeatureRecord) -> FeatureDrift:
    return copied(FeatureDrift, record, bins=tuple(map(Bar._make, record.bins)))


def _slice_to_record(own: Slice) -> SliceRecord:
    return copied(
        SliceRecord,
        own,
        box=box_to_record(own.box),
        rows=copied(PairRecord, own.rows),
        affinity=own.affinity and copied(AffinitiesRecord, own.affinity),
        features=tuple(copied(FeatureRecord, each) for each in own.features),
        metrics=converted(MetricsRecord | None, own.metrics),
        **_pairs(PairRecord, own),
    )


def _slice_from_record(record: SliceRecord) -> Slice:
    return copied(
        Slice,
        record,
        box=box_from_record(record.box),
        rows=copied(BySample, record.rows),
        affinity=record.affinity and copied(Affinities, record.affinity),
        features=tuple(map(_feature_from_record, record.features)),
        metrics=converted(Metrics | None, record.metrics),
        **_pairs(BySample, record),
    )


def _pairs(kind: type, region: Region | RegionRecord | Slice | SliceRecord) -> dict[str, Any]:
    """Converts those figures of a region or a slice that have a value for the reference and one for the window."""
    pairs = {"share": region.share, "classes": region.classes, "mean": region.mean, "error": region.error}
    return {name: pair and copied(kind, pair) for name, pair in pairs.items()}
