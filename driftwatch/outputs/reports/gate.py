"""Decides whether a comparison fails a pipeline. The exit code and every report follow from this one decision."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Self

from driftwatch.detectors.labels import WAITING_FOR_LABELS
from driftwatch.detectors.registry import DETECTORS
from driftwatch.errors import InputError, did_you_mean
from driftwatch.outputs.text.results import Json
from driftwatch.table.quoting import shown
from driftwatch.table.settings import ColumnSettings

ANY = "any"


def named_kinds(fail_on: str | Iterable[str]) -> set[str]:
    """Reads kinds of drift, given singly or with commas. None at all means `any`."""
    texts = [fail_on] if isinstance(fail_on, str) else fail_on
    kinds, known = {kind.strip().lower() for text in texts for kind in text.split(",")}, [*DETECTORS, ANY]
    for kind in sorted(kinds.difference(known)):
        hint = did_you_mean(kind, known) or f" Give one of {', '.join(known)}."
        raise InputError(f"fail_on: {shown(kind)} is no kind of drift.{hint}")
    return kinds or {ANY}


@dataclass(frozen=True)
class Gate:
    """The kinds of drift that fail a pipeline, and those that had to be judged and were not."""

    watched: Collection[str]
    failed: tuple[str, ...]
    unjudged: tuple[str, ...]

    @classmethod
    def of(cls, result: Json, settings: ColumnSettings, fail_on: str | Iterable[str]) -> Self:
        """Holds a result against the kinds in `fail_on`. A side effect fails only if its cause is among them too."""
        named, verdicts = named_kinds(fail_on), result["drift"]
        watched, needed = (set(verdicts), set(named)) if ANY in named else (named, named)
        if ANY in named:
            has_labels = settings.label and verdicts["concept"].get("reason") != WAITING_FOR_LABELS
            needed.add("concept" if has_labels else "covariate")
            needed.update(["performance"] if settings.label and settings.prediction else ())
        failed = (
            kind
            for kind, own in verdicts.items()
            if own["detected"] and {kind, own.get("explained_by", kind)} <= watched
        )
        unjudged = (kind for kind, own in verdicts.items() if kind in needed and own["p_value"] is None)
        return cls(watched, tuple(failed), tuple(unjudged))

    @property
    def exit_code(self) -> int:
        return 1 if self.failed else 2 if self.unjudged else 0

    def waiver(self, kind: str, verdict: Json) -> str | None:
        """Says why a change that was found does not fail, if that is so."""
        if not verdict["detected"] or kind in self.failed:
            return None
        if kind in self.watched:
            return f"{kind} changed only as a side effect of {verdict['explained_by']} drift, which is not set to fail"
        return f"{kind} drift is not set to fail"
