"""The command-line options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

Command = Callable[..., None]

ConfigFile = Annotated[Path, typer.Option("--config", "-c", metavar="FILE", help="The YAML config.")]
Label = Annotated[str | None, typer.Option(metavar="COLUMN", help="Leave it out to watch traffic and quality only.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Html = Annotated[Path | None, typer.Option(metavar="OUT", help="Also write a self-contained report.")]


def _option_group(name: str, options: dict[str, Any]) -> Callable[[Command], Command]:
    """Makes a decorator that adds options to a command, and passes those that are set as one dict called `name`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_options(**given: Any) -> None:
            own = {option: value for option in options if (value := given.pop(option)) is not None}
            command(**given, **{name: own})

        kept = [parameter for parameter in inspect.signature(command).parameters.values() if parameter.name != name]
        added = [
            inspect.Parameter(n, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=a) for n, a in options.items()
        ]
        vars(with_options)["__signature__"] = inspect.Signature([*kept, *added])
        with_options.__annotations__ = {parameter.name: parameter.annotation for parameter in (*kept, *added)}
        return with_options

    return decorate


def _option(kind: Any, text: str, *names: str, **more: Any) -> Any:
    return Annotated[kind | None, typer.Option(*names, help=text, **more)]


reads_files = _option_group(
    "files",
    {
        "format": _option(str, "csv, jsonl, parquet, arrow or excel, if the file's name does not say."),
        "encoding": _option(str, "If not UTF-8, such as windows-1252."),
        "decimal": _option(str, "The decimal mark, where commas leave it open.", metavar=",|."),
        "delimiter": _option(str, "Between cells. Default: as the file looks."),
        "header": _option(bool, "Default: as the file looks.", "--header/--no-header"),
        "skip": _option(int, "Lines above the header. Default: as the file looks."),
        "sheet": _option(str, "Of a workbook with several."),
    },
)
reads_messages = _option_group(
    "messages",
    {
        "payload": _option(
            str, "For logged messages: open_inference, seldon, mlflow, tensorflow_serving, sagemaker or rows."
        ),
        "rows": _option(str, "Where each message has its list of rows, such as data.items.", metavar="PATH"),
        "column_names": _option(str, "Of a bare tensor or array.", "--columns", metavar="A,B,C"),
        "responses": _option(list[Path], "Has the model's responses, and may be the same; repeatable.", metavar="FILE"),
        "response_key": _option(str, "Joins a response to its request. Default: id.", metavar="FIELD"),
    },
)
column_options = _option_group(
    "columns",
    {
        "features": _option(list[str], "Watch only these; repeatable.", "--feature", metavar="COLUMN"),
        "ignore": _option(list[str], "Repeatable.", metavar="COLUMN"),
        "where": _option(
            list[str],
            "Only the rows with COLUMN=A,B, COLUMN!=A, COLUMN>=5 or COLUMN<=5; repeatable.",
            metavar="CONDITION",
        ),
        "slices": _option(
            list[str], "Figures for each of its values; repeatable.", "--slice", "--slices", metavar="COLUMN"
        ),
        "types": _option(list[str], "number, category or boolean; repeatable.", "--type", metavar="COLUMN=TYPE"),
        "prediction": _option(str, "What the served model said.", metavar="COLUMN"),
        "score": _option(
            list[str], "Each class's score, in the place of --prediction; repeatable.", metavar="CLASS=COLUMN"
        ),
        "classes": _option(str, "The order of a --prediction that is a vector.", metavar="A,B,C"),
        "decision": _option(str, "What was decided, if it is logged.", metavar="COLUMN"),
        "positive": _option(str, "The class that the score speaks of. Default: learnt.", metavar="CLASS"),
        "scale": _option(str, "Of the score. Default: learnt.", metavar="probability|percent|logit|rank"),
        "threshold": _option(float, "The score from which the positive class is decided."),
        "metric": _option(str, "The one that decides whether the model is worse, such as roc_auc."),
        "cost": _option(
            list[str], "Of a false_negative or a false_positive; repeatable.", metavar="ERROR=NUMBER|COLUMN"
        ),
        "model_version": _option(str, "Which version served each row.", metavar="COLUMN"),
        "entity": _option(str, "Whose rows belong together, such as a customer's id.", metavar="COLUMN"),
        "redact": _option(list[str], "Hide its values, however plain; repeatable.", metavar="COLUMN"),
        "show": _option(list[str], "Show its values, which are no person's; repeatable.", metavar="COLUMN"),
        "sensitivity": _option(str, "Default: medium.", metavar="low|medium|high"),
    },
)


def column_settings(options: dict[str, Any], entry: dict[str, Any] | None = None) -> dict[str, Any]:
    """Turns the column options into settings. They amend the `prediction` and the `where` of a config's `entry`."""
    from driftwatch.cli.where import where_setting
    from driftwatch.table.prediction_settings import PredictionSettings, expanded_prediction

    own = {key: value for key, value in options.items() if key in PredictionSettings.model_fields}
    settings = {key: value for key, value in options.items() if key not in own}
    if "where" in settings:
        settings["where"] = ((entry or {}).get("where") or {}) | where_setting(settings["where"])
    if not own:
        return settings
    for key in own.keys() & {"score", "cost"}:
        own[key] = dict(pair.partition("=")[::2] for pair in own[key])
    if "classes" in own:
        own["classes"] = own["classes"].split(",")
    prediction = settings.get("prediction") or (entry or {}).get("prediction") or {}
    return {**settings, "prediction": {**expanded_prediction(prediction), **own}}


def message_settings(options: dict[str, Any], entry: dict[str, Any] | None = None) -> dict[str, Any]:
    """Turns the options on logged messages into settings, which amend those of a config's `entry`."""
    known, names = (entry or {}).get("payload") or {}, options.get("column_names")
    payload = {"format": options.get("payload"), "rows": options.get("rows")}
    payload["columns"] = names and [name.strip() for name in names.split(",")]
    settings = {}
    if payload := {key: value for key, value in payload.items() if value}:
        settings["payload"] = ({"format": known} if isinstance(known, str) else known) | payload
    if options.get("responses") or "response_key" in options:
        key = {"key": options["response_key"]} if "response_key" in options else {}
        settings["responses"] = ((entry or {}).get("responses") or {}) | key
    return settings
