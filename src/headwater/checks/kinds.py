"""Groups of GX's core expectations, each as a pattern to search for in their names."""

import re

ON_ORDER = re.compile(r"column_(values|min|max)_to_be_between")  # their bounds have the column's type
ACROSS_COLUMNS = re.compile(
    r"values_to_be_equal|greater_than_b|within_record"
)  # they compare a row's columns
