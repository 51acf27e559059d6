"""Formats a result's features and slices, from the same dicts that go out as JSON."""

from collections import Counter
from collections.abc import Iterator, Sequence

from driftwatch.outputs.text.served_model import Json, from_to, latest_value, number, signed
from driftwatch.outputs.text.tables import TextTable
from driftwatch.table.plain_values import HIDDEN
from driftwatch.table.quoting import shown

#: The terminal lists every drifted feature up to the first number, and fills up to the second. Rules of thumb.
MAX_LISTED_FEATURES, MIN_LISTED_FEATURES = 12, 5
#: And so many slices of each column.
MAX_LISTED_SLICES = 12


def bin_text(bin: Json) -> str:
    """Names a bin of a feature's histogram. It is plain text, to be escaped where it is shown.

    >>> [bin_text(each) for each in ({"low": None, "high": 5.0}, {"low": 5.0, "high": 1250.5}, {"value": "DE"})]
    ['<= 5', '5 to 1,250.5', 'DE']
    """
    if bin.get("hidden"):
        return HIDDEN
    if bin.get("others"):
        return "all others"
    if "value" in bin:
        return "missing" if bin["value"] is None else shown(str(bin["value"]))
    low, high = (None if bin[end] is None else f"{bin[end]:,.12g}" for end in ("low", "high"))
    if low and high:
        return f"{low} to {high}"
    return f"> {low}" if low else f"<= {high}" if high else "any value"


def slice_name(slice: Json) -> str:
    """Names a slice together with its column, as in `country = DE`. It is plain text too."""
    if slice.get("others"):
        return f"{shown(slice['column'])}: all others"
    if HIDDEN in slice["rule"] and slice["value"]:  # a pseudonym, which tells hidden values apart
        return f"{shown(slice['column'])} = {slice['value']}"
    return str(slice["rule"])


def feature_cells(feature: Json) -> dict[str, str]:
    """Gives a feature's figures by their headings."""
    role = "" if feature["role"] == "feature" else f" ({feature['role']})"
    return {
        "feature": shown(feature["name"]) + role,
        "distance": f"{feature['distance']:.3f}",
        "ordinary": f"{feature['ordinary']:.3f}",
        "PSI": f"{feature['psi']:.3f}",
        "missing": from_to(feature["missing"], ".1%") if any(feature["missing"].values()) else "",
        "harm": "" if feature["harm"] is None else signed(feature["harm"]),
        "drifted": "yes" if feature["drifted"] else "",
    }


def feature_table(result: Json, most: int = MAX_LISTED_FEATURES, least: int = MIN_LISTED_FEATURES) -> TextTable:
    """Lists the most moved features, and says how many more there are."""
    features = result.get("features", ())
    count = min(max(sum(each["drifted"] for each in features), least), most)
    footnote = ""
    if rest := features[count:]:
        footnote = f"and {len(rest):,} more, of which {sum(each['drifted'] for each in rest) or 'none'} drifted"
    return TextTable.of([feature_cells(each) for each in features[:count]], footnote)


def leading_metric(result: Json) -> str | None:
    """Names the one metric of the served model that stands for it in a table."""
    model = result.get("model", {})
    return (model.get("change") or {}).get("metric") or next(iter(model.get("metrics", ())), None)


def outcome_class(slices: Sequence[Json], positive: str | None) -> str | None:
    """Picks the class by which all slices are shown: the model's positive one, or the reference's rarest."""
    counts: dict[str, float] = {}
    for each in slices:
        for name, share in ((each["classes"] or {}).get("reference") or {}).items():
            counts[name] = counts.get(name, 0) + share * each["rows"]["reference"]
    seen = sorted(name for name, count in counts.items() if count)
    return positive if positive in counts else min(seen, key=counts.__getitem__, default=None)


def class_shares(holder: Json, name: str) -> dict[str, float | None]:
    """Gives one class's share of a slice or a region on both sides. A side without labels has None."""
    return {side: shares.get(name, 0.0) if shares else None for side, shares in holder["classes"].items()}


def outcome_text(region: Json) -> str:
    """Says how the label's mean, or the share of the class that moved most, changed in a region or a slice."""
    if region.get("mean"):
        return f"mean {from_to(region['mean'], ',.6g')}"
    return _class_text(region, region["moved_class"])


def slice_table(result: Json, most: int = MAX_LISTED_SLICES) -> TextTable:
    """Lists the `most` slices of each column that have most rows in a changed region, or else most rows."""
    slices, metric = result.get("slices", ()), leading_metric(result)
    classes = {name for each in slices for shares in (each["classes"] or {}).values() for name in shares or ()}
    # Of two classes either says all, and one for all slices lets them be compared.
    common = outcome_class(slices, result.get("model", {}).get("positive")) if len(classes) == 2 else None
    places: Counter[str] = Counter()
    listed = set()
    for at, each in sorted(enumerate(slices), key=lambda pair: _weight(pair[1]), reverse=True):
        places[each["column"]] += 1
        if places[each["column"]] <= most:
            listed.add(at)
    rows = [_slice_cells(slices[at], common, metric) for at in sorted(listed)]
    return TextTable.of(rows, f"and {len(slices) - len(rows):,} more" if len(rows) < len(slices) else "")


def table_lines(result: Json) -> Iterator[str]:
    """Yields the tables of features and of slices, each after an empty line."""
    for table in (feature_table(result), slice_table(result)):
        yield from ["", *table.lines()] if table.rows else ()


def _weight(slice: Json) -> tuple[float, int]:
    return (slice["changed_share"] or 0) * slice["rows"]["current"], sum(slice["rows"].values())


def _slice_cells(slice: Json, common_class: str | None, metric: str | None) -> dict[str, str]:
    return {
        "slice": slice_name(slice),
        "rows": f"{slice['rows']['current']:,}",
        "traffic": from_to(slice["share"], ".1%"),
        "outcome": _class_text(slice, common_class) if common_class and not slice.get("mean") else outcome_text(slice),
        metric or "metric": _metric_text(slice.get("metrics", {}).get(metric)),
        "changed": f"{slice['changed_share']:.0%}" if slice["changed_share"] else "",
        "drifted": ", ".join(shown(each["name"]) for each in slice["features"] if each["drifted"]),
    }


def _metric_text(figures: Json | None) -> str:
    if not figures or (now := latest_value(figures)) is None:
        return ""
    before = "?" if figures["reference"] is None else number(figures["reference"])
    return f"{before} -> {number(now)}{' estimated' * (figures['current'] is None)}"


def _class_text(holder: Json, name: str | None) -> str:
    if not (name and holder["classes"]):
        return ""
    return f"{'' if name[0].isalpha() else 'class '}{shown(name)} {from_to(class_shares(holder, name), '.1%')}"
