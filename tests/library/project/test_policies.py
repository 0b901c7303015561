from datetime import UTC, datetime
from pathlib import Path

import pytest

from headwater.lake.store import Lake
from headwater.lineage.tags import Tags
from headwater.project.policies import ActiveTimes
from tests.library.workspace import Workspace

COLUMNS = {"id": "bigint", "email": {"type": "text", "tags": ["pii", "contact"]}, "wage": "bigint"}
NOTES = """
models:
  - name: people
    config: {tags: [core]}
    columns:
      - {name: writers, config: {meta: {drop_tags: [pii]}}}
      - {name: top_wage, config: {tags: [money]}}
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    shop = Workspace(tmp_path_factory.mktemp("policies") / "shop")
    shop.source(columns=COLUMNS, tags=["landed"])
    shop.model(
        "marts.people",
        "select id, max(md5(email)) as Hashed, count(distinct email) as writers, max(wage) as top_wage "
        "from {{ source('raw', 'orders') }} where email like '%@%' group by 1",
    )
    shop.model(
        "marts.again", "select id, hashed as h, writers, top_wage * 2 as twice from {{ ref('people') }}"
    )
    shop.write("dbt_project/models/notes.yml", NOTES)
    shop.deliver(1, (1, "a@b", 5), header="id,email,wage")
    shop.run(1)
    return shop


def tags_of(shop, table, *columns):
    tags = Tags(shop.project.settings, Lake(shop.project.settings).database)
    return [sorted(found) for found in (*tags.of_columns(table, columns).values(), tags.of_table(table))]


def test_tags_follow_values_and_not_filters(built):
    assert tags_of(built, "marts.again", "id", "h", "writers", "twice") == [
        [],
        ["contact", "pii"],
        ["contact"],
        ["money"],
        ["contact", "money", "pii"],
    ]
    assert "core" in tags_of(built, "marts.people")[0] and "landed" in tags_of(built, "raw.orders")[0]


def test_a_tag_outlasts_its_column_but_can_be_taken_off(built, shop):
    shop.become_copy_of(built)
    shop.source(columns={"id": "bigint", "wage": "bigint"})
    assert tags_of(shop, "marts.again", "h")[0] == ["contact", "pii"]
    shop.source(columns=COLUMNS | {"email": "text"})
    assert tags_of(shop, "marts.again", "h")[0] == []


@pytest.mark.parametrize(
    ("policies", "expected"),
    [
        ("[]", ("data", ("h",), None)),
        ("[{unmask: tag:pii, roles: other}]", ("data", ("h",), None)),
        ("[{unmask: tag:pii, roles: Viewer}]", ("data", (), None)),
        ("[{mask: [tag:contact, 'tw*']}, {unmask: tag:pii}]", ("data", ("h", "writers", "twice"), None)),
        ("[{mask: tag:contact}, {unmask: h, roles: staff}]", ("data", ("writers",), None)),
        ("[{access: hidden}, {access: metadata, tags: money}]", ("metadata", (), None)),
        ("[{access: hidden, tags: money, datasets: raw.*}]", ("data", ("h",), None)),
        ("[{rows: id > 1}, {rows: all, during: {days: [sun]}}]", ("data", ("h",), "id > 1")),
        ("[{rows: id > 1}, {rows: all, during: {days: [mon], hours: 9:00-17:00}}]", ("data", ("h",), None)),
    ],
)
def test_later_policies_override_earlier_ones(built, policies, expected):
    built.write("access.yml", f"roles: {{staff: ada}}\npolicies: {policies}")
    monday = datetime(2024, 1, 1, 12, tzinfo=UTC)
    (seen,) = built.project.access("ada", ["viewer"], tables="marts.again", at=monday)
    assert (seen.access, seen.masked, seen.rows) == expected


def test_hours_may_span_midnight():
    window = ActiveTimes.model_validate({"hours": "22:00-06:00"})
    assert [window.holds(datetime(2024, 1, 1, hour)) for hour in (21, 22, 5, 6)] == [False, True, True, False]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ("{datasets: raw.ordrs, access: hidden}", "no table matches 'raw.ordrs'. Did you mean 'raw.orders'?"),
        ("{tags: mony, access: hidden}", "nothing is tagged 'mony'. Did you mean 'money'?"),
        ("{mask: money}", "For a tag, write tag:money."),
        ("{mask: wag}", "Did you mean 'wage'?"),
        ("{datasets: marts.*, rows: twice > 1}", "it does not fit marts.people"),
        ("{rows: 'true; drop table x'}", "is not one SQL condition"),
        ("{roles: , access: data}", "'roles' is blank"),
        ("{roles: [], access: data}", "at least 1 item"),
        ("{roles: admin}", "a policy needs one of"),
        ("{access: data, during: {hours: 9-5}}", "write them as 09:00-17:30"),
        ("{roles: veiwer, access: hidden}", "no role 'veiwer' is known. Did you mean 'viewer'?"),
    ],
)
def test_check_names_a_mistake(built, policy, message):
    built.write("access.yml", f"policies:\n  - {policy}\n")
    result = built.cli("check")
    assert result.exit_code == 1 and message in result.output


@pytest.mark.slow
def test_check_gives_the_line_of_the_setting_at_fault(built):
    second = "name: pay\n    datasets: raw.ordrs\n    access: hidden\n    tags: mony"
    built.write("access.yml", f"policies:\n  - access: data\n  - {second}\n")
    assert [problem.line for problem in built.project.check().problems] == [4, 6]


def test_the_documented_policies_are_read(built):
    manual = Path(__file__).parents[3].joinpath("docs/access.md").read_text()
    built.write("access.yml", manual.split("```yaml")[2].partition("```")[0])
    shown = built.cli("access", "raw.*", "--role", "viewer").output
    assert "raw.orders metadata" in " ".join(shown.split())


def test_pii_on_a_source_alone_covers_all_its_columns(shop):
    shop.source(tags=["pii"])
    assert tags_of(shop, "raw.orders", "id", "amount") == [["pii"]] * 3
    shop.source(columns=COLUMNS, tags=["pii"])
    assert tags_of(shop, "raw.orders", "id")[0] == []
