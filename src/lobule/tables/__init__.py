"""Tables as Excel and R save them: the one reader and writer of the product."""

from lobule.tables.headers import match_columns, tell_columns
from lobule.tables.reading import TABLE_SUFFIXES, read_table
from lobule.tables.table import Table, TableError, name_key
from lobule.tables.writing import write_table

__all__ = [
    "TABLE_SUFFIXES",
    "Table",
    "TableError",
    "match_columns",
    "name_key",
    "read_table",
    "tell_columns",
    "write_table",
]
