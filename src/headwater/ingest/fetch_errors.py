"""The errors that a connector raises. Their type decides whether the request is retried."""


class StillArriving(Exception):
    """A file changed, or went, while it was being read."""


class Unavailable(Exception):
    """A fault that may pass."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class RequestRefused(Exception):
    """The request itself is wrong, and would be refused again."""


class HttpRejection(RequestRefused):
    """The server answered with a status that asking again would not change."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status
