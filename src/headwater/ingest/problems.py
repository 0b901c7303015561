"""The errors for a file or a value that cannot be read. Their messages are stored, so they quote no data."""

import re

# The ways in which people and their tools write that a value is missing. Both Python and Arrow match it.
NULL_MARKER = re.compile(
    r"(?i)^(#?n/?a|n\.a\.?|<na>|nan|nat|null|\(null\)|none|nil|\\N|-{1,3}|\?|:|\.{1,3}|missing|unknown)$"
)


class BadFile(Exception):
    """The whole file cannot be read, and no approval can change that."""

    def __init__(self, check: str, message: str, column: str | None = None) -> None:
        super().__init__(message)
        self.check, self.column = check, column


class BadValue(Exception):
    """One value cannot be read exactly. The text completes 'the value ...'."""
