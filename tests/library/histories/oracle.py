"""What each generated table should hold, worked out in plain Python from the published deliveries.

A row is (day, id, value). `rows(table, day)` is what a reader would have seen after that day's delivery.
"""

from collections import defaultdict

END = 99


class Oracle:
    def __init__(self):
        self.published = defaultdict(dict)  # by source and day, the (id, value) pairs
        self.plus = defaultdict(dict)  # by table and day, the code that built a day, where it is not today's

    def days(self, table, last=END):
        """The days that all of a table's sources have, snapshots apart."""
        loaded = [set(self.published[name]) for name, root in table.roots.items() if root.kind != "snapshot"]
        return sorted(day for day in set.intersection(*loaded) if day <= last)

    def rows(self, table, last=END):
        if table.is_source:
            return self._delivered(table, last)
        if table.kind == "cumulative":
            found = []
            for day in self.days(table, last):
                newest = max((row[0] for row in found), default=0)
                found += [row for row in self._apply(table, day, table.plus) if row[0] > newest]
            return found
        if not table.is_daily:
            return self._apply(table, last, table.plus)
        by_day = (
            self.rows_of_day(table, day, self.plus[table.name].get(day, table.plus))
            for day in self.days(table, last)
        )
        return [row for rows in by_day for row in rows]

    def rows_of_day(self, table, day, plus):
        return [row for row in self._apply(table, day, plus, by_day=True) if row[0] == day]

    def _delivered(self, source, last):
        published = self.published[source.name]
        days = sorted(day for day in published if day <= last)
        if source.kind == "snapshot":
            days = days[-1:] or [min(published)]
        rows = [(day, *row) for day in days for row in published[day]]
        return list({row[1]: row for row in rows}.values()) if source.kind == "merge" else rows

    def _apply(self, table, last, plus, *, by_day=False):
        kind = table.kind
        rows, *others = (self.rows(source, last) for source in table.inputs)
        if by_day and kind == "job_by_id" and table.inputs[0].is_daily:
            rows = [row for row in rows if row[0] == last]
        if by_day and kind == "daily":
            rows = [row for row in rows if row[0] == last]
        if kind.endswith("union"):
            rows += others[0]
        elif kind.endswith("priced"):
            plus += sum(value for _, _, value in others[0])
        elif kind in ("view_running", "daily_window"):
            reach = 1 if kind == "daily_window" else END
            rows = [(day, id, sum(v for d, _, v in rows if day - reach <= d <= day)) for day, id, _ in rows]
        elif kind in ("job_by_id", "daily", "whole"):
            groups = defaultdict(list)
            for row in rows:
                groups[row[1]].append(row)
            rows = [(max(own)[0], id, sum(row[2] for row in own)) for id, own in groups.items()]
        return [(day, id, value + plus) for day, id, value in rows]
