"""Deletes the bytes that nothing refers to any more, and lists the copies that Headwater cannot remove."""

from collections.abc import Iterator
from pathlib import Path

import sqlalchemy as sa

from headwater.lake import private_branches
from headwater.lake.storage.folder import FolderStorage
from headwater.lake.store import Lake
from headwater.maintenance.erasure.texts import Masking
from headwater.maintenance.sweep import sweep
from headwater.project.errors import TransientError
from headwater.project.settings import Settings
from headwater.state import history, schema
from headwater.state.engines import catalog_engine, explained

_VACUUMED = (
    "profiles, outcomes, approvals, releases, erasures, known, staged, proposals, pushes, training_sets"
)
_LEFT_AS_IT_IS = {
    schema.deliveries: "the name of a delivered file",
    schema.documents: "the code or the column names of a table",
    schema.table_heads: "the SQL of a view",
    schema.events: "a lineage event",
}
_VALUES_SEARCHED = 20


def dev_files(settings: Settings) -> list[Path]:
    """Return the files of dbt's `dev` database, which has copies of the lake's tables. dbt makes it again."""
    return sorted(path for path in settings.dbt_project.glob("dev.duckdb*") if path.is_file())


def remove_files(settings: Settings, lake: Lake) -> None:
    """Delete unneeded, scratch and private files. No run may be unfinished, or the sweep would spare what it might need."""
    sweep(lake, list(history.kept(lake.database)))
    for storage in (lake.storage, FolderStorage(lake.scratch.parent)):
        storage.remove([file.path for file in storage.files("scratch")])
    private_branches.drop_all(settings)
    for path in dev_files(settings):
        path.unlink(missing_ok=True)


def vacuum(settings: Settings, lake: Lake) -> None:
    """Vacuum the database, which otherwise keeps deleted rows in its files until it reuses the space."""
    engine = catalog_engine(settings.database)
    try:
        with explained(), engine.execution_options(isolation_level="AUTOCOMMIT").connect() as connection:
            if not lake.database.is_sqlite:
                connection.exec_driver_sql(f"vacuum (full, analyze) {_VACUUMED}")
                return
            connection.exec_driver_sql("vacuum")
            if connection.exec_driver_sql("pragma wal_checkpoint(truncate)").scalar():
                raise TransientError(
                    "Another program is reading the catalog's database, so its log cannot be emptied. "
                    "Close it, and run the same command again."
                )
    finally:
        engine.dispose()


def other_copies(settings: Settings, lake: Lake, mask: Masking) -> Iterator[str]:
    """Yield a sentence for each place that may still hold the person, and is not Headwater's to change."""
    places = {
        settings.dbt_project / "logs": "has dbt's logs, where an error may quote a value",
        settings.state / "airflow" / "logs": "has Airflow's logs, where an error may quote a value",
    }
    yield from (f"{path.relative_to(settings.root)} {why}" for path, why in places.items() if path.exists())
    if settings.online:
        yield "Redis's replicas and backups have the online values as they were when they were made"
    elif not lake.database.is_sqlite and settings.online_folder.exists():
        yield "other machines' .headwater/online has online values until each next serves or publishes"
    # Digits alone are found in every hash and id.
    values = [value.lower() for value in mask.values if not value.isdigit()][:_VALUES_SEARCHED]
    for table, what in _LEFT_AS_IT_IS.items() if values else ():
        has_one = sa.or_(*(sa.func.lower(table.c.body).contains(v, autoescape=True) for v in values))
        if any(
            mask(body) != body
            for (body,) in lake.database.rows(sa.select(table.c.body).where(has_one).limit(100))
        ):
            yield f"the database has the identifier in {what}"
