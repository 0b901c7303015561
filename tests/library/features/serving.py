"""Feature views for the online tests: through dbt, or published straight from SQL, which takes a hundredth as long."""

from datetime import UTC, date, datetime, timedelta
from uuid import uuid4

import pyarrow as pa

from headwater.api import following
from headwater.extensions.features.joining import join
from headwater.extensions.features.online.following import ONLINE
from headwater.extensions.features.views import named, published_views
from headwater.lake import duck
from headwater.lake.drafts import Draft, Published
from headwater.lake.publish import Commit, publishing
from headwater.lake.schemas import Schema
from headwater.project.features import FeatureSpec
from headwater.project.tables import TableKind
from headwater.state.partitions import Change, Partition, TableHead
from headwater.state.releases import Release
from tests.library.workspace import at_most, daily

SPEND = {"entity": "id", "event_time": "seen", "ttl": "3d"}


def day(n):
    return date(2023, 12, 31) + timedelta(n)


def noon(n):
    return datetime(2024, 1, n, 12, tzinfo=UTC)


def shop_with_views(shop):
    """A daily view by id, and a whole one by email, which is personal."""
    columns = {"id": "bigint", "email": {"type": "text", "tags": ["pii"]}, "amount": "bigint"}
    shop.source(columns=columns, allow_empty=True)
    shop.suite("raw.orders", at_most("amount", 1000))
    orders = "{{ source('raw', 'orders') }}"
    shop.model(
        "features.spend",
        daily(features=SPEND | {"serve_pii": ["contact"]})
        + f"select _day, id, _day as seen, amount, email as contact from {orders}",
    )
    shop.model(
        "features.totals",
        "{{ config(meta={'features': {'entity': 'email', 'event_time': 'seen'}}) }}\n"
        f"select email, max(_day) as seen, sum(amount)::bigint as total from {orders} group by all",
    )


def deliver(shop, n, *rows):
    shop.deliver(n, *rows, header="id,email,amount")


def publish(project, views, follow=True):
    """One release. `views` has for each name None, to drop it, or its spec and a query or None for each day."""
    lake = project._lake
    draft = Draft(Published(lake))
    with lake.connect() as connection:
        for short, view in views.items():
            name = f"features.{short}"
            draft.apply(_change(draft, connection, name, *view) if view else Change(name, None))
    release = Release(draft.base.release + 1, str(uuid4()), "shop", datetime.now(UTC), (), ())
    with publishing(draft.base, [Commit(release, draft.changes(), draft.read_write_set())]):
        pass
    if follow:
        following.advance(ONLINE, project.settings, lake)


def _change(draft, connection, name, spec, days):
    lake, written = draft.lake, []
    key = draft.heads[name].schema if name in draft.heads else lake.documents.keep(Schema())
    for n, rows in days.items():
        if rows:
            query = f"select *, date '{day(n)}' as _day from ({rows})"
            key = lake.documents.keep(lake.schema(key).evolve(duck.columns_of(connection, query)))
            files = lake.write(connection, query, name, key, [day(n)], TableKind.DAILY)
            written.append(Partition(name, day(n), key, files.get(day(n), ())))
    head = TableHead(name, TableKind.DAILY, "incremental", key, "", features=FeatureSpec(**spec))
    return Change(name, head, tuple(written), tuple(day(n) for n, rows in days.items() if not rows))


def offline(project, names, requests):
    """The features that the join gives to requests that each have an `at`."""
    draft, asked = Draft(Published(project._lake)), pa.Table.from_pylist(requests)
    views = named(published_views(draft, project.settings.timezone), names)
    return join(draft, views, asked, "at").drop_columns(asked.column_names).to_pylist()
