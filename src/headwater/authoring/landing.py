"""Works out from a sample file's path the contract's `path`, the feed's other files, and its delivery calendar."""

import glob
import re
from collections import Counter, deque
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path

from headwater.ingest.sampling import Sample
from headwater.project.calendars import is_due
from headwater.project.days import OPEN_END, shift
from headwater.project.errors import UsageError
from headwater.project.paths import PathPattern
from headwater.project.phrases import some

_YEAR = r"(?:19|20)\d\d"
# Patterns for a date in a path, each with its possible formats. {0} stands for the separator.
_DATES_IN_PATHS = (
    (rf"{_YEAR}([-_./]?)\d\d\1\d\d", ("%Y{0}%m{0}%d",)),
    (rf"\d\d([-_.])\d\d\1{_YEAR}", ("%d{0}%m{0}%Y", "%m{0}%d{0}%Y")),
    (rf"year={_YEAR}(/)month=\d\d/day=\d\d", ("year=%Y/month=%m/day=%d",)),
)
_MIN_SHARE_DELIVERED = 0.75  # a calendar is proposed only if this share of its days have a file


@dataclass(frozen=True)
class Landing:
    """A feed's files, and the `path` pattern that matches them."""

    path: str
    # The file that the user named comes first. The others follow in the order of `_spread`.
    samples: list[Sample]

    @property
    def day(self) -> date | None:
        """The day of the file that the user named, or None if its path has no date."""
        return self.samples[0].day

    @property
    def days(self) -> list[date]:
        """The days that have a file, in order."""
        return sorted({sample.day for sample in self.samples if sample.day})


def find_landing(root: Path, given: Path) -> Landing:
    """Return the feed of a file, or the one feed in a folder or among the files that a glob matches."""
    sample = given if given.is_file() else _first_of_feed(root, given)
    path, day = _path_pattern(root, sample)
    others = [other for other in _dated_files(root, path) if not other.path.samefile(sample)] if day else []
    return Landing(path, [Sample(sample, day), *_spread(others)])


def calendar_of(days: Sequence[date]) -> str:
    """Return the contract's `delivered` for a feed that has files for these days, which are in order."""
    if len(days) >= 3 and len({day.day for day in days}) == 1:
        return f"0 0 {days[0].day} * *"
    weekdays = {day.isoweekday() % 7 for day in days}  # as cron numbers them
    gaps = Counter(day.isoweekday() % 7 for day in days_without_file("daily", days))
    closed = gaps.keys() - weekdays
    # One missed weekend is evidence enough. Any other weekday must be missed twice, since a file may be late.
    if closed == {0, 6} and len(weekdays) == 5:
        calendar = "weekdays"
    elif closed and len(closed | weekdays) == 7 and min(gaps[weekday] for weekday in closed) >= 2:
        calendar = f"0 0 * * {','.join(map(str, sorted(weekdays)))}"
    else:
        return "daily"
    is_kept = len(days) >= max(3, _MIN_SHARE_DELIVERED * (len(days) + len(days_without_file(calendar, days))))
    return calendar if is_kept else "daily"


def days_without_file(calendar: str, days: Collection[date]) -> list[date]:
    """Return the days between the first and the last on which a file was due, and there is none."""
    first, known = min(days), set(days)
    span = (shift(first, n) for n in range((max(days) - first).days))
    return [day for day in span if day not in known and is_due(calendar, day)]


def _first_of_feed(root: Path, given: Path) -> Path:
    """Return the earliest file in a folder or a glob. Raise UsageError unless it holds exactly one feed."""
    wanted = f"{glob.escape(str(given))}/**" if given.is_dir() else str(given)
    names = glob.glob(wanted, recursive=True)
    files = [path for path in map(Path, sorted(names)) if _is_delivery(path) and path.stat().st_size]
    if not files:
        raise UsageError(f"There is no file {'in ' * given.is_dir()}{given}.")
    feeds: dict[str, Sample] = {}
    taken: set[Path] = set()
    for file in files:
        if file.resolve() not in taken:
            path, day = _path_pattern(root, file)
            if day:
                own = {sample.path.resolve(): sample.day for sample in _dated_files(root, path)}
                taken.update(own)
                among = (Sample(other, own[other.resolve()]) for other in files if other.resolve() in own)
                feeds[path] = min(among, key=lambda sample: sample.day or OPEN_END, default=Sample(file))
            if len(feeds) > 1:
                raise UsageError(f"{given} has the files of several feeds ({some(feeds)}). Name one file.")
    if not feeds and len(files) > 1:
        raise UsageError(f"{given} has several files, and none has a date in its path. Name one file.")
    return next((sample.path for sample in feeds.values()), files[0])


def _dated_files(root: Path, path: str) -> list[Sample]:
    """Return the files that a contract with this path would load, in order of day."""
    pattern = PathPattern(path)
    names = glob.glob(pattern.glob(), root_dir=root)
    dated = sorted((day, name) for name in names if (day := pattern.day_of(name)))
    return [Sample(root / name, day) for day, name in dated if _is_delivery(root / name)]


def _is_delivery(path: Path) -> bool:
    """Return whether a path is a data file, and not the ~$ lock file that Excel keeps beside an open workbook."""
    return path.is_file() and not path.name.startswith("~$")


def _spread(samples: Sequence[Sample]) -> list[Sample]:
    """Reorder samples so that the first few cover the whole range of days.

    The order is the last, the first, the middle one, then the middle of each half, and so on.
    """
    order = list(dict.fromkeys((len(samples) - 1, 0))) if samples else []
    spans = deque([(0, len(samples) - 1)])
    while spans:
        low, high = spans.popleft()
        if high - low > 1:
            order.append(middle := (low + high) // 2)
            spans += [(low, middle), (middle, high)]
    return [samples[position] for position in order]


def _path_pattern(root: Path, sample: Path) -> tuple[str, date | None]:
    """Return the contract's `path` for a file, and the day that its path names, if any."""
    absolute = sample.parent.resolve() / sample.name
    # Look for a date only inside the project or, for a file outside it, in the nearest few folders.
    kept = root if absolute.is_relative_to(root) else absolute.parents[min(3, len(absolute.parents) - 1)]
    text = absolute.relative_to(kept).as_posix()
    if re.search("[{}]", absolute.as_posix()):
        raise UsageError(f"A contract's path cannot hold braces. Rename {sample}.")
    prefix = "" if kept == root else glob.escape(kept.as_posix().rstrip("/")) + "/"
    for pattern, forms in _DATES_IN_PATHS:
        for match in reversed(list(re.finditer(rf"(?<!\d){pattern}(?=\d{{4}}(\d\d)?\D|\D|$)", text))):
            dates = _dates_by_format([match[0]], [form.format(match[1]) for form in forms])
            if len(dates) > 1:
                # Other days' names can settle the format. If the date names a folder, they are beside that folder.
                dated = kept / (text[: match.end()] + text[match.end() :].partition("/")[0])
                named = (re.search(pattern, other.name) for other in dated.parent.iterdir())
                dates = _dates_by_format([match[0], *(found[0] for found in named if found)], list(dates))
            if len(dates) > 1:
                raise UsageError(
                    f"The date in {sample.name} could be day-first or month-first, and no file beside it shows "
                    "which. Give a file from after the 12th of a month."
                )
            for form, day in dates.items():
                placeholder = "{date}" if form == "%Y-%m-%d" else f"{{date:{form}}}"
                # A time of day, or a part's number, differs from one delivery to the next.
                stem, dot, suffix = glob.escape(text[match.end() :]).partition(".")
                after = re.sub(r"(?<![A-Za-z])\d+|(?<=T)\d+", "*", stem) + dot + suffix
                return prefix + (glob.escape(text[: match.start()]) + placeholder + after).replace(
                    match[0], placeholder
                ), day
    return prefix + glob.escape(text), None


def _dates_by_format(texts: list[str], forms: list[str]) -> dict[str, date]:
    """Return the first text's date under each format that can parse all the texts."""
    dates = {}
    for form in forms:
        with suppress(ValueError):
            dates[form] = min((n, datetime.strptime(text, form).date()) for n, text in enumerate(texts))[1]  # noqa: DTZ007
    return dates
