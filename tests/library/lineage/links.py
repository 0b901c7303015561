"""A short way to write links down: `t.a t.b:T` is t.a copied and t.b transformed."""

from headwater.execute.builders.builder import Builder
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
    lineages, build = {}, Builder.build

    def noting(builder, *arguments):
        output = build(builder, *arguments)
        lineages[builder.table.name] = output.lineage
        return output

    monkeypatch.setattr(Builder, "build", noting)
    return lineages
