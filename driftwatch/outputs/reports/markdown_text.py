"""Puts text that may be a user's into Markdown, so that it stays text.

A backslash stops no mention, reference or bare link on GitHub and GitLab. A code span stops them all.
"""

import re
from collections.abc import Callable

from driftwatch.outputs.text.results import printable
from driftwatch.outputs.text.tables import TextTable

#: A longer rule or sentence is cut. A rule of thumb.
MAX_TEXT_LENGTH = 500

_TOKEN = re.compile(r'(?:"(?:[^"\\]|\\.)*"|\S)+')
_WORD, _NUMBER = r"[A-Za-z]+(?:['_-][a-z]+)*", r"[+-]?\d(?:[\d,.]*\d)?(?:e[+-]\d+)?%?"
_HARMLESS = re.compile(rf"\(?(?:{_WORD}|{_NUMBER})\)?[,;:]?|[=?]")
_SIGNS = {"->": "→", "<": "&lt;", "-": "\\-"}


def code(text: str) -> str:
    """Makes a code span, whose fence is longer than any run of backticks in the text."""
    text = printable(_cut(text))
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text or not text else f"{fence}{text}{fence}"


def prose(text: str) -> str:
    """Leaves a sentence's plain words and numbers as they are, and makes a code span of anything else.

    >>> prose("@all is left out: it has 1 value")
    '`@all` is left out: it has 1 value'
    """
    return " ".join(map(_word, _TOKEN.findall(_cut(text))))


def table_block(table: TextTable, names: Callable[[str], str] = code) -> str:
    """Writes a table, with its first column through `names`. One without rows is the empty text."""
    if not table.rows:
        return ""
    rows = [table.headings, ["---"] * len(table.headings)]
    rows += [[names(first), *map(prose, others)] for first, *others in table.rows]
    # A pipe ends a cell even inside a code span.
    lines = ("| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in rows)
    return "\n".join(lines) + (f"\n\n…{table.footnote}." if table.footnote else "")


def _word(token: str) -> str:
    if _HARMLESS.fullmatch(token) or token in _SIGNS:
        return _SIGNS.get(token, token)
    return code(token[:-1]) + token[-1] if token[:-1] and token[-1] in ",;:" else code(token)


def _cut(text: str) -> str:
    return text if len(text) <= MAX_TEXT_LENGTH else text[: MAX_TEXT_LENGTH - 1] + "…"
