"""The commands of docs/changes.md run, and print what it shows."""

import re
import shlex
import subprocess
from pathlib import Path

from tests.library.workspace import day

TEXT = (Path(__file__).parents[3] / "docs/changes.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", TEXT, re.DOTALL)


def test_an_edit_goes_to_production(shop):
    (edited,) = blocks("sql")
    shop.source()
    shop.model("marts.revenue", edited.replace(" filter (amount > 0)", ""))
    shop.model("marts.order_count", "select sum(orders) as orders from {{ ref('revenue') }}")
    shop.model("marts.takings", "select sum(total) as total from {{ ref('revenue') }}")
    shop.deliver(1, (1, 100), (2, -30))
    shop.deliver(2, (3, 200))
    shop.run(1, 2)
    subprocess.run(["git", "init", "--quiet", "--initial-branch", "no-refunds"], cwd=shop.root, check=True)
    shop.model("marts.revenue", edited)
    printed = ""
    for line in "".join(blocks("sh")).splitlines():
        assert shop.column("select total from marts.takings") == [300 if "promotes" in printed else 270]
        done = shop.cli(*shlex.split(line)[1:])
        assert done.exit_code == 0, done.output
        printed += done.stdout
    assert blocks("text")[0] in printed, printed
    assert shop.rows("select _day, total from marts.revenue") == [(day(1), 100), (day(2), 200)]
