"""The `headwater` command: its options, and the list of its commands.

Every command's module is imported for `--help`, so each imports anything slow inside its functions.
"""

import sys
from io import TextIOWrapper

import click

from headwater.cli import (
    authoring,
    branching,
    crawling,
    data_docs,
    debts,
    debugging,
    deciding,
    demo,
    erasure,
    features,
    monitoring,
    policies,
    previewing,
    provenance,
    reading,
    running,
    searching,
    serving,
    starting,
    up,
    upkeep,
    verify,
)
from headwater.cli.common import Commands
from headwater.project.collector import seldom

_SECTIONS = {
    "Start": (demo.demo, starting.init, authoring.new, authoring.check, authoring.contract),
    "Run": (running.run, running.status, deciding.approve, deciding.reject, up.up),
    "Change the code safely": (previewing.preview, branching.promote, branching.branches),
    "Read": reading.COMMANDS,
    "Trace a fault": (
        debugging.lineage,
        debugging.diagnose,
        debugging.impact,
        debugging.repair,
        provenance.why,
    ),
    "Keep the lake in order": (*upkeep.COMMANDS, verify.verify, *erasure.COMMANDS),
    "Catalog": (
        searching.search,
        crawling.crawl,
        debts.debt,
        policies.access,
        data_docs.data_docs,
    ),
    "Features and models": (features.features, serving.serve, running.retrain, monitoring.monitor),
}


@click.group(cls=Commands, sections=_SECTIONS, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="headwater")
@click.option("--project", "-C", default=".", metavar="DIR", help="A folder in the project, if not this one.")
@click.pass_context
def cli(context: click.Context, project: str) -> None:
    """Gated, atomic ETL and ELT on an Iceberg lake.

    Exit status: 0 done, 1 failed, 2 wrong usage, 3 a day is held or waiting, or a branch has errors.
    """
    context.obj = project


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    with seldom():
        cli(prog_name="headwater")
