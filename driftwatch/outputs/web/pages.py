"""Renders the status pages and the HTML reports. Each is one file with no outside assets, and escapes users' text."""

import base64
import hashlib
from collections.abc import Sequence
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from driftwatch.detectors.registry import DETECTORS
from driftwatch.outputs.snapshot import BLIND_STATES
from driftwatch.outputs.text import results as text
from driftwatch.outputs.text import served_model
from driftwatch.outputs.text.results import Json
from driftwatch.outputs.web import drawings
from driftwatch.trees.fitted_tree import FittedTree

_SCRIPT = """
for (const button of document.querySelectorAll("button.copy")) button.onclick = async () => {
  getSelection().selectAllChildren(button.previousElementSibling);
  try { await navigator.clipboard.writeText(button.previousElementSibling.textContent); button.textContent = "Copied"; }
  catch { button.textContent = document.execCommand("copy") ? "Copied" : "Selected"; }
};
const isBusy = () => document.hidden || !getSelection().isCollapsed || document.querySelector("details[open]");
if ("live" in document.body.dataset) setInterval(() => isBusy() || location.reload(), 30000);
"""
_SCRIPT_HASH = base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode()
CONTENT_POLICY = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{_SCRIPT_HASH}'"


def fleet_page(monitors: Sequence[Json]) -> str:
    """Renders the page of all monitors, the most urgent first."""

    def urgency(monitor: Json) -> tuple[bool, bool, bool]:
        kinds = {incident["kind"] for incident in monitor["incidents"]}
        return "concept" not in kinds, monitor["state"] not in BLIND_STATES, not kinds

    return _render("fleet.html", monitors=sorted(monitors, key=urgency))


def monitor_page(monitor: Json) -> str:
    return _render("monitor.html", monitor=monitor, home="../" * (1 + monitor["name"].count("/")))


def comparison_report(result: Json, title: str) -> str:
    return _render("comparison.html", result=result, title=title)


def replay_report(monitors: Sequence[Json], title: str) -> str:
    return _render("replay.html", monitors=monitors, title=title)


def tree_picture(tree: FittedTree) -> str:
    """Renders a tree as an SVG image."""
    rows = drawings.outline(tree)
    return _render(
        "tree.svg", rows=rows, width=max(60 + 22 * row["depth"] + 8 * len(row["test"] + row["outcome"]) for row in rows)
    )


def _render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("driftwatch.outputs.web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        drawings=drawings,
        text=text,
        model_text=served_model,
        detectors=DETECTORS,
        blind=BLIND_STATES,
        script=_SCRIPT,
        policy=CONTENT_POLICY,
    )
    environment.filters.update(
        count="{:,}".format,
        percent=lambda share: f"{share:.2%}" if 0 < share < 0.01 else f"{share:.1%}",
        fixed=lambda number, digits=3: f"{number:.{digits}f}",
        moment=text.moment_text,
        words=lambda name: name.replace("_", " "),
    )
    return environment
