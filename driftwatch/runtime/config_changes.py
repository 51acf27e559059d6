"""Decides whether a monitor's stored state is still valid after a change to its config."""

import json
from collections.abc import Mapping
from pathlib import Path

from msgspec import structs

from driftwatch.config.models import MonitorSettings
from driftwatch.errors import InputError
from driftwatch.settings import Settings
from driftwatch.store.errors import how_to_discard, name_of
from driftwatch.store.records import BindingSettingsRecord, MatchRecord, SettingsRecord, copied
from driftwatch.table.filters import Match
from driftwatch.table.settings import covers


def settings_record(settings: MonitorSettings) -> SettingsRecord:
    """Picks out the settings that a state is stored with."""

    def tests(where: Mapping[str, Match]) -> dict[str, MatchRecord]:
        return {name: copied(MatchRecord, test) for name, test in where.items()}

    reference, window, outcomes = settings.reference, settings.window, settings.outcomes
    of_outcomes = {
        f"outcomes_{name}": outcomes and getattr(outcomes, name)
        for name in ("topic", "key", "record_key", "wait", "default", "time", "place")
    }
    binding = copied(
        BindingSettingsRecord,
        settings,
        **of_outcomes,
        payload=_text_of(settings.payload),
        responses=_text_of(settings.responses, "wait", "max_waiting"),
        outcomes_payload=_text_of(outcomes and outcomes.payload),
        where=tests(settings.where),
        outcomes_where=outcomes and tests(outcomes.where),
        reference=(reference.rows, reference.span, *(path and path.name for path in (reference.file, reference.tree))),
    )
    return copied(SettingsRecord, settings, binding=binding, window=(window.rows, window.span, window.hop))


def check_state_survives(saved: SettingsRecord, settings: MonitorSettings, path: Path | None) -> None:
    """Raises if new settings would change the meaning of the state that is stored at `path`."""
    before, now = structs.asdict(saved.binding), structs.asdict(settings_record(settings).binding)
    if changed := [name.replace("outcomes_", "outcomes.") for name in now if now[name] != before[name]]:
        raise InputError(
            f"{changed[0]}: differs from the setting that {name_of(path)} was saved with. Going on "
            "would drop its references, window, waiting records and open incidents. "
            f"Change it back, or {how_to_discard(path)}."
        )


def newly_wanted(saved: SettingsRecord, settings: MonitorSettings) -> list[str]:
    """Lists the column patterns that the config now asks for, and that are watched only after a promotion."""
    freed = [pattern for pattern in saved.ignore if not any(covers(now, pattern) for now in settings.ignore)]
    if saved.features is None:
        return freed
    return freed + [pattern for pattern in settings.features or ["*"] if pattern not in saved.features]


def _text_of(settings: Settings | None, *free: str) -> str | None:
    """Spells out some settings, but for those that are `free` to change."""
    if settings is None:
        return None
    return json.dumps(settings.model_dump(mode="json", exclude=set(free), exclude_defaults=True), sort_keys=True)
