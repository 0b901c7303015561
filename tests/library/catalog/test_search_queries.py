import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headwater.project.errors import ProjectError, UsageError
from headwater.state.entries import Entry, EntryKind
from tests.library.catalog.searching import Catalog, table

ORDERS, PEOPLE, DAILY, RAW = "marts.fct_orders", "marts.dim_customers", "marts.revenue_daily", "raw.pageViews"


@pytest.fixture(scope="module")
def catalog(tmp_path_factory):
    found = Catalog(
        tmp_path_factory.mktemp("catalog"),
        table(ORDERS, "One row per purchase.", "order_id customer_id", owner="Sales Team", passing=True),
        table(PEOPLE, "People who buy at the café.", "customer_id work_email!", owner="crm", tags=("gold",)),
        table(DAILY, "Gross takings.", "day total", owner="finance", reads=(ORDERS,), passing=False),
        table(RAW, "網站瀏覽", "url dep_time", also=(EntryKind.SOURCE,), pipeline="web"),
        Entry("forecast", EntryKind.NOTEBOOK, description="Lifetime value next year.", reads=(DAILY,)),
    )
    (found.root / "glossary.yml").write_text("terms:\n  customer: [client]\n  ltv: lifetime value, clv\n")
    return found


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("orders", ORDERS),
        ("ORDER", ORDERS),
        ("where are the purchases?", ORDERS),
        ("daily revenue", DAILY),
        ("marts.revenue_daily", DAILY),
        ("page views", RAW),
        ("pageviews", RAW),
        ("fore cast", "forecast"),
        ("departure", RAW),
        ("cafe", PEOPLE),
        ("瀏覽", RAW),
        ("custmers", PEOPLE),
        ("reveune", DAILY),
        ("clients", PEOPLE),
        ("cleint", PEOPLE),
        ("ltv", "forecast"),
        ("marts.dim_customers.work_email", f"{PEOPLE}.work_email"),
    ],
)
def test_words_find(catalog, query, first):
    assert catalog.names(query)[0] == first


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ("fct_*", {ORDERS}),
        ("*_daily", {DAILY}),
        ("marts.*", {ORDERS, PEOPLE, DAILY}),
        ("*ven*", {DAILY}),
        ("d?m_c*s", {PEOPLE}),
        ("*_id", {ORDERS, PEOPLE}),
        ("marts.* -fct_*", {PEOPLE, DAILY}),
        ('"gross takings"', {DAILY}),
        ('"takings gross"', set()),
        ("customer -purchase", {PEOPLE}),
        ("owner:sales", {ORDERS}),
        ('owner:"Sales Team"', {ORDERS}),
        ("Owner: crm,finance", {PEOPLE, DAILY}),
        ("owner:fin*", {DAILY}),
        ("tag:gold", {PEOPLE}),
        ("tag:pii", {PEOPLE}),
        ("column:customer_id", {ORDERS, PEOPLE}),
        ("column:email", {PEOPLE}),
        ("column:customer_id -tag:pii", {ORDERS}),
        ("kind:source", {RAW}),
        ("kind:notebooks", {"forecast"}),
        ("-kind:table", {"forecast"}),
        ("schema:raw pipeline:web", {RAW}),
        ("name:fct_orders", {ORDERS}),
        ("reads:fct_orders", {DAILY}),
        ("is:failing", {DAILY}),
        ("kind:column tag:pii", {f"{PEOPLE}.work_email"}),
        ("kind:column email", {f"{PEOPLE}.work_email"}),
        ("kind:column *_id -owner:crm", {f"{ORDERS}.order_id", f"{ORDERS}.customer_id"}),
        ("kind:column schema:raw", {f"{RAW}.url", f"{RAW}.dep_time"}),
        ("work_email -kind:column", {PEOPLE}),
        ("work_email kind:table", {PEOPLE}),
        ("xylophone", set()),
        ("  ", set()),
    ],
)
def test_patterns_phrases_and_qualifiers_narrow(catalog, query, names):
    assert set(catalog.names(query)) == names


@pytest.mark.parametrize("typed", ["r", "rev", "daily reve", "owner:fin", "marts.revenue_d", "takings kind:"])
def test_the_last_term_may_be_unfinished_while_typing(catalog, typed):
    assert DAILY in catalog.names(typed, typing=True)[:2]


def test_a_correction_is_told(catalog):
    assert catalog.project.search("custmers").corrections == {"custmers": "customers"}
    assert catalog.project.search("customers").corrections == {}


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("ownr:crm", "Did you mean 'owner'"),
        ("kind:tabel", "Did you mean 'table'"),
        ("tag:", "needs a value"),
        ("x" * 301, "may have 300 characters"),
        ("x " * 25, "may have 24 words"),
    ],
)
def test_a_mistake_is_named(catalog, query, message):
    with pytest.raises(UsageError, match=message):
        catalog.names(query)


_PIECES = [*' "*?-:,.()[]\\|_\x00\ud800é', "kind:column ", "column:", "reads:", "order", "the"]


@pytest.mark.slow
@given(st.lists(st.sampled_from(_PIECES) | st.text(max_size=4), max_size=8), st.booleans())
def test_any_text_is_answered_in_order_or_refused(catalog, pieces, typing):
    try:
        scores = [result.score for result in catalog.project.search("".join(pieces), typing=typing).results]
    except UsageError:
        return
    assert scores == sorted(scores, reverse=True)


def test_the_glossary_is_read_again_when_it_changes(tmp_path):
    catalog = Catalog(tmp_path, table("marts.refunds"))
    assert catalog.names("money back") == []
    (tmp_path / "glossary.yml").write_text("terms:\n  refund: [money back]\n")
    assert catalog.names("money back") == ["marts.refunds"]
    (tmp_path / "glossary.yml").write_text("terms:\n  refund: {a: b}\n")
    with pytest.raises(ProjectError, match=r"glossary\.yml:2: terms\.refund"):
        catalog.names("money back")


def test_the_command_fills_an_empty_catalog_and_explains(shop):
    shop.source(description="One row per \x1b[2J purchase.")
    first, *_ = json.loads(shop.cli("search", "purchase", "--json").stdout)["results"]
    assert (first["name"], first["score"] > 0) == ("raw.orders", True)
    told = shop.cli("search", "purchase", "--explain").stdout
    assert "'purchase' is in the description" in told and "\x1b" not in told
    assert shop.cli("search", "kind:nothing").exit_code == 2


def test_a_releases_tables_are_found_when_the_run_returns(shop):
    shop.source()
    assert shop.project.search("is:published").results == []
    shop.deliver(1, (1, 5))
    shop.run(1)
    assert [result.table for result in shop.project.search("is:published orders").results] == ["raw.orders"]


def test_a_search_loads_no_engine(catalog):
    code = "import sys, headwater; assert headwater.open().search('orders').results; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], cwd=catalog.root, check=True, capture_output=True)
    heavy = {"dbt", "great_expectations", "pyspark", "airflow", "pyarrow", "pandas"}
    assert not heavy & set(done.stdout.decode().split())
