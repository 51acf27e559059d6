"""Holds a benchmark run's options, starts the peers, and prints results as Markdown tables."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

DRIFTWATCH = [sys.executable, "-m", "driftwatch"]


@dataclass(frozen=True)
class Bench:
    folder: Path  # for scratch files
    data: Path | None
    peers: Path | None  # the Python of the peers' own environment
    servers: str
    seed: int
    earlier: Path | None = None  # a checkout of an earlier release

    def peer(self, name: str, *arguments: object) -> float:
        """Runs a peer and returns its CPU-seconds. Tables among the arguments are passed as Parquet files."""
        given = [
            self.saved(each, f"peer{at}") if isinstance(each, pd.DataFrame) else each
            for at, each in enumerate(arguments)
        ]
        command = [self.peers, "-m", "benchmarks.speed.peers", name, *map(str, given)]
        return float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.split()[-1])

    def saved(self, table: pd.DataFrame, name: str) -> Path:
        table.to_parquet(path := self.folder / f"{name}.parquet")
        return path


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def head(*names: str) -> None:
    print()
    row(*names)
    print("|---" * len(names) + "|")


def ms(seconds: float) -> str:
    return f"{1000 * seconds:,.{0 if seconds >= 0.01 else 1}f} ms"
