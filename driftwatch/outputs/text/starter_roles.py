"""Guesses from a sample which fields have a role, for the config that `driftwatch init` prints."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from driftwatch.compute.arrays import Floats
from driftwatch.table.column_types.inference import MIN_TYPED_SHARE, is_named_like_an_id
from driftwatch.table.column_types.number import holds_fractions
from driftwatch.table.parsing.cells import VECTOR_SUM_SLACK, number_in
from driftwatch.table.parsing.times import times_in
from driftwatch.table.plain_columns import may_be_shown
from driftwatch.table.rows import Rows
from driftwatch.table.settings import ColumnSettings

#: A value counts as a timestamp if it is past this Unix time, which was in September 2001.
MIN_CLOCK_SECONDS = 1e9
#: A column is suggested as `time` if more than these shares of its values are timestamps, and are no earlier than the
#: value before. Rules of thumb.
MIN_TIMESTAMP_SHARE, MIN_IN_ORDER_SHARE = 0.9, 0.6
#: A `model_name` with more values is that of a product, such as a car. A rule of thumb.
MAX_SERVED_MODELS = 5

_SCORE = r"score|prob(a|ability)?"
_OUTPUT = rf"{_SCORE}|class|label|value|output"
_MODEL_VERSION, _MODEL_NAME = r"(\w+_)?model_?(version|ver)", r"model_?(id|name)"
_SERVED_MODEL_FIELDS = (
    "model_name",
    "kafka.headers.mlserver-model",
    "kafka.headers.inferenceservicename",
    "cloudevent.inferenceservicename",
)
_ENTITY = r"(user|customer|account|client|device|patient)_?id"


def predictions_in(raw: Rows, label: str | None) -> list[str]:
    """Names the fields that hold what the served model said. A mere `score` must lie between 0 and 1."""
    target = re.escape(_words(label or "y"))
    plain = _named(raw, rf"(\w+_)?pred(icted|iction)?(_({_OUTPUT}|{target}))?|model_({_OUTPUT})|y_?hat")
    scores = [name for name in _named(raw, rf"((y|{target})_)?({_SCORE})") if _holds_shares(raw, name)]
    return [name for name in (*plain, *scores) if name != label]


def model_versions_in(raw: Rows, label: str | None) -> list[str]:
    """Names the fields that tell the model, its version first."""
    names = [name for name in _named(raw, _MODEL_NAME) if raw.column(name).distinct_count <= MAX_SERVED_MODELS]
    return [name for name in (*_named(raw, _MODEL_VERSION), *names) if name != label]


def output_among(outputs: Rows, classes: Sequence[str]) -> dict[str, Any]:
    """Gives the setting `prediction` for a model's outputs. Scores are taken to be in the order of sorted `classes`."""
    scores = [name for name, own in outputs.columns.items() if _holds_shares(outputs, name) and holds_fractions(own)]
    others = [name for name in outputs.columns if name not in scores]
    if not scores:
        return {"score": others[0]}
    found: dict[str, Any] = {"score": scores[0]}
    total = sum(outputs.column(name).as_numbers().values for name in scores)
    if len(scores) > 1 and np.mean(np.abs(total - 1) <= VECTOR_SUM_SLACK) >= MIN_TYPED_SHARE:
        names = sorted(classes, key=lambda name: (np.nan_to_num(number_in(name)), name))
        if set(scores) >= set(classes) and classes:
            names = scores
        elif len(names) != len(scores) or not all(
            map(may_be_shown("label", ColumnSettings(), dict.fromkeys(names, 1)), names)
        ):
            names = list(map(str, range(len(scores))))
        found["score"] = scores[1] if len(scores) == 2 else dict(zip(names, scores, strict=True))
    # Beside scores, another output with no more values than there are classes is the decision.
    decisions = (name for name in others if 1 < outputs.column(name).distinct_count <= max(len(scores), 2))
    return found | ({"decision": name} if (name := next(decisions, None)) else {})


def model_in(requests: Rows, responses: Rows) -> dict[str, str]:
    """Gives the settings for a server's own fields: the model's version, and its name if several share the topic."""
    versions = (rows.column("model_version").distinct_count for rows in (requests, responses))
    found = {"model_version": "model_version"} if any(versions) else {}
    names = (name for name in _SERVED_MODEL_FIELDS if requests.column(name).distinct_count > 1)
    return found | ({"group_by": name} if (name := next(names, None)) else {})


def entity_in(raw: Rows) -> str | None:
    return next(iter(_named(raw, _ENTITY)), None)


def key_in(raw: Rows) -> str | None:
    """Names the first id of which nearly each record has its own, by which a late label could find it."""
    ids = filter(is_named_like_an_id, raw.columns)
    return next((name for name in ids if raw.column(name).distinct_count >= MIN_TYPED_SHARE * len(raw)), None)


def time_in(raw: Rows, names: Iterable[str]) -> str | None:
    """Picks the first of the named fields that holds times, mostly in order."""
    for name in names:
        times = times_in(raw.column(name))
        if holds_times(times) and np.mean(np.diff(times) >= 0) > MIN_IN_ORDER_SHARE:
            return name
    return None


def holds_times(seconds: Floats) -> bool:
    """Says whether nearly all numbers are large enough to be Unix times."""
    return bool(np.mean(seconds > MIN_CLOCK_SECONDS) > MIN_TIMESTAMP_SHARE)


def _named(raw: Rows, pattern: str) -> list[str]:
    return [name for name in raw.columns if re.fullmatch(pattern, _words(name))]


def _words(name: str) -> str:
    """Spells `modelVersion` and `model.version` as `model_version`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", "_", name).lower()


def _holds_shares(raw: Rows, name: str) -> bool:
    values = raw.column(name).as_numbers().present
    return len(values) > 0 and bool(np.mean((values >= 0) & (values <= 1)) >= MIN_TYPED_SHARE)
