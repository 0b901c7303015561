"""Features that build on the core, and that the core never imports.

They reach it through `project/extension_points.py`: `_load` and `_followers`, below, list all that they add.
"""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

from headwater.project import extension_points
from headwater.project.extension_points import ExtensionPoints, Follower

if TYPE_CHECKING:
    from headwater.dbt.adapter import DuckDBAdapter


def register() -> None:
    """Plug the extensions into the core. Each entry point calls this first. Nothing is loaded until it is used."""
    extension_points.provide(_load)
    extension_points.provide_followers(_followers)


@cache
def _load() -> ExtensionPoints:
    from headwater.extensions.features.look_back import check_ttls
    from headwater.extensions.features.meta import FEATURES, check_columns
    from headwater.extensions.features.recipes import check_fresh, with_features
    from headwater.extensions.models.build import TrainingBuild
    from headwater.extensions.models.spec import MODEL
    from headwater.extensions.models.strategies import TrainedModels
    from headwater.extensions.provenance.tracked_build import TrackedBuild

    return ExtensionPoints(
        adapters=_adapters,
        meta_keys=[FEATURES, MODEL],
        definition_checks=[check_fresh],
        table_kinds=[TrainedModels()],
        model_builds=[TrainingBuild, TrackedBuild],
        look_back_checks=[check_ttls],
        column_checks=[check_columns],
        head_additions=[with_features],
    )


def _adapters() -> list[type[DuckDBAdapter]]:
    from headwater.extensions.features.point_in_time import PointInTimeAdapter
    from headwater.extensions.models.adapter import TrainingAdapter

    return [PointInTimeAdapter, TrainingAdapter]


def _followers() -> list[Follower]:
    from headwater.extensions.features.online.following import ONLINE
    from headwater.extensions.search.catalog.published import CATALOG

    return [CATALOG, ONLINE]
