"""A short way to write links down: `t.a t.b:T` is t.a copied and t.b transformed."""

from contextlib import contextmanager

from headwater.execute import table_builder
from headwater.lineage.columns import Use

MARKS = {use: f":{use.name[0]}" for use in Use} | {Use.IDENTITY: "", Use.OPAQUE: ":?"}


def written(links):
    return " ".join(
        sorted(f"{link.table.partition('.')[2]}.{link.column}{MARKS[link.use]}" for link in links)
    )


def described(lineage):
    """`name = links; ...`, with what decides the rows after a bar."""
    columns = "; ".join(f"{name} = {written(links)}".strip() for name, links in lineage.columns.items())
    return f"{columns} | {written(lineage.rows)}".removesuffix(" | ")


def capture(monkeypatch):
    """The latest lineage of each table, as later runs produce them."""
    lineages, produce = {}, table_builder.produce

    @contextmanager
    def noting(context, draft, table, tasks):
        with produce(context, draft, table, tasks) as output:
            lineages[table.name] = output.lineage
            yield output

    monkeypatch.setattr(table_builder, "produce", noting)
    return lineages
