"""Checks that fresh feature views can be computed by SQL alone, and stores that SQL, the recipe, with each release."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import duckdb

from headwater.dbt.outline import PACKAGE_NAME
from headwater.extensions.features.meta import FEATURES
from headwater.extensions.features.recipe_steps import PLACEHOLDER_DAY, Recipe, RecipeStep
from headwater.lake import duck
from headwater.lake.drafts import Draft
from headwater.project.code import digest
from headwater.project.contracts import Source
from headwater.project.errors import ProjectError, StepError
from headwater.project.graph import Graph
from headwater.project.tables import REGRESSION, Stage, Table, TableKind
from headwater.state.documents import remembered
from headwater.state.partitions import TableHead

if TYPE_CHECKING:
    from headwater.execute.context import RunContext

# With these, the compiled SQL may hold data, secrets, or dates that are right for one run only.
_NOT_FOR_KEEPING = re.compile(
    r"\b(run_query|load_result|env_var|adapter\.execute|model\.batch|run_started_at|invocation_id)\b"
)


def check_fresh(graph: Graph, sources: Mapping[str, Source]) -> None:
    """Raise ProjectError for a fresh feature view that pushed rows cannot reach by SQL alone."""
    for view in graph.tables.values():
        spec = FEATURES.of(view)
        if spec and spec.recipe:
            raise ProjectError(f"{view.file}: features: 'recipe' is Headwater's own. Leave it out.")
        if not (spec and spec.fresh):
            continue
        if not (path := _path(graph, sources, view)):
            raise ProjectError(
                f"{view.file}: features: fresh: it reads no source with 'push: true', so no row can reach it "
                "between runs."
            )
        for table in path:
            if why := _obstacle(table):
                raise ProjectError(
                    f"{view.file}: features: fresh: pushed rows must reach it by SQL alone, and {table.name} "
                    f"({table.file}) {why}."
                )


def with_features(context: "RunContext", draft: Draft, view: Table, head: TableHead) -> TableHead:
    """Return a table's head with its feature settings, and with its recipe if it is a fresh view.

    The draft must already have every table that it reads.
    """
    spec = FEATURES.of(view)
    if not (spec and spec.fresh):
        return replace(head, features=spec)
    graph = context.definitions.graph
    path = _path(graph, context.definitions.sources, view)
    built = [t for t in path if t.stage is Stage.DBT and (t.name == view.name or not t.is_view)]
    recipe = Recipe(
        {table.name: table.pipeline for table in path if table.pipeline},
        tuple(_step(context, draft, table) for table in built),
    )
    features = spec.model_copy(update={"recipe": context.lake.documents.keep(recipe)})
    return replace(head, features=features)


def _path(graph: Graph, sources: Mapping[str, Source], view: Table) -> list[Table]:
    """Return the pushed sources, the view, and the tables between them, in build order."""
    return [
        table
        for name, table in graph.tables.items()
        if (name == view.name or name in graph.ancestors[view.name])
        and any(sources[root.name].contract.push for root in graph.roots(name))
    ]


def _obstacle(table: Table) -> str | None:
    """Return why a table cannot be computed from stored SQL, or None if it can."""
    if table.stage is Stage.INGEST or table.is_view:
        return None
    if table.stage is Stage.SPARK:
        return "is a Spark job"
    if table.file.endswith(".py"):
        return "is a Python model"
    if table.materialization == REGRESSION:
        return "is a trained model"
    if table.reads_itself:
        return "is cumulative: it builds on its own earlier rows"
    if table.dbt.has_hooks:
        return "has a hook or a sql_header, which only dbt can run"
    own = (text for name, text in table.code.items() if _is_its_own(name))
    found = _NOT_FOR_KEEPING.search("".join(own))
    return f"uses {found[1]}, so its compiled SQL cannot be kept" if found else None


def _is_its_own(name: str) -> bool:
    """Return whether an entry of a table's code is its SQL or a user's macro, and not a test, a suite or ours."""
    return ": " not in name and not name.startswith(("expectations/", f"macro.{PACKAGE_NAME}."))


def _step(context: "RunContext", draft: Draft, table: Table) -> RecipeStep:
    """Return the step of a recipe that computes one table."""
    graph = context.definitions.graph
    reads = tuple(graph.stored_inputs(table.inputs))
    models = tuple(read.table for read in reads if graph[read.table].has_own_schedule)
    if table.is_view:
        return RecipeStep(
            table.name, f"from {duck.quote_table(table.name)}", False, (table.name,), reads, models
        )
    parents = tuple(dict.fromkeys(source.table for source in table.inputs))
    empty = draft.relations(parents, {read.table: () for read in reads})
    key = digest("recipe", graph.code(table.name), *empty.items())
    sql = remembered(context.lake.database, str, key, lambda: _compiled(context, table, empty))
    return RecipeStep(table.name, sql, table.kind is TableKind.DAILY, parents, reads, models, table.timezone)


def _compiled(context: "RunContext", table: Table, empty: duck.Relations) -> str:
    """Return a model's compiled SQL. Macros may ask for their inputs' columns, so it is built on empty inputs."""
    where = f"{table.file}: a fresh feature view rests on it, so its SQL must run"
    try:
        with context.engines.models.build(table, [PLACEHOLDER_DAY], empty, None) as built:
            sql = built.sql.rstrip().removesuffix(";")
        with context.lake.connect() as plain:
            duck.bind(plain, {**empty, table.name: sql})
    except StepError as error:
        raise ProjectError(f"{where} on empty inputs. {error.summary}") from None
    except duckdb.Error as error:
        raise ProjectError(f"{where} outside dbt. {duck.explain(error)}") from None
    return sql
