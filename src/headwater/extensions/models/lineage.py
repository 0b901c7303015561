"""The column lineage of a model's table, from that of its query."""

from collections.abc import Iterable
from dataclasses import replace

from headwater.extensions.models.roles import Roles
from headwater.extensions.models.stored import COLUMNS
from headwater.lineage.columns import ColumnLineage, Link, Use


def through_training(query: ColumnLineage, roles: Roles) -> ColumnLineage:
    """Return the lineage of a model's table.

    Every column that is trained on influences all the weights. Values, and so tags, reach only some columns.
    """

    def links(names: Iterable[str], use: Use) -> tuple[Link, ...]:
        found = (link for name in names for link in query.columns[name])
        return tuple(sorted({replace(link, use=use) if link.use.is_direct else link for link in found}))

    steering = links([roles.label, *roles.features, *filter(None, [roles.split])], Use.CONDITIONAL)
    weight = tuple(sorted({*links([roles.label], Use.AGGREGATION), *steering}))
    columns = {
        "category": links(roles.categorical, Use.TRANSFORMATION),
        "label_value": links([roles.label] if roles.is_logistic else [], Use.TRANSFORMATION),
        "weight": weight,
        "standardized_weight": weight,
        "mean": links(roles.numeric, Use.AGGREGATION),
        "metric": weight,
    }
    return ColumnLineage({name: columns.get(name, ()) for name in COLUMNS}, query.rows)
