"""Splits a batch by `group_by`, and gives each group a name that is safe as a metric label and reveals no person."""

import hashlib
import re
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass

from driftwatch.monitor.settings import EngineSettings
from driftwatch.table.filters import matches
from driftwatch.table.parsing.cells import category_in
from driftwatch.table.plain_columns import may_be_shown
from driftwatch.table.rows import Rows

#: A value that can stand in a name, a URL and a metric label as it is. The length is a rule of thumb.
_SAFE_VALUE = re.compile(r"[\w.-]{1,60}", re.ASCII)
#: Any other value keeps so many characters, and gets so many hex digits of its hash. Both fit into that length.
READABLE_NAME_LENGTH, NAME_HASH_DIGITS = 40, 10
_HASH = re.compile(rf"[\da-f]{{{NAME_HASH_DIGITS}}}")


@dataclass(frozen=True)
class GroupNames:
    """The names of one monitor's groups. That of a value which may not be shown is its hash under the `secret`."""

    settings: EngineSettings
    secret: bytes

    def split(self, raw: Rows, known: Container[str], values: Mapping[str, str]) -> Iterator[tuple[str, str, Rows]]:
        """Yields each group's name, value and rows, in the order of their first rows.

        A group that is `known` keeps the name that it has. A new one is judged beside the `values` of the groups that
        have been opened before it. Rows without a group have the empty name.
        """
        if self.settings.group_by is None:
            yield self.settings.name, "", raw
            return
        groups = raw.categories(self.settings.group_by).renamed(category_in)
        for code in dict.fromkeys(groups.codes.tolist()):
            value = "" if code < 0 else groups.names[code]
            name = value and (self._name_among(known, value) or self._new_name(value, values.values()))
            yield name, value, raw.take(groups.codes == code)

    def rows_for(self, name: str, table: Rows) -> Rows:
        """Picks the rows of a table that a group would have taken. A table without a field is not filtered by it."""
        where = {field: test for field, test in self.settings.where.items() if field in table.names}
        table = table.take(matches(where, table))
        if (field := self.settings.group_by) is None or field not in table.names:
            return table
        groups = table.categories(field).renamed(category_in)
        return table.take(groups.lookup(lambda value: self._name_among([name], value) == name, False))

    def renamed(self, names: Iterable[str], values: Mapping[str, str]) -> dict[str, str]:
        """Gives the new name of each stored group that is now hidden, or shown. Older states lack the `values`."""
        new_names, earlier = {}, list[str]()
        for name in names if self.settings.group_by else ():
            own = name.partition("/")[2]
            if (value := values.get(name)) is not None:
                is_open = shows_its_value(name, value)
                if is_open != self._is_open(value, earlier):
                    new_names[name] = self._new_name(value, earlier)
                earlier.append(value)
            # Digits alone are more often a phone number than a hash.
            elif not (_HASH.fullmatch(own) and not own.isdecimal()) and not self._is_open(_readable_part(own), ()):
                new_names[name] = self._full(self._hashed(own))
        return new_names

    def _name_among(self, known: Container[str], value: str) -> str | None:
        opened, hashed = _open_name(value), self._hashed(value)
        # A group that was hidden while its value was not known has the hash of its earlier name.
        names = map(self._full, (opened, hashed, self._hashed(opened), self._hashed(hashed)))
        return next((name for name in names if name in known), None)

    def _new_name(self, value: str, earlier: Iterable[str]) -> str:
        return self._full(_open_name(value) if self._is_open(value, earlier) else self._hashed(value))

    def _is_open(self, value: str, earlier: Iterable[str]) -> bool:
        company = dict.fromkeys([value, *earlier], 1)
        return may_be_shown(str(self.settings.group_by), self.settings, company, is_whole=False)(value)

    def _hashed(self, text: str) -> str:
        return _hash_of(text, self.secret)

    def _full(self, own: str) -> str:
        return f"{self.settings.name}/{own}"


def shows_its_value(name: str, value: str) -> bool:
    """Says whether a group is named after its value, and not by a hash that hides it."""
    return name.partition("/")[2] == _open_name(value)


def _open_name(value: str) -> str:
    """Gives a value as it is, or else what is safe of it, with a hash that keeps such values apart."""
    if _SAFE_VALUE.fullmatch(value):
        return value
    return re.sub(r"[^\w.-]+", "_", value[:READABLE_NAME_LENGTH], flags=re.ASCII) + "-" + _hash_of(value, b"")


def _readable_part(own: str) -> str:
    """Gives the value, as far as an open name tells it."""
    start, _, end = own.rpartition("-")
    return start.replace("_", " ") if "_" in start and _HASH.fullmatch(end) else own


def _hash_of(text: str, secret: bytes) -> str:
    return hashlib.blake2b(text.encode(errors="replace"), key=secret).hexdigest()[:NAME_HASH_DIGITS]
