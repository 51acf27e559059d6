"""The checks that every detector passes, in the manner of river's and scikit-learn's estimator checks.

Each takes a detector that is in the list of detectors, and raises `AssertionError` if it fails.
"""

import json
from collections.abc import Callable, Mapping

import msgspec
import numpy as np

from driftwatch.detectors.base import Detector, Samples, Table
from driftwatch.detectors.evaluation import Evaluation, evaluate
from driftwatch.detectors.reference import Reference
from driftwatch.detectors.registry import DETECTORS
from driftwatch.detectors.sensitivity import SENSITIVITIES
from driftwatch.stats.null_models.block_permutation import BlockPermutation
from driftwatch.stats.statistic import MIN_SAMPLE_ROWS
from driftwatch.table.columns import column_of
from driftwatch.table.rows import Rows, unknown_stamps
from driftwatch.table.schema_learning import learn_schema
from driftwatch.table.settings import ColumnSettings

SENSITIVITY = SENSITIVITIES["medium"]
#: The rows in each sample: enough to find a clear change, and few enough for a hundred trials. A rule of thumb.
TABLE_ROWS = 1500
#: At the level of 1%, more false alarms than this in so many trials happen by chance 3 times in 1,000.
QUIET_TRIALS, MAX_FALSE_ALARMS = 100, 4
#: A planted change must be found in so many of so many trials. A rule of thumb.
POWER_TRIALS, MIN_FOUND = 10, 8


def drift_free_table(random: np.random.Generator, rows: int = TABLE_ROWS) -> Table:
    """Gives `amount` and `plan`, on which the `label` depends, `noise`, on which it does not, and a model's `score`."""
    amount, plan = random.lognormal(3, 1, rows), random.choice(["basic", "plus", "pro"], rows)
    chance = 0.15 + 0.3 * (amount > 30) + 0.2 * (plan == "pro")
    label = np.where(random.random(rows) < chance, "yes", "no")
    return {"amount": amount, "plan": plan, "noise": random.normal(size=rows), "label": label, "score": chance}


def check_calibration(detector: Detector) -> None:
    """Checks that the detector judges drift-free tables and seldom detects, also where rows come in runs."""
    verdicts = []
    for seed in range(QUIET_TRIALS):
        random = np.random.default_rng(seed)
        runs = (
            np.arange(TABLE_ROWS).repeat(random.geometric(1 / 3, TABLE_ROWS))[:TABLE_ROWS]
            if seed % 2
            else np.arange(TABLE_ROWS)
        )
        tables = [{name: cells[runs] for name, cells in drift_free_table(random).items()} for _ in range(2)]
        reference, current = _prepared(*tables)
        samples = Samples(reference, reference.pooled_with(current, seed), SENSITIVITY, BlockPermutation(), DETECTORS)
        verdicts.append(samples.result_of(detector.kind).verdict)
    assert all(verdict.judged for verdict in verdicts)
    assert sum(verdict.detected for verdict in verdicts) <= MAX_FALSE_ALARMS


def check_power(detector: Detector) -> None:
    """Checks that the detector finds the change that it plants, calls it the cause, and confirms it on new rows."""
    found = 0
    for seed in range(POWER_TRIALS):
        random = np.random.default_rng(seed)
        reference = drift_free_table(random)
        first, second = (_evaluated(reference, detector.plant(drift_free_table(random), random)) for _ in range(2))
        verdict = first.comparison.drift[detector.kind]
        again = [second.measure(each.hypothesis) for each in first.comparison.findings if each.kind == detector.kind]
        is_confirmed = any(each and each.z > SENSITIVITY.confirmation for each in again)
        found += verdict.detected and not verdict.explained_by and is_confirmed
    assert found >= MIN_FOUND


def check_its_state_survives_storing(detector: Detector) -> None:
    """Checks that what the detector remembers is a `State`, which gives the same results after being stored."""
    random = np.random.default_rng(0)
    reference = drift_free_table(random)
    kept: dict[str, msgspec.Struct] = {}
    restored: dict[str, msgspec.Struct] = {}
    for is_changed in (False, True, True):
        table = detector.plant(drift_free_table(random), random) if is_changed else drift_free_table(random)
        first, second = (_evaluated(reference, table, states) for states in (kept, restored))
        assert first.comparison == second.comparison
        if (state := second.states.get(detector.kind)) is not None:
            assert type(state) is detector.State
            kept[detector.kind] = first.states[detector.kind]
            restored[detector.kind] = msgspec.msgpack.decode(msgspec.msgpack.encode(state), type=type(state))


def check_odd_input_crashes_nothing(detector: Detector) -> None:
    """Checks that on odd tables the detector gives a p-value or a reason, and a result that is valid JSON."""
    random = np.random.default_rng(0)
    for spoil in ODD_TABLES:
        clean, odd = drift_free_table(random, 300), spoil(drift_free_table(random, 300))
        for reference, current in ((clean, odd), (odd, clean), (odd, odd)):
            comparison = _evaluated(reference, current).comparison
            verdict = comparison.drift[detector.kind]
            assert verdict.reason if verdict.p_value is None else 0 <= verdict.p_value <= 1
            assert verdict.judged or not verdict.detected
            json.dumps(comparison.to_dict(), allow_nan=False)


CHECKS = [check for name, check in list(globals().items()) if name.startswith("check_")]


def _filled(name: str, cell: object) -> Callable[[Table], Table]:
    return lambda table: {**table, name: np.full(len(table["label"]), cell, object)}


ODD_TABLES: list[Callable[[Table], Table]] = [
    lambda table: {name: cells[:3] for name, cells in table.items()},
    lambda table: {name: cells[:MIN_SAMPLE_ROWS] for name, cells in table.items()},
    lambda table: {name: cells[:1].repeat(200) for name, cells in table.items()},
    lambda table: {"label": table["label"]},
    lambda table: {**table, "amount": table["amount"] * 1e300, "noise": table["noise"] * 1e-320},
    lambda table: {**table, "label": table["amount"]},
    lambda table: {**table, "label": np.arange(len(table["label"])).astype(str).astype(object) + "x"},
    *(_filled(name, cell) for name in ("amount", "plan", "label", "score") for cell in (None, "text", 0)),
]


def _prepared(reference: Table, current: Table) -> tuple[Reference, Rows]:
    before, after = (
        Rows({name: column_of(cells.tolist()) for name, cells in table.items()}, unknown_stamps(len(table["label"])))
        for table in (reference, current)
    )
    schema = learn_schema(
        before,
        ColumnSettings.model_validate({"label": "label", "prediction": "score" if "score" in reference else None}),
        "the table",
    )
    return Reference.learn(schema, schema.read(before)), schema.read(after)


def _evaluated(reference: Table, current: Table, states: Mapping[str, msgspec.Struct] | None = None) -> Evaluation:
    return evaluate(*_prepared(reference, current), SENSITIVITY, states=states)
