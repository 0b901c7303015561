"""Combines several answers of one query or API for the same day. Later answers correct earlier ones."""

from collections.abc import Mapping, Sequence
from datetime import date

from headwater.ingest.kept import checked
from headwater.lake.duck import quote
from headwater.lake.places import DELIVERY_OF_ROW
from headwater.lake.store import Lake
from headwater.project.tables import DAY
from headwater.state.deliveries import Delivery


def adds_rows(lake: Lake, answer: Delivery, earlier: Delivery) -> bool:
    """Whether an answer has a record that the earlier one lacks. Both are kept as JSON Lines."""
    with lake.storage.workspace() as workspace:
        new, old = (checked(lake, file.sha256, workspace) for file in (answer, earlier))
        with new.open("rb") as new_lines, old.open("rb") as old_lines:
            known = set(map(hash, old_lines))
            return any(hash(line) not in known for line in new_lines)


def are_answers(files: Sequence[Delivery]) -> bool:
    """Whether a day's files are repeated answers of a query or API, which all have the same name."""
    return len({file.file for file in files}) < len(files)


def latest_rows(query: str, key: Sequence[str], files: Mapping[date, Sequence[Delivery]]) -> str:
    """Return `query` without the rows whose key comes again in a later answer for the same day."""
    ranks = [
        f"when {DAY} = '{day}' then list_position({[answer.id for answer in answers]}, {DELIVERY_OF_ROW})"
        for day, answers in files.items()
        if are_answers(answers)
    ]
    if not ranks:
        return query
    rank, same = f"case {' '.join(ranks)} else 0 end", ", ".join([DAY, *map(quote, key)])
    return f"from ({query}) qualify {rank} = max({rank}) over (partition by {same})"
