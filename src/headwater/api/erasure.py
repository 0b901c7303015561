"""Erases a person from the lake, and then from the catalog, dbt's exported files and the online store."""

import getpass
from collections.abc import Callable
from dataclasses import replace

from headwater.api import following
from headwater.api.session import Session
from headwater.extensions.features.online.following import ONLINE
from headwater.maintenance.erasure.forget import Forgotten, prepare_erasure, source_named
from headwater.maintenance.erasure.former import former_names
from headwater.maintenance.erasure.plan import ErasurePlan
from headwater.project.errors import TransientError, reason_of
from headwater.state import erasures, releases


def forget(
    session: Session,
    source: str,
    where: str,
    reason: str,
    user: str | None,
    confirm: Callable[[ErasurePlan], bool],
    *,
    dry_run: bool,
    accept_loss: bool,
) -> Forgotten:
    """Plan, confirm and carry out an erasure under each of the source's former names, and then under its own."""
    with session.context() as context:
        names = former_names(context, source_named(context, source))
    done: list[Forgotten] = []
    before = releases.latest_number(session.lake.database)
    for former in (*names, None):
        with session.context() as context:
            prepared = prepare_erasure(
                context,
                source,
                where,
                session.progress,
                dry_run=dry_run,
                accept_loss=accept_loss,
                former=former,
            )
            plan = prepared.plan
            if former and not (plan.files or plan.tables or plan.resumes):
                continue
            is_declined = plan.has_work and not dry_run and not confirm(plan)
            goes_ahead = plan.has_work and not dry_run and not is_declined
            done.append(
                prepared.carry_out(user or getpass.getuser(), reason) if goes_ahead else Forgotten(plan)
            )
        if is_declined:
            break
    result = replace(done[-1], former=tuple(done[:-1]))
    if dry_run or (is_declined and not result.former):
        return result
    following.catch_up(session.settings, session.lake, but=ONLINE)
    with session.context() as context:
        following.rewrite_exports(context, before)
    # This runs even if nothing was erased now, so that repeating the command clears a store that was down.
    if erasures.listed(session.lake.database):
        _clear_online_store(session, result)
    return result


def _clear_online_store(session: Session, result: Forgotten) -> None:
    try:
        following.advance(ONLINE, session.settings, session.lake)
    except Exception as error:
        # The error names the files, since a second try would find no records and so could not.
        others = [*(file.file for file in result.plan.files if file.still_there), *result.elsewhere]
        raise TransientError(
            "The lake is clear, but the online store may still have the person's values: "
            f"{reason_of(error).rstrip('.')}.\n"
            "Once the store works, run the same command again. The next run clears it too."
            + "".join(f"\nYours to erase: {place}" for place in others)
        ) from None
