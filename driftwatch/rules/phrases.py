"""Words the conditions on the columns that are worked out from a text or a vector."""

import json
import math
import re
from collections.abc import Callable
from dataclasses import replace

from driftwatch.rules.conditions import Condition, OneOf
from driftwatch.table.column_types.derived import DerivedType
from driftwatch.table.quoting import SHOWN_TEXT, shown, unquoted
from driftwatch.table.schema import Schema

_WORDS = re.compile(rf"(?P<field>{SHOWN_TEXT}) (?:not )?like topic \d+(?:(?: \([^()]*\))? or \d+)*(?: \([^()]*\))?")
_NAMING = re.compile(rf' \((?:(?P<field>{SHOWN_TEXT}): )?"[^()]*"\)')


def phrased(condition: Condition, schema: Schema) -> Condition:
    """Gives a condition on such a column its phrase, and leaves any other as it is."""
    if (field := schema.derived_from.get(condition.column)) is None:
        return condition
    own, phrase = schema.feature_types[field], ""
    assert isinstance(own, DerivedType)
    if condition.takes_no_value:
        phrase = f"{shown(field)} is missing"
    elif isinstance(condition, OneOf):
        if condition.values and condition.column in own.topic_columns(field):
            topics = (
                f"{topic}{_words_of(topic, field, own) * (not condition.hidden)}"
                for topic in sorted(map(int, condition.values))
            )
            phrase = f"{shown(field)} {'not ' * condition.negated}like topic {' or '.join(topics)}"
            phrase = f"({phrase} or missing)" if condition.missing else phrase
    elif condition.column == f"{field}.distance" and condition.low >= own.far and math.isinf(condition.high):
        phrase = f"{shown(field)} unlike anything in the reference" * (not condition.missing)
    return replace(condition, phrase=phrase)


def without_words(rule: str, shows: Callable[[str], bool]) -> str:
    """Takes out of a written rule the words of each field that is not shown.

    >>> rule = 'q like topic 7 ("card", "lost") or 9 ("pin") and v like topic 3 (note: "fee")'
    >>> without_words(rule, lambda field: field == "note")
    'q like topic 7 or 9 and v like topic 3 (note: "fee")'
    """

    def in_phrase(phrase: re.Match[str]) -> str:
        return _NAMING.sub(lambda own: own[0] * shows(unquoted(own["field"] or phrase["field"])), phrase[0])

    return _WORDS.sub(in_phrase, rule) if " like topic " in rule else rule


def _words_of(topic: int, field: str, own: DerivedType) -> str:
    if not (own.named_by and (words := own.words[topic - 1])):
        return ""
    source = f"{shown(own.named_by)}: " * (own.named_by != field)
    return f" ({source}{', '.join(json.dumps(each, ensure_ascii=False) for each in words)})"
