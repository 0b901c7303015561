"""Loads the requests of a point-in-time join from a file, a query or a frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any

import pyarrow as pa

from headwater.extensions.features.timelines import View
from headwater.lake.drafts import Draft
from headwater.lake.query import prepare
from headwater.lake.tokens import tokenize
from headwater.project.errors import HeadwaterError, UsageError


@dataclass(frozen=True)
class Requests:
    """The rows for which features are wanted, and the file or query that they came from."""

    table: pa.Table
    file: str | None = None
    query: str | None = None


def load_requests(draft: Draft, views: Sequence[View], given: Any, query: str | None) -> Requests:
    if (given is None) == (query is None):
        raise UsageError("Give the requests as a file or frame, or else as a query.")
    if query is not None:
        with prepare(draft, query) as prepared:
            found = prepared.connection.sql(prepared.sql)
            # Without an order of its own, the same query could give its rows in another next time.
            is_ordered = _ends_in_order(prepared.sql)
            return Requests((found if is_ordered else found.order("all")).to_arrow_table(), query=query)
    if isinstance(given, str | PathLike):
        return Requests(_read(Path(given), views), file=str(Path(given).resolve()))
    try:
        if type(given).__module__.startswith("pandas"):
            # A named index is data, and any other only numbers the rows.
            return Requests(pa.Table.from_pandas(given, preserve_index=any(given.index.names)))
        return Requests(pa.Table.from_pylist(given) if isinstance(given, list) else pa.table(given))
    except (TypeError, ValueError, AttributeError, pa.ArrowException) as error:
        raise UsageError(
            f"The requests must be a path, a frame, or a list of rows with one type a column: {error}"
        ) from None


def _read(path: Path, views: Sequence[View]) -> pa.Table:
    if not path.is_file():
        raise UsageError(f"There is no file {path}.")
    if path.suffix.lower() not in (".parquet", ".arrow", ".feather"):
        from headwater.ingest.loose import read_alone

        text_keys = [name for view in views for name, kind in view.entity.items() if kind == "VARCHAR"]
        return read_alone(path, views[0].timezone, text_keys)
    from pyarrow import feather, parquet

    try:
        return (
            parquet.ParquetFile(path).read()
            if path.suffix.lower() == ".parquet"
            else feather.read_table(path)
        )
    except (pa.ArrowException, OSError) as error:
        raise HeadwaterError(f"{path} cannot be read: {error}") from None


def _ends_in_order(sql: str) -> bool:
    depth, words = 0, []
    for token in tokenize(sql):
        depth += (token.text == "(") - (token.text == ")")
        words += [token.text.lower()] if depth == 0 else []
    return ("order", "by") in pairwise(words)
