"""The lineage graph as one person may see it."""

from collections.abc import Iterable
from dataclasses import replace

from headwater.access.rights import Access
from headwater.lineage.columns import ColumnLineage, Link
from headwater.lineage.derivations import Derivation
from headwater.lineage.graph import LineageGraph
from headwater.state.database import Database


class VisibleGraph(LineageGraph):
    """A lineage graph without the datasets that are hidden from a person, or any link to them."""

    def __init__(self, database: Database, access: Access) -> None:
        super().__init__(database)
        self._access = access

    def _shows(self, key: str) -> bool:
        return self._access.sees(key)

    def _derivation(self, digest: str) -> Derivation:
        made = super()._derivation(digest)
        if all(map(self._shows, made.inputs)):
            return made

        def shown(links: Iterable[Link]) -> tuple[Link, ...]:
            return tuple(link for link in links if self._shows(link.table))

        columns = {name: shown(links) for name, links in made.lineage.columns.items()}
        return replace(
            made,
            inputs=tuple(filter(self._shows, made.inputs)),
            lineage=ColumnLineage(columns, shown(made.lineage.rows)),
            lookback_days={},
        )
