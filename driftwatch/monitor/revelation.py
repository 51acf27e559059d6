"""Tells an operator what stands behind a monitor's hidden values, pseudonyms and group names."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from driftwatch.monitor.journal import Journal
from driftwatch.monitor.pipeline import Pipeline
from driftwatch.monitor.status import Status
from driftwatch.regions.findings import regions_among
from driftwatch.rules.redaction import unredacted
from driftwatch.rules.union import BoxUnion


def revelation(pipeline: Pipeline, journals: Mapping[str, Journal], name: str) -> dict[str, Any]:
    """Gives the values of a monitor and its groups: of their names, references, incidents and latest windows."""
    own = [each for each in pipeline.names if name in (each, each.partition("/")[0])]
    values: dict[str, str] = {}
    rules = []
    for monitor in own:
        status, scope = pipeline.status(monitor), pipeline.scope_of(monitor, is_revealed=True)
        replace(status.redaction, revealed=values).applied(_documents(status))
        rules += [
            {"monitor": monitor, "incident": incident, "shown": shown, "rule": rule, "sql": scope.sql(sql)}
            for incident, shown, rule, sql in _rules(status, journals.get(monitor, Journal()))
            if shown != rule
        ]
    groups = {each: value for each, value in pipeline.group_values.items() if each in own}
    return {"groups": groups, "values": values, "rules": rules}


def _documents(status: Status) -> list[Any]:
    """Gives all of a status that may have pseudonyms."""
    return [
        {"model_version": status.model_version, "not_watched": status.new_fields},
        status.reference,
        status.labels and status.labels.reference,
        *(each.comparison.to_dict() for each in status.windows.values()),
        *(each.to_dict() for each in status.incidents),
    ]


def _rules(status: Status, journal: Journal) -> Iterator[tuple[str | None, str, str, str]]:
    """Yields each region's incident, its rule as it is shown, and its whole rule and SQL."""
    for incident, place in _places(status):
        whole = unredacted(place)
        yield incident, status.redaction.rule(place.rule, place.sql)[0], whole.rule, whole.sql
    for closed in journal.closed:
        # An older release kept no whole rules.
        for region, (rule, sql) in zip(
            closed["regions"], journal.whole_rules.get(closed["incident"], ()), strict=False
        ):
            yield closed["incident"], region["rule"], rule, sql


def _places(status: Status) -> Iterator[tuple[str | None, BoxUnion]]:
    """Yields the regions of each open incident with its id, and then those of the latest window."""
    yield from ((incident.id, region.place) for incident in status.incidents for region in incident.regions)
    if latest := status.latest:
        yield from ((None, region.place) for region in regions_among((*latest.findings, *latest.ordinary)))
        yield from ((None, cell.place) for cell in latest.changing_regions)
