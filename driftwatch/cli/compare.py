"""`driftwatch compare` tests two table files for drift."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from driftwatch.cli.options import (
    AsJson,
    Html,
    Label,
    column_options,
    column_settings,
    message_settings,
    reads_files,
    reads_messages,
    write_report,
)
from driftwatch.errors import InputError


@reads_files
@reads_messages
@column_options
def compare(
    reference: Annotated[Path, typer.Argument(help="CSV, JSON Lines, Parquet or Excel; - for standard input.")],
    current: Path,
    label: Label = None,
    label_wait: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="How long each reference label took, and each current row's age."),
    ] = None,
    as_json: AsJson = False,
    html: Html = None,
    *,
    files: dict[str, Any],
    messages: dict[str, Any],
    columns: dict[str, Any],
) -> None:
    """Compare two files. Exits 0 for no drift, 1 for drift, and 2 if they could not be compared."""
    from driftwatch.api.compare import compare_rows
    from driftwatch.cli.progress import progress_line
    from driftwatch.config.inputs import Inputs, whole
    from driftwatch.config.stream_settings import StreamSettings
    from driftwatch.config.validation import validated
    from driftwatch.detectors.labels import WAITING_FOR_LABELS
    from driftwatch.sources.files.settings import FileOptions

    settings, options = (
        validated(StreamSettings, {"label": label, **column_settings(columns), **message_settings(messages)}),
        validated(FileOptions, files),
    )
    with progress_line() as progress:
        tables, inputs = [], Inputs(settings)
        for path in (reference, current):
            progress(f"reading {path}")
            tables.append(whole(inputs.of_file(path, options, messages.get("responses", ()))))
        inputs.check_outputs(tables[0], str(reference))
        progress("comparing")
        result = compare_rows(tables[0], tables[1], settings, (str(reference), str(current)), label_wait)
    for note in inputs.notes():
        print(note, file=sys.stderr)
    print(json.dumps(result.to_dict(), indent=2) if as_json else result)
    if html:
        write_report(
            html,
            result.to_html(f"{current.name} against {reference.name}"),
            [reference, current, *messages.get("responses", ())],
        )
    if result.detected:
        raise typer.Exit(1)
    kinds = ["concept" if label and result.drift["concept"].reason != WAITING_FOR_LABELS else "covariate"]
    for kind in kinds + ["performance"] * bool(label and settings.prediction):
        if not result.drift[kind].judged:
            raise InputError(f"{kind} drift was not judged: {result.to_dict()['drift'][kind]['reason']}")
