"""The errors that users see. The type decides whether a scheduler retries."""

from collections.abc import Callable, Iterable
from difflib import get_close_matches
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


class HeadwaterError(Exception):
    """The base class of Headwater's errors. The message says where, what and the fix."""


class ProjectError(HeadwaterError):
    """The project's own files are wrong. Retrying cannot help."""


class NoProject(ProjectError):
    """There is no headwater.yml in the folder, or in any above it."""


class UsageError(HeadwaterError):
    """The request names something that does not exist or makes no sense."""


class Refused(HeadwaterError):
    """An access policy does not allow the request."""


class TransientError(HeadwaterError):
    """The machine or a service failed. The same request may work later."""


class DamagedFile(TransientError):
    """A file of the lake is lost, or is not as it was written. The same request works once it is mended."""

    MEND = "Run `headwater verify --mend`."

    @classmethod
    def lost(cls, path: str) -> "DamagedFile":
        return cls(f"The lake has no file {path}: it is lost. {cls.MEND}")

    @classmethod
    def changed(cls, path: str) -> "DamagedFile":
        return cls(f"The lake's file {path} is damaged. {cls.MEND}")


class StepError(HeadwaterError):
    """A job or model crashed, which holds the days that it was building.

    `summary` is stored, so it carries no value from the data. `detail` is the engine's own text,
    which may, and is only shown. A `structural` error would recur on any day's data.
    """

    def __init__(self, summary: str, *, detail: str = "", structural: bool = False) -> None:
        super().__init__(summary)
        self.summary = summary
        self.detail = detail
        self.structural = structural


def each(read: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Read every item, and report the mistakes in all of them at once."""
    results, mistakes = [], []
    for item in items:
        try:
            results.append(read(item))
        except ProjectError as error:
            mistakes.append(str(error))
    if mistakes:
        raise ProjectError("\n".join(mistakes))
    return results


def reason_of(error: Exception) -> str:
    """Return what is safe to log of an error. Another library's message may quote a row, so only its type is given."""
    return str(error) if isinstance(error, HeadwaterError | OSError) else type(error).__name__


def not_published(table: str, published: Iterable[str]) -> UsageError:
    """Return the error for a table that the lake does not have."""
    return UsageError(f"No table {table} is published.{suggest(table, published)}")


def suggest(word: str, known: Iterable[str]) -> str:
    """Return " Did you mean ...?" to append to a message, or "" if no known word is close."""
    matches = get_close_matches(word, list(known), n=1)
    return f" Did you mean '{matches[0]}'?" if matches else ""
