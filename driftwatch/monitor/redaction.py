"""The last step of all that a monitor or a comparison gives out: it leaves only what may be shown.

It needs no rows, and leaves its own pseudonyms alone, so it also serves for what was stored under other settings.
"""

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import lru_cache, partial
from typing import Any, Self

from driftwatch.compute.caching import cached_property
from driftwatch.detectors.features.figures import FEATURE, LABEL
from driftwatch.rules.phrases import without_words
from driftwatch.rules.scope import Scope
from driftwatch.rules.written_rules import rewritten, values_in
from driftwatch.table.parsing.cells import category_in, number_in, truth_in
from driftwatch.table.plain_columns import ValueTest, may_be_shown
from driftwatch.table.plain_fields import public_name
from driftwatch.table.plain_values import HIDDEN
from driftwatch.table.quoting import SHOWN_TEXT, shown, unquoted
from driftwatch.table.rows import Rows
from driftwatch.table.settings import ColumnSettings, covers

#: The hex digits of a pseudonym. Two of a hundred classes share one about once in 3,400 monitors.
PSEUDONYM_DIGITS = 6
#: A redaction remembers its answers for so many classes, and for so many fields.
CACHED_ANSWERS = 256

_PSEUDONYM = re.compile(r"<hidden [\da-f]+>$")
#: The keys of results and events under which fields are named: in a text, in a list, or as the keys of a mapping.
_FIELD_KEYS = frozenset(
    {"column", "columns", "features", "left_out", "apart_from", "give_aways", "not_watched"}
    | {"added", "removed", "retyped", "sorted_by", "clock"}
)
#: The keys under which there are only figures, and many.
_FIGURE_KEYS = frozenset({"overlay", "affinity", "expected_affinity", "affinity_floor", "examples", "metrics"})
#: The lists in a verdict's reason.
_LISTED = re.compile(
    r"(?:(?P<classes>values: the reference has |, the current rows have )|the label depends on (?:the broken )?)"
    rf"(?P<list>(?:{SHOWN_TEXT})(?:, (?!which moved|the current rows)(?:{SHOWN_TEXT}))*)"
)


@dataclass(frozen=True)
class Redaction:
    """Hides values in rules, and gives pseudonyms to the classes, model versions and fields that are not plain."""

    settings: ColumnSettings = field(default_factory=ColumnSettings)
    #: The key of the pseudonyms, without which a guess at a value cannot be checked.
    secret: bytes = field(default=b"", repr=False)
    #: If given, it is filled with the value behind each pseudonym.
    revealed: dict[str, str] | None = None
    #: The label's known classes, beside which each class is judged. None for what has been judged beside them already.
    classes: tuple[str, ...] | None = field(default=None, repr=False)
    #: What completes each region's SQL, with the group's value only if it may be shown.
    scope: Scope = field(default_factory=Scope, repr=False)

    def beside(self, classes: Iterable[str]) -> Self:
        """Gives the redaction for a label that has these classes."""
        return replace(self, classes=tuple(sorted({name for name in classes if not _PSEUDONYM.fullmatch(name)})))

    def within(self, scope: Scope) -> Self:
        """Gives the redaction that adds a scope to each region's SQL, with only the filter's plain values."""
        return replace(self, scope=scope.hiding(lambda name, value: self._test_for(name)(value)))

    def keyed_by(self, data: Rows | str) -> Self:
        """Takes a secret, if it has none, from a text or a first row. Those who only see outputs have neither."""
        if self.secret or not len(data):
            return self
        if isinstance(data, Rows):
            first = data.take(slice(1))
            names = filter(self.settings.wants, sorted(first.names))
            data = repr([category_in(text) for name in names for text in first.categories(name).counts()])
        return replace(self, secret=hashlib.blake2b(data.encode(errors="replace")).digest())

    def applied(self, document: Any) -> Any:
        """Copies a result, an event or a part of one, with only what may be shown."""
        if isinstance(document, str | int | float):
            return document
        if isinstance(document, list):
            return [self.applied(each) for each in document]
        if not isinstance(document, Mapping):
            return document
        copy = {key: self._under(key, value) if value else value for key, value in document.items()}
        if "sql" in copy:
            copy["rule"], own = self.rule(copy["rule"], copy.pop("region_sql", copy["sql"]))
            copy["sql"] = self.scope.sql(own)
            copy |= {"region_sql": own} if own != copy["sql"] else {}
            if copy.get("value") and HIDDEN in copy["rule"]:  # of a slice
                copy["value"] = self.pseudonym(copy["value"])
        if "mean" in copy and not self.shows_means(*copy["mean"].values()):
            del copy["mean"]
        return copy

    def rule(self, rule: str, sql: str) -> tuple[str, str]:
        """Redacts a rule and its SQL. Where its rows were at hand, `rules.redaction` has been stricter already."""
        conditions, rule = list(values_in(sql)), without_words(rule, self.settings.shows)
        hidden = {
            name for name, values in conditions if self._erases(name) or not all(map(self._test_for(name), values))
        }
        if not hidden and all(self.field_name(name) == name for name, _ in conditions):
            return rule, sql
        return rewritten(rule, sql, hidden, self.field_name)

    @cached_property
    def class_name(self) -> Callable[[str], str]:
        return lru_cache(CACHED_ANSWERS)(self._class_name)

    def _class_name(self, name: str) -> str:
        label = self.settings.label or ""
        # The classes of a quantity are ranges, such as `5 < price <= 10`.
        bounds = re.fullmatch(rf"(?:(\S+) < )?{re.escape(shown(label))} (?:(?:<=|>|=) (\S+)|is present)", name)
        values = [number_in(each) for each in bounds.groups() if each] if bounds else [name]
        is_truth = bool(truth_in(name)) and not self.settings.redacts(label)
        if self.classes is None or name in self.classes:
            test = self._test_of_classes
        else:
            test = may_be_shown(label, self.settings, dict.fromkeys([name, *self.classes], 1), is_whole=False)
        return name if is_truth or all(map(test, values)) else self.pseudonym(name)

    def model_version(self, version: str) -> str:
        return version if self._test_for(self.settings.model_version or "")(version) else self.pseudonym(version)

    def field_name(self, name: str) -> str:
        if (scored := self._scored_classes.get(name)) and (shown_class := self.class_name(scored)) != scored:
            return f"score.{shown_class}"
        public = public_name(name)
        if public == name or _PSEUDONYM.search(name) or self.settings.mentions(name):
            return name
        return public_name(name, self.pseudonym)

    def shows_means(self, *means: float | None) -> bool:
        """Says whether the means of a numeric label may be shown. A whole number may be one row's own."""
        return all(self._test_of_classes(0 if mean is None or mean % 1 else mean) for mean in means)

    def pseudonym(self, value: str) -> str:
        """Gives a stand-in that tells values apart, and is the same for the same value."""
        if _PSEUDONYM.fullmatch(value):
            return value
        digest = hashlib.blake2b(value.encode(errors="replace"), key=self.secret, person=b"pseudonym").hexdigest()
        pseudonym = f"<hidden {digest[:PSEUDONYM_DIGITS]}>"
        if self.revealed is not None:
            self.revealed[pseudonym] = value
        return pseudonym

    def _erases(self, name: str) -> bool:
        """Says whether a column has come to be ignored. What was stored before may still name it."""
        return any(covers(pattern, name) for pattern in self.settings.ignore) and not self.settings.needs(name)

    @cached_property
    def _test_for(self) -> Callable[[str], ValueTest]:
        return lru_cache(CACHED_ANSWERS)(partial(may_be_shown, privacy=self.settings, company=None))

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out the cached tests, closures that pickle would refuse."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @cached_property
    def _scored_classes(self) -> dict[str, str]:
        """The class of each field that holds one class's score, and is likely to be named after it."""
        prediction = self.settings.prediction
        return {field: name for name, field in prediction.class_fields.items()} if prediction else {}

    @cached_property
    def _test_of_classes(self) -> ValueTest:
        company = None if self.classes is None else dict.fromkeys(self.classes, 1)
        return may_be_shown(self.settings.label or "", self.settings, company)

    def _under(self, key: str, value: Any) -> Any:
        if key in _FIGURE_KEYS:
            return value
        if key == "features" and isinstance(value, list):
            return [self._feature(each) for each in value if not self._erases(each["name"])]
        if key in _FIELD_KEYS:
            return _renamed(value, self.field_name)
        if key == "classes" and isinstance(value, Mapping):
            return {sample: shares and _renamed(shares, self.class_name) for sample, shares in value.items()}
        if key == "classes":
            return _renamed(value, self.beside(value).class_name)
        if key in ("moved_class", "positive"):
            return self.class_name(value)
        if key == "model_version":
            return self.model_version(value)
        return _LISTED.sub(self._listed, value) if key == "reason" else self.applied(value)

    def _feature(self, feature: Mapping[str, Any]) -> dict[str, Any]:
        """Redacts a row of the table of features. One bound that may not be shown hides all of a column's ranges."""
        name, bins = feature["name"], feature["bins"]
        test = self._test_for(name) if bins else bool
        numbers = {own.get(key) for own in bins for key in ("low", "high", "value")}
        shows_numbers = all(test(each) for each in numbers if isinstance(each, float))

        def shown_bin(own: Mapping[str, Any]) -> Mapping[str, Any]:
            if not isinstance(value := own.get("value"), str):
                is_open = shows_numbers or "others" in own
            elif feature["role"] == LABEL:
                return {**own, "value": self.class_name(value)}
            else:
                is_open = test(value) or (value in ("true", "false") and feature["role"] == FEATURE)
            return own if is_open else {"hidden": True, "reference": own["reference"], "current": own["current"]}

        return {**feature, "name": self.field_name(name), "bins": list(map(shown_bin, bins))}

    def _listed(self, found: re.Match[str]) -> str:
        listed = list(map(unquoted, re.findall(SHOWN_TEXT, found["list"])))
        new_name = self.beside(listed).class_name if found["classes"] else self.field_name
        names = map(shown, map(new_name, listed))
        return found[0].removesuffix(found["list"]) + ", ".join(names)


def _renamed(names: Any, new_name: Callable[[str], str]) -> Any:
    """Renames one name, those of a list, or the keys of a mapping."""
    if isinstance(names, Mapping):
        return {new_name(name): value for name, value in names.items()}
    return new_name(names) if isinstance(names, str) else [new_name(name) for name in names]
