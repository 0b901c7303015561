"""A small project with a model and its daily predictions."""

import random

from headwater.lineage.tags import Tags
from headwater.state.database import Database
from tests.library.workspace import daily

COLUMNS = {"id": "bigint", "spend": "double", "town": {"type": "text", "tags": ["pii"]}, "left": "boolean"}
TOWNS = ("Zzyzx", "Quahog", "Ogdenville")


def regression(**settings):
    return f"{{{{ config(materialized='regression', meta={{'model': {settings!r} }}) }}}}\n"


def define_model(shop, query="select spend, town, \"left\" from {{ source('raw', 'orders') }}", **settings):
    settings = {"model_type": "logistic_reg", "label": "left", "retrain_every_days": 3, **settings}
    shop.model("marts.churn", regression(**settings) + query)


def define(shop, **settings):
    shop.source(columns=COLUMNS, learned="off")
    define_model(shop, **settings)
    shop.model(
        "marts.scores",
        daily(independent_days=True)
        + "select * from {{ predict(ref('churn'), source('raw', 'orders'), version_column='version') }}",
    )


def deliver(shop, n, seed=0, left=None):
    draw = random.Random(n + 100 * seed)
    rows = []
    for at in range(30):
        spend = round(draw.gauss(50, 10), 2)
        rows.append((100 * n + at, spend, draw.choice(TOWNS), left or draw.gauss(spend, 10) < 48))
    shop.deliver(n, *rows, header="id,spend,town,left")


def versions_used(shop):
    return dict(shop.rows("select distinct day(_day), day(version) from marts.scores"))


def tagged(shop, table):
    """Its columns that are personal."""
    settings = shop.project.settings
    columns = [name for name, *_ in shop.rows(f"describe {table}")]
    found = Tags(settings, Database(settings)).of_columns(table, columns)
    return {name for name, tags in found.items() if "pii" in tags}
