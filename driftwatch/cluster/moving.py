"""States from files into a cluster's topic, and out again. A running owner is fenced, and restores what is new."""

import re
from collections.abc import Collection, Iterator
from contextlib import closing
from pathlib import Path

from driftwatch.cluster.shard import pieces_of
from driftwatch.config.models import Config
from driftwatch.errors import InputError
from driftwatch.kafka.changelog import Changelog, prepare_topic, read_partition
from driftwatch.monitor.settings import NAME
from driftwatch.store.mirror import Pieces, changes_of, monitor_of, pages_of
from driftwatch.store.state_file import StateFile


class Mover:
    def __init__(self, config: Config) -> None:
        if config.cluster is None:
            raise InputError("cluster: the config has none; add `cluster: {group: NAME}`")
        self._kafka, self._cluster, self._cache = config.kafka, config.cluster, config.state_dir
        prepare_topic(config.kafka, config.cluster)

    def put(self, name: str, path: Path, replace: bool) -> None:
        """The file stays as it is."""
        with closing(StateFile(path)) as file:
            if file.load() is None:
                raise InputError(f"{path} holds no state yet")
            if not replace and self._stored(name).counts:
                raise InputError(f"the cluster has a state for {name} already; --replace drops that one")
            self._overwrite(name, file)

    def forget(self, name: str) -> None:
        if not self._stored(name).counts:
            raise InputError(f"the cluster has no state for {name}")
        with closing(StateFile(None)) as empty:
            self._overwrite(name, empty)

    def export(self, names: Collection[str], folder: Path) -> Iterator[Path]:
        """Those of the monitors that have a state, or without `names` all, as last saved. It disturbs no owner."""
        for partition in sorted(set(map(self._cluster.partition_of, names)) or range(self._cluster.partitions)):
            pieces: dict[str, Pieces] = {}
            for key, value in read_partition(self._kafka, self._cluster, partition):
                if re.fullmatch(NAME, name := monitor_of(key)) and (name in names or not names):
                    pieces[name] = pieces.get(name) or Pieces(self._cache)
                    pieces[name].note(key, value)
            yield from (_written(own, folder / f"{name}.db") for name, own in pieces.items() if own.counts)

    def _stored(self, name: str) -> Pieces:
        changes = read_partition(self._kafka, self._cluster, self._cluster.partition_of(name))
        return pieces_of([name], changes, self._cache)[name]

    def _overwrite(self, name: str, file: StateFile) -> None:
        with closing(Changelog(self._kafka, self._cluster, self._cluster.partition_of(name))) as changelog:
            counts = pieces_of([name], changelog.read(), self._cache)[name].counts
            changelog.write(changes_of(name, file.database, {*counts, *pages_of(file.database)}, counts))


def _written(pieces: Pieces, path: Path) -> Path:
    if path.exists():
        raise InputError(f"{path} is there already; export into an empty folder")
    draft = path.with_name(f".{path.name}.draft")
    draft.unlink(missing_ok=True)
    try:
        with closing(StateFile(draft)) as file:
            pieces.fill(file.database)
            file.load()
        draft.rename(path)
    finally:
        draft.unlink(missing_ok=True)
    return path
