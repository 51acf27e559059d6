"""Works out from a sample of each stream the `payload`, `responses` and `outcomes` that `driftwatch init` prints."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from driftwatch.compute.arrays import Floats
from driftwatch.errors import InputError
from driftwatch.monitor.joins.keys import hashed_keys
from driftwatch.outputs.text.starter_roles import model_in, output_among
from driftwatch.sources.payloads.blocks import Block
from driftwatch.sources.payloads.reading import MessageReader, value_of
from driftwatch.sources.payloads.recognition import MAX_OUTER_FEATURES, is_about_a_message, payload_of, usual_payload
from driftwatch.sources.payloads.settings import PayloadSettings, Unpacking
from driftwatch.table.column_types.inference import MIN_TYPED_SHARE, holds_dates, holds_lists, is_named_like_an_id
from driftwatch.table.columns import Numbers
from driftwatch.table.parsing.durations import DAY, HOUR
from driftwatch.table.places import PAIRING_COLUMN, bare_places, places_of
from driftwatch.table.plain_fields import public_name
from driftwatch.table.rows import Rows
from driftwatch.table.settings import ColumnSettings

#: So many messages tell a stream's format, and so many of its fields are tried as a key. Rules of thumb.
SAMPLED_MESSAGES, MAX_KEYS = 100, 12
#: A key joins at least this share of the smaller sample, which a mere feature does not. A rule of thumb.
MIN_MATCHED_SHARE = 0.1
#: A `wait` is the first of these that is twice as long as nearly all delays. Without any, it is the default.
WAITS, DELAY_QUANTILE = (60, 600, HOUR, DAY, 7 * DAY, 30 * DAY, 120 * DAY), 0.99
DEFAULT_RESPONSE_WAIT, DEFAULT_LABEL_WAIT = "1m", "7d"
#: SageMaker writes its capture in lumps, so Kafka's timestamp would not be that of the request.
TIME_FIELDS = ("eventMetadata.inferenceTime",)
_TIME = re.compile(r"(?i:(^|[._])(ts|at|time|timestamp))$|(Time|Timestamp|At)$")
_PLACE = re.compile(r"(?i:(^|[._])(place|index|idx|row|position|pos|i|n|offset|item|seq)(_?(number|num|no))?$)")

Entry = dict[str, Any]


class Stream(NamedTuple):
    """A sample of one stream, with all the fields that it has."""

    rows: Rows
    reader: MessageReader
    keys: list[str]  # the fields that could be one


class Match(NamedTuple):
    """How some records find their partners."""

    matched: int
    key: str
    record_key: str
    place: str | None
    delay: float

    def entry(self) -> Entry:
        key, record_key = ("id" if name == PAIRING_COLUMN else name for name in (self.key, self.record_key))
        return {"key": key, "record_key": record_key if record_key != key else None, "place": self.place}


def discovered(given: Entry, requests: Sequence[Any], responses: Sequence[Any], outcomes: Sequence[Any]) -> Entry:
    """Completes a monitor's `given` keys from some messages of each stream. What is given stands."""
    entry, late = dict(given), given.get("outcomes")
    payload, told = _payload_of(requests, given.get("label")), given.get("payload", {})
    if told:  # `columns` alone add to the format that is found
        found = payload.model_dump() if payload and told.keys() == {"columns"} else {}
        payload = PayloadSettings(**found | told)
    entry["payload"] = payload and payload.to_plain()
    is_mixed = False
    if payload and payload.format == "seldon" and "responses" not in given:
        firsts, seconds = _by_turn(requests, Unpacking(payload))
        if is_mixed := len(seconds) > len(firsts) / 2:
            requests, responses = firsts, seconds
    asked = _stream(requests, Unpacking(payload))
    if not len(asked.rows):
        if late is not None and not (given.get("label") and {"key", "wait"} <= late.keys()):
            raise InputError("labels on another topic need --label, --key and --wait while there are no records")
        return entry
    outputs = [name for name in asked.reader.output_fields if name in asked.rows.columns]
    answered = asked
    if "responses" in given or is_mixed or asked.reader.skipped["response"]:
        own = given.get("responses", {})
        answered, entry["responses"] = _responses(asked, responses if responses or "topic" in own else requests, own)
        outputs = [name for name in answered.reader.row_fields if name not in answered.keys[:1]]
    classes: list[str] = []
    if late is not None:
        entry["label"], entry["outcomes"], classes = _outcomes(asked, outcomes, given.get("label"), late, entry)
    elif given.get("label"):
        classes = list(asked.rows.categories(given["label"]).counts())
    outputs = [name for name in outputs if public_name(name) == name and not is_about_a_message(name)]
    if outputs:
        entry["prediction"] = output_among(answered.rows.only(outputs), classes)
    if payload and payload.is_protocol:
        entry |= model_in(asked.rows, answered.rows)
        entry["time"] = next((name for name in TIME_FIELDS if name in asked.rows.columns), None)
    return entry


def _payload_of(messages: Sequence[Any], label: str | None = None) -> PayloadSettings | None:
    sample, settings = messages[:SAMPLED_MESSAGES], ColumnSettings(label=label)
    return usual_payload(payload_of(value_of(each), settings, MAX_OUTER_FEATURES) for each in sample)


def _by_turn(messages: Sequence[Any], unpacking: Unpacking) -> tuple[list[Any], list[Any]]:
    """Parts the first message of each id from later ones, where requests and responses have the same form."""
    reader, seen = MessageReader(unpacking), set()
    parts: tuple[list[Any], list[Any]] = [], []
    for message in messages:
        own = block.about[PAIRING_COLUMN] if isinstance(block := reader.block_of(message), Block) else None
        parts[own is not None and str(own) in seen].append(message)
        seen.add(str(own))
    return parts


def _stream(messages: Sequence[Any], unpacking: Unpacking) -> Stream:
    """Reads messages twice: to find the fields that differ in nearly each, and then with their places."""
    reader = MessageReader(unpacking)
    rows = reader.rows_of(messages)

    def is_key(name: str) -> bool:
        if holds_lists(column := rows.column(name)):
            return False
        is_whole = not isinstance(column, Numbers) or not (column.present % 1).any()
        is_time = name == "kafka.timestamp" or holds_dates(column) or bool(_TIME.search(name))
        is_varied = column.distinct_count >= MIN_TYPED_SHARE * reader.opened / 2
        return is_whole and not is_time and (is_varied or (is_named_like_an_id(name) and column.distinct_count > 1))

    named_first = sorted(
        rows.columns, key=lambda name: (name != PAIRING_COLUMN, name != "id", "id" not in name.lower())
    )
    keys = [name for name in named_first if name == PAIRING_COLUMN or public_name(name) == name]
    keys = list(filter(is_key, keys))[:MAX_KEYS]
    return Stream(MessageReader(replace(unpacking, keys=tuple(keys))).rows_of(messages), reader, keys)


def _responses(asked: Stream, messages: Sequence[Any], given: Entry) -> tuple[Stream, Entry]:
    """Tries the requests' own payload, and then the one that the responses look like."""
    own = asked.reader.unpacking.payload
    inherited = Unpacking(own and own.model_copy(update={"columns": ()}), "response", may_be_flat=True)
    found = [Unpacking(payload, "response") for payload in [_payload_of(messages)] if payload]
    streams = [_stream(messages, each) for each in (inherited, *found)]
    # Under a server's format, the key `id` stands for the pairing id.
    asked, *streams = (
        each._replace(keys=[name for name in each.keys if name != "id" or PAIRING_COLUMN not in each.keys])
        for each in (asked, *streams)
    )
    matches = [_best_match(asked, each, given.get("key"), [None]) for each in streams]
    match = max(matches, key=lambda own: own.matched)
    stream = streams[at := matches.index(match)]
    if not match.matched and PAIRING_COLUMN in asked.keys and PAIRING_COLUMN in stream.keys:
        match = match._replace(key=PAIRING_COLUMN, record_key=PAIRING_COLUMN)  # the samples are of different times
    elif not match.matched:
        raise InputError(
            "no response in the sample has the id and the number of rows of a request. Both need an id: in the "
            "message, in Kafka's key or in a header"
        )
    payload = stream.reader.unpacking.payload if at else None
    entry = {
        **given,
        **match.entry(),
        "wait": _wait_for(match.delay, DEFAULT_RESPONSE_WAIT),
        "payload": payload and payload.to_plain(),
    }
    return stream._replace(keys=[match.key]), {key: value for key, value in entry.items() if value}


def _outcomes(
    asked: Stream, messages: Sequence[Any], label: str | None, given: Entry, entry: Entry
) -> tuple[str, Entry, list[str]]:
    """Gives the label, the setting `outcomes`, and the label's classes."""
    if not label:
        flat = _stream(messages, Unpacking(None, None))
        others = [name for name in flat.reader.row_fields if name not in flat.keys and not _PLACE.search(name)]
        if len(others := [name for name in others if not is_about_a_message(name)]) != 1:
            raise InputError("--label: name the field of an outcome that holds its label")
        label = others[0]
    stream = _stream(messages, Unpacking(PayloadSettings(rows=label) if entry["payload"] else None, None, False, True))
    places = [None, *(name for name in stream.rows.columns if _PLACE.search(name) and name != label)]
    match = _best_match(asked, stream, given.get("key"), places)
    if not (match.matched or given.get("key")):
        raise InputError("--key: name the field that joins a late label to its record; none in the samples does")
    found = {**(match.entry() if match.matched else {}), "wait": _wait_for(match.delay, DEFAULT_LABEL_WAIT)}
    late = {key: value for key, value in found.items() if value} | given
    return label, late, list(stream.rows.categories(label).counts())


def _best_match(records: Stream, partners: Stream, key: str | None, places: Sequence[str | None]) -> Match:
    """Finds the fields by which most records have a partner of their own. A later one must do clearly better."""
    best, least = Match(0, "", "", None, math.nan), MIN_MATCHED_SHARE * min(len(records.rows), len(partners.rows))
    for match in _matches(records, partners, [key] if key else partners.keys, places):
        best = match if match.matched * MIN_TYPED_SHARE > max(best.matched, least) else best
    return best


def _matches(records: Stream, partners: Stream, keys: Sequence[str], places: Sequence[str | None]) -> Iterator[Match]:
    def hashed(rows: Rows, name: str, own: Floats) -> Floats:
        return hashed_keys(rows.column(name), b"", own)

    for place in places:
        ours = {name: places_of(records.rows, name) for name in records.keys}
        ours = {name: hashed(records.rows, name, bare_places(own) if place else own) for name, own in ours.items()}
        stated = partners.rows.column(place).as_numbers().values if place else None
        theirs = {
            name: hashed(partners.rows, name, places_of(partners.rows, name) if stated is None else stated.clip(0, 1e6))
            for name in keys
        }
        for key, record_key in sorted(product(theirs, ours), key=lambda pair: pair[0] != pair[1]):
            _, left, right = np.intersect1d(ours[record_key], theirs[key], return_indices=True)
            delays = np.abs(_arrivals(partners)[right] - _arrivals(records)[left])
            delay = float(np.quantile(delays, DELAY_QUANTILE)) if len(delays) else math.nan
            yield Match(len(left), key, record_key, place, delay)


def _arrivals(stream: Stream) -> Floats:
    return stream.rows.column("kafka.timestamp").as_numbers().values


def _wait_for(delay: float, default: str) -> str:
    return next((f"{wait}s" for wait in WAITS if wait >= 2 * delay), default if math.isnan(delay) else f"{WAITS[-1]}s")
