"""Random sequences of operations give what plain pandas gives, and the answers that the reference gives."""

from random import Random

import numpy as np
import pandas as pd
import pytest

from headwater.tracking import track
from tests.library.tracking.agreement import assert_agrees
from tests.library.tracking.naive import Naive


def table(random, *numeric):
    size = random.randint(4, 9)
    data = {c: [random.choice([np.nan, 0.0, 1.0, 2.0, 5.0]) for _ in range(size)] for c in numeric}
    labels = random.choice([range(size), random.choices("wxyz", k=size), random.sample(range(50), size)])
    return pd.DataFrame({"key": random.choices("pqr", k=size), **data}, index=labels)


def draw(random, naive, plain):
    """Does one operation to the reference, and returns it as a function of a frame and of how to start one."""
    numeric = [c for c in plain.columns if plain[c].dtype == float]
    a, b, new = random.choice(numeric), random.choice(numeric), f"made{naive.number}"
    rows = naive.now.rows

    def cells(some, column=a):
        return [cell for row in some for cell in row.cells[column]]

    def total(some):
        known = [row[a] for row in some if row[a] is not None]
        return sum(known) if known else None

    match random.randrange(19):
        case 0:
            naive.transform([a], lambda value: value and value * 2)
            return lambda df, _: df.assign(**{a: lambda d: d[a] * 2})
        case 1:
            naive.derive(new, [a, b], lambda row: None if None in (row[a], row[b]) else row[a] + row[b])
            return lambda df, _: df.assign(**{new: df[a] + df[b]})
        case 2 if plain[a].notna().any():
            naive.impute(a)
            return lambda df, _: df.fillna({a: df[a].mean()})
        case 3:
            naive.keep([row for row in rows if (row[a] or 0) > 0])
            return random.choice([lambda df, _: df[df[a] > 0], lambda df, _: df.query(f"{a} > 0")])
        case 4:
            naive.keep([row for row in rows if row[a] is not None])
            renumbers = random.random() < 0.5
            return lambda df, _: df.dropna(subset=[a], ignore_index=renumbers)
        case 5:
            naive.keep(sorted(rows, key=lambda row: (row[a] is None, row[a] or 0)))
            return lambda df, _: df.sort_values(a, kind="stable")
        case 6:
            naive.keep([row for n, row in enumerate(rows) if all(r["key"] != row["key"] for r in rows[:n])])
            return lambda df, _: df.drop_duplicates("key")
        case 7 if len(numeric) > 1:
            naive.drop(a)
            return lambda df, _: df.drop(columns=a)
        case 8:
            naive.rename(a, new)
            return lambda df, _: df.rename(columns={a: new})
        case 9:
            naive.write([a], lambda _, row, c: (7, row.cells[b]) if (row[b] or 0) > 1 else None)

            def change(df, _):
                df.loc[df[b] > 1, a] = 7
                return df

            return change
        case 10 if len(numeric) == plain.shape[1] - 1 and 99 not in plain.index:
            naive.add_row({"key": "q", **dict.fromkeys(numeric, 3.0)})

            def add(df, _):
                df.loc[99] = ["q", *[3.0] * (df.shape[1] - 1)]
                return df

            return add
        case 11:
            other = table(random, a, new)
            naive.append(naive.input(new, other))
            return lambda df, start: pd.concat([df, start(other, new)])
        case 12:
            other, how = table(random, new), random.choice(["left", "inner"])
            met = plain.assign(left=range(len(plain))).merge(other, on="key", how=how).left
            if met.is_monotonic_increasing:  # the order that the reference joins in
                naive.join(naive.input(new, other), "key", how)
                return lambda df, start: df.merge(start(other, new), on="key", how=how)
        case 13:
            naive.total("key", a)
            return lambda df, _: df.groupby("key", as_index=False)[a].sum()
        case 14:
            peers = naive.groups("key")
            naive.write([new], lambda _, row, c: (total(peers[row["key"]]) or 0, cells(peers[row["key"]])))
            return lambda df, _: df.assign(**{new: df.groupby("key")[a].transform("sum")})
        case 15:
            naive.write([new], lambda n, _, c: (rows[n - 1][a], cells([rows[n - 1]])) if n else (None, []))
            return lambda df, _: df.assign(**{new: df[a].shift()})
        case 16:
            windows = [rows[max(n - 1, 0) : n + 1] for n in range(len(rows))]
            naive.write([new], lambda n, _, c: (total(windows[n]), cells(windows[n])))
            return lambda df, _: df.assign(**{new: df[a].rolling(2, min_periods=1).sum()})
        case 17:
            naive.write(
                [new],
                lambda _, row, c: (
                    (row[b], cells([row]) + cells([row], b)) if row[a] == 1 else (0, cells([row]))
                ),
            )
            return lambda df, _: df.assign(**{new: np.where(df[a] == 1, df[b], 0)})
        case 18:
            naive.keep(rows[1:])
            return lambda df, _: df.iloc[1:]
    return draw(random, naive, plain)


@pytest.mark.parametrize("seed", range(60))
def test_a_random_pipeline(seed):
    random = Random(seed)
    plain = table(random, "a", "b", "c")
    naive, tracked = Naive(plain), track(plain)
    for _ in range(random.randint(2, 8)):
        if len(plain):
            operation = draw(random, naive, plain)
            plain, tracked = operation(plain, lambda frame, _: frame), operation(tracked, track)
    assert_agrees(tracked, naive, random, samples=4)
    pd.testing.assert_frame_equal(tracked, plain)
