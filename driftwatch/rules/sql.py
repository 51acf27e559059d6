"""Quotes names and text for standard SQL."""

#: The conditions that every row passes, and that none does.
ALL_ROWS, NO_ROWS = "1 = 1", "1 = 0"
#: Follows a condition that no database can test. The call makes it fail in SQLite too, which takes an unknown name in
#: quotes for a string.
NO_SUCH_COLUMN = "/* SQL cannot select this: only driftwatch has this column */ AND export_the_rows_instead()"


def quoted_identifier(name: str) -> str:
    """Puts a column's name in double quotes, and doubles any inside it.

    >>> print(quoted_identifier('a "b" c'))
    "a ""b"" c"
    """
    return '"' + name.replace('"', '""') + '"'


def quoted_literal(text: str) -> str:
    """Puts text in single quotes, and doubles any inside it.

    >>> print(quoted_literal("O'Hare"))
    'O''Hare'
    """
    return "'" + text.replace("'", "''") + "'"
