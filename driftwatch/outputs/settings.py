"""The settings for the HTTP server, the log, the events topic and the routing of alerts."""

import re
from typing import Literal

from pydantic import Field, SecretStr, field_validator

from driftwatch.monitor.settings import PagingSettings
from driftwatch.outputs.metrics.labels import RESERVED
from driftwatch.settings import Settings, TopicName, Url

_LABEL = re.compile(r"[a-zA-Z][a-zA-Z0-9_]*")


class HttpSettings(Settings):
    """The address of the daemon's HTTP server, and the tokens that protect it."""

    host: str = "127.0.0.1"
    port: int = Field(9464, ge=0, le=65535)
    token: SecretStr | None = Field(None, min_length=16)
    read_token: SecretStr | None = Field(None, min_length=16)  # opens the page and /api, and changes nothing
    public_url: Url | None = None  # for the links in alerts


class LogSettings(Settings):
    """The level of the daemon's log."""

    level: Literal["debug", "info", "warning", "error"] = "info"


class EventSettings(Settings):
    """The Kafka topic to which events are published."""

    topic: TopicName | None = None


class AlertSettings(PagingSettings):
    """The settings that decide whether a monitor's incidents alert, and whom."""

    alert_labels: dict[str, str] = {}
    mode: Literal["active", "shadow"] = "active"

    @field_validator("alert_labels")
    @classmethod
    def _free_names(cls, labels: dict[str, str]) -> dict[str, str]:
        for name in labels:
            if not _LABEL.fullmatch(name):
                raise ValueError(f'"{name}" cannot be a label: use a letter, then letters, digits and underscores')
            if name in RESERVED:
                raise ValueError(f'"{name}" cannot be a label, since {RESERVED[name]} use it. Try "alert_{name}"')
        return labels
