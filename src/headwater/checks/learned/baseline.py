"""The baseline, which is the earlier days that a day is compared with, and the settings of a table's checks."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date

from headwater.project.learning import Tuning
from headwater.state.profiles import Profile

BASELINE_DAYS = 28
ENOUGH_DAYS = 7
# The shape of a text is plain from a few days, since each has many values.
ENOUGH_DAYS_FOR_SHAPES = 3

# Whether a day would be held for a column, if it were judged against some earlier days.
WouldHold = Callable[[Profile, Sequence[Profile], str | None], bool]


@dataclass(frozen=True)
class Rulings:
    """The days of a table that people approved, each with the columns approved. None stands for the rows as a whole."""

    approved: Mapping[date, Collection[str | None]] = field(default_factory=dict)
    new_normals: Mapping[date, Collection[str | None]] = field(default_factory=dict)

    def days_of(self, column: str | None) -> set[date]:
        """Return the days that were approved for a column."""
        return {
            day for day, columns in (*self.approved.items(), *self.new_normals.items()) if column in columns
        }

    def baseline(
        self, earlier: Sequence[Profile], column: str | None, would_hold: WouldHold
    ) -> Sequence[Profile]:
        """Return those of the `earlier` days that a column is judged against.

        A change is an approved day and the days that go on like it. While it lasts, a day may be like it or like the
        days before it. If it ends, it was a one-off and is left out. If it lasts a week, it replaces the days before.
        """
        if not self.approved and not self.new_normals:
            return earlier
        usual: list[Profile] = []
        change: list[Profile] = []
        is_lasting = False
        for profile in earlier:
            if column in self.new_normals.get(profile.day, ()):
                change, is_lasting = [profile], True
            elif column in self.approved.get(profile.day, ()) or (
                change and (is_lasting or would_hold(profile, usual, column))
            ):
                change.append(profile)
            else:
                usual.append(profile)
                change = []
            if len(change) == ENOUGH_DAYS:
                usual, change, is_lasting = change, [], False
        return usual + change


@dataclass(frozen=True)
class CheckContext:
    """The settings and circumstances that a table's checks need, besides its profiles."""

    tuning: Tuning = field(default_factory=Tuning)
    rulings: Rulings = field(default_factory=Rulings)
    country: str | None = None
    # Whether new code built it from inputs that show nothing odd. No real event can then explain a change.
    has_new_code: bool = False
    values_read: Collection[str] = ()  # with new code: the keys of the values that its inputs have that day
    # The texts that a column had on a day. A profile names only common ones.
    texts: Callable[[str, date], Iterable[str]] = lambda column, day: ()

    def tolerance(self, check: str, column: str | None) -> float | None:
        """Return a check's multiple of the usual tolerance for a column, or None where it is off."""
        if not (self.tuning.checks or self.tuning.columns):
            return 1.0
        setting = self.tuning.setting(check, column)
        return None if setting == "off" else 1.0 if setting == "warn" else float(setting)
