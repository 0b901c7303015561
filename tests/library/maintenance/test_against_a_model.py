"""Any sequence of deliveries, runs, approvals, rollbacks, tags and upkeep does what a few dictionaries do."""

from dataclasses import dataclass, field

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from headwater.lake.drafts import Draft, Published
from headwater.lake.store import Lake
from headwater.project.errors import UsageError
from tests.library.lake.test_iceberg import assert_agree
from tests.library.workspace import at_most, statuses

LIMIT = 100
DAYS = st.integers(1, 6)
AMOUNTS = st.sampled_from([1, 2, 3, LIMIT + 1, LIMIT + 2])


@dataclass
class Model:
    """A day's file is one amount, and a state of the lake is the amounts by day."""

    files: dict = field(default_factory=dict)
    now: dict = field(default_factory=dict)
    log: list = field(default_factory=list)
    builds: list = field(default_factory=list)  # for each release, the one that built each of its days
    expired: set = field(default_factory=set)
    tagged: set = field(default_factory=set)
    held: dict = field(default_factory=dict)
    failed: set = field(default_factory=set)  # the held days that show a failed check
    approved: set = field(default_factory=set)
    undone: set = field(default_factory=set)

    def run(self, days, take_late=True):
        news = {n for n in self.files if take_late and n < days[0] and self._is_news(n)}
        letters = {n: self._take(n, self.files[n]) for n in sorted({*days, *news})}
        if "p" in letters.values():
            self.log.append(dict(self.now))
            built = {n: len(self.log) for n, letter in letters.items() if letter == "p"}
            self.builds.append((self.builds[-1] if self.builds else {}) | built)
            outdated = lambda n, amount: letters.get(n) in ("p", "u") and amount != self.now[n]  # noqa: E731
            self.approved = {pair for pair in self.approved if not outdated(*pair)}
            self.undone = {pair for pair in self.undone if not outdated(*pair)}
        return "".join(letters.values())

    def approve(self, n):
        self.approved |= {(n, self.held[n])} if n in self.failed else set()
        self.undone = {pair for pair in self.undone if pair[0] != n}
        return self.run([n], take_late=False)

    def rollback(self, release):
        before, self.now = self.now, dict(self.log[release - 1])
        if self.builds[-1] == self.builds[release - 1]:
            return
        self.log.append(dict(self.now))
        self.builds.append(self.builds[release - 1])
        back = {(n, amount) for n, amount in self.undone if self.now.get(n) == amount != before.get(n)}
        self.undone -= back
        for n, amount in before.items():
            if self.now.get(n) != amount:
                self.undone.add((n, amount))
                if n not in self.held:
                    self.held[n] = amount
                    self.failed.discard(n)
        self.held = {n: amount for n, amount in self.held.items() if (n, amount) not in back}

    def _is_news(self, n):
        return self.held.get(n, self.now.get(n)) != self.files[n]

    def _take(self, n, amount):
        is_new = self.now.get(n) != amount
        fails = is_new and amount > LIMIT and (n, amount) not in self.approved
        (self.failed.add if fails else self.failed.discard)(n)
        if fails or (n, amount) in self.undone:
            self.held[n] = amount
            return "h"
        self.held.pop(n, None)
        self.now[n] = amount
        return "p" if is_new else "u"


class Machine(RuleBasedStateMachine):
    def __init__(self, shop):
        super().__init__()
        self.shop, self.model = shop, Model()
        shop.source()
        shop.suite("raw.orders", at_most("amount", LIMIT))
        self.lake = Lake(shop.project.settings)

    @initialize(amounts=st.lists(AMOUNTS, min_size=5, max_size=5))
    def begin(self, amounts):
        for n, amount in enumerate([1, *amounts], 1):
            self.deliver(n, amount)
        self.run(1, 1)

    @rule(n=DAYS, amount=AMOUNTS)
    def deliver(self, n, amount):
        self.shop.deliver(n, (n, amount))
        self.model.files[n] = amount

    @rule(n=DAYS, length=st.integers(1, 3))
    def run(self, n, length):
        days = range(n, min(n + length, 7))
        assert statuses(self.shop.run(days[0], days[-1])) == self.model.run(days)

    @rule(n=DAYS, amount=AMOUNTS)
    def correct(self, n, amount):
        self.deliver(n, amount)
        self.run(n, 1)

    @precondition(lambda self: self.model.held)
    @rule(pick=st.integers(0, 5))
    def approve(self, pick):
        n = sorted(self.model.held)[pick % len(self.model.held)]
        assert statuses(self.shop.approve(n)) == self.model.approve(n)

    @precondition(lambda self: len(self.model.log) > 1)
    @rule(back=st.integers(1, 4))
    def rollback(self, back):
        release = max(len(self.model.log) - back, 1)
        if release in self.model.expired:
            with pytest.raises(UsageError, match="expired"):
                self.shop.project.rollback(release)
        else:
            self.shop.project.rollback(release)
            self.model.rollback(release)

    @rule()
    def tag(self):
        self.model.tagged.add(self.shop.project.tag(f"r{len(self.model.log)}"))

    @rule(retention=st.sampled_from(["0", "1d"]))
    def maintain(self, retention):
        self.shop.project.maintain(retention=retention)
        if retention == "0":
            self.model.expired |= set(range(1, len(self.model.log))) - self.model.tagged
        assert_agree(self.shop, "raw.orders")

    @invariant()
    def every_kept_release_and_every_hold_agrees(self):
        releases = self.shop.project.releases()[::-1]
        assert {release.number for release in releases if release.expired} == self.model.expired
        with self.lake.connect() as connection:
            for release, state in zip(releases, self.model.log, strict=True):
                if not release.expired:
                    (rows,) = Draft(Published(self.lake, release.number)).relations(["raw.orders"]).values()
                    assert dict(connection.sql(f"select day(_day), amount from ({rows})").fetchall()) == state
        assert {outcome.day.day for outcome in self.shop.project.status().pipelines[0].held} == set(
            self.model.held
        )


@pytest.mark.slow
def test_the_lake_agrees_with_the_model(new_workspace):
    run_state_machine_as_test(
        lambda: Machine(new_workspace()), settings=settings(max_examples=12, stateful_step_count=25)
    )
