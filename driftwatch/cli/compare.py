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
)
from driftwatch.cli.report_files import check_reports, write_report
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
    junit: Annotated[Path | None, typer.Option(metavar="OUT", help="Also write JUnit XML, for a CI server.")] = None,
    markdown: Annotated[Path | None, typer.Option(metavar="OUT", help="Also write a pull request's comment.")] = None,
    fail_on: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KIND", help="performance, concept, covariate, prior, quality or any, the default; repeatable."
        ),
    ] = None,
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
    from driftwatch.outputs.reports.gate import named_kinds
    from driftwatch.sources.files.settings import FileOptions

    kinds = named_kinds(fail_on or ())
    check_reports(
        {"--html": html, "--junit": junit, "--markdown": markdown}, [reference, current, *messages.get("responses", ())]
    )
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
    document, gate, title = result.to_dict(), result.gate(kinds), f"{current.name} against {reference.name}"
    print(json.dumps(document, indent=2) if as_json else result)
    if html:
        write_report("--html", html, result.to_html(title))
    if junit:
        write_report("--junit", junit, result.to_junit(kinds))
    if markdown:
        write_report("--markdown", markdown, result.to_markdown(kinds, title))
    if gate.failed:
        raise typer.Exit(1)
    for kind in gate.unjudged:
        raise InputError(f"{kind} drift was not judged: {document['drift'][kind]['reason']}")
    for kind, verdict in document["drift"].items():
        if waiver := gate.waiver(kind, verdict):
            print(f"passed: {waiver}", file=sys.stderr)
