"""The command that finds lost and damaged files, and mends them."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from headwater.cli.common import json_option, open_project, working
from headwater.cli.output import jsonable, show
from headwater.project.days import describe_days
from headwater.project.phrases import count

if TYPE_CHECKING:
    from headwater.maintenance.verification.report import Damage, Verification

_FILES_LISTED = 20


@click.command()
@click.option("--mend", is_flag=True, help="Make them again from kept deliveries and landing files.")
@json_option
def verify(mend: bool, as_json: bool) -> None:
    """Find lost or damaged files, and with --mend rebuild them.

    It reads every file of every kept release, held day and branch. The exit status is 1 if any is left lost or damaged.
    """

    project = open_project()
    with working(project):
        result = project.verify(mend=mend)
    show({"whole": result.is_whole, **jsonable(result)}, _lines(result, mend), as_json)
    if not result.is_whole:
        sys.exit(1)


def _lines(result: Verification, mended: bool) -> Iterator[str]:
    left = [damage for damage in result.damage if not damage.mended]
    found = f"{len(result.damage):,} lost or damaged" if result.damage else "all whole"
    yield f"Checked {count(result.files, 'file')}: {found}."
    listed = sorted(result.damage, key=lambda damage: (damage.mended, not damage.replaced_in))
    for damage in listed[:_FILES_LISTED]:
        yield from _described(damage)
    if len(listed) > _FILES_LISTED:
        yield f"and {len(listed) - _FILES_LISTED:,} more, which --json lists"
    if result.without_checksum:
        yield f"{count(result.without_checksum, 'older file')} had no checksum, and had a weaker check."
    if replaced := sorted({damage.table for damage in left if damage.replaced_in}):
        yield f"Rows may have changed in {', '.join(replaced)} and downstream: today's code built them again."
        yield "For the earlier releases, restore the code and mend again, or let them expire."
    if result.damage and not mended:
        yield "Run `headwater verify --mend` to make them again."
    elif result.damage:
        yield f"Mended {len(result.damage) - len(left):,} of {len(result.damage):,}."


def _described(damage: Damage) -> Iterator[str]:
    from headwater.maintenance.erasure.plan import describe_releases

    days = describe_days(damage.days)
    about = [damage.table, count(len(damage.days), "day") if len(days) > 50 else days]
    unpublished = f"on the branch {damage.branch}" if damage.branch else "not published"
    about.append(describe_releases(damage.releases) if damage.releases else unpublished)
    what = f"delivery {damage.delivered_as}" if damage.delivered_as else damage.kind
    yield f"{', '.join(filter(None, about))}: {damage.fault} {what}"
    yield f"  {damage.path}"
    if damage.replaced_in:
        yield f"  Replaced in release {damage.replaced_in}, perhaps by other rows: {damage.note}."
    elif damage.note:
        yield f"  {'Mended' if damage.mended else 'Not mended'}: {damage.note}."
