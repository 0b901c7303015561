"""access.yml: who may see what on the pages."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import date, datetime, time
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, field_validator, model_validator

from headwater.project.days import OPEN_END, OPEN_START
from headwater.project.documents import Document, Names, listed, read_document
from headwater.project.settings import environment_value

ACCESS_FILE = "access.yml"
SHOW_PII = "HEADWATER_SHOW_PII"

Level = Literal["hidden", "metadata", "data"]
Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]


@dataclass(frozen=True)
class Person:
    """A logged-in user of the pages."""

    login: str
    roles: tuple[str, ...] = ()  # those that Airflow gives


class ActiveTimes(Document, frozen=True):
    """The dates, weekdays and hours during which a policy applies. Both `from` and `to` are included."""

    first: date = Field(default=OPEN_START, alias="from")
    last: date = Field(default=OPEN_END, alias="to")
    days: tuple[Weekday, ...] = Field(default=get_args(Weekday), min_length=1)
    hours: tuple[time, time] = (time.min, time.max)

    @field_validator("hours", mode="before")
    @classmethod
    def _as_written(cls, value: Any) -> Any:
        try:
            start, end = (time.fromisoformat(part.strip().zfill(5)) for part in str(value).split("-"))
        except ValueError:
            raise ValueError("write them as 09:00-17:30.") from None
        if start == end:
            raise ValueError("they begin when they end. Leave them out to mean all day.")
        return start, end

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.first > self.last:
            raise ValueError("'from' is after 'to'.")
        return self

    def holds(self, local: datetime) -> bool:
        """Return whether a local time is in the window. The hours may run past midnight."""
        (start, end), now = self.hours, local.time()
        return (
            self.first <= local.date() <= self.last
            and get_args(Weekday)[local.weekday()] in self.days
            and (start <= now < end if start < end else not end <= now < start)
        )


class Policy(Document, frozen=True):
    """One rule of access.yml: for whom, on which datasets and when it applies, and what it shows or hides."""

    name: str = ""

    roles: Names | None = None
    datasets: Names | None = None
    tags: Names | None = None
    during: ActiveTimes | None = None

    access: Level | None = None
    mask: Names | None = None
    unmask: Names | None = None
    rows: str | None = Field(default=None, min_length=1)

    @field_validator("rows", mode="before")
    @classmethod
    def _all_rows(cls, value: Any) -> Any:
        return "all" if value is True else value

    @model_validator(mode="before")
    @classmethod
    def _nothing_blank(cls, value: Any) -> Any:
        """Refuse a blank setting, or a blank `roles:` would come to mean everybody."""
        for name in (
            (name for name, given in value.items() if given is None) if isinstance(value, dict) else ()
        ):
            raise ValueError(f"'{name}' is blank. Give it a value, or leave it out.")
        return value

    @model_validator(mode="after")
    def _decides_something(self) -> Self:
        if not (self.access or self.mask or self.unmask or self.rows):
            raise ValueError("a policy needs one of 'access', 'mask', 'unmask' and 'rows'.")
        return self

    def binds(self, roles: Collection[str], local: datetime) -> bool:
        """Return whether it applies to someone with these roles at this local time."""
        is_theirs = self.roles is None or any(role.casefold() in roles for role in self.roles)
        return is_theirs and (self.during is None or self.during.holds(local))

    def covers(self, dataset: str, tags: Callable[[], Collection[str]]) -> bool:
        """Return whether it applies to a dataset. `tags` is called only if the policy needs them."""
        is_named = self.datasets is None or any(matches(pattern, dataset) for pattern in self.datasets)
        return is_named and (self.tags is None or any(has_tag(tags(), tag) for tag in self.tags))


class Policies(Document, frozen=True):
    """The contents of access.yml."""

    roles: dict[str, Annotated[tuple[str, ...], BeforeValidator(listed)]] = {}  # with their logins
    policies: tuple[Policy, ...] = ()

    def roles_of(self, person: Person) -> set[str]:
        own = (role for role, logins in self.roles.items() if person.login in logins)
        return {role.casefold() for role in (*person.roles, *own)}


def matches(pattern: str, name: str) -> bool:
    return fnmatchcase(name.casefold(), pattern.casefold())


def has_tag(tags: Collection[str], wanted: str) -> bool:
    return any(tag.casefold() == wanted.casefold() for tag in tags)


def picks(selector: str, column: str, tags: Collection[str]) -> bool:
    """Return whether a selector matches a column. A selector is a name, with wildcards, or tag:NAME."""
    kind, _, tag = selector.partition(":")
    return has_tag(tags, tag.strip()) if kind == "tag" and tag else matches(selector, column)


def shows_pii() -> bool:
    """Return whether the environment asks for personal values to be shown. The pages ignore this."""
    return (environment_value(SHOW_PII) or "").lower() in ("1", "true", "yes")


def policy_file(root: Path) -> Path | None:
    # A file under the other spelling must not be passed over, or nothing would be hidden.
    paths = (root / ACCESS_FILE, root / "access.yaml")
    return next((path for path in paths if path.exists() or path.is_symlink()), None)


def load_policies(root: Path) -> Policies:
    return read_document(root, path, Policies) if (path := policy_file(root)) else Policies()
