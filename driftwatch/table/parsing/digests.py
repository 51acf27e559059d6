"""Reduces a text to what its columns are worked out from, so that the text itself need not be kept.

A digest has the text's length, script and flaw, and the set of its terms. A term is the start of a word, hashed into a
few thousand numbers. Digits, the rest of each word and the order of the words are gone.
"""

import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from driftwatch.compute.arrays import Bools, Ints

#: A digest starts with a character that Unicode keeps out of all interchange.
DIGEST = "\ufdd0"
#: Each term is written as one of so many characters from this one on, which no normalisation changes.
TERMS, FIRST_TERM = 20_000, 0x4E00
#: A word counts by so many letters, which does for a stem in most languages. A rule of thumb.
STEM_LENGTH = 4
#: A digest has no more terms, and so is no longer than a cell may be.
MAX_TERMS = 900
#: A text with so many words is prose, if they make up this share of it. Rules of thumb.
MIN_PROSE_WORDS, MIN_WORDED_SHARE = 3, 0.5
#: So many words are remembered with their terms, for all monitors together.
CACHED_WORDS = 30_000

UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_VOWEL_SIGNS = "\u0300-\u036f\u0900-\u0963\u0981-\u0dff"
#: Scripts without spaces are read by overlapping pairs of characters.
_WORD = re.compile(rf"(?=([{UNSPACED}]{{2}}))|((?:[^\W\d_{UNSPACED}]|[{_VOWEL_SIGNS}])+)")
#: A field in which most cells have one is a date, however many words it spells out.
_TIMESTAMP = re.compile(r"\d\d:\d\d:\d\d")
_ASCII_WORD = re.compile(r"[a-z]+")
#: A replacement character, a control character, UTF-8 that was read as Latin-1 or left escaped, or letters lost to `?`.
_GARBLE = re.compile(
    r"[\ufffd\x01-\x08\x0e-\x1a\x80-\x9f]|[ÃÂÐÑ][\xa0-\xbf]|â€|\\u[\da-f]{4}|(?:\\x[\da-f]{2}){2}|\?{3,} \?{2}"
)
_DIGEST = re.compile(rf"{DIGEST}(\d{{1,9}}) (\w+) ([01])([01]);([\u4e00-{chr(FIRST_TERM + TERMS - 1)}]*)")


class Texts(NamedTuple):
    """What some texts' digests say."""

    lengths: Ints
    scripts: list[str]
    is_prose: Bools
    is_garbled: Bools
    terms: Ints  # those of all texts, one text after the other
    starts: Ints  # where each text's begin, and where the last one's end


def words_of(text: str) -> list[str]:
    """Splits a text into its words, in lower case.

    >>> words_of("Card #42 wasn't DELIVERED"), words_of("信用卡 café")
    (['card', 'wasn', 't', 'delivered'], ['信用', '用卡', 'café'])
    """
    text = text.lower()
    return _ASCII_WORD.findall(text) if text.isascii() else [pair or word for pair, word in _WORD.findall(text)]


def digest_of(text: str) -> str:
    """Gives a text's digest. That of a digest is itself."""
    if text.startswith(DIGEST) and _DIGEST.fullmatch(text):
        return text
    words = words_of(text)
    is_spaced = (" " in text or not text.isascii()) and not _TIMESTAMP.search(text)
    is_prose = is_spaced and len(words) >= MIN_PROSE_WORDS and sum(map(len, words)) >= MIN_WORDED_SHARE * len(text)
    terms = "".join(sorted(set(map(_term_of, words)))[:MAX_TERMS])
    return f"{DIGEST}{len(text)} {_script_of(text, words)} {is_prose:d}{bool(_GARBLE.search(text)):d};{terms}"


def texts_in(cells: Sequence[str]) -> Texts:
    """Reads texts, or their digests."""
    found = [own.groups() for cell in cells if (own := _DIGEST.fullmatch(digest_of(cell)))]
    lengths, scripts, is_prose, is_garbled, terms = zip(*found, strict=True) if found else ((),) * 5
    return Texts(
        np.array(list(map(int, lengths)), np.int64),
        list(scripts),
        np.array([each == "1" for each in is_prose], bool),
        np.array([each == "1" for each in is_garbled], bool),
        np.frombuffer("".join(terms).encode("utf-16-le"), "<u2").astype(np.int64) - FIRST_TERM,
        np.cumsum([0, *map(len, terms)]),
    )


@lru_cache(CACHED_WORDS)
def _term_of(word: str) -> str:
    return chr(FIRST_TERM + zlib.crc32(word[:STEM_LENGTH].encode(errors="replace")) % TERMS)


def _script_of(text: str, words: list[str]) -> str:
    """Names the script in which most words begin, as Unicode does."""
    if text.isascii() or not words:
        return "latin" if words else "none"
    names = Counter(unicodedata.name(word[0], "OTHER").replace("-", " ").split()[0] for word in words)
    return names.most_common(1)[0][0].lower()
