import csv
import re

import pytest

from tests.library.example.test_flights import example, rows

DAY = "2013-01-01"
VIEW = """
{{ config(meta={'features': {'entity': 'tailnum', 'event_time': 'last_hour'}}) }}
select tailnum, max(time_hour) as last_hour, count(*) as flights, sum(distance) as miles
from {{ source('raw', 'flights') }} group by all
"""


@pytest.mark.slow
def test_a_day_that_is_streamed_gives_the_tables_and_features_of_its_file(tmp_path):
    filed, streamed = (example(tmp_path / name) for name in ("filed", "streamed"))
    contract = streamed.settings.root / "sources/flights/flights.yml"
    contract.write_text(re.sub("(?m)^path: .*", "push: true", contract.read_text()))
    with (filed.settings.root / f"landing/flights/flights/flights_{DAY}.csv").open() as file:
        flights = list(csv.DictReader(file))
    # Every other batch has its numbers as JSON's own, and the rest as the file writes them.
    for at in range(0, len(flights), 100):
        batch = flights[at : at + 100]
        if at % 200:
            batch = [
                {k: None if v == "NA" else int(v) if re.fullmatch(r"-?\d+", v) else v for k, v in f.items()}
                for f in batch
            ]
        assert streamed.push("flights", batch, day=DAY).accepted == len(batch)
    assert rows(streamed, "select count(*) from live.flights") == [(842,)]
    planes, found = [{"tailnum": flight["tailnum"], "at": "2013-01-03"} for flight in flights], []
    for project in (filed, streamed):
        (project.settings.root / "dbt_project/models/marts/plane_totals.sql").write_text(VIEW)
        assert project.run("flights", DAY).settled
        names = rows(project, "select schema_name || '.' || view_name from duckdb_views() where not internal")
        # Row ids and a quarantine's places point into the delivery, which is another.
        own = "select columns(lambda c: c not in ('_row_id', '_row_ids', '_file'))"
        tables = {name: rows(project, f"{own} from {name} order by all") for (name,) in names}
        found.append((tables, project.training_set("plane_totals", planes, at="at").to_arrow()))
    assert found[0] == found[1] and len(found[0][0]) == 19 and found[0][1]["miles"].null_count == 0
