"""Loads the config and composes the settings that the layers own."""

import math
import os
import re
from pathlib import Path
from typing import Any, Self, TypeVar, get_args

import yaml
from pydantic import BaseModel, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails

from driftwatch.data.settings import Settings, UserPath
from driftwatch.errors import InputError, did_you_mean
from driftwatch.kafka.settings import KafkaSettings
from driftwatch.monitor.durations import DAY, Duration
from driftwatch.monitor.settings import NAME, EngineSettings
from driftwatch.outputs.settings import AlertSettings, EventSettings, HttpSettings, LogSettings
from driftwatch.sources.settings import TopicSettings

LARGEST_FILE = 10_000_000
MOST_ERRORS = 5
_VARIABLE = re.compile(r"\$\$|\$\{file:(?P<file>[^}]+)\}|\$\{(?P<name>\w+)(?::-(?P<default>[^}]*))?\}")

Model = TypeVar("Model", bound=BaseModel)


class MonitorSettings(AlertSettings, TopicSettings, EngineSettings):
    name: str = Field(pattern=NAME)
    retention: Duration = 400 * DAY

    @model_validator(mode="after")
    def _topics_make_sense(self) -> Self:
        if self.outcomes and self.outcomes.topic is None:
            raise ValueError("`outcomes` needs its `topic`")
        if self.dead_letter_topic in (self.topic, self.outcomes.topic if self.outcomes else self.topic):
            raise ValueError("`dead_letter_topic` must not be a topic that the monitor reads")
        return self

    @property
    def outcome_topic(self) -> TopicSettings:
        assert self.outcomes is not None
        # Whether outcomes are overdue is judged on event time, by the join.
        own = {"topic": self.outcomes.topic, "envelope": self.outcomes.envelope, "silent_after": math.inf}
        return self.model_copy(update={**own, "sample": 1.0, "overload": "wait"})  # a record needs its own outcome


class Config(Settings):
    kafka: KafkaSettings
    http: HttpSettings = HttpSettings()
    log: LogSettings = LogSettings()
    events: EventSettings = EventSettings()
    state_dir: UserPath = Field(Path("state"), validate_default=True)
    monitors: list[MonitorSettings] = Field(min_length=1)

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        seen: set[str] = set()
        for position, monitor in enumerate(self.monitors):
            if monitor.name.lower() in seen:
                raise ValueError(f'monitors[{position}].name: another monitor is called "{monitor.name}" too')
            seen.add(monitor.name.lower())
            if monitor.topic == self.events.topic:
                raise ValueError(f"events.topic: monitors[{position}] reads that topic")
        return self


def load_config(path: Path) -> Config:
    """Paths inside the file are relative to it."""
    return validated(Config, _document(path), path.parent)


def monitor_entry(path: Path, name: str | None) -> dict[str, Any]:
    """One monitor's keys as the file has them."""
    document = _document(path)
    names = [monitor.name for monitor in validated(Config, document, path.parent).monitors]
    if name not in names and (name or len(names) > 1):
        raise InputError(f"--monitor: must be one of {', '.join(names)}")
    return dict(document["monitors"][names.index(name) if name else 0])


def _document(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_FILE + 1)
        if len(content) > LARGEST_FILE:
            raise InputError(f"{path}: larger than {LARGEST_FILE // 10**6} MB; is it really the config?")
        document = _Loader(content, path.parent).get_single_data()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except yaml.MarkedYAMLError as error:
        # Not str(error), which would quote the line, and the line may hold a secret.
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = "; indent with spaces, not tabs" if "'\\t'" in str(error.problem) else ""
        is_quoted = re.match("found undefined alias|could not determine|found undefined tag", str(error.problem))
        problem = "a value that starts with * or ! needs quotes" if is_quoted else error.problem
        raise InputError(f"{path}{line}: {problem}{hint}") from None
    except (yaml.YAMLError, RecursionError):
        raise InputError(f"{path}: not a YAML file in UTF-8; save it with that encoding") from None
    if not isinstance(document, dict):
        raise InputError(f"{path}: expected the keys `kafka` and `monitors`")
    return document


def validated(model: type[Model], given: dict[str, Any], folder: Path = Path()) -> Model:
    try:
        return model.model_validate(given, context=folder)
    except ValidationError as error:
        # A misspelt key is also a missing one; say only the first.
        problems = sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        unknown = {problem["loc"][:-1] for problem in problems if problem["type"] == "extra_forbidden"}
        problems = [p for p in problems if p["type"] != "missing" or p["loc"][:-1] not in unknown]
        raise InputError("\n".join(_sentence(model, problem) for problem in problems[:MOST_ERRORS])) from None


def _sentence(model: type[BaseModel], problem: ErrorDetails) -> str:
    path = problem["loc"]
    place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).lstrip(".")
    match problem["type"]:
        case "extra_forbidden":
            known = _keys_at(model, path[:-1])
            cause = "unknown key." + (did_you_mean(str(path[-1]), known) or f" The keys here are: {', '.join(known)}.")
        case "missing":
            cause = "is required"
        case "model_type" | "dict_type":
            cause = "must be a mapping of keys to values"
        case "list_type" | "tuple_type":
            cause = "must be a list, such as [a, b]"
        case "string_pattern_mismatch":
            cause = "may only have letters, digits, dots, dashes and underscores"
        case _:
            cause = problem["msg"].removeprefix("Value error, ").replace("Input should", "must")
    return f"{place}: {cause}" if place else cause


def _keys_at(model: type[BaseModel], path: tuple[int | str, ...]) -> list[str]:
    for step in path:
        if isinstance(step, str) and step in model.model_fields:
            kind = model.model_fields[step].annotation
            model = next(
                (k for k in (kind, *get_args(kind)) if isinstance(k, type) and issubclass(k, BaseModel)), model
            )
    return list(model.model_fields)


class _Loader(yaml.SafeLoader):
    """Keeps every value as it was typed, for pydantic to read: to YAML, the field `no` is false and `010` is eight."""

    def __init__(self, content: bytes, folder: Path) -> None:
        super().__init__(content)
        self._folder = folder

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"`{key.value}` is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        # A key with nothing after it is as good as left out.
        return {key: value for key, value in super().construct_mapping(node, deep).items() if value is not None}

    def construct_text(self, node: yaml.ScalarNode) -> str:
        def value_of(match: re.Match[str]) -> str:
            try:
                if match["file"]:
                    return (self._folder / match["file"]).read_text().strip()
                value = os.environ.get(match["name"], match["default"]) if match["name"] else "$"
                problem = f"the environment has no variable {match['name']}"
            except (OSError, UnicodeError) as error:
                value, problem = None, f"cannot read {match['file']}: {getattr(error, 'strerror', 'it is not text')}"
            if value is None:
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
            return value

        return _VARIABLE.sub(value_of, node.value)


for _kind in ("str", "bool", "int", "float", "timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_kind}", _Loader.construct_text)
