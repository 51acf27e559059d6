"""Helpers for the tests of logged messages."""

import os
from pathlib import Path

import pytest

from driftwatch.table.columns import Numbers


def cells_of(rows, names):
    """Each row's cells, with None for a missing one."""
    columns = [
        [None if each != each else each for each in own.values.tolist()]
        if isinstance(own, Numbers)
        else own.lookup(str, None).tolist()
        for own in map(rows.column, names)
    ]
    return list(map(list, zip(*columns, strict=True)))


def servers_python():
    """The interpreter that has the model servers' libraries."""
    path = Path(os.environ.get("DRIFTWATCH_SERVERS", Path(__file__).parents[2] / ".venv-servers")) / "bin/python"
    return path if path.exists() else pytest.fail("needs the model servers: run `make .venv-servers/installed`")
