"""The rules that say what each pandas method does to rows and cells. Importing a module registers its rules."""

from headwater.tracking.rules import assigning, cells, columns, combining, groups, indexing, rows, windows
from headwater.tracking.rules.cells import IN_PLACE_OPERATORS, OPERATORS

__all__ = [
    "IN_PLACE_OPERATORS",
    "OPERATORS",
    "assigning",
    "cells",
    "columns",
    "combining",
    "groups",
    "indexing",
    "rows",
    "windows",
]
