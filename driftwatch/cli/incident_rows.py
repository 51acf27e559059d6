"""`driftwatch incident rows` fetches the records of an incident from a running daemon."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Annotated

import typer

from driftwatch.cli.remote import DaemonClient, DaemonConfig, DaemonUrl
from driftwatch.errors import InputError

FORMAT_BY_SUFFIX = {".csv": "csv", ".parquet": "parquet", ".pq": "parquet"}


def rows(
    incident: Annotated[str, typer.Argument(help="Its id, as in the alert.")],
    out: Annotated[Path, typer.Argument(help="A .parquet or .csv file, or - for CSV on standard output.")],
    limit: Annotated[int | None, typer.Option(min=1, help="Only the first so many rows.")] = None,
    url: DaemonUrl = None,
    config: DaemonConfig = None,
) -> None:
    """Write an incident's records to a file, with their ids and labels. This needs http.token."""
    from driftwatch.outputs.web.client import NoAnswer

    is_piped = str(out) == "-"
    if not (kind := "csv" if is_piped else FORMAT_BY_SUFFIX.get(out.suffix.lower())):
        raise InputError(f"{out}: must end in .parquet or .csv, or be - for standard output")
    client = DaemonClient(url, config)

    def fetch(file: IO[bytes]) -> None:
        download = client.post(f"rows/{client.owner_of(incident)}", incident=incident, format=kind, limit=limit)
        try:
            file.writelines(download)
        except NoAnswer as error:
            raise InputError(f"the daemon's answer broke off ({error}); try again") from None
        if download.note:
            print(f"driftwatch: {download.note}", file=sys.stderr)

    if is_piped:
        fetch(sys.stdout.buffer)
        return
    with _whole_or_nothing(out) as file:
        fetch(file)
    print(f"wrote {out}")


@contextmanager
def _whole_or_nothing(path: Path) -> Iterator[IO[bytes]]:
    """Opens a file that only its owner can read, and that gets its name once it is complete."""
    try:
        with TemporaryDirectory(dir=path.parent, prefix=".driftwatch-") as folder:
            (partial := Path(folder, path.name)).touch(0o600)
            with partial.open("wb") as file:
                yield file
            partial.replace(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
