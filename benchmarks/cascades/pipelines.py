"""What the benchmark knows of a pipeline: where a fault can go, and where it may show."""

from dataclasses import dataclass
from datetime import date


@dataclass(frozen=True)
class Feed:
    """A source, with the columns of it that reach a mart."""

    name: str
    snapshot: bool = False
    measures: tuple = ()
    categories: tuple = ()
    join_keys: tuple = ()
    segments: tuple = ()
    swaps: tuple = ()
    # The contract refuses nulls here, so they would never reach a mart.
    required: tuple = ()


@dataclass(frozen=True)
class Edit:
    """A change to the job or model that builds `table`. `columns` are those that it spoils."""

    kind: str
    table: str
    old: str
    new: str
    columns: tuple = (None,)

    def __str__(self):
        old, new = (" ".join(text.split()) for text in (self.old, self.new))
        return f"`{old}` to `{new}`"


@dataclass(frozen=True)
class Mart:
    """A table in which a symptom may be seen. `windows` are its columns that look back over earlier days."""

    table: str
    key: tuple
    whole: bool = False
    windows: tuple = ()


@dataclass(frozen=True)
class Pipeline:
    label: str
    name: str
    first_day: date
    feeds: list
    faults: list
    harmless: list
    marts: list


def code_path(table):
    schema, name = table.split(".")
    return f"spark_jobs/{name}.py" if schema == "clean" else f"dbt_project/models/{schema}/{name}.sql"


def delivery_path(pipeline, feed, day):
    return f"landing/{pipeline}/{feed}/{feed}_{day}.csv"
