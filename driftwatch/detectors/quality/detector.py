"""The detector of data quality faults: columns that the pipeline has broken.

`faults` proposes candidates by their shape. Each is confirmed by a two-sample z-test of the share of rows that show it,
with a Bonferroni correction for the number of columns.
"""

from collections.abc import Collection
from dataclasses import replace
from functools import cache

import numpy as np

from driftwatch.detectors.base import Detector, Samples, Table
from driftwatch.detectors.labels import WAITING_FOR_LABELS, why_labels_cannot_be_compared
from driftwatch.detectors.quality.derived import derived_faults
from driftwatch.detectors.quality.faults import MIN_FAULT_SHARE, UNSEEN, faults_of
from driftwatch.detectors.quality.predictions import prediction_faults
from driftwatch.detectors.results import TestResult, not_judged, signed, verdict_of
from driftwatch.regions.findings import Hypothesis
from driftwatch.rules.box import Box
from driftwatch.stats.autocorrelation import autocorrelation_of
from driftwatch.stats.pooled_sample import PooledSample
from driftwatch.stats.power import needed_z, smallest_change
from driftwatch.stats.propensity import Contrast, tail
from driftwatch.stats.statistic import Statistic
from driftwatch.stats.traffic_strata import finer_traffic_strata
from driftwatch.table.rows import Rows
from driftwatch.table.schema import Schema

#: This share of a change in nulls must remain within propensity strata, or the change came with the traffic. A rule of
#: thumb.
MIN_ADJUSTED_SHARE = 0.6
#: So many rows are worth one independent row, at most in a shuffled table and at least in spells. Rules of thumb.
MAX_SHUFFLED_DESIGN_EFFECT, MIN_SPELL_DESIGN_EFFECT = 3, 20


class QualityDetector(Detector):
    """Tests each feature, the label and the prediction for the faults that a pipeline brings, such as nulls."""

    kind, meaning, subject = "quality", "a column is broken", "the pipeline"
    urgency = 2
    must_be_found_again = True

    def test(self, samples: Samples) -> TestResult:
        if not samples.pooled.schema.keeps_values and not samples.reference.has_predictions:
            return not_judged("the reference is a tree without rows")
        return _test_columns(samples)

    def plant(self, table: Table, random: np.random.Generator) -> Table:
        return {**table, "amount": np.where(random.random(len(table["amount"])) < 0.2, np.nan, table["amount"])}

    def overlap(self, first: Hypothesis, second: Hypothesis, rows: Rows) -> tuple[float, float]:
        is_same_column = first.columns == second.columns
        return float(is_same_column), float(is_same_column and first.fault == second.fault)

    def spoils_a_reference(self, hypothesis: Hypothesis) -> bool:
        return hypothesis.fault != UNSEEN  # new categories may be here to stay


def broken_features(samples: Samples) -> list[str]:
    """Names the features with a fault. The other detectors leave them out, since they would mislead."""
    return _columns_of(samples.result_of("quality").verdict.columns, samples.pooled.schema)


def _columns_of(broken: Collection[str], schema: Schema) -> list[str]:
    """Gives those that are watched, and for a text or a vector all its columns."""
    return [name for name in schema.features if schema.field_of(name) in broken]


def label_fault(samples: Samples) -> str | None:
    """Names the fault of the label's column, if it has one."""
    found = (hypothesis for hypothesis, _ in samples.result_of("quality").hypotheses)
    return next((each.fault for each in found if each.columns == [samples.pooled.schema.label]), None)


def why_labels_are_unusable(samples: Samples) -> str | None:
    """Gives the reason why no test on the labels can be run, if there is one."""
    if samples.labels_are_out:
        return WAITING_FOR_LABELS
    if reason := why_labels_cannot_be_compared(samples.pooled.plain):
        return reason
    fault = label_fault(samples)
    return f"the label is broken: {fault}" if fault in ("rescaled", UNSEEN) else None


def _test_columns(samples: Samples) -> TestResult:
    pooled, null_model, sensitivity = samples.pooled.plain, samples.null_model, samples.sensitivity
    reference, label = samples.reference, None if samples.labels_are_out else pooled.schema.label
    schema = pooled.schema
    fields = dict.fromkeys(map(schema.field_of, schema.features))
    names = [*fields, *filter(None, [label])] if schema.keeps_values else []
    found = {
        name: list((derived_faults if name in schema.topic_columns else faults_of)(pooled, name)) for name in names
    }
    candidates = {name: faults for name, faults in found.items() if faults}
    if reference.has_predictions:
        names.append(pooled.schema.prediction_fields[0])
        candidates |= prediction_faults(pooled, reference.served)
    sound = pooled.without(_columns_of(candidates, schema))

    @cache
    def statistic(hypothesis: Hypothesis) -> Statistic:
        inside = hypothesis.holds(pooled.rows)
        # A fault's long runs would pass for autocorrelation, so the reference and the sound columns set the blocks.
        series = np.vstack([inside & ~pooled.is_current, sound.binned.by_column])
        null = null_model.fit(pooled, series, optional=np.arange(len(series)) > 0)
        return Statistic(Contrast.plain(pooled, null), signed(inside, hypothesis))

    hypotheses, columns, lowest = [], {}, 1.0
    strata = None
    for name, faults in candidates.items():
        for fault in faults:
            if fault.may_be_a_spell and _has_only_the_reference_been_shuffled(sound):
                continue
            hypothesis = Hypothesis("quality", Box((fault.condition,)), rises=fault.rises, fault=fault.name)
            test = statistic(hypothesis)
            p_value = tail(test.z) * len(names)
            if p_value < sensitivity.level and fault.may_be_traffic:
                if strata is None:
                    strata = finer_traffic_strata(sound, test.contrast.null.block_of_row)
                adjusted = _mean_difference(replace(test.contrast, strata=strata), test)
                if adjusted < MIN_ADJUSTED_SHARE * _mean_difference(test.contrast, test):
                    continue
            lowest = min(lowest, p_value)
            if p_value < sensitivity.level:
                hypotheses.append((hypothesis, p_value))
                columns[name] = f"{fault.name}: {fault.detail}"
                break
    # Of a fault that the reference never had, the rows that show it are all the noise there is.
    rows = 1 / sum(1 / size for size in pooled.sizes)
    detectable = max(
        smallest_change(needed_z(sensitivity.level / max(len(names), 1)), rows, 1, 0, 0.5), MIN_FAULT_SHARE
    )
    return TestResult(replace(verdict_of(lowest, sensitivity, detectable), columns=columns), hypotheses, statistic)


def _mean_difference(contrast: Contrast, test: Statistic) -> float:
    """Gives the difference between the samples' means, within strata."""
    return float(test.values @ contrast.propensity_residual / (contrast.propensity_variance.sum() + 1e-9))


def _has_only_the_reference_been_shuffled(pooled: PooledSample) -> bool:
    """Says whether some column comes in spells now, and none does in the reference, whose runs then say nothing."""
    series, size = pooled.binned.by_column, pooled.sizes[0]
    if not len(series):
        return False
    before, after = (
        np.nan_to_num(autocorrelation_of(part, may_step=is_current).design_effect).max()
        for is_current, part in ((False, series[:, :size]), (True, series[:, size:]))
    )
    return bool(before < MAX_SHUFFLED_DESIGN_EFFECT and after > MIN_SPELL_DESIGN_EFFECT)
