"""Turns an /api request into a command, and runs it on the thread of the monitor that it names."""

import math
import time
from collections.abc import Callable, Iterable
from typing import Any

from driftwatch.errors import InputError
from driftwatch.monitor.reference_table import sample_of
from driftwatch.outputs.web.directory import Body
from driftwatch.runtime import commands
from driftwatch.runtime.incident_rows import rows_file
from driftwatch.runtime.time_range import table_of_range
from driftwatch.runtime.worker import Worker
from driftwatch.sources.kafka.settings import KafkaSettings
from driftwatch.store.codec import Damaged
from driftwatch.store.upload import batches_in
from driftwatch.table.parsing.cells import moment_in
from driftwatch.table.parsing.durations import seconds_in
from driftwatch.table.parsing.times import time_text
from driftwatch.table.rows import Rows, unknown_stamps

#: How long a request waits for a monitor that is busy with a batch. A rule of thumb.
COMMAND_TIMEOUT_SECONDS = 300
#: A promoted file's name and an acknowledgement's reason are stored, so they are cut to these lengths. Rules of thumb.
MAX_FILE_NAME_LENGTH, MAX_REASON_LENGTH = 200, 500
#: So is the name of who says something of an incident. A longer note is refused.
MAX_AUTHOR_LENGTH, MAX_NOTE_LENGTH = 100, 2000
#: A number with more digits is rejected unparsed. Nine always fit into a 32-bit integer.
MAX_DIGITS = 9


def control(
    worker: Worker, kafka: KafkaSettings | None, name: str, action: str, options: dict[str, str], body: Body
) -> Any:
    """Carries out an action on a monitor, and blocks until the monitor has answered."""

    def ask(command: Callable[..., Any], *arguments: Any) -> Any:
        return worker.ask(lambda session: command(session, name, *arguments)).result(COMMAND_TIMEOUT_SECONDS)

    dry_run, by = options.get("dry_run") == "true", options.get("by", "")[:MAX_AUTHOR_LENGTH] or None
    match action:
        case _ if "probe" in options:
            return {}  # the caller only asks whether its token is accepted
        case "references":
            return ask(commands.history)
        case "promote" if body:
            table = _sample_of(body, worker, name)
            return ask(commands.promote_table, dry_run, table, options.get("file", "a file")[:MAX_FILE_NAME_LENGTH])
        case "promote" if "since" in options and kafka:
            since = _moment("since", options["since"], -1)
            until = _moment("until", options["until"], -1) if "until" in options else round(time.time())
            table = table_of_range(kafka, worker.settings, ask(commands.group_names), name, since, until)
            return ask(
                commands.promote_table, dry_run, table, f"the records from {time_text(since)} to {time_text(until)}"
            )
        case "promote" if not {"since", "until", "file"} & set(options):
            return ask(commands.promote_window, dry_run)
        case "restore" if _is_a_number(options.get("version", "")):
            return ask(commands.restore, dry_run, int(options["version"]))
        case "ack" if {"incident", "until", "reason"} <= set(options):
            return ask(
                commands.acknowledge,
                options["incident"],
                _moment("until", options["until"], 1),
                options["reason"][:MAX_REASON_LENGTH],
                by,
            )
        case "note" if {"incident", "text"} <= set(options):
            if len(options["text"]) > MAX_NOTE_LENGTH:
                raise InputError(f"text: may have {MAX_NOTE_LENGTH:,} characters, and has {len(options['text']):,}")
            return ask(commands.add_note, options["incident"], options["text"], by)
        case "breakdown" if {"incident", "by"} <= set(options):
            return ask(commands.breakdown, options["incident"], options["by"])
        case "rows" if "incident" in options and _is_a_number(options.get("limit", "1")):
            extent, groups, schema = ask(commands.locate_rows, options["incident"])
            limit, form = int(options["limit"]) if "limit" in options else None, options.get("format", "csv")
            return rows_file(kafka or worker.source_of, worker.settings, groups, name, extent, schema, form, limit)
        case "reveal":
            return ask(commands.reveal)
        case "test-alert":
            return ask(commands.start_test_alert)
    raise InputError(f"{action}: an option is missing, or does not go with the others")


def _is_a_number(text: str) -> bool:
    return text.isdecimal() and len(text) <= MAX_DIGITS


def _moment(option: str, text: str, direction: int) -> float:
    """Parses a time, or a duration that is counted from now: backwards for `direction` -1, forwards for 1."""
    if not math.isnan(moment := moment_in(text)):
        return moment
    try:
        return round(time.time()) + direction * seconds_in(text)
    except ValueError:
        raise InputError(f"{option}: must be a time such as 2024-12-02T09:00Z, or a duration such as 3d") from None


def _sample_of(body: Iterable[bytes], worker: Worker, name: str) -> Rows:
    """Reads an uploaded table part by part, and keeps a sample of the monitor's own rows."""
    try:
        own = (worker.rows_for(name, rows) for rows in batches_in(body))
        return sample_of(worker.settings, own) or Rows({}, unknown_stamps(0))
    except Damaged:
        raise InputError(
            "file: this daemon cannot read the table that was sent. Use a `driftwatch` command of its own version."
        ) from None
