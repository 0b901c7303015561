"""How a source's contract differs from the one under which its table was published."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch

from headwater.lake.drafts import Draft
from headwater.project.contracts import Source, contract_text
from headwater.project.errors import ProjectError
from headwater.project.tables import TableKind
from headwater.state import releases
from headwater.state.deliveries import Delivery


@dataclass(frozen=True)
class ContractChange:
    """An edit after which the same bytes may give other rows, so that every day is loaded again."""

    source: Source
    was_snapshot: bool
    moves_rows: bool  # a row may now belong to another day, as when `day_from` or its time zone changes
    dropped: bool  # a published column is gone, and no alias stands for it

    def refusal(self, cause: str) -> ProjectError:
        """Return the error for an edit under which the published days cannot be loaded again."""
        table = self.source.table
        return ProjectError(
            f"{table.file}: the days that {table.name} has cannot be loaded again under this contract: {cause}. "
            "Nothing was changed. Undo the edit, or give the contract a new name to start a new table; "
            f"{table.name} then stays published until you drop it."
        )

    def check_is_one_day(self, files: Sequence[Delivery], pattern: str) -> None:
        """Raise if a former snapshot's files do not match the daily path.

        A copy of the whole table, loaded as one day's rows, would count each row once for every copy.
        """
        for file in files:
            if not fnmatch(file.file, pattern.replace("**/", "*")):
                raise self.refusal(f"{file.file} holds the whole table, and not the rows of one day")


def change_of(base: Draft, source: Source) -> ContractChange | None:
    """Return how the contract has changed since its table was last published, or None if it has not."""
    name, contract, lake = source.table.name, source.contract, base.lake
    if not base.has(name) or not (days := base.list_untracked(name)):
        return None
    (latest,) = base.partitions(name, days[-1:])
    release = releases.numbered(lake.database, [latest.release])[latest.release]
    code = lake.documents.get(dict, next(change.code for change in release.tables if change.table == name))
    if _terms(code) == _terms(source.table.code):
        return None
    published = (column for column in lake.schema(base.heads[name].schema).names if column[0] != "_")
    is_whole_table = contract.load == "snapshot" and not contract.is_dated
    return ContractChange(
        source,
        was_snapshot=base.heads[name].kind is TableKind.DATED,
        moves_rows=not (is_whole_table or contract.push) and _splits_otherwise(code, source),
        dropped=not all(map(contract.column_named, published)),
    )


def _terms(code: Mapping[str, str]) -> tuple[str, str | None]:
    """Return the parts of a source's code that affect its values: the contract and the project's time zone."""
    return contract_text(code), code.get("timezone")


def _splits_otherwise(published: Mapping[str, str], source: Source) -> bool:
    """Whether `day_from` may now put a row on another day than it did under the published contract."""

    def rule(code: Mapping[str, str]) -> tuple[object, ...]:
        text, timezone = _terms(code)
        settings = json.loads(text)
        if not (name := settings.get("day_from")):
            return ()
        column = settings["columns"][name]
        reading = (column.get(setting) for setting in ("type", "format", "timezone"))
        zone = timezone if column["type"] == "timestamp" else None
        return source.contract.column_named(name), *reading, settings.get("dates"), zone

    return rule(published) != rule(source.table.code)
