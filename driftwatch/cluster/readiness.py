"""Whether a replica could run, found out without disturbing any that does."""

from collections.abc import Iterator

from driftwatch.errors import InputError
from driftwatch.kafka.admin import topics_on
from driftwatch.kafka.changelog import Changelog, check_topic
from driftwatch.kafka.rights import STATE, lacking_on_group, lacking_on_topics
from driftwatch.kafka.settings import ClusterSettings, KafkaSettings


def obstacles(kafka: KafkaSettings, cluster: ClusterSettings) -> Iterator[str]:
    def state_topic() -> list[str]:
        lacking = list(lacking_on_topics(kafka, {cluster.state_topic: STATE}))
        if not lacking and cluster.state_topic in topics_on(kafka):
            check_topic(kafka, cluster)
        return lacking

    def transactions() -> list[str]:
        Changelog(kafka, cluster, -1).close()  # the id of no partition, so nobody is fenced
        return []

    for look in (state_topic, transactions, lambda: list(lacking_on_group(kafka, cluster.group))):
        try:
            yield from look()
        except InputError as error:
            yield str(error)
