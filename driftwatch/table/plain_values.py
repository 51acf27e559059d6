"""Says which values are plainly no person's. Only those leave the process; docs/privacy.md states the rule.

A plain value is made of known words and places, and of a few characters of codes and small numbers. The limits are
rules of thumb.
"""

import re
from decimal import Decimal
from functools import lru_cache

from driftwatch.table.column_types.inference import is_date
from driftwatch.table.field_meanings import CACHED_ANSWERS, Trust, number_of_a_person
from driftwatch.table.name_shapes import (
    has_handle,
    has_name_shape,
    is_capitalised,
    is_first_name,
    is_name,
    is_surname_word,
)
from driftwatch.table.vocabulary import folded, vocabulary, words_in

HIDDEN = "<hidden>"

#: A longer value is free text, and a longer unknown word may be a key.
MAX_PLAIN_LENGTH, MAX_UNKNOWN_WORD_LENGTH = 64, 16
#: The letters of one code, and the digits of one small number.
MAX_CODE_LENGTH = 4
#: The characters of all codes and numbers in a value. A phone number, a postcode or a number plate has more.
MAX_CODED_CHARACTERS = 6
#: The digits of a bound in a rule, less its trailing zeros, and of a thing's number in a catalogue.
MAX_NUMBER_DIGITS = 6
#: The digits of a catalogue number in a field that may hold people, such as `tenant`.
MAX_PARTY_DIGITS = 5
#: A number with so few digits before its trailing zeros is round, as in `25000-50000`.
MAX_ROUND_DIGITS = 3
#: No id has more digits than a 64-bit integer.
MAX_ID_DIGITS = 20
#: Each half of a compound such as `workclass` has so many letters.
MIN_HALF_LENGTH = 3

_NETWORK_ADDRESS = re.compile(
    r"@\w|::|://|\d+\.\d+\.\d+\.\d|(?i:[/\\](?:home|users)[/\\])"
    r"|(?i:\Wat\W+[a-z-]+(?:\W+dot\W+|\.)(?:com|org|net|edu|co|io|de)\b)"  # an e-mail address, spelt out
)
_STREET_ADDRESS = re.compile(
    r"\d\w?[ ,_]+(?:[a-z]+[ _]+)+"
    r"(?:street|st|road|rd|avenue|ave|lane|drive|way|court|place|terrace|square|boulevard)\b"
    r"|(?:[a-z] (?:street|road|avenue)|stra(?:ss|ß)e|str\.|gasse|weg|platz|allee|straat|laan|gatan|vej)[ ,]+\d"
    r"|\bp\.?o\.? box \d"
    r"|\b(?:rue|calle|avenida|rua|ulica|viale|piazza) [^\W\d]"
    r"|^[a-z]{1,2}\d[a-z]? \d[a-z][a-z\d]$",  # a British or Canadian postcode, which a few houses share
    re.IGNORECASE,
)
_LONG_TOKEN = re.compile(rf"[A-Za-z\d]{{{MAX_UNKNOWN_WORD_LENGTH},}}")
_PART_OF_A_SECRET = re.compile(
    r"(?<![a-z])(?:[sprw]k_(?:live|test)_|(?:password|passwd|pwd|pin|cvv)(?: ?[=:]| [a-z]*\d))"
    r"|(?:[*x•]{4}|ending(?: in)?)[ -]?\d{4}",
    re.IGNORECASE,
)
_CATALOGUE_NUMBER = re.compile(r"[A-Za-z]*[ _-]?(\d+)")
#: What numbers a release: a recent date with its time, three small numbers, or a short commit.
_RELEASE = re.compile(
    r"(?<![\d.])20[2-9]\d([-._]?)(?:0[1-9]|1[0-2])\1[0-3]\d(?:[T_.-]?\d\d(?:[:-]?\d\d){1,2}Z?)?(?!\d)"
    r"|(?<![\d.])\d{1,3}\.\d{1,3}\.\d{1,3}(?!\.?\d)"
    r"|(?<![^\W_])(?=\d*[a-f])(?=[a-f]*\d)[\da-f]{7,8}$"
)


@lru_cache(CACHED_ANSWERS)
def is_plain(text: str, trust: Trust = Trust.NONE, is_version: bool = False) -> bool:
    """Says whether a category is plainly no person's.

    >>> [is_plain(text) for text in ("DL", "New York", "on time", "Maria Gonzalez", "cust-90210", "07911 123456")]
    [True, True, True, False, False, False]
    """
    if len(text) > MAX_PLAIN_LENGTH or is_address(text) or has_key(text) or number_of_a_person(text):
        return False
    if is_place(text):
        return True
    text = _RELEASE.sub("1", text) if is_version else text
    words = words_in(text)
    if has_name_shape(text) or (Trust.SURNAME_WORDS not in trust and is_surname_word(text)):
        return False
    if Trust.LONE_NAMES not in trust and is_capitalised(text) and is_first_name(text):
        return False
    max_digits = MAX_NUMBER_DIGITS if Trust.KINDS in trust else MAX_PARTY_DIGITS
    if any(map(str.isdigit, words)):
        # With a number, an unknown word is an address or a login, unless it is a kind of thing.
        trust = trust if trust is Trust.KINDS else trust & Trust.CATALOGUE_NUMBERS
        if is_date(text) or (trust is not Trust.KINDS and has_handle(text)):
            return False
    coded = [word for word in words if not _is_word(word, trust)]
    if (
        Trust.CATALOGUE_NUMBERS in trust
        and (found := _CATALOGUE_NUMBER.fullmatch(text))
        and len(found[1]) <= max_digits
    ):
        coded.pop()
    coded = [own if word.isdigit() and len(own := word.rstrip("0")) <= MAX_ROUND_DIGITS else word for word in coded]
    return all(map(_is_code, coded)) and sum(map(len, coded)) <= MAX_CODED_CHARACTERS


def is_plain_number(number: float) -> bool:
    """Says whether a number is too short or too round to be an id, a date or a phone number, or is a usual sentinel.

    >>> [is_plain_number(number) for number in (49_871.25, 2_500_000, 99_999_999, 19_840_229, 4111111111111111.0)]
    [True, True, True, False, False]
    """
    if not 10**MAX_NUMBER_DIGITS <= abs(number) < 10**MAX_ID_DIGITS:
        return True
    whole = int(Decimal(repr(abs(number))))
    digits = str(whole).rstrip("0")
    is_largest_integer = whole.bit_count() in (1, whole.bit_length())
    return len(digits) <= MAX_NUMBER_DIGITS or set(digits) == {"9"} or is_largest_integer


def is_mere_words(text: str) -> bool:
    """Says whether a text has only words that are nobody's name, such as `none` or `Unknown`."""
    known = vocabulary()
    return all(word in known.words and word not in known.names for word in map(folded, words_in(text)))


@lru_cache(CACHED_ANSWERS)
def is_place(text: str) -> bool:
    """Says whether a text is a listed country, state or city."""
    return "".join(map(folded, words_in(text))) in vocabulary().places


def is_compound(word: str) -> bool:
    """Says whether a word in lower case is two known words, as `workclass` and `nonfraud` are, and no known name."""
    known = vocabulary().words
    halves = ((word[:at], word[at:]) for at in range(MIN_HALF_LENGTH, len(word) - MIN_HALF_LENGTH + 1))
    return any((start in known or start == "non") and end in known for start, end in halves) and not is_name(word)


def is_address(text: str) -> bool:
    """Says whether a text is shaped like an e-mail, IP or postal address, or like a home folder."""
    return bool(_NETWORK_ADDRESS.search(text) or _STREET_ADDRESS.search(text))


def has_key(text: str) -> bool:
    """Says whether a text has part of a secret, or a long run of letters and digits that is mostly no words."""
    if _PART_OF_A_SECRET.search(text):
        return True
    tokens = (token for token in _LONG_TOKEN.findall(text) if not token.isalpha())
    known = vocabulary().words
    return any(2 * sum(len(word) for word in words_in(own) if word.lower() in known) < len(own) for own in tokens)


def _is_word(word: str, trust: Trust) -> bool:
    if word.isdigit() or (word.isascii() and len(word) <= 2 and not word.islower() and not word.istitle()):
        return False
    if folded(word) in vocabulary().words or trust is Trust.PROPER_NAMES:
        return True
    if len(word) > MAX_UNKNOWN_WORD_LENGTH or _is_code(word):
        return False
    if is_name(word):
        return Trust.LONE_NAMES in trust and word.istitle()
    if word.islower():
        return Trust.LOWER_CASE_WORDS in trust or is_compound(word)
    return Trust.CAPITALISED_WORDS in trust and (word.istitle() or trust is Trust.KINDS)


def _is_code(word: str) -> bool:
    """Says whether a word is a few digits or letters. Of letters that spell a name, `ANN` is a code and `ann` none."""
    if not word.isascii() or len(word) > MAX_CODE_LENGTH:
        return False
    if len(word) <= 1 or word.isdigit():
        return True
    is_short = len(word) < MAX_CODE_LENGTH - word.islower()
    return not word.istitle() and (is_short or not is_name(word))
