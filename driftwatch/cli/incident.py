"""`driftwatch incident` lists, shows, exports and annotates the incidents of a running daemon."""

from typing import Annotated

import typer

from driftwatch.cli.incident_rows import rows
from driftwatch.cli.options import AsJson
from driftwatch.cli.remote import DaemonClient, DaemonConfig, DaemonUrl, show
from driftwatch.errors import InputError, did_you_mean

app = typer.Typer(no_args_is_help=True, help="The incidents of a running daemon.")

IncidentId = Annotated[str, typer.Argument(help="Its id, as in the alert.")]
Author = Annotated[str | None, typer.Option("--by", envvar=["USER", "USERNAME"], metavar="NAME", help="Who says so.")]


@app.command("list")
def list_incidents(
    monitor: Annotated[str | None, typer.Argument(help="Default: all.")] = None,
    resolved: Annotated[bool, typer.Option("--resolved", help="Also those that are over.")] = False,
    url: DaemonUrl = None,
    config: DaemonConfig = None,
    as_json: AsJson = False,
) -> None:
    """What is open."""
    from driftwatch.outputs.text.commands import incidents_text

    client = DaemonClient(url, config)
    monitors = client.get("monitors")
    chosen = [each for each in monitors if monitor in (None, each["name"], each["name"].partition("/")[0])]
    if not chosen:
        raise InputError(f"no such monitor.{did_you_mean(str(monitor), [each['name'] for each in monitors])}")
    for each in chosen if resolved else ():
        each["incidents"] = each["incidents"] if each["has_groups"] else client.get(f"incidents/{each['name']}")
    incidents = [{"monitor": each["name"], **incident} for each in chosen for incident in each["incidents"]]
    show(incidents, as_json, incidents_text(chosen))


@app.command("show")
def show_incident(
    incident: IncidentId,
    by: Annotated[str | None, typer.Option(metavar="COLUMN", help="Break an open incident down by this.")] = None,
    dialect: Annotated[
        str, typer.Option(help="Of the SQL: duckdb, sqlite, postgres, snowflake, bigquery or spark.")
    ] = "duckdb",
    url: DaemonUrl = None,
    config: DaemonConfig = None,
    as_json: AsJson = False,
) -> None:
    """Its figures at opening and at its worst, its SQL, its timeline, and how it ended."""
    from driftwatch.outputs.text.incident_record import record_text
    from driftwatch.rules.scope import DIALECTS

    if dialect not in DIALECTS:
        raise InputError(f"--dialect: must be one of {', '.join(DIALECTS)}")
    client = DaemonClient(url, config)
    record = client.get("incidents", id=incident)
    if by:
        record["breakdown"] = client.get(f"breakdown/{record['monitor']}", incident=incident, by=by)
    show(record, as_json, record_text(record, dialect))


@app.command()
def ack(
    incident: IncidentId,
    until: Annotated[str, typer.Option(help="A time, or how long from now, such as 3d.")],
    reason: Annotated[str, typer.Option()],
    by: Author = None,
    url: DaemonUrl = None,
    config: DaemonConfig = None,
) -> None:
    """Say that an incident is known. It notifies nobody until then; a new or doubled change still does."""
    client = DaemonClient(url, config)
    owners = [
        each["name"] for each in client.get("monitors") if any(i["incident"] == incident for i in each["incidents"])
    ]
    if not owners:
        raise InputError(f"no open incident is called {incident}; `driftwatch incident list` shows them")
    answer = client.post(f"ack/{owners[0]}", incident=incident, until=until, reason=reason, by=by)
    print(f"{incident} of {owners[0]} is acknowledged until {answer['until']}")


@app.command()
def note(
    incident: IncidentId, text: str, by: Author = None, url: DaemonUrl = None, config: DaemonConfig = None
) -> None:
    """Add a note to the timeline of an incident, open or resolved."""
    client = DaemonClient(url, config)
    owner = client.owner_of(incident)
    client.post(f"note/{owner}", incident=incident, text=text, by=by)
    print(f"noted on {incident} of {owner}")


app.command()(rows)
