"""Profiles texts, for many days and columns at once."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from headwater.checks.learned.samples import ColumnTotals
from headwater.checks.learned.texts import TRAITS, Texts
from headwater.state.profiles import ALL_VALUES_UP_TO, NAMED_FROM, TOP_VALUES, ColumnProfile

_MOST_NAMED, _MOST_GROUPS = 3 * TOP_VALUES, 2 * TOP_VALUES
_LONGEST_NAME, _LONGEST_LENGTH = 80, 1000


class DayOfTexts(NamedTuple):
    """One column's values on one day, each as its position among the distinct texts, or -1 for a null."""

    codes: Any
    private: bool
    whole: ColumnTotals | None


def profile_texts(days: Sequence[DayOfTexts], distinct: pa.Array, checksums: Any) -> list[ColumnProfile]:
    """Return a profile of each of the days."""
    codes = np.concatenate([day.codes for day in days])
    owners = np.arange(len(days)).repeat([len(day.codes) for day in days])
    present = codes >= 0
    # An entry for each text of each day, by day.
    pairs, counts = np.unique(owners[present] << 32 | codes[present], return_counts=True)
    owner, (used, found) = pairs >> 32, _renumbered(pairs & 0xFFFFFFFF, len(distinct))
    texts, keys = Texts(distinct.take(used)), checksums[used]
    bounds = owner.searchsorted(np.arange(len(days) + 1)).tolist()
    # The commonest sort first, and then the least checksum.
    precedence = keys[found].astype(int) - (counts << 32)
    chosen = [
        precedence[first:end].argsort(kind="stable")[
            : None if end - first <= ALL_VALUES_UP_TO else TOP_VALUES
        ]
        + first
        for first, end in pairwise(bounds)
    ]
    listed, labels, values = (
        found[np.concatenate(chosen)],
        np.empty(len(used), object),
        np.empty(len(used), object),
    )
    shown, _ = _renumbered(listed, len(used))
    labels[shown] = [f"{key:x}" for key in keys[shown].tolist()]
    values[shown] = [text[:_LONGEST_NAME] for text in distinct.take(used[shown]).to_pylist()]
    lengths = _largest_groups(owner, np.minimum(texts.lengths, _LONGEST_LENGTH)[found], counts, len(days))
    patterns = _largest_groups(owner, texts.shape_of[found], counts, len(days))
    profiles = []
    for n, (day, entries, (first, end)) in enumerate(zip(days, chosen, pairwise(bounds), strict=True)):
        own, filled = found[entries], int(counts[first:end].sum())
        with_trait = (counts[first:end] @ texts.traits[found[first:end]]).tolist()
        hexes = labels[own].tolist()
        top = dict(zip(hexes, counts[entries].tolist(), strict=True))
        named = () if day.private else zip(hexes, values[own[:_MOST_NAMED]].tolist(), strict=False)
        traits = {name: rows for name, rows in zip(TRAITS, with_trait, strict=True) if rows}
        profiles.append(
            ColumnProfile(
                "text",
                day.whole.nulls if day.whole else len(day.codes) - filled,
                filled,
                end - first,
                top=top,
                names={key: text for key, text in named if top[key] >= NAMED_FROM},
                lengths=dict(lengths[n]),
                patterns={texts.shapes[shape]: rows for shape, rows in patterns[n]},
                garbled=traits.pop("garbled", 0),
                zero_led=traits.pop("zero_led", 0),
                traits=traits,
            )
        )
    return profiles


def _renumbered(codes: Any, limit: int) -> tuple[Any, Any]:
    """Return the distinct codes in order, and the position of each code among them. All are below `limit`."""
    is_used = np.zeros(limit, bool)
    is_used[codes] = True
    return is_used.nonzero()[0], (is_used.cumsum() - 1)[codes]


def _largest_groups(owner: Any, groups: Any, counts: Any, days: int) -> list[list[tuple[int, int]]]:
    """Return each day's largest groups with their total counts, largest first, and then by their numbers."""
    pairs, position = np.unique(owner << 32 | groups, return_inverse=True)
    totals, owners = np.bincount(position, counts, len(pairs)).astype(int), pairs >> 32
    order = np.lexsort((-totals, owners))
    found = list(zip((pairs[order] & 0xFFFFFFFF).tolist(), totals[order].tolist(), strict=True))
    bounds = owners.searchsorted(np.arange(days + 1)).tolist()
    return [found[first : min(end, first + _MOST_GROUPS)] for first, end in pairwise(bounds)]
