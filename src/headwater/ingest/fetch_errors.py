"""The errors that a connector raises. Their type decides whether the request is retried."""


class StillArriving(Exception):
    """A file changed or disappeared while it was being read. Its day waits for a later run."""


class Unavailable(Exception):
    """A fault that may pass, such as a timeout. The request is retried, after at least `retry_after` seconds."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class RequestRefused(Exception):
    """A fault that retrying would not cure, such as a wrong password or query."""


class HttpRejection(RequestRefused):
    """The server answered with a status that asking again would not change."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status
