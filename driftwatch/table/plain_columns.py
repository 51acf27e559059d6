"""Decides whether a value may be shown: by the settings, its field's name, and the company that it keeps.

`Brown` is a colour beside `Red` and `Blue`, and a person beside `Gonzalez`. The limits are rules of thumb.
"""

import re
from collections.abc import Callable, Mapping
from itertools import islice
from typing import Protocol

from driftwatch.table.field_meanings import Trust, is_version_field, may_hold_places, names_someone, trust_in
from driftwatch.table.name_shapes import has_name_shape, is_surname_word
from driftwatch.table.plain_values import (
    MAX_PARTY_DIGITS,
    MAX_ROUND_DIGITS,
    is_mere_words,
    is_place,
    is_plain,
    is_plain_number,
)
from driftwatch.table.vocabulary import folded, vocabulary, words_in

#: A column is judged by so many of its commonest values.
JUDGED_VALUES = 100
#: In a column with more values than this, one with a digit is an id, unless the field's name vouches.
MAX_NUMBERED_KINDS = 500
#: A column holds places if so many of its values, and such a share of them, are listed ones.
MIN_LISTED_PLACES, MIN_LISTED_SHARE = 3, 0.2
#: Words such as `Brown` are people if they are more than this share of a column's values.
MAX_SURNAME_SHARE = 0.7
#: The common values of a text's column `.script`. They are Unicode's words, and no one's data.
SCRIPTS = re.compile(
    "none|latin|cjk|cyrillic|greek|arabic|hebrew|hangul|hiragana|katakana|devanagari|bengali|gujarati|gurmukhi|kannada|"
    "malayalam|oriya|sinhala|tamil|telugu|thai|lao|khmer|myanmar|tibetan|armenian|georgian|ethiopic"
)

ValueTest = Callable[[str | float], bool]


class Privacy(Protocol):
    """What the user has said about fields. The settings know it, and so does a schema."""

    @property
    def model_version(self) -> str | None: ...

    def hides(self, name: str) -> bool: ...

    def shows(self, name: str) -> bool: ...


def may_be_shown(name: str, privacy: Privacy, company: Mapping[str, int] | None, is_whole: bool = True) -> ValueTest:
    """Gives the test of which of a field's values may be shown, in a rule or as a class, a group or a version.

    The `company` counts the column's values, the commonest first. Unless it `is_whole`, more may come, and so it clears
    no word that may be a name. It is None for values that have been held against their column already.
    """
    if privacy.hides(name) or privacy.shows(name):
        return lambda _: not privacy.hides(name)
    is_version = name == privacy.model_version or is_version_field(name)
    trust = Trust.KINDS if name == privacy.model_version else trust_in(name)
    is_someone = trust is Trust.NONE and names_someone(name)
    max_digits = MAX_ROUND_DIGITS if is_someone else MAX_PARTY_DIGITS if trust is Trust.CATALOGUE_NUMBERS else None
    common = dict(islice((company or {}).items(), JUDGED_VALUES))
    if may_hold_places(name) and (company is None or _holds_places(common)):
        trust |= Trust.PLACE_NAMES
    if trust is Trust.NONE and not is_someone and is_whole:
        trust = Trust.JARGON if company is None else _trust_from(common)
    plain_rows = sum(rows for value, rows in common.items() if is_plain(value, trust, is_version))
    is_in_bad_company = 2 * plain_rows < sum(common.values())
    has_ids = is_someone or (Trust.CATALOGUE_NUMBERS not in trust and len(company or ()) > MAX_NUMBERED_KINDS)

    def test(value: str | float) -> bool:
        if not isinstance(value, str):
            return is_plain_number(value) and not (max_digits and _is_long_whole_number(value, max_digits))
        if name.endswith(".script") and SCRIPTS.fullmatch(value):
            return True
        if is_in_bad_company:
            return (is_mere_words(value) or (may_hold_places(name) and is_place(value))) and is_plain(value)
        if has_ids and any(map(str.isdigit, value)):
            return is_someone and value.isdecimal() and len(value) <= MAX_ROUND_DIGITS
        return is_plain(value, trust, is_version)

    return test


def _trust_from(values: Mapping[str, int]) -> Trust:
    """Says what a column's values vouch for. Each counts once, so that many rows of `unassigned` clear no login."""
    trust = Trust.LOWER_CASE_WORDS if 2 * sum(map(is_plain, values)) > len(values) else Trust.NONE
    has_people = any(_may_be_someone(value, trust) for value in values)
    if has_people or sum(map(is_surname_word, values)) > MAX_SURNAME_SHARE * len(values):
        return trust
    return trust | Trust.SURNAME_WORDS


def _may_be_someone(value: str, trust: Trust) -> bool:
    if is_plain(value, trust | Trust.SURNAME_WORDS):
        return False
    return has_name_shape(value) or vocabulary().words.isdisjoint(map(folded, words_in(value)))


def _holds_places(values: Mapping[str, int]) -> bool:
    return sum(map(is_place, values)) >= max(MIN_LISTED_PLACES, MIN_LISTED_SHARE * len(values))


def _is_long_whole_number(number: float, max_digits: int) -> bool:
    return number % 1 == 0 and len(f"{abs(number):.0f}".rstrip("0")) > max_digits
