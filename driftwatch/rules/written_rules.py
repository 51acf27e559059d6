"""Reads and redacts a rule that exists only as text, such as one in a stored event."""

import re
from collections.abc import Callable, Collection, Iterator

from driftwatch.rules.sql import quoted_identifier
from driftwatch.table.plain_values import HIDDEN
from driftwatch.table.quoting import SHOWN_TEXT, shown

_IDENTIFIER, _TEXT = r'"(?:[^"]|"")*"', r"'(?:[^']|'')*'"
_LITERAL = rf"{_TEXT}|-?\d[\d.]*(?:e[+-]?\d+)?|TRUE|FALSE|\?"
_VALUE = rf"{HIDDEN}|{SHOWN_TEXT}"


def _test(value: str, signs: str) -> str:
    return rf"(?P<sign> (?:{signs}) )(?P<values>\((?:{value})(?:, (?:{value}))*\)|(?:{value}))"


#: A scope may have split the name into a path, and put it into a cast.
_IN_SQL = re.compile(
    rf"(?P<name>{_IDENTIFIER}(?:\.{_IDENTIFIER})*)(?P<cast> AS \w+\))?(?:{_test(_LITERAL, '=|<>|>|>=|<=|IN|NOT IN')})?"
)
_IN_RULE = re.compile(rf"(?:(?P<low>{_VALUE}) < )?(?P<name>{SHOWN_TEXT})(?:{_test(_VALUE, '=|!=|>|<=|in|not in')})?")


def values_in(sql: str) -> Iterator[tuple[str, list[str | float]]]:
    """Yields the column of each condition, with the categories and numbers that it shows.

    >>> list(values_in('''"age" > 30 AND "plan" IN ('a', 'b') AND "mail" = ? AND "new" = TRUE'''))
    [('age', [30.0]), ('plan', ['a', 'b']), ('mail', []), ('new', [])]
    """
    for condition in _IN_SQL.finditer(sql):
        literals = [each for each in re.findall(_LITERAL, condition["values"] or "") if each[0] not in "TF?"]
        yield _name_of(condition), [_unquoted(each) if each[0] == "'" else float(each) for each in literals]


def rewritten(rule: str, sql: str, hidden: Collection[str], name_for: Callable[[str], str]) -> tuple[str, str]:
    """Hides the values of some columns in a rule and its SQL, and gives each column another name.

    >>> rewritten("5 < age <= 9 and kids = 2", '"age" > 5 AND "age" <= 9 AND "kids" = 2', ["age"], str.upper)
    ('<hidden> < AGE <= <hidden> and KIDS = 2', '"AGE" > ? AND "AGE" <= ? AND "KIDS" = 2')
    """
    columns = {shown(name): name for name, _ in values_in(sql)}

    def in_rule(condition: re.Match[str]) -> str:
        if (name := columns.get(condition["name"])) is None:
            return condition[0]
        low = f"{HIDDEN if name in hidden else condition['low']} < " if condition["low"] else ""
        return low + shown(name_for(name)) + _test_of(condition, _VALUE, HIDDEN if name in hidden else None)

    def in_sql(condition: re.Match[str]) -> str:
        name = _name_of(condition)
        column = condition["name"] if name_for(name) == name else quoted_identifier(name_for(name))
        return column + (condition["cast"] or "") + _test_of(condition, _LITERAL, "?" if name in hidden else None)

    return _IN_RULE.sub(in_rule, rule), _IN_SQL.sub(in_sql, sql)


def with_paths(sql: str, path_of: Callable[[str], list[str]]) -> str:
    """Writes each column's name as a path into a struct.

    >>> print(with_paths('''"user.plan" = '"a.b"' '''.strip(), lambda name: name.split(".")))
    "user"."plan" = '"a.b"'
    """

    def in_sql(quoted: re.Match[str]) -> str:
        return quoted[0] if quoted[0][0] == "'" else ".".join(map(quoted_identifier, path_of(_unquoted(quoted[0]))))

    return re.sub(f"{_IDENTIFIER}|{_TEXT}", in_sql, sql)


def _name_of(condition: re.Match[str]) -> str:
    return ".".join(map(_unquoted, re.findall(_IDENTIFIER, condition["name"])))


def _test_of(condition: re.Match[str], value: str, stand_in: str | None) -> str:
    values = condition["values"] or ""
    return (condition["sign"] or "") + (re.sub(value, stand_in, values) if stand_in else values)


def _unquoted(text: str) -> str:
    return text[1:-1].replace(text[0] * 2, text[0])
