"""Turns the logged messages that a program gives to a `Monitor` into the rows of each stream."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from driftwatch.config.stream_settings import StreamSettings
from driftwatch.monitor.stages.base import OUTCOMES, RECORDS, RESPONSES
from driftwatch.sources.payloads.assembly import rows_of_blocks
from driftwatch.sources.payloads.blocks import Block
from driftwatch.sources.payloads.opening import OTHER_SIDE
from driftwatch.sources.payloads.reading import SAMPLED_MESSAGES, MessageReader
from driftwatch.table.flattening import Wanted
from driftwatch.table.rows import Rows

PLACES = {RECORDS: "the stream", RESPONSES: "the responses", OUTCOMES: "the outcomes"}


class MessageFeed:
    """Holds opened messages until their rows are taken. Responses may come among the requests."""

    def __init__(self, settings: StreamSettings) -> None:
        streams = [RECORDS, *[RESPONSES] * bool(settings.responses), *[OUTCOMES] * bool(settings.outcomes)]
        unpackings = {each: settings.unpacking(each, each == RECORDS and RESPONSES in streams) for each in streams}
        self.readers = {stream: MessageReader(own) for stream, own in unpackings.items() if own}
        self._blocks: dict[str, list[Block]] = {stream: [] for stream in reversed(self.readers)}
        self.rows = 0  # of the requests that it holds

    @property
    def skipped(self) -> Counter[str]:
        return sum((reader.skipped for reader in self.readers.values()), Counter())

    def add(self, stream: str, messages: Iterable[Any]) -> None:
        """Opens some messages, and raises `InputError` while most of a stream's cannot be read."""
        reader = self.readers[stream]
        for message in messages:
            block = reader.block_of(message)
            if isinstance(block, Block):
                self._blocks[stream].append(block)
                self.rows += block.table.size * (stream == RECORDS)
            elif block == OTHER_SIDE:
                self.add(RESPONSES, [message])
        reader.check(PLACES[stream], SAMPLED_MESSAGES)

    def latest(self, wanted: Wanted) -> Rows:
        """Gives some fields of the latest request that it holds."""
        return rows_of_blocks(self._blocks[RECORDS][-1:], self.readers[RECORDS].unpacking, wanted)

    def take(self, wanted: Callable[[str], Wanted]) -> Iterator[tuple[str, Rows]]:
        self.rows = 0
        for stream, blocks in self._blocks.items():
            if blocks:
                self._blocks[stream] = []
                yield stream, rows_of_blocks(blocks, self.readers[stream].unpacking, wanted(stream))
