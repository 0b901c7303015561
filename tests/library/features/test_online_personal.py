"""The online store holds and serves a personal feature only if its view asks for it."""

from datetime import UTC, datetime

import pytest

from headwater.project.errors import UsageError
from tests.library.features.serving import deliver, noon
from tests.library.workspace import daily, errors

EMAIL = "zq7marker@example.org"
pytestmark = pytest.mark.slow


def declare(shop, tags=("pii",), **settings):
    shop.source(columns={"id": "bigint", "email": {"type": "text", "tags": list(tags)}, "amount": "bigint"})
    spec = {"entity": "id", "event_time": "seen", **settings}
    select = "select _day, id, timestamp '2024-01-01' as seen, email as contact, amount"
    shop.model("features.spend", daily(features=spec) + select + " from {{ source('raw', 'orders') }}")


def is_stored(shop):
    files = (path for path in shop.project.settings.online_folder.rglob("*") if path.is_file())
    return any(b"zq7marker" in path.read_bytes() for path in files)


def served(shop):
    return shop.project.features("spend", {"id": 1}, datetime.now(UTC))


def test_it_is_withheld_until_the_view_lists_it(shop):
    declare(shop)
    # The two rows tie, and the greater contact wins, as it does offline.
    for n, row in enumerate([(1, EMAIL, 5), (1, "a@example.org", 7)], 1):
        deliver(shop, n, row)
        shop.run(n)
    assert served(shop) == {"amount": 5} and not is_stored(shop)
    with shop.project.online("spend", log=1) as reader:
        assert reader.get({"id": 1}, noon(2)) == {"amount": 5}
    assert [(each.feature, each.differing) for each in shop.project.skew().features] == [("amount", 0)]
    shop.project.training_set(
        "spend", query="select 1::bigint as id, now() as asked", at="asked", name="churn"
    )
    with pytest.raises(UsageError, match=r"serve_pii: \[contact\]"):
        shop.project.online("churn")

    declare(shop, serve_pii=["contcat"])
    assert "Did you mean 'contact'" in str(errors(shop.run(2))[0])
    declare(shop, serve_pii=["contact"])
    shop.run(2)
    assert served(shop) == shop.project.features("churn", {"id": 1}) == {"contact": EMAIL, "amount": 5}


def test_a_new_tag_clears_the_store_and_its_log_and_only_a_run_undoes_it(shop):
    declare(shop, tags=())
    deliver(shop, 1, (1, EMAIL, 5))
    shop.run(1)
    with shop.project.online("spend", log=1) as reader:
        assert reader.get({"id": 1})["contact"] == EMAIL
    declare(shop)
    assert served(shop) == {"amount": 5} and is_stored(shop)
    with shop.project.online("spend") as reader:
        shop.project.crawl()
        assert reader.get({"id": 1}) == {"amount": 5}
    assert not is_stored(shop)
    declare(shop, tags=())
    assert served(shop) == {"amount": 5} and not is_stored(shop)
    shop.run(1)
    assert served(shop) == {"contact": EMAIL, "amount": 5}
