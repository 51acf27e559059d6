"""Summarises a replay for whoever would be on call: its incidents, its pages and what could not be tested."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import median

from driftwatch.detectors.registry import DETECTORS
from driftwatch.monitor.events import Event
from driftwatch.monitor.lanes import Lane
from driftwatch.monitor.status import Status
from driftwatch.outputs.text.results import percent_text, verdicts_of
from driftwatch.table.parsing.durations import DAY, WEEK
from driftwatch.table.quoting import shown

#: A column is named if it was excluded from a test in at least this share of the windows. A rule of thumb.
MIN_REPORTED_EXCLUSION_SHARE = 0.25
#: The median comparable share is reported if it is under this. A rule of thumb.
LOW_COMPARABLE_SHARE = 0.9


@dataclass
class ReplaySummary:
    """Counts one monitor's events after its first reference. Lengths are in seconds, or in rows without times."""

    page_when: float
    windows: int = 0
    judged_rows: int = 0  # up to the end of the latest window
    not_judged: dict[str, Counter[str]] = field(default_factory=dict)
    windows_by_kind: Counter[str] = field(default_factory=Counter)
    excluded_columns: dict[str, Counter[str]] = field(default_factory=dict)
    windows_below_floor: int = 0
    ordinary: int = 0
    is_scored: bool = False  # whether the served model has been held against labels
    detectable: dict[str, list[float]] = field(default_factory=dict)
    comparable: list[float] = field(default_factory=list)
    start: Event | None = None
    opened: dict[str, Event] = field(default_factory=dict)
    resolved: dict[str, Event] = field(default_factory=dict)

    def note(self, event: Event) -> None:
        """Adds an event to the counts."""
        details = event.details
        if event.type == "reference_ready":
            self.start = self.start or event
        elif event.type == "window" and not details["provisional"]:
            self.windows += 1
            if details.get("lane") != Lane.LABELLED:
                self.judged_rows = event.row
            self.ordinary += "ordinary" in details
            if details["affinity"]["conditional"] is not None:
                self.windows_below_floor += (
                    details["affinity"]["conditional"] < details["affinity_floor"]["conditional"]
                )
            self.comparable += [] if details["comparable_share"] is None else [details["comparable_share"]]
            self.is_scored |= any(
                own["current"] is not None for own in details.get("model", {}).get("metrics", {}).values()
            )
            for kind in filter(verdicts_of(details).__contains__, Lane(details.get("lane", Lane.ONLY)).kinds):
                self.windows_by_kind[kind] += 1
                self.excluded_columns.setdefault(kind, Counter()).update(
                    list(details["drift"][kind].get("apart_from", ()))
                )
                if not details["drift"][kind]["detected"] and (size := details["drift"][kind].get("detectable")):
                    self.detectable.setdefault(kind, []).append(size)
                if reason := details["drift"][kind].get("reason"):
                    self.not_judged.setdefault(kind, Counter())[reason] += 1
        elif event.type in ("incident_opened", "incident_resolved"):
            (self.opened if event.type == "incident_opened" else self.resolved)[details["incident"]] = event

    def lines(self, status: Status, held_rows: int) -> Iterator[str]:
        """Yields the summary as lines of text. The `held_rows` still wait for others to confirm their times."""
        assert self.start is not None
        is_timed = self.start.time is not None and status.time is not None

        def position(row: int, time: float | None) -> float:
            return time or 0.0 if is_timed else row

        start, end = position(self.start.row, self.start.time), position(status.rows, status.time)
        length = max(end - start, 1)
        kinds = Counter(event.details["kind"] for event in self.opened.values())
        yield (
            f"{status.rows:,} rows, {self.windows:,} windows"
            + (f" over {length / DAY:,.1f} days" if is_timed else "")
            + " after the reference"
        )
        yield "incidents: " + (", ".join(f"{kinds[kind]} {kind}" for kind in DETECTORS if kinds[kind]) or "none")
        if rest := status.rows + held_rows - self.judged_rows:
            last = f"{rest:,} rows were" if rest > 1 else "row was"
            yield f"the last {last} not judged: the file ends before the next window closes"

        final = {each.id: each.to_dict() for each in status.incidents} | {
            name: each.details for name, each in self.resolved.items()
        }
        pages = sum(
            "model" in each or (each["kind"] == "concept" and each["size"] >= self.page_when and not self.is_scored)
            for each in final.values()
            if "expected" not in each
        )
        rate = f"{pages * WEEK / length:.2g} a week" if is_timed else "pass --time for a weekly rate"
        page = f"a concept change in {self.page_when:.1%} of all outcomes or more"
        yield f"pages: {pages} ({rate}); a page is {'a performance incident' if self.is_scored else page}"

        def share(of_kinds: tuple[str, ...]) -> str:
            covered, reached = 0.0, start
            for name, event in sorted(self.opened.items(), key=lambda item: position(item[1].row, item[1].time)):
                until = position(self.resolved[name].row, self.resolved[name].time) if name in self.resolved else end
                if event.details["kind"] in of_kinds and until > reached:
                    covered, reached = covered + until - max(position(event.row, event.time), reached), until
            return f"{covered / length:.0%}"

        unit = "time" if is_timed else "rows"
        yield f"in an incident: {share(tuple(DETECTORS))} of the {unit}; in a concept incident: {share(('concept',))}"
        if self.ordinary:
            aged = ", and the reference has grown old" if status.reference_has_aged else ""
            yield f"{self.ordinary} of the windows showed an ordinary distance, as with the seasons{aged}"
        if self.detectable:
            sizes = ", ".join(f"{kind} {percent_text(median(own))}" for kind, own in self.detectable.items())
            yield f"the share of the rows that a change typically had to touch to be seen: {sizes}"
        for kind, reasons in self.not_judged.items():
            ((commonest, _),) = reasons.most_common(1)
            yield f"{kind} was not judged in {reasons.total()} of {self.windows_by_kind[kind]} windows: {commonest}"
        for kind, columns in self.excluded_columns.items():
            min_count = MIN_REPORTED_EXCLUSION_SHARE * self.windows_by_kind[kind]
            if often := [shown(name) for name, count in columns.most_common() if count >= min_count]:
                yield f"the {kind} test often had to exclude {', '.join(often)}, and may miss drift there"
        if self.comparable and (usual := median(self.comparable)) < LOW_COMPARABLE_SHARE:
            yield f"typically only {usual:.0%} of a window's rows resembled the reference enough for the concept test"
        labelled = self.windows_by_kind["concept"]
        if below := self.windows_below_floor:
            yield f"the P(C|A) affinity was under its floor in {below} of {labelled} windows"
        if status.labels:
            yield f"{labelled} windows had their labels; {status.labels.waiting:,} records still wait for theirs"
            if status.labels.trouble:
                yield f"at the end, {status.labels.trouble[1]}"
