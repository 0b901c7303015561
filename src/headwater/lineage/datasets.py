"""Describes tables and files as OpenLineage datasets. All steps share these names, so they form one graph."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date
from functools import lru_cache
from typing import Any

from openlineage.client import facet_v2 as facets
from openlineage.client.event_v2 import InputDataset, OutputDataset
from openlineage.client.generated import base_subset_dataset as subset
from openlineage.client.generated.base import DatasetFacet, InputDatasetFacet, OutputDatasetFacet

from headwater.lake.drafts import Draft
from headwater.lake.schemas import Schema
from headwater.lineage.columns import DELIVERY, ColumnLineage
from headwater.lineage.derivations import DatasetNaming
from headwater.lineage.origins import Origin, link_name
from headwater.lineage.own_facets import PRODUCER, BuildFacet, Released, column_lineage
from headwater.project.code import digest
from headwater.project.partitioning import Unpartitioned
from headwater.project.tables import DAY
from headwater.state.deliveries import Delivery
from headwater.state.findings import Check, Finding, Severity
from headwater.state.partitions import Partition

_SHARED_FACETS = 512


class Datasets:
    """Builds the OpenLineage datasets of a draft's tables and of deliveries."""

    def __init__(self, project: str, draft: Draft) -> None:
        self.namespace = DatasetNaming.of_project(project).namespace
        self._draft = draft

    def delivered(self, origin: Origin, deliveries: Sequence[Delivery]) -> list[InputDataset]:
        """Return a source's input datasets. The deliveries' names and sizes are attached only if there is one."""
        if len(origin.names) > 1:
            return [InputDataset(origin.namespace, name) for name in origin.names]
        locations = subset.LocationSubsetCondition([delivery.file for delivery in deliveries])
        size = sum(delivery.size for delivery in deliveries)
        statistics = facets.input_statistics_input_dataset.InputStatisticsInputDatasetFacet
        dataset = InputDataset(
            origin.namespace,
            origin.names[0],
            facets={"version": _version(*[delivery.sha256 for delivery in deliveries])},
            inputFacets={
                "subset": subset.InputSubsetInputDatasetFacet(locations, producer=PRODUCER),
                "inputStatistics": statistics(size=size, fileCount=len(deliveries), producer=PRODUCER),
            },
        )
        return [dataset]

    def input(self, table: str, partitions: Sequence[Partition]) -> InputDataset:
        extra: dict[str, InputDatasetFacet] = {}
        if days := _day_subset(
            subset.InputSubsetInputDatasetFacet, *[partition.day for partition in partitions]
        ):
            extra["subset"] = days
        return InputDataset(self.namespace, table, facets=self._facets(table, partitions), inputFacets=extra)

    def output(
        self, table: str, partitions: Sequence[Partition], release: int | None = None
    ) -> OutputDataset:
        extra: dict[str, OutputDatasetFacet] = {}
        if days := _day_subset(
            subset.OutputSubsetOutputDatasetFacet, *[partition.day for partition in partitions]
        ):
            extra["subset"] = days
        if files := {file for partition in partitions for file in partition.files}:
            statistics = facets.output_statistics_output_dataset.OutputStatisticsOutputDatasetFacet
            rows, size = sum(file.rows for file in files), sum(file.size for file in files)
            extra["outputStatistics"] = statistics(rows, size, len(files), producer=PRODUCER)
        described = self._facets(table, partitions)
        if release is not None:
            described["version"] = _version(str(release))
            versions = {str(partition.day): partition.version for partition in partitions}
            full_refresh = table in self._draft.full_refresh
            extra["headwater_release"] = Released(versions, release, full_refresh, producer=PRODUCER)
        return OutputDataset(self.namespace, table, facets=described, outputFacets=extra)

    def made(
        self,
        table: str,
        partitions: Sequence[Partition],
        build: BuildFacet,
        lineage: ColumnLineage | None = None,
        inputs: Sequence[InputDataset] = (),
    ) -> OutputDataset:
        """Return a step's output dataset, with the facets that say how it was built."""
        dataset = self.output(table, partitions)
        assert dataset.facets is not None and dataset.outputFacets is not None
        dataset.outputFacets["headwater_build"] = build
        if lineage:
            names = {
                name: (source.namespace, source.name)
                for source in inputs
                for name in (
                    [source.name]
                    if source.namespace == self.namespace
                    else [DELIVERY, link_name(source.name)]
                )
            }
            dataset.facets["columnLineage"] = column_lineage(
                lineage, {table: (self.namespace, table), **names}
            )
        return dataset

    def columns(self, partition: Partition) -> list[str]:
        return self._draft.lake.schema(partition.schema).names

    def judged(
        self,
        table: str,
        partitions: Sequence[Partition],
        checks: Sequence[Check],
        findings: Sequence[Finding],
    ) -> InputDataset:
        """Return a gate's input dataset, with the result of every check."""
        quality = facets.data_quality_assertions_dataset
        failed: dict[tuple[str, str | None, str], list[Finding]] = {
            (c.name, c.column, c.rule): [] for c in checks
        }
        severities = {(c.name, c.column, c.rule): c.severity for c in [*(f.check for f in findings), *checks]}
        for finding in findings:
            failed.setdefault((finding.check.name, finding.check.column, finding.check.rule), []).append(
                finding
            )
        assertions = [
            quality.Assertion(
                assertion=name,
                success=not failures,
                column=column,
                severity="error" if severities[name, column, rule] is Severity.ERROR else "warn",
                params={"failures": [_failure(finding) for finding in failures]} if failures else None,
            )
            for (name, column, rule), failures in failed.items()
        ]
        dataset = self.input(table, partitions)
        assert dataset.inputFacets is not None
        dataset.inputFacets["dataQualityAssertions"] = quality.DataQualityAssertionsDatasetFacet(
            assertions, producer=PRODUCER
        )
        if any(partition.files for partition in partitions):
            metrics = facets.data_quality_metrics_input_dataset.DataQualityMetricsInputDatasetFacet
            rows = sum(partition.rows for partition in partitions)
            dataset.inputFacets["dataQualityMetrics"] = metrics({}, rowCount=rows, producer=PRODUCER)
        return dataset

    def _facets(self, table: str, partitions: Sequence[Partition]) -> dict[str, DatasetFacet]:
        described: dict[str, DatasetFacet] = {}
        head = self._draft.heads.get(table)
        if key := (partitions[-1].schema if partitions else head and head.schema):
            described["schema"] = _schema(self._draft.lake.schema(key))
        if partitions:
            described["version"] = _version(*[partition.version for partition in partitions])
        if any(partition.files for partition in partitions):
            lake = self._draft.lake
            described["symlinks"] = _location(f"{lake.storage.url}/{lake.table_folder(table)}")
        return described


# Each of these facets comes up in several events of a table, which share it.
@lru_cache(_SHARED_FACETS)
def _schema(schema: Schema) -> DatasetFacet:
    column = facets.schema_dataset.SchemaDatasetFacetFields
    fields = [column(field.name, field.type) for field in schema.fields]
    return facets.schema_dataset.SchemaDatasetFacet(fields, producer=PRODUCER)


@lru_cache(_SHARED_FACETS)
def _location(address: str) -> DatasetFacet:
    stored = Origin.at(address)
    folder = facets.symlinks_dataset.Identifier(stored.namespace, stored.names[0], "LOCATION")
    return facets.symlinks_dataset.SymlinksDatasetFacet([folder], producer=PRODUCER)


@lru_cache(_SHARED_FACETS)
def _version(*versions: str) -> DatasetFacet:
    version = versions[0] if len(versions) == 1 else digest(*versions)
    return facets.dataset_version_dataset.DatasetVersionDatasetFacet(version, producer=PRODUCER)


@lru_cache(_SHARED_FACETS)
def _day_subset(facet: Callable[..., Any], *days: date) -> Any:
    listed = [subset.Partition({DAY: str(day)}) for day in days if day != Unpartitioned.KEY]
    return facet(subset.PartitionSubsetCondition(listed), producer=PRODUCER) if listed else None


def _failure(finding: Finding) -> Mapping[str, object]:
    # Row ids go as text, because they are larger than JSON readers' integers.
    row_ids = [str(row_id) for row_id in finding.row_ids]
    fields = {"day": finding.day and str(finding.day), "rows": finding.rows, "rowIds": row_ids}
    return {name: value for name, value in fields.items() if value is not None}
