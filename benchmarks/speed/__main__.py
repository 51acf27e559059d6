"""Times driftwatch and its peers side by side, and prints the tables of docs/benchmarks.md.

The parts from `daemon` on need a broker: `make kafka`.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed import cluster, commands, defaults, library, load, stream
from benchmarks.speed.timing import Bench

PARTS = {
    part.__name__: part
    for part in (
        *(library.compare, library.tree, library.update, library.similarity, library.growth),
        *(defaults.dated, defaults.extras),
        *(commands.replay, commands.start, stream.daemon, stream.batches, stream.seldom_batches),
        *(load.monitors, load.resting, load.thousand, load.cores, load.overload),
        *(cluster.sharing, cluster.failover, cluster.steady),
    )
}

parser = argparse.ArgumentParser("python -m benchmarks.speed", description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"default: all of {', '.join(PARTS)}")
parser.add_argument("--data", type=Path, help="a folder with tables/NAME.csv.gz; without it, only generated tables")
parser.add_argument("--peers", type=Path, default=Path(".venv-peers/bin/python"), help="the peers' Python")
parser.add_argument("--bootstrap-servers", default="127.0.0.1:9092")
parser.add_argument("--earlier", type=Path, help="a checkout of an earlier release, which `dated` times too")
parser.add_argument("--seed", type=int, default=0)
given = parser.parse_args()
if unknown := set(given.parts) - set(PARTS):
    parser.error(f"no such part: {', '.join(unknown)}")
for name in given.parts or PARTS:
    with TemporaryDirectory() as folder:
        PARTS[name](Bench(Path(folder), given.data, given.peers, given.bootstrap_servers, given.seed, given.earlier))
