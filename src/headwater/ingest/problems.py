"""The ways in which a delivery can be wrong. Their texts are stored, so they quote no values."""


class BadFile(Exception):
    """The whole file cannot be read, and no approval can change that."""

    def __init__(self, check: str, message: str, column: str | None = None) -> None:
        super().__init__(message)
        self.check, self.column = check, column


class BadValue(Exception):
    """One value cannot be read exactly. The text completes 'the value ...'."""
