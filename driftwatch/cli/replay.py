"""`driftwatch replay` runs a monitor over a file of past records, and prints its events and a summary."""

import json
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from driftwatch.cli.options import (
    Html,
    Label,
    column_options,
    column_settings,
    message_settings,
    reads_files,
    reads_messages,
)
from driftwatch.cli.report_files import check_reports, write_report
from driftwatch.errors import InputError

if TYPE_CHECKING:
    from driftwatch.api.replay import Replay
    from driftwatch.config.models import MonitorSettings
    from driftwatch.table.rows import Rows

#: The share of a short file that becomes the reference. A rule of thumb, which leaves room for three whole windows.
SHORT_FILE_REFERENCE_SHARE = 0.4
#: With fewer rows, that share would be under the 50 rows that a sample needs.
MIN_SHORT_FILE_ROWS = 125

#: When the last window ended, by its monitor and by whether it had waited for labels.
LastWindows = dict[tuple[str, bool], str]
Size = Annotated[str | None, typer.Option(metavar="ROWS|DURATION")]


@reads_files
@reads_messages
@column_options
def replay(
    file: Annotated[Path, typer.Argument(help="In the order in which the rows came; - for standard input.")],
    label: Label = None,
    config: Annotated[
        Path | None, typer.Option("--config", "-c", help="Take the monitor's settings from this.")
    ] = None,
    monitor: Annotated[str | None, typer.Option(help="Which of the config's monitors.")] = None,
    time: Annotated[str | None, typer.Option(metavar="COLUMN", help="Lets the sizes be durations, such as 7d.")] = None,
    reference: Annotated[str | None, typer.Option("--reference", "--reference-rows", metavar="ROWS|DURATION")] = None,
    window: Annotated[str | None, typer.Option("--window", "--window-rows", metavar="ROWS|DURATION")] = None,
    hop: Size = None,
    group_by: Annotated[str | None, typer.Option(metavar="COLUMN", help="A monitor for each of its values.")] = None,
    outcomes: Annotated[Path | None, typer.Option(help="A file of late labels.")] = None,
    key: Annotated[str | None, typer.Option(help="The column that joins a late label to its row.")] = None,
    place: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Which row of its request's batch a late label is for.")
    ] = None,
    outcome_time: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="When each label came; needs --wait.")
    ] = None,
    wait: Annotated[str | None, typer.Option(metavar="DURATION", help="How long a row waits for its label.")] = None,
    default: Annotated[str | None, typer.Option(help="The label of a row that gets none.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one event a line.")] = False,
    html: Html = None,
    *,
    files: dict[str, Any],
    messages: dict[str, Any],
    columns: dict[str, Any],
) -> None:
    """Run history through the daemon's engine, and see what it would have said."""
    from driftwatch.api.replay import Replay
    from driftwatch.cli.progress import progress_line
    from driftwatch.config.inputs import Inputs
    from driftwatch.config.validation import validated
    from driftwatch.outputs.text.results import incident_text
    from driftwatch.sources.files.settings import FileOptions
    from driftwatch.sources.files.tables import count_rows, read_history
    from driftwatch.table.field_names import as_named
    from driftwatch.table.filters import matches
    from driftwatch.table.rows import concatenate
    from driftwatch.table.time_column import TimeColumn

    options = validated(FileOptions, files)
    given = {"label": label, "time": time, "reference": reference, "group_by": group_by, **columns}
    outcome_options = {"key": key, "place": place, "time": outcome_time, "wait": wait, "default": default}
    settings = _settings(
        config,
        monitor,
        given,
        messages,
        window,
        hop,
        outcome_options if outcomes or any(outcome_options.values()) else None,
    )
    if bool(settings.outcomes) != bool(outcomes):
        raise InputError("--outcomes: the labels come later than the rows, so name their file")
    inputs, responses = Inputs(settings), messages.get("responses", ())
    check_reports(
        {"--html": html}, [file, *responses, outcomes, config, settings.reference.file, settings.reference.tree]
    )
    if settings.responses and not (responses or settings.has_both_sides):
        raise InputError("--responses: the model's responses have a topic of their own, so name their file")

    def read() -> Iterator["Rows"]:
        for number, rows in enumerate(inputs.of_file(file, options, responses)):
            if not number:
                inputs.check_outputs(rows, str(file))
            yield rows

    def read_filtered() -> Iterator["Rows"]:
        return (rows.take(matches(settings.where, as_named(rows, settings.where))) for rows in read())

    with progress_line() as progress:
        counted = read_filtered if settings.where else read
        settings = _sized_for_short_file(settings, lambda limit: count_rows(file, counted, limit))
        labels = None
        if outcomes and settings.outcomes:
            read_outcomes = partial(inputs.outcomes_of_file, outcomes, options)
            parts = read_history(
                outcomes, read_outcomes, settings.outcome_fields.values(), TimeColumn(settings.outcomes.time)
            )
            labels = concatenate(list(parts))
        session = Replay(settings, str(file), labels, keeps_history=bool(html))
        batches = read_history(file, read, [*settings.needed_fields.values(), *settings.routing_fields], session.times)
        last_windows = _print_events(session, _watched(batches, session, str(file), progress), as_json, progress)
    monitors = session.monitors()
    for each in monitors:
        for incident in () if as_json else each["incidents"]:
            print(f"\nstill open, {incident_text(incident)}")
        print(
            "\n".join(
                ["", *([each["name"]] if settings.group_by else []), *each["summary"], *_tables(each, last_windows)]
            ),
            file=sys.stderr if as_json else sys.stdout,
        )
    if unjudged := [*session.unjudged(), *inputs.notes()]:
        print("\n".join(["", *unjudged]), file=sys.stderr if as_json else sys.stdout)
    if html:
        from driftwatch.outputs.web.pages import replay_report

        write_report("--html", html, replay_report(session.views(), f"Replay of {file.name}"))


def _settings(
    config: Path | None,
    name: str | None,
    given: dict[str, Any],
    messages: dict[str, Any],
    window: str | None,
    hop: str | None,
    outcome_options: dict[str, Any] | None,
) -> "MonitorSettings":
    """Builds the monitor's settings from the config, if there is one, overridden by the command's options."""
    from driftwatch.config.loading import load_config
    from driftwatch.config.models import MonitorSettings
    from driftwatch.config.validation import validated
    from driftwatch.monitor.settings import AUTO_WINDOW_ROWS, expanded_size

    entry: dict[str, Any] = load_config(config)[1].keys_of(name) if config else {"name": "replay", "topic": "replay"}
    entry |= {key: value for key, value in column_settings(given, entry).items() if value}
    entry |= message_settings(messages, entry)
    if window or hop:
        size = expanded_size(window or entry.get("window")) or {"rows": AUTO_WINDOW_ROWS}
        entry["window"] = {**size, "hop": hop} if hop else size
    if outcome_options is not None:
        # Labels without times are simply joined, and no row waits.
        known = entry.get("outcomes") or {"topic": "outcomes", **({} if outcome_options["time"] else {"wait": "1d"})}
        entry["outcomes"] = {**known, **{key: value for key, value in outcome_options.items() if value}}
    return validated(MonitorSettings, entry, config.parent if config else Path())


def _sized_for_short_file(settings: "MonitorSettings", count: Callable[[int], int | None]) -> "MonitorSettings":
    """Shrinks the default reference and window for a file that is too short for them."""
    from driftwatch.config.stream_settings import ReferenceSource
    from driftwatch.monitor.settings import AUTO_REFERENCE_ROWS, AUTO_WINDOW_ROWS, WindowSize
    from driftwatch.stats.statistic import MIN_SAMPLE_ROWS

    is_auto = (
        settings.reference == ReferenceSource()
        and settings.window == WindowSize()
        and not (settings.time or settings.group_by)
    )
    if (
        not is_auto
        or (rows := count(2 * AUTO_REFERENCE_ROWS)) is None
        or not MIN_SHORT_FILE_ROWS <= rows < 2 * AUTO_REFERENCE_ROWS
    ):
        return settings
    size = int(float(f"{SHORT_FILE_REFERENCE_SHARE * rows:.2g}"))
    window = WindowSize(rows=max(min(size // 2, AUTO_WINDOW_ROWS), MIN_SAMPLE_ROWS))
    return settings.model_copy(update={"reference": ReferenceSource(rows=size), "window": window})


def _print_events(
    session: "Replay", batches: Iterator["Rows"], as_json: bool, progress: Callable[[str], None]
) -> LastWindows:
    """Runs the replay, and prints its events in the order in which they would have become known."""
    from driftwatch.cli.event_order import EventOrder
    from driftwatch.outputs.text.results import event_text, moment_text
    from driftwatch.table.parsing.times import time_text

    late = session.pipeline.settings.outcomes
    order = EventOrder(late.wait if late else None)
    last_windows: LastWindows = {}

    def print_due(is_over: bool = False) -> None:
        for line in order.due(is_over):
            progress("")
            print(line, flush=True)

    def paced() -> Iterator["Rows"]:
        for rows in batches:
            yield rows
            print_due()

    try:
        for event in session.run(paced()):
            known = order.known(event)
            document = event.to_dict() | ({"known": time_text(known)} if late else {})
            if line := json.dumps(document) if as_json else event_text(document):
                order.hold(line, known)
            if event.type == "window":
                last_windows[event.monitor, document.get("lane") == "labelled"] = moment_text(document)
    finally:
        print_due(is_over=True)
    return last_windows


def _watched(
    batches: Iterator["Rows"], session: "Replay", place: str, progress: Callable[[str], None]
) -> Iterator["Rows"]:
    """Counts the rows as they pass, and at their end refuses a filter that has dropped them all."""
    from driftwatch.api.filtering import no_row_passes

    count = 0
    for rows in batches:
        progress(f"{count:,} rows")
        yield rows
        count += len(rows)
    if session.pipeline.skips["filtered"] == count:
        raise no_row_passes(session.pipeline.settings.where, place)


def _tables(monitor: dict[str, Any], last_windows: LastWindows) -> list[str]:
    """Gives the features and slices of a monitor's last window, under its date."""
    from driftwatch.outputs.text.features import table_lines

    lines = list(table_lines(monitor["latest"] or {}))
    arrival, labelled = (last_windows.get((monitor["name"], has_waited)) for has_waited in (False, True))
    when = f"{arrival}; labels as of {labelled}" if labelled else arrival
    return ["", f"in the last window ({when}):", *lines[1:]] if lines else []
