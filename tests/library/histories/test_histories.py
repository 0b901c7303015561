"""Generated projects live through generated histories, and after each step must hold what plain Python says.

`pytest tests/library/histories --histories 500` runs more of them.
"""

from collections import defaultdict
from random import Random

import pytest

from tests.library.histories.oracle import Oracle
from tests.library.histories.projects import LIMIT, TYPES, VIEWS, generate
from tests.library.workspace import TABLE_NAMES, day, errors

pytestmark = pytest.mark.slow

DAYS, STEPS = 6, 6
PIPELINES = ("shop", "support")
# 600 passes alone and fails in a sum with another; 5000 fails any check; "x" cannot be read.
FAULTS = (600, 600, 5000, "x")


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(metafunc.config.getoption("--histories")))


class History:
    def __init__(self, shop, seed):
        self.shop, self.random, self.oracle = shop, Random(seed), Oracle()
        self.tables = generate(self.random)
        self.rates, *self.feeds = self.tables[:3]
        self.files = defaultdict(dict)  # by source and day, the rows in the landing folder
        self.today = dict.fromkeys(PIPELINES, 0)
        self.write()
        self.deliver(self.rates, 1)

    def write(self):
        for table in self.tables:
            table.write(self.shop)

    def deliver(self, source, n, *, faulty=False):
        rows = [
            (id, self.random.randint(1, 9))
            for id in self.random.sample(range(1, 5), self.random.randint(1, 3))
        ]
        if faulty:
            rows[0] = (rows[0][0], self.random.choice(FAULTS))
        self.send(source, n, rows)

    def send(self, source, n, rows):
        print(f"deliver {source.name} {n}: {rows}")
        if source is not self.rates:
            spare = self.random.randint(1, 9)
            self.shop.deliver(
                n, *((*row, spare) for row in rows), name=source.short, header="id,amount,spare"
            )
        elif source.is_dated:
            self.shop.deliver(n, *rows, name=source.short)
        else:
            self.shop.write(
                f"landing/{source.short}.csv", "id,amount\n" + "".join(f"{i},{v}\n" for i, v in rows)
            )
        self.files[source.name][n if source.is_dated else None] = rows

    def run(self, feed, first, last=None):
        """Returns whether no day was held."""
        self.today[feed.pipeline] = max(self.today[feed.pipeline], last or first)
        result = self.shop.run(first, last, pipeline=feed.pipeline)
        print(f"run {feed.pipeline} {first} to {last}:", *(f"{o.day.day} {o.status}" for o in result.days))
        print(*(f"  {error} {error.detail}" for error in errors(result)), sep="\n")
        print("  reused", *(c.table for c in (result.release.tables if result.release else ()) if c.reused))
        settled = [outcome.day.day for outcome in result.days if outcome.status in ("published", "unchanged")]
        if feed.pipeline == self.rates.pipeline:
            self.note_rates(
                settled, range(first, (last or first) + 1), max(self.oracle.published[feed.name], default=0)
            )
        self.oracle.published[feed.name].update({n: self.files[feed.name][n] for n in settled})
        assert not errors(result) or self.faults(), "a day was held, though nothing is wrong"
        return not errors(result)

    def note_rates(self, settled, asked, latest):
        files, published = self.files[self.rates.name], self.oracle.published[self.rates.name]
        for n in settled:
            if self.rates.is_dated:
                dated = max(on for on in files if on <= n)
                published[dated] = files[dated]
                continue
            takes_new_bytes = n in asked and (n > latest or list(asked) == [latest])
            if not published or (takes_new_bytes and published[max(published)] != files[None]):
                published[n] = files[None]

    def faults(self):
        return [
            (feed, n)
            for feed in self.feeds
            for days in (self.files[feed.name], self.oracle.published[feed.name])
            for n, rows in days.items()
            if any(value in FAULTS for _, value in rows)
        ]

    def next_days(self):
        """The scheduler may skip a day, a file may be late, and a day may be faulty."""
        feed, random = self.random.choice(self.feeds), self.random
        first = min(self.today[feed.pipeline] + 1, DAYS)
        last = min(first + random.randint(0, 2), DAYS)
        for n in range(first, last + 1):
            if random.random() < 0.8:
                self.deliver(feed, n, faulty=random.random() < 0.2)
        if random.random() < 0.4:
            self.deliver(self.rates, last)
        start = random.choice([first, last])
        self.run(feed, start, last)
        self.assert_nothing_was_passed_over(feed, last)

    def late_or_corrected(self):
        """The run is of that day, or of the latest, which has to notice."""
        source = self.random.choice([*self.feeds, *self.feeds, self.rates])
        feed = self.feeds[0] if source is self.rates else source
        today = self.today[feed.pipeline]
        n = self.random.randint(1, today)
        self.deliver(source, n, faulty=source is feed and self.random.random() < 0.25)
        self.run(feed, last := self.random.choice([n, today]))
        self.assert_nothing_was_passed_over(feed, last)

    def slightly_corrected(self):
        """A day comes again with another spare column, and perhaps with its values given to other ids."""
        feed = self.random.choice(self.feeds)
        n, rows = self.random.choice(sorted(self.files[feed.name].items()))
        values = self.random.choice([rows, rows, rows[::-1]])
        self.send(feed, n, [(id, value) for (id, _), (_, value) in zip(rows, values, strict=True)])
        self.run(feed, n)

    def edit(self):
        random = self.random
        what = random.choice(["load", "type", "column", "code", "spare", "spare"])
        derived = self.tables[3:]
        table = random.choice({"load": self.feeds, "code": derived, "spare": derived}.get(what, self.tables))
        if what == "load":
            table.kind = "merge" if table.kind == "daily" else "daily"
        elif what == "type":
            table.type = random.choice(TYPES)
        elif what == "column":
            table.column += "_x"
        elif what == "spare":
            table.spare += 1
        else:
            table.earlier_code.add(table.plus)
            table.plus += 1
        print(f"edit {what} of {table.name}")
        self.write()
        # Where days rest on older code than today's, the oracle can follow only if each has rows of its own.
        can_follow = what != "code" or (table.is_daily and table.kind not in VIEWS)
        can_follow &= what != "load" or not any(self.oracle.plus.values())
        feeds = sorted(
            self.feeds, key=lambda feed: feed.pipeline not in {root.pipeline for root in table.roots.values()}
        )
        if not (can_follow and all(self.run_again(feed) for feed in feeds)):
            self.mend_and_rebuild(feeds)

    def run_again(self, feed):
        """Runs a pipeline's latest day, and returns whether it passed."""
        return self.run(feed, max(self.oracle.published[feed.name]))

    def mend_and_rebuild(self, feeds):
        """With good files, every day can be published, on today's code."""
        for feed, n in self.faults():
            self.deliver(feed, n)
        for _ in range(2):
            if all([self.run(feed, 1, self.today[feed.pipeline]) for feed in feeds]):  # noqa: C419
                break
        else:
            pytest.fail("good days stay held")
        assert not any(pipeline.older_code for pipeline in self.shop.project.status().pipelines)

    def assert_nothing_was_passed_over(self, feed, last):
        (status,) = self.shop.project.status(feed.pipeline).pipelines
        published, held = self.oracle.published[feed.name], {outcome.day.day for outcome in status.held}
        named = {on.day for item in status.left_out if item.source == feed.name for on in item.days}
        for n, rows in self.files[feed.name].items():
            if rows != published.get(n) and n not in held:
                assert n in named
                assert not min(published, default=DAYS) <= n <= last

    def assert_right(self):
        published, older = self.read_tables(), {}
        if any(table.earlier_code for table in self.tables):
            older = {
                n: days for p in self.shop.project.status().pipelines for n, days in p.older_code.items()
            }
        for table in self.tables:
            rows = published[table.name]
            if table.earlier_code and table.is_daily and table.kind not in VIEWS:
                self.follow_older_code(table, rows, older.get(table.name, ()))
            assert rows == sorted(self.oracle.rows(table)), table.name
            assert not table.is_checked or all(value <= LIMIT for _, _, value in rows), table.name

    def read_tables(self):
        with self.shop.project.cursor(TABLE_NAMES) as cursor:
            queries = {t.name: f"select day(_day), id, {t.column}::double from {t.name}" for t in self.tables}
            return {name: sorted(cursor.execute(query).fetchall()) for name, query in queries.items()}

    def follow_older_code(self, table, rows, older):
        """A day may be on earlier code only if `status` says so."""
        self.oracle.plus[table.name] = {
            n: plus
            for n in self.oracle.days(table)
            for plus in table.earlier_code
            if day(n) in older
            and sorted(self.oracle.rows_of_day(table, n, plus)) == [r for r in rows if r[0] == n]
        }


def test_every_table_equals_the_oracle_after_every_step(shop, seed):
    history = History(shop, seed)
    for table in history.tables:
        print(
            table.name, table.kind, [source.name for source in table.inputs], table.is_checked, table.is_dated
        )
    for feed in history.feeds:
        for n in (1, 2):
            history.deliver(feed, n)
        history.run(feed, 1, 2)
    history.assert_right()
    steps = [history.next_days, history.late_or_corrected, history.slightly_corrected, history.edit]
    for step in history.random.choices(steps, [3, 2, 2, 4], k=STEPS):
        step()
        history.assert_right()
