"""What a fault truly changed, found by comparing its project with the unfaulted one of the same day."""

from collections import Counter

import pandas as pd

import headwater

# A column is wrong if this share of its rows is, and a number is wrong if it is off by this share.
NOTICEABLE = 0.05


class Comparison:
    def __init__(self, root, good_root, day, held):
        self.project, self.good = headwater.open(root), headwater.open(good_root)
        self.day, self.held = day, day if held else None

    def differs(self, table, columns):
        """Whether the day's values in any of these columns are others. None stands for the rows."""
        bad, good = self._frames(table)
        least = NOTICEABLE * len(good)
        return any(
            (Counter(map(str, bad[column])) - Counter(map(str, good[column]))).total() >= least
            if column
            else abs(len(bad) - len(good)) >= least
            for column in columns
        )

    def wrong_columns(self, mart):
        """Those that someone reading the mart would call wrong, with None if its number of rows is."""
        bad, good = self._frames(mart.table)
        if bad.empty and self.held:
            return []  # the run stopped before this table
        wrong = [None] if abs(len(bad) - len(good)) >= NOTICEABLE * len(good) else []
        wrong += [key for key in mart.key if (~bad[key].isin(good[key])).mean() >= NOTICEABLE]
        pairs = good.merge(bad, on=list(mart.key), suffixes=("", " now"))
        for column in _values(good, mart):
            if _off(pairs[column], pairs[f"{column} now"]).sum() >= NOTICEABLE * max(len(good), len(pairs)):
                wrong.append(column)
        return wrong

    def columns(self, mart):
        return _values(self._frames(mart.table)[1], mart)

    def _frames(self, table):
        daily = "_day" in self.good.sql(f"from {table} limit 0").column_names
        # A snapshot's _day is that of its delivery.
        daily = daily and self.good.sql(f"select distinct _day from {table}").num_rows > 1
        query = f"from {table}" + (f" where _day = '{self.day}'" if daily else "")
        with self.project.cursor(query, held=self.held) as bad, self.good.cursor(query) as good:
            return bad.df(), good.df()


def _values(frame, mart):
    return [column for column in frame if column not in mart.key and not column.startswith("_")]


def _off(good, bad):
    if pd.api.types.is_numeric_dtype(good) and pd.api.types.is_numeric_dtype(bad):
        good, bad = good.astype(float), bad.astype(float)
        differs = (bad - good).abs() > NOTICEABLE * good.abs()
    else:
        differs = (good.astype(str) != bad.astype(str)) & good.notna()
    return differs | (good.isna() != bad.isna())
