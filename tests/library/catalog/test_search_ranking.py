from datetime import timedelta
from math import prod

import pytest

from headwater.state import schema
from headwater.state.entries import Entry, EntryKind
from tests.library.catalog.searching import NOW, Catalog, table

A, B = "a.sales", "b.sales"  # between equals, A comes first


def test_a_name_beats_a_description_which_beats_a_column(tmp_path):
    found = [table("a.x", "Other.", "tax_due"), table("b.x", "All tax due."), table("c.tax_due", "Other.")]
    assert Catalog(tmp_path, *found).names("tax") == ["c.tax_due", "b.x", "a.x"]


@pytest.mark.parametrize(
    ("worse", "better", "reason"),
    [
        ({}, {"description": "Of things."}, "described"),
        ({"passing": False}, {"passing": True}, "passing its gates"),
        ({"fresh_until": NOW - timedelta(1)}, {"fresh_until": NOW + timedelta(1)}, "fresh"),
        ({"tags": ("deprecated",)}, {}, "not described"),
        ({"created": NOW - timedelta(40)}, {"created": NOW}, "it is new, so counts as well used"),
    ],
)
def test_trust_and_newness_lift_and_the_factors_make_the_score(tmp_path, worse, better, reason):
    first, _ = Catalog(tmp_path, table(A, **worse), table(B, **better)).project.search("sales").results
    assert first.name == B
    assert reason in [reason for factor in first.explanation for reason in factor.reasons]
    assert first.score == pytest.approx(prod(factor.value for factor in first.explanation), rel=0.005)


def test_readers_and_queries_lift(tmp_path):
    catalog = Catalog(tmp_path, table(A), table(B), table("c.other", reads=(B,)))
    assert catalog.names("sales") == [B, A]
    catalog.use(A, 50)
    assert catalog.names("sales") == [A, B]


def test_a_busy_table_is_found_among_many_that_match_as_well(tmp_path):
    catalog = Catalog(tmp_path, *(table(f"s{n:03}.sales") for n in range(300)))
    catalog.use("s250.sales", 50)
    assert catalog.names("sales")[0] == catalog.names("kind:table")[0] == "s250.sales"


def test_columns_do_not_flood_out_their_tables(tmp_path):
    catalog = Catalog(tmp_path, *(table(f"s.t{n}", columns="id zip zip_area") for n in range(20)))
    kinds = [result.kind for result in catalog.project.search("zip", limit=30).results]
    assert (kinds[0], kinds.count("table"), kinds.count("column")) == ("table", 20, 2)


def test_clicks_and_thumbs_move_a_result_for_the_same_words(tmp_path):
    catalog = Catalog(tmp_path, table(A), table(B))
    catalog.project.vote("Sale", f"table:{B}", "ada")
    assert (catalog.names("sales"), catalog.names("sal*")) == ([B, A], [A, B])
    catalog.project.vote("sales", f"table:{B}", "ada", thumb=-1)
    assert catalog.names("sales") == [A, B]
    catalog.project.vote("sales", f"table:{B}", "ada", thumb=0)
    assert catalog.names("sales") == [B, A]


def test_one_voter_cannot_outweigh_two_and_no_query_is_stored(tmp_path):
    catalog = Catalog(tmp_path, table(A), table(B))
    for _ in range(30):
        catalog.project.vote("sales lovelace", f"table:{A}", "keen")
        catalog.project.vote("sales lovelace", f"table:{A}", "keen", thumb=1)
    for voter in ("ada", "bob"):
        catalog.project.vote("sales lovelace", f"table:{B}", voter, thumb=1)
    assert catalog.names("sales lovelace") == [B, A]
    assert "lovelac" not in str(catalog.database.rows(schema.search_votes.select()))


SECRET = "hr.layoffs"
OPEN = [
    table("marts.sales", "Sales by team.", "team salary_band"),
    table("marts.payoffs", "Loans repaid."),
    table("marts.summary", reads=(SECRET, "marts.sales")),
    Entry("nightly", EntryKind.DAG, reads=(SECRET,)),
]
HIDDEN = [
    table(SECRET, "Who leaves each team.", "team salary severance", tags=("secret",), reads=("marts.sales",)),
    Entry("plan", EntryKind.NOTEBOOK, description="Sales cuts.", reads=(SECRET, "marts.sales")),
]


def sees(name, tags):
    return "secret" not in tags


def test_what_is_hidden_might_as_well_not_exist(tmp_path):
    whole, without = Catalog(tmp_path / "whole", *OPEN, *HIDDEN), Catalog(tmp_path / "without", *OPEN)
    queries = ["layoffs", "layofs", "lay", "sever", "sales", "team salary", "*", "*offs", "plan", "nightly"]
    queries += ["kind:column", "column:severance", f"reads:{SECRET}", f"-reads:{SECRET}", "reads:marts.sales"]
    for query in queries:
        for options in ({}, {"typing": True}, {"limit": 1}):
            seen = whole.project.search(query, sees=sees, **options)
            assert seen == without.project.search(query, **options), query
    assert whole.names("layofs")[0] == SECRET
    for key in (f"table:{SECRET}", f"column:{SECRET}.salary", "notebook:plan"):
        assert (whole.project.vote("x", key, "ada", sees=sees), whole.project.vote("x", key, "ada")) == (
            False,
            True,
        )


def test_hidden_entries_do_not_crowd_out_the_rest_and_access_is_asked_lazily(tmp_path):
    crowd = [table(f"s{n}.sales", tags=("secret",)) for n in range(300)]
    catalog, asked = Catalog(tmp_path, *crowd, table("z.other", "Some of the sales.")), []
    assert catalog.names("sales", sees=sees) == ["z.other"]
    assert len(catalog.names("sales", limit=3, sees=lambda name, tags: not asked.append(name))) == 3
    assert len(asked) <= 50
