"""Reads a past time range of a monitor's topics from Kafka, for `reference promote --since`."""

from collections.abc import Iterator
from contextlib import closing

from driftwatch.config.inputs import Inputs
from driftwatch.config.models import MonitorSettings
from driftwatch.errors import InputError
from driftwatch.monitor.group_names import GroupNames
from driftwatch.monitor.history_table import table_of_history
from driftwatch.monitor.stages.base import OUTCOMES, RECORDS, RESPONSES
from driftwatch.sources.kafka.backlog import Backlog
from driftwatch.sources.kafka.settings import KafkaSettings
from driftwatch.store.sqlite import scratch_database
from driftwatch.store.waiting import SqliteWaitingRoom
from driftwatch.table.flattening import Wanted, everything
from driftwatch.table.parsing.times import time_text
from driftwatch.table.rows import Rows


def table_of_range(
    kafka: KafkaSettings, settings: MonitorSettings, groups: GroupNames, name: str, since: float, until: float
) -> Rows:
    """Returns the monitor's records between two times as one table, joined with their late labels."""
    settings = settings.model_copy(update={"start": time_text(since)})

    def read(stream: str, wanted: Wanted) -> Iterator[Rows]:
        yield from Backlog(kafka, settings.topics[stream]).batches(wanted)

    records = read(RECORDS, settings.may_need)
    if settings.responses:
        records = Inputs(settings).joined(records, read(RESPONSES, everything), settings.topic)
    with closing(scratch_database()) as database:
        table = table_of_history(
            groups, name, records, read(OUTCOMES, everything), SqliteWaitingRoom(database), (since, until)
        )
    if table is None:
        aged = " that are old enough to have their labels" if settings.outcomes else ""
        raise InputError(f"{settings.topic} holds no records from {time_text(since)} to {time_text(until)}{aged}")
    return table
