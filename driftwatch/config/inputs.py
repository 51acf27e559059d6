"""Reads the tables and the logged messages that some settings are for, and joins requests with their responses."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from driftwatch.config.stream_settings import StreamSettings
from driftwatch.errors import InputError
from driftwatch.monitor.joins.responses import ResponseJoin, with_responses
from driftwatch.monitor.pipeline import GivenReference
from driftwatch.monitor.stages.base import OUTCOMES, RECORDS, RESPONSES
from driftwatch.sources.files.saved_trees import read_tree
from driftwatch.sources.files.settings import FileOptions
from driftwatch.sources.files.tables import is_pipe, read_batches
from driftwatch.sources.payloads.reading import MessageReader, check_are_flat, is_list
from driftwatch.store.sqlite import scratch_database
from driftwatch.store.waiting import SqliteWaitingRoom
from driftwatch.table.field_names import as_named, no_such_field
from driftwatch.table.frames import rows_of
from driftwatch.table.rows import Rows, concatenate

#: In data that has an end, any response is near enough to its request, unless both have times.
ROWS_PER_WAIT_OF_FILES = 2.0**40


class Inputs:
    """Reads data that has an end, and notes what it has passed over."""

    def __init__(self, settings: StreamSettings) -> None:
        self._settings = settings
        #: By the name of the data, from the latest time that it was read.
        self._readers: dict[tuple[str, str], MessageReader] = {}
        self._joins: dict[str, ResponseJoin] = {}

    def of_file(self, path: Path, options: FileOptions, responses: Sequence[Path] = ()) -> Iterator[Rows]:
        """Yields a file's rows. By default the responses to logged requests are looked for in the same file."""
        settings, place = self._settings, str(path)
        is_shared = bool(settings.responses) and (path in responses or bool(settings.payload and not responses))
        reader = self._reader(place, RECORDS, is_shared)
        batches = read_batches(path, options, reader, settings)
        first = next(batches)
        batches = chain([first], batches)
        if not settings.responses or not (reader and reader.opened if settings.payload else responses):
            return batches
        if is_shared and is_pipe(path):
            raise InputError(f"{path}: can be read only once, so it cannot hold both requests and responses")
        answers = (
            read_batches(own, options, self._reader(str(own), RESPONSES, own == path)) for own in responses or [path]
        )
        return self.joined(batches, chain.from_iterable(answers), place)

    def outcomes_of_file(self, path: Path, options: FileOptions) -> Iterator[Rows]:
        return read_batches(path, options, self._reader(str(path), OUTCOMES, False))

    def of_data(self, data: Any, place: str) -> Rows:
        """Reads a table, or a list of records or of messages, which may have both requests and responses."""
        settings = self._settings
        if not is_list(data):
            return rows_of(data)
        messages, reader = list(data), self._reader(place, RECORDS, settings.responses is not None)
        if not settings.payload:
            check_are_flat(messages, settings, place)
        if not reader or not messages or reader.are_flat(messages):
            return rows_of(messages)
        rows = reader.rows_of(messages)
        reader.check(place)
        answers = settings.responses and self._reader(place, RESPONSES, True)
        return whole(self.joined([rows], [answers.rows_of(messages)], place)) if answers else rows

    def joined(self, requests: Iterable[Rows], responses: Iterable[Rows], place: str) -> Iterator[Rows]:
        with closing(scratch_database()) as database:
            room = SqliteWaitingRoom(database).for_responses()
            join = self._joins[place] = ResponseJoin(self._settings, room, b"", ROWS_PER_WAIT_OF_FILES)
            yield from with_responses(join, requests, responses)

    def check_outputs(self, rows: Rows, place: str) -> None:
        """Refuses a prediction that logged messages lack, and names the fields that they have, read or not."""
        prediction, join = self._settings.prediction, self._joins.get(place)
        readers = [reader for reader in self._readers.values() if reader.opened]
        if self._readers.get((place, RECORDS)) not in readers:
            return
        for setting, name in prediction.fields.items() if prediction and readers else ():
            known = [field for reader in readers for field in reader.fields]
            if name in rows.columns or (prediction and prediction.vector in rows.columns):
                continue
            if name in known and join:
                raise InputError(f"responses: {join.status.problem or 'none has matched a request'}")
            has_responses = any(reader.skipped["response"] for reader in readers)
            hint = " Its responses are read only with `responses`, or --responses FILE." * has_responses
            raise InputError(f"{no_such_field(setting, name, known, place)}{hint}")

    def notes(self) -> Iterator[str]:
        """Yields a sentence on each kind of message that gave no rows, and on requests without a response."""
        for (place, stream), reader in self._readers.items():
            if stream != RESPONSES or not reader.unpacking.has_both_sides:
                for reason, count in reader.skipped.items():
                    yield f"{count:,} messages of {place} gave no rows: {reason}"
        for place, join in self._joins.items():
            if join.status.unanswered:
                yield f"{join.status.unanswered:,} requests of {place} have no response"

    def _reader(self, place: str, stream: str, has_both_sides: bool) -> MessageReader | None:
        if unpacking := self._settings.unpacking(stream, has_both_sides):
            self._readers[place, stream] = MessageReader(unpacking)
        return self._readers.get((place, stream))


def whole(batches: Iterable[Rows]) -> Rows:
    """Joins all batches of a table, and numbers its rows."""
    rows = concatenate(list(batches))
    return rows.stamped(row=np.arange(len(rows)))


def given_reference(settings: StreamSettings) -> GivenReference | None:
    """Reads the table, the logged messages or the saved tree that is the first reference, if one is named."""
    reference = settings.reference
    if reference.tree:
        return read_tree(reference.tree), reference.tree.name
    if not reference.file:
        return None
    rows = whole(Inputs(settings).of_file(reference.file, reference))
    return as_named(rows, settings.roles.values()), reference.file.name
