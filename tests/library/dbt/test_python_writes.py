"""A Python model that writes its rows by itself is refused, since it would do so on a held day too."""

import pytest

from headwater.dbt.parsing.python_writes import writes_of_rows
from headwater.project.errors import ProjectError
from tests.library.dbt.dropping_in import drop_in

MODEL = "def model(dbt, session):\n    df = dbt.ref('orders').df()\n    {}\n    return df\n"


@pytest.mark.parametrize(
    ("line", "function"),
    [
        ("df.to_csv('out.csv', index=False)", "to_csv"),
        ("df.head().to_parquet(path=Path('out') / 'x.parquet')", "to_parquet"),
        ("dbt.ref('orders').write_csv('out.csv')", "write_csv"),
        ("pq.write_table(pa.table(df), 'out.parquet')", "write_table"),
        ("df.to_sql('orders', engine)", "to_sql"),
        ("with open('out.txt', 'w') as file: file.write(df.to_csv())", "write"),
        ("with open('out.json', mode='a') as file: json.dump(df.to_dict(), file)", "dump"),
        ("out = csv.writer(open('out.csv', 'w')); out.writerows(df.values)", "writerows"),
        ("Path('out.json').write_text(df.to_json())", "write_text"),
        ("text = df.to_csv(index=False)", None),
        ("buffer = io.StringIO(); df.to_csv(buffer)", None),
        ("with tempfile.TemporaryDirectory() as folder: df.to_parquet(f'{folder}/x.parquet')", None),
        ("pq.write_table(pa.table(df), BytesIO())", None),
        ("session.from_df(df).to_table('scratch')", None),
        ("with open('runs.log', 'a') as file: file.write('ran')", None),
        ("df['note'] = open('note.txt').read(); print(df)", None),
    ],
)
def test_a_write_of_rows_is_told_from_other_uses_of_files(line, function):
    assert writes_of_rows(MODEL.format(line)) == ([(3, function)] if function else [])


def test_check_and_run_refuse_it_by_name(shop):
    files = {"models/orders.sql": "select 1 as id", "models/out.py": MODEL.format("df.to_csv('out.csv')")}
    folder = drop_in(shop, files)
    checked = shop.cli("check")
    assert checked.exit_code
    assert "models/out.py:3: to_csv() writes" in checked.output
    with pytest.raises(ProjectError, match="materialized='external'"):
        shop.run(1, pipeline="theirs")
    assert not (folder / "out.csv").exists()
