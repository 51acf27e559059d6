"""Flattens the dict of a result into tidy tables, whose columns and types are the same whatever it holds."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from driftwatch.detectors.registry import DETECTORS
from driftwatch.outputs.text.features import bin_text, class_shares, leading_metric, slice_name
from driftwatch.outputs.text.results import AFFINITIES, Json
from driftwatch.outputs.text.served_model import CAUSES

SIDES = ("reference", "current")


class Tidy(NamedTuple):
    """The columns of a table with their types, and the function that gives a result's rows for it."""

    columns: Mapping[str, type]
    rows: Callable[[Json], Iterator[Json]]


def _flat(document: Json, prefix: str = "") -> dict[str, Any]:
    """Joins nested keys, as in `share_current`."""
    flat: dict[str, Any] = {}
    for key, value in document.items():
        flat |= _flat(value, f"{prefix}{key}_") if isinstance(value, Mapping) else {prefix + key: value}
    return flat


def _sides(*names: str, kind: type = float) -> dict[str, type]:
    return {f"{name}_{side}": kind for name in names for side in SIDES}


def _place(place: Json, metric: str | None) -> dict[str, Any]:
    """Gives the figures that regions and slices have in common."""
    moved, figures = place["moved_class"], (place.get("metrics") or {}).get(metric)
    own: dict[str, Any] = {"class_share": class_shares(place, moved)} if moved and place["classes"] else {}
    if figures:
        own["metric"] = {**figures, "estimated": (figures["estimated"] or {}).get("value")}
    return _flat({**place, **own}) | {"metric": metric if figures else None}


def _features(result: Json) -> Iterator[Json]:
    return map(_flat, result.get("features", ()))


def _bins(result: Json) -> Iterator[Json]:
    for feature in result.get("features", ()):
        yield from ({"feature": feature["name"], "bin": bin_text(each), **each} for each in feature.get("bins", ()))


def _regions(result: Json) -> Iterator[Json]:
    for region in result["regions"]:
        yield _place(region, leading_metric(result)) | {
            "explained_by": result["drift"][region["kind"]].get("explained_by")
        }


def _slices(result: Json) -> Iterator[Json]:
    for each in result.get("slices", ()):
        most_moved: Json = {"most_moved": next(iter(each["features"]), {})}
        yield _place({**each, **most_moved}, leading_metric(result)) | {"slice": slice_name(each)}


def _verdicts(result: Json) -> Iterator[Json]:
    for kind, verdict in result["drift"].items():
        yield {
            "kind": kind,
            "judged": verdict["p_value"] is not None,
            "ordinary": False,
            "negligible": False,
            **verdict,
        }


def _metrics(result: Json) -> Iterator[Json]:
    for name, own in result.get("model", {}).get("metrics", {}).items():
        bounds = {side: dict(zip(("low", "high"), own["intervals"][side] or (), strict=False)) for side in SIDES}
        yield {"metric": name, **_flat(own), **_flat(bounds), "estimated": (own["estimated"] or {}).get("value")}


def _windows(result: Json) -> Iterator[Json]:
    verdicts = {
        kind: {"drift": None if own["p_value"] is None else own["detected"], "p_value": own["p_value"]}
        for kind, own in result["drift"].items()
    }
    model, metric, features = result.get("model", {}), leading_metric(result), result.get("features", ())
    figures = next((own for own in _metrics(result) if own["metric"] == metric), {})
    yield {
        **_flat({key: result.get(key) for key in ("rows", "affinity", "expected_affinity", "affinity_floor")}),
        **_flat({**verdicts, "metric": figures, "change": model.get("change")}),
        **{key: result.get(key) for key in ("model_version", "labelled_share")},
        "metric": metric,
        "drifted_features": sum(each["drifted"] for each in features),
        "most_moved": features[0]["name"] if features else None,
        "rule": result["regions"][0]["rule"] if result["regions"] else None,
    }


def _of(kind: type, names: str) -> dict[str, type]:
    return dict.fromkeys(names.split(), kind)


_METRIC = {"metric": str, **_sides("metric"), "metric_estimated": float}
_PLACE = {
    **_sides("share"),
    "changed_share": float,
    "moved_class": str,
    **_sides("class_share", "mean", "error"),
    **_METRIC,
}
_BOUNDS = [f"{sample}{end}" for sample in (*SIDES, "estimated") for end in ("", "_low", "_high")]

TABLES = {
    "features": Tidy(
        _of(str, "name role")
        | _of(float, "distance ordinary psi")
        | {"drifted": bool, "harm": float}
        | _sides("missing"),
        _features,
    ),
    "bins": Tidy(_of(str, "feature bin") | _of(float, "low high reference current"), _bins),
    "regions": Tidy(
        _of(str, "kind rule") | {"p_value": float} | _PLACE | {"loss": float} | _of(str, "fault explained_by sql"),
        _regions,
    ),
    "slices": Tidy(
        _of(str, "slice column value")
        | _sides("rows", kind=int)
        | _PLACE
        | _of(float, "affinity_conditional affinity_joint")
        | {"most_moved_name": str, "most_moved_distance": float, "sql": str},
        _slices,
    ),
    "verdicts": Tidy(
        {"kind": str}
        | _of(bool, "judged detected")
        | _of(float, "p_value detectable")
        | _of(bool, "ordinary negligible")
        | _of(str, "explained_by against reason"),
        _verdicts,
    ),
    "metrics": Tidy({"metric": str, **dict.fromkeys([*_BOUNDS, "expected"], float)}, _metrics),
    "windows": Tidy(
        _sides("rows", kind=int)
        | {f"{kind}_{name}": own for kind in DETECTORS for name, own in (("drift", bool), ("p_value", float))}
        | {
            f"{line}_{name}": float
            for line in ("affinity", "expected_affinity", "affinity_floor")
            for name in AFFINITIES
        }
        | {"labelled_share": float, "model_version": str}
        | _METRIC
        | {f"change_{cause}": float for cause in CAUSES}
        | {"drifted_features": int, "most_moved": str, "rule": str},
        _windows,
    ),
}
