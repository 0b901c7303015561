"""Binds a file's columns, and an object's keys, to the contract's by name."""

from collections.abc import Iterable, Mapping
from datetime import date
from difflib import get_close_matches

from headwater.ingest.formats.batches import MAX_COLUMNS
from headwater.ingest.formats.json_records import escaped
from headwater.ingest.problems import BadFile
from headwater.project.columns import Column, header_key, spellings, walk
from headwater.project.policies import has_tag
from headwater.project.tables import PII

_LONGEST_TITLE = 200
_MOST_HINTS = 20  # each compares a name with every unknown title
_NO_HEADER = ". If it is text or a sheet that starts with data, set 'header: false'"


class Binder:
    """Matches the titles at one nesting level of a file to contract columns, and tracks missing and unknown ones."""

    def __init__(self, columns: Mapping[str, Column], prefix: str = "") -> None:
        self._columns, self._prefix = columns, prefix
        self._known = spellings(columns)
        self._found: set[str] = set()
        self._unknown: dict[str, None] = {}
        self._used = False

    @property
    def unknown(self) -> list[str]:
        return [self._prefix + title for title in self._unknown]

    def bind(self, titles: Iterable[str]) -> dict[str, int]:
        """Return the position of each contract column among `titles`. Raises BadFile if one is there twice."""
        self._used = True
        positions: dict[str, int] = {}
        seen = list(titles)
        for position, title in enumerate(seen):
            name = self.column_of(title)
            if name in positions:
                path = f"{self._prefix}{name}"
                advice = "remove or rename one"
                if header_key(title) == header_key(seen[positions[name]]) and not self._prefix:
                    advice += f", or add the second to the contract as {header_key(title)}_2"
                    advice += f", in JSON with 'aliases: [{_printable(title)}]'"
                if not all(map(str.strip, seen[positions[name] : position])):
                    advice += ". If tables stand side by side, name one as in 'column_range: A:B'"
                raise BadFile("repeated_column", f"has two columns for {path}; {advice}", path)
            if name:
                positions[name] = position
            if position == MAX_COLUMNS:
                raise BadFile("limit", f"has over {MAX_COLUMNS:,} columns, which is the limit")
        return positions

    def column_of(self, title: str) -> str | None:
        """Return the contract's name for a title, or None if it has no such column."""
        self._used = True
        if name := self._known.get(title) or self._known.get(header_key(title)):
            self._found.add(name)
        elif title.strip() and len(self._unknown) < MAX_COLUMNS:
            self._unknown[_printable(title.strip())] = None
        return name

    def require_all(self, day: date) -> None:
        """Raise BadFile if a column that the contract expects on this day has not been seen."""
        missing = [n for n, c in self._columns.items() if n not in self._found and c.is_expected_on(day)]
        # A file without its header has values where titles would be, and a hint would quote them.
        has_pii = any(has_tag(column.tags, PII) for _, column in walk(self._columns))
        if self._used and not self._found and not self._prefix and (has_pii or not self._unknown):
            expected = ", ".join(list(self._columns)[:5])
            raise BadFile(
                "missing_column",
                f"has no header row that names the contract's columns ({expected}){_NO_HEADER}",
            )
        if self._used and missing:
            hints = "".join(self._likely_rename(name, len(missing)) for name in missing[:_MOST_HINTS])
            hints = hints or ". If deliveries may lack it, give it 'optional: true', or if it is new, 'since'"
            paths = [self._prefix + name for name in missing]
            raise BadFile("missing_column", f"has no column {', '.join(paths)}{hints}", paths[0])

    def _likely_rename(self, name: str, missing: int) -> str:
        titles = {header_key(title): title for title in self._unknown}
        key, cutoff = header_key(name), 0 if missing == len(titles) == 1 else 0.6
        abbreviations = [title for title in titles if len(title) > 2 and key.startswith(title)]
        close = get_close_matches(key, titles, n=1, cutoff=cutoff) or abbreviations
        if not close:
            return ""
        title = titles[close[0]]
        return f". If it was renamed ({name} -> {title}), give it 'aliases: [{title}]' in the contract"


def _printable(title: str) -> str:
    """Return a title as a finding can quote it. A database takes neither NUL nor half of a surrogate pair."""
    return escaped(title[:_LONGEST_TITLE]).replace("\0", "\\u0000")
