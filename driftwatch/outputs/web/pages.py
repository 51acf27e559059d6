"""Renders the status pages and the HTML reports. Each is one file with no outside assets, and escapes users' text."""

import base64
import hashlib
import time
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined

from driftwatch.detectors.registry import DETECTORS
from driftwatch.monitor.lanes import Lane
from driftwatch.outputs.snapshot import BLIND_STATES
from driftwatch.outputs.text import commands, features, incident_record, served_model
from driftwatch.outputs.text import results as text
from driftwatch.outputs.text.results import Json
from driftwatch.outputs.web import charts, drawings, summaries
from driftwatch.table.parsing.times import time_text
from driftwatch.trees.fitted_tree import FittedTree

_SCRIPT = files("driftwatch.outputs.web").joinpath("templates/page.js").read_text(encoding="utf-8")
_SCRIPT_HASH = base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode()
CONTENT_POLICY = (
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; connect-src 'self'; form-action 'self'; "
    f"script-src 'sha256-{_SCRIPT_HASH}'"
)


def fleet_page(monitors: Sequence[Json]) -> str:
    """Renders the page of all monitors, the most urgent first."""
    groups: dict[str, list[Json]] = {}
    for each in monitors:
        groups.setdefault(each["name"].rpartition("/")[0], []).append(each)
    return _render("fleet.html", monitors=monitors, groups=groups, home="./", is_live=True)


def monitor_page(view: Json) -> str:
    """Renders what `views.monitor_view` has gathered."""
    return _render("monitor.html", view=view, home="../" * (1 + view["monitor"]["name"].count("/")), is_live=True)


def error_page(status: int, message: str, path: str) -> str:
    """Renders why the page at a path cannot be shown."""
    return _render("error.html", status=status, message=message, home="../" * (path.count("/") - 1) or "./")


def comparison_report(result: Json, title: str) -> str:
    return _render("comparison.html", result=result, title=title)


def replay_report(views: Sequence[Json], title: str) -> str:
    return _render("replay.html", views=views, title=title)


def tree_picture(tree: FittedTree) -> str:
    """Renders a tree as an SVG image."""
    rows = drawings.outline(tree)
    return _render(
        "tree.svg", rows=rows, width=max(60 + 22 * row["depth"] + 8 * len(row["test"] + row["outcome"]) for row in rows)
    )


def _render(template: str, is_live: bool = False, **values: Any) -> str:
    return _environment().get_template(template).render(values, is_live=is_live, made=time_text(round(time.time())))


def _link(query: Mapping[str, str], **changes: object) -> str:
    """Gives the address of the same page with some options changed. None drops one."""
    return "?" + urlencode({key: value for key, value in {**query, **changes}.items() if value is not None})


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
        charts=charts,
        drawings=drawings,
        summaries=summaries,
        text=text,
        model_text=served_model,
        feature_text=features,
        record_text=incident_record,
        group_text=commands.group_text,
        lanes=Lane,
        link=_link,
        detectors=DETECTORS,
        blind=BLIND_STATES,
        script=_SCRIPT,
        policy=CONTENT_POLICY,
    )
    environment.filters.update(
        count="{:,}".format,
        percent=lambda share: "?" if share is None else f"{share:.2%}" if 0 < share < 0.01 else f"{share:.1%}",
        fixed=lambda number, digits=3: f"{number:.{digits}f}",
        moment=text.moment_text,
        when=lambda moment: text.moment_text({"time": moment} if isinstance(moment, str) else moment).removeprefix(
            "at "
        ),
        by_urgency=lambda incidents: sorted(incidents, key=summaries.urgency_of, reverse=True),
        words=lambda name: name.replace("_", " "),
        arrows=lambda line: line.replace(" -> ", " → "),
        sentence=lambda line: line[:1].upper() + line[1:],
    )
    return environment
