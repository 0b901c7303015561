"""A contract's `path`: a glob in which `{date}` stands for the day."""

import glob
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime
from functools import cache, cached_property

SECRET = re.compile(r"\$\{([\w.-]+)\}")
_DATE = re.compile(r"(?<!\$)\{date(?::([^}]+))?\}")
_DIRECTIVES = {"%Y": r"\d{4}", "%y": r"\d\d", "%m": r"\d\d", "%d": r"\d\d", "%j": r"\d{3}"}
_DIRECTIVES |= {"%b": "[A-Za-z]{3}", "%B": "[A-Za-z]+"}
_WILDCARDS = {"**/": "(?:.*?/)??", "*": "[^/]*?", "?": "[^/]"}


@dataclass(frozen=True)
class PathPattern:
    """A path with wildcards and date placeholders. It maps a day to a glob, and a path back to its day."""

    text: str

    def __post_init__(self) -> None:
        if re.search(r"[{}]", _DATE.sub("", SECRET.sub("", self.text))):
            raise ValueError("the only placeholder is {date}, or {date:%Y%m%d} with a format.")
        for directive in re.findall("%.", "".join(self._formats)):
            if directive not in _DIRECTIVES:
                raise ValueError(f"{directive} is not one of {', '.join(_DIRECTIVES)}.")

    @property
    def is_dated(self) -> bool:
        return bool(self._formats)

    @property
    def names_a_day(self) -> bool:
        """Whether two days always have different paths."""
        day = date(2013, 2, 3)
        return self.is_dated and self.day_of_parts([day.strftime(f) for f in self._formats]) == day

    @cached_property
    def _formats(self) -> list[str]:
        return [match[1] or "%Y-%m-%d" for match in _DATE.finditer(self.text)]

    def glob(self, day: date | None = None) -> str:
        """Return the glob for one day's files, or for those of any day."""
        if day is None:
            return re.sub(r"\0[\0*]*|\*\0[\0*]*", "*", self._fill(lambda f: re.sub("%.", "\0", f)))
        return self._fill(lambda f: glob.escape(day.strftime(f)))

    def on(self, day: date) -> str:
        """Return the path with a day filled in, and nothing escaped."""
        return self._fill(day.strftime)

    def day_of(self, path: str) -> date | None:
        """Return the day in a path that `glob()` found, if it has one."""
        match = self._regex.fullmatch(path)
        return self.day_of_parts(list(match.groups())) if match else None

    @cached_property
    def _regex(self) -> re.Pattern[str]:
        pieces = _DATE.split(self.text)[::2]
        dates = [f"({_translate(f, '%.', _DIRECTIVES)})" for f in self._formats]
        literals = [_translate(piece, r"\*\*/|\*|\?|\[[^]]+\]", _WILDCARDS) for piece in pieces]
        return re.compile("".join(a + b for a, b in zip(literals, [*dates, ""], strict=True)))

    def day_of_parts(self, parts: list[str]) -> date | None:
        """Return the day that the placeholders' texts spell together, or None."""
        values: dict[str, str] = {}
        for part, form in zip(parts, self._formats, strict=True):
            match = _fields(form).fullmatch(part)
            values |= zip(re.findall("%.", form), match.groups() if match else (), strict=False)
        try:
            return datetime.strptime(" ".join(values.values()), " ".join(values)).date()  # noqa: DTZ007
        except ValueError:
            return None

    def _fill(self, render: Callable[[str], str]) -> str:
        return _DATE.sub(lambda match: render(match[1] or "%Y-%m-%d"), self.text)


@cache
def _fields(form: str) -> re.Pattern[str]:
    """Return a regular expression for a date format, with a group for each directive."""
    return re.compile(_translate(form, "%.", {name: f"({digits})" for name, digits in _DIRECTIVES.items()}))


def _translate(text: str, token: str, meanings: dict[str, str]) -> str:
    pieces = re.split(f"({token})", text)
    return "".join(
        meanings.get(piece, piece.replace("[!", "[^").replace("[[", r"[\[")) if n % 2 else re.escape(piece)
        for n, piece in enumerate(pieces)
    )
