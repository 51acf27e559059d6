"""Expands a config's entries into monitors: one for each named entry, and one for each topic that fits a pattern."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from driftwatch.config.models import MonitorSettings
from driftwatch.config.validation import validated
from driftwatch.errors import InputError, within

TOPIC_PLACEHOLDER = "{topic}"
#: A glob over the characters that Kafka allows in a topic's name, within its limit of 249.
_PATTERN = re.compile(r"[A-Za-z0-9_.*?-]{1,249}")


@dataclass(frozen=True)
class ConfigEntry:
    """One monitor, or one pattern of topics, as the user wrote it in the config."""

    location: str  # where the user wrote it
    own: dict[str, Any]
    defaults: dict[str, Any]
    folder: Path

    @property
    def patterns(self) -> list[str]:
        given = self.own.get("topics", [])
        return given if isinstance(given, list) else [given]

    def keys(self, topic: str | None = None) -> dict[str, Any]:
        """Returns the entry's keys merged with the defaults. An entry with patterns needs the `topic` that fits."""
        keys = {**self.defaults, **self.own}
        if all(isinstance(each.get("alert_labels"), dict) for each in (self.defaults, self.own)):
            keys["alert_labels"] = self.defaults["alert_labels"] | self.own["alert_labels"]
        if topic is not None:
            keys = {
                "name": TOPIC_PLACEHOLDER,
                **{key: value for key, value in keys.items() if key != "topics"},
                "topic": topic,
            }
        return {key: _with_topic(value, str(keys.get("topic", TOPIC_PLACEHOLDER))) for key, value in keys.items()}

    def settings(self, topic: str | None = None) -> MonitorSettings:
        def location_of(key: object) -> str:
            return "defaults" if key in self.defaults and key not in self.own else self.location

        return validated(MonitorSettings, self.keys(topic), self.folder, location_of)


class ListedMonitor(NamedTuple):
    """A monitor's validated settings, with the config entry that they came from."""

    settings: MonitorSettings
    entry: ConfigEntry


Monitors = Mapping[str, ListedMonitor]  # by name


class MonitorList:
    """The validated entries of a config: the named monitors, and the patterns that still need the broker's topics."""

    def __init__(self, entries: list[ConfigEntry], own_topics: Mapping[str, str]) -> None:
        self.pattern_entries, self._own_topics = [each for each in entries if "topics" in each.own], own_topics
        self.named: dict[str, ListedMonitor] = {}
        taken: set[str] = set()
        for entry in entries:
            if "topics" in entry.own:
                _check_patterns(entry)
                continue
            if "*" in str(entry.own.get("topic")):
                raise InputError(f"{within(entry.location, 'topic')}: a pattern goes under `topics`")
            settings = entry.settings()
            if settings.name.lower() in taken:
                raise InputError(f'{within(entry.location, "name")}: another monitor is called "{settings.name}" too')
            for topic in own_topics.keys() & _topics_of(settings):
                raise InputError(f"{own_topics[topic]}: {entry.location} uses that topic")
            taken.add(settings.name.lower())
            self.named[settings.name] = ListedMonitor(settings, entry)

    def resolve(self, topics: Collection[str]) -> tuple[dict[str, ListedMonitor], list[str]]:
        """Returns all monitors for the broker's `topics`, and a message for each fitting topic that gets none."""
        used = {*self._own_topics, *(topic for each in self.named.values() for topic in _topics_of(each.settings))}
        found, problems = [], []
        for topic in sorted(set(topics) - used):
            fitting = (each for each in self.pattern_entries if any(fnmatchcase(topic, own) for own in each.patterns))
            if not topic.startswith("_") and (entry := next(fitting, None)):
                try:
                    found.append(ListedMonitor(entry.settings(topic), entry))
                except InputError as error:
                    problems.append(f"{topic} is not watched: {error}")
        # Nor is a topic watched that is only another's outcomes or dead letters.
        auxiliary = {topic for each in found for topic in _topics_of(each.settings) if topic != each.settings.topic}
        monitors, taken = dict(self.named), {name.lower() for name in self.named}
        for each in (each for each in found if each.settings.topic not in auxiliary):
            if (name := each.settings.name).lower() in taken:
                problems.append(f'{each.settings.topic} is not watched: another monitor is called "{name}"')
            else:
                monitors[name] = each
                taken.add(name.lower())
        return monitors, problems

    def keys_of(self, name: str | None) -> dict[str, Any]:
        """Returns one monitor's keys with the defaults filled in. For a pattern, `name` is the topic."""
        if name is None and len(self.named) + len(self.pattern_entries) == 1:
            return (
                self.pattern_entries[0].keys("replay") if self.pattern_entries else self.keys_of(next(iter(self.named)))
            )
        if name in self.named:
            return self.named[name].entry.keys()
        if name and (found := [each for each in self.resolve([name])[0].values() if each.entry.patterns]):
            return found[0].entry.keys(name)
        choices = [*self.named, *(pattern for each in self.pattern_entries for pattern in each.patterns)]
        raise InputError(f"--monitor: must be one of {', '.join(choices)}")


def _check_patterns(entry: ConfigEntry) -> None:
    if "topic" in entry.own:
        raise InputError(f"{entry.location}: give `topic` or `topics`, but only one of them")
    if not entry.patterns or not all(isinstance(each, str) and _PATTERN.fullmatch(each) for each in entry.patterns):
        raise InputError(
            f'{within(entry.location, "topics")}: must be a pattern such as "scores-*", or a list of them; '
            "not a regular expression"
        )
    if TOPIC_PLACEHOLDER not in str(entry.own.get("name", TOPIC_PLACEHOLDER)):
        raise InputError(
            f"{within(entry.location, 'name')}: with `topics`, it must hold {TOPIC_PLACEHOLDER}, "
            f'as in "prod-{TOPIC_PLACEHOLDER}"'
        )
    entry.settings("any-topic")


def _topics_of(settings: MonitorSettings) -> set[str]:
    return set(filter(None, [settings.dead_letter_topic, *(own.settings.topic for own in settings.topics.values())]))


def _with_topic(value: Any, topic: str) -> Any:
    if isinstance(value, dict):
        return {key: _with_topic(each, topic) for key, each in value.items()}
    if isinstance(value, list):
        return [_with_topic(each, topic) for each in value]
    return value.replace(TOPIC_PLACEHOLDER, topic) if isinstance(value, str) else value
