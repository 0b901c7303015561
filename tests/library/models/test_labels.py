"""The label macros, beside statsmodels."""

import random
from itertools import combinations

import numpy as np
import pytest
from statsmodels.stats.inter_rater import aggregate_raters, cohens_kappa, fleiss_kappa

from tests.library.models.churn import tagged
from tests.library.workspace import Workspace, statuses

LABELLERS = ("ann", "bob", "cy", "dee")
WEIGHTINGS = (None, "linear", "quadratic")
# Item, labeller, label, time.
CASES = """
    clear,a,x,1  clear,b,x,1  clear,c,y,1
    tied,a,x,1  tied,b,y,1
    split,a,x,1  split,b,x,1  split,c,y,1  split,d,z,1
    alone,a,x,1  alone,a,x,2  alone,b,,1
    blank,a,,1
    changed,a,x,1  changed,a,y,2  changed,b,y,1
    settled,a,x,1  settled,b,x,1  settled,o'hara,y,1
    ,a,x,1  clear,,y,1
"""


@pytest.fixture(scope="module")
def ratings():
    draw = random.Random(1)
    truths = [draw.randrange(4) for _ in range(200)]
    return np.array([[t if draw.random() < 0.6 else draw.randrange(4) for _ in LABELLERS] for t in truths])


@pytest.fixture(scope="module")
def shop(tmp_path_factory, ratings):
    shop = Workspace(tmp_path_factory.mktemp("labels") / "shop")
    shop.source("ratings", {"item": "bigint", "labeller": "text", "label": "bigint"})
    rated = [(item, LABELLERS[by], label) for (item, by), label in np.ndenumerate(ratings)]
    shop.deliver(1, *rated, name="ratings", header="item,labeller,label")
    shop.source(
        "cases", {"ticket": "text", "who": {"type": "text", "tags": ["pii"]}, "topic": "text", "at": "bigint"}
    )
    shop.deliver(1, *CASES.split(), name="cases", header="ticket,who,topic,at")
    rows, cases = "source('raw', 'ratings')", "source('raw', 'cases'), ['ticket', '_day'], 'who', 'topic'"
    calls = {
        **{f"cohen_{w}".lower(): f"cohens_kappa({rows}, weighting={w!r})" for w in WEIGHTINGS},
        "fleiss": f"fleiss_kappa({rows})",
        "cohen_gaps": f"cohens_kappa('from ' ~ {rows} ~ ' where labeller <> \\'ann\\' or item < 50')",
        "fleiss_of_one_label": f"fleiss_kappa('from ' ~ {rows} ~ ' where label = 1')",
        "fleiss_uneven": f"fleiss_kappa({cases})",
        "pairs": f"cohens_kappa({cases})",
        "consensus": f"label_consensus({cases})",
        "doubts": f"needs_expert({cases})",
        "doubts_left": f'needs_expert({cases}, labelled_at="at", experts=["o\'hara"], min_agreement=0.7)',
        "final": f'label_consensus({cases}, labelled_at="at", experts=["o\'hara"])',
    }
    for name, call in calls.items():
        shop.model(f"marts.{name}", f"select * from {{{{ {call} }}}}")
    assert statuses(shop.run(1)) == "p"
    return shop


def crossed(ratings, a, b):
    return np.histogram2d(ratings[:, a], ratings[:, b], bins=range(5))[0]


@pytest.mark.slow
@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_cohens_kappa_agrees_with_statsmodels(shop, ratings, weighting):
    found = shop.rows(f"select labeller_a, labeller_b, kappa from marts.cohen_{weighting}".lower())
    assert found == [
        (LABELLERS[a], LABELLERS[b], pytest.approx(cohens_kappa(crossed(ratings, a, b), wt=weighting).kappa))
        for a, b in combinations(range(4), 2)
    ]


def test_a_pair_is_judged_on_the_items_that_both_labelled(shop, ratings):
    found = shop.rows("select items, kappa from marts.cohen_gaps where labeller_b = 'bob'")
    assert found == [(50, pytest.approx(cohens_kappa(crossed(ratings[:50], 0, 1)).kappa))]


def test_fleiss_kappa_agrees_with_statsmodels(shop, ratings):
    expected = fleiss_kappa(aggregate_raters(ratings)[0])
    assert shop.rows("select items, kappa from marts.fleiss") == [(200, pytest.approx(expected))]
    assert shop.rows("select kappa from marts.fleiss_of_one_label") == [(None,)]


def test_fleiss_kappa_takes_items_with_any_number_of_labellers(shop):
    agreement, chance = (1 / 3 + 0 + 1 / 6 + 1 / 3) / 4, (7**2 + 4**2 + 1) / 12**2
    expected = (4, agreement, chance, (agreement - chance) / (1 - chance))
    assert shop.rows("from marts.fleiss_uneven") == [pytest.approx(expected)]


def test_consensus_gives_each_labeller_one_vote(shop):
    assert shop.rows("select ticket, consensus, votes, labellers, is_tie from marts.consensus") == [
        ("alone", "x", 1, 1, False),
        ("blank", None, 0, 0, False),
        ("changed", "y", 1, 1, False),
        ("clear", "x", 2, 3, False),
        ("settled", "x", 2, 3, False),
        ("split", "x", 2, 4, False),
        ("tied", None, 1, 2, True),
    ]
    later = (
        "select ticket, consensus, votes, by_expert from marts.final where ticket in ('changed', 'settled')"
    )
    assert shop.rows(later) == [("changed", "y", 2, False), ("settled", "y", 1, True)]


def test_items_need_an_expert_until_one_has_labelled_them(shop):
    few = dict.fromkeys(("alone", "blank"), "too few labels")
    always = {**few, "split": "low agreement", "tied": "tie"}
    assert dict(shop.rows("select ticket, reason from marts.doubts")) == always | {
        "changed": "too few labels"
    }
    assert dict(shop.rows("select ticket, reason from marts.doubts_left")) == always | {
        "clear": "low agreement"
    }


def test_a_personal_labeller_is_masked_where_named_and_nowhere_else(shop):
    assert tagged(shop, "marts.pairs") == {"labeller_a", "labeller_b"}
    assert tagged(shop, "marts.consensus") == set()
