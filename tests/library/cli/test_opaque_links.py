"""The tree that `lineage` prints for a column whose model cannot be traced."""

from tests.library.dbt.dropping_in import drop_in


def test_each_opaque_link_is_shown_once(shop):
    hooked = "{{ config(materialized='table', post_hook='select 1') }} from {{ ref('paid') }}"
    drop_in(shop, {"models/paid.sql": "select 5 as amount", "models/facts.sql": hooked})
    shop.run(1, pipeline="theirs")
    assert shop.cli("lineage", "main.facts.amount").output.count("main.paid.amount  opaque") == 1
