"""Computes the geometry of the pages' charts, in percent of their frames, for the templates to draw."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from driftwatch.outputs.text.features import bin_text
from driftwatch.outputs.text.results import Json, leaf_text
from driftwatch.trees.fitted_tree import FittedTree

#: A bar shows so many classes, and the rest as one. style.css has a colour for each.
MAX_CLASSES_DRAWN = 5
#: The lowest range of a quantity has so many percent of the full colour. Chosen for looks.
LIGHTEST_SHADE = 18
#: A cell on which the trees are so far apart gets the strongest colour. Chosen for looks.
FULL_COLOUR_DISTANCE = 0.8


def mosaic(cells: Sequence[Json]) -> list[dict[str, Any]]:
    """Lays out a mosaic plot of the overlay: a column for each reference leaf, split by the window's leaves."""
    tiles, x = [], 0.0
    for _, group in groupby(cells, key=lambda cell: cell["reference_leaf"]):
        own = list(group)
        width, y = 100 * sum(cell["share"] for cell in own), 0.0
        for cell in own:
            height = 100 * 100 * cell["share"] / width
            tiles.append(
                {
                    **cell,
                    "x": x,
                    "y": y,
                    "width": width,
                    "height": height,
                    "heat": min(cell["distance"] / FULL_COLOUR_DISTANCE, 1),
                }
            )
            y += height
        x += width
    return sorted(tiles, key=lambda tile: tile["changed"])  # outlines last, so that no neighbour covers them


def class_shares(region: Json) -> list[dict[str, Any]]:
    """Lists the classes of a region's stacked bars, each with its colour and its share on both sides.

    The ranges of a quantity keep their order and go from light to dark. Else the class that moved comes first.
    """
    classes = {side: shares for side, shares in (region["classes"] or {}).items() if shares}
    names = list(next(iter(classes.values()), {}))

    def row(name: str, colour: str, members: Sequence[str]) -> dict[str, Any]:
        shares = {side: sum(own.get(each, 0) for each in members) for side, own in classes.items()}
        return {"name": name, "colour": colour, **shares}

    if region.get("mean"):
        steps = [
            round(LIGHTEST_SHADE + (100 - LIGHTEST_SHADE) * at / max(len(names) - 1, 1)) for at in range(len(names))
        ]
        shades = (f"color-mix(in oklab, var(--ramp) {step}%, var(--card))" for step in steps)
        return [row(name, shade, [name]) for name, shade in zip(names, shades, strict=True)]
    names.sort(key=lambda name: (name != region["moved_class"], -sum(own.get(name, 0) for own in classes.values())))
    drawn, rest = names[:MAX_CLASSES_DRAWN], names[MAX_CLASSES_DRAWN:]
    rows = [row(name, f"var(--class{at})", [name]) for at, name in enumerate(drawn)]
    return rows + [row(f"{len(rest)} others", "var(--before)", rest)] * bool(rest)


def histogram(feature: Json) -> list[dict[str, Any]]:
    """Lists a feature's bins and then its missing values, with their bars' heights. "All others" may be cut off."""
    bins = [{**each, "text": bin_text(each)} for each in feature["bins"]]
    bins += [{**feature["missing"], "text": "missing"}] if bins and any(feature["missing"].values()) else []
    highest = (
        max((each[side] for each in bins if "others" not in each for side in ("reference", "current")), default=0) or 1
    )
    return [
        {**each, "heights": [min(round(100 * each[side] / highest), 100) for side in ("reference", "current")]}
        for each in bins
    ]


def outline(tree: FittedTree) -> list[dict[str, Any]]:
    """Lays out a tree as an indented list, with one node a line in depth-first order."""
    rows: list[dict[str, Any]] = []
    shares, waiting = tree.class_shares(tree.classes), [(0, 0, 0, "all rows")]
    while waiting:
        node, depth, parent, test = waiting.pop()
        row = {"depth": depth, "parent": parent, "test": test, "outcome": "", "class": 0}
        if (leaf := tree.leaf_of_node[node]) >= 0:
            row |= {"class": int(shares[leaf].argmax()), "outcome": leaf_text(tree, leaf)}
        else:
            column, left = tree.bins.columns[tree.nodes.column[node]], int(tree.nodes.left[node])
            for child in (left + 1, left):
                waiting.append(
                    (child, depth + 1, len(rows), column.condition(tree.goes_left(node) == (child == left)).rule)
                )
        rows.append(row)
    return rows
