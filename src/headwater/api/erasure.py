"""The verbs that erase a person from the lake."""

from __future__ import annotations

import getpass
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from headwater.api import following
from headwater.api.base import Base
from headwater.project.errors import TransientError, reason_of
from headwater.state import releases

if TYPE_CHECKING:
    from headwater.maintenance.erasure.forget import Forgotten
    from headwater.maintenance.erasure.plan import ErasurePlan
    from headwater.state.erasures import Erasure


class Erasing(Base):
    def forget(
        self,
        source: str,
        where: str,
        *,
        reason: str = "",
        user: str | None = None,
        dry_run: bool = False,
        accept_loss: bool = False,
        confirm: Callable[[ErasurePlan], bool] = lambda plan: True,
    ) -> Forgotten:
        """Erase the records of a source for which `where` is true, with all that was made of them, and keep them out.

        `confirm` sees the plan before anything is changed. Without `accept_loss`, nothing is erased if a table-day
        that the person reached cannot be built again. It fails if the online store cannot be cleared too.
        What the source left under an earlier name is erased first, with a plan of its own.
        """
        from headwater.maintenance.erasure.forget import Forgetting, Forgotten, source_named
        from headwater.maintenance.erasure.former import former_names

        with self._context() as context:
            names = former_names(context, source_named(context, source))
        done: list[Forgotten] = []
        before = releases.latest_number(self._lake.database)
        for former in (*names, None):
            with self._context() as context:
                # Looked up each time, since `confirm` may replace it.
                forgetting = Forgetting(
                    context,
                    source,
                    where,
                    lambda step: self.progress(step),
                    dry_run=dry_run,
                    accept_loss=accept_loss,
                    former=former,
                )
                plan = forgetting.plan
                if former and not (plan.files or plan.tables or plan.resumes):
                    continue
                is_declined = plan.has_work and not dry_run and not confirm(plan)
                goes_ahead = plan.has_work and not dry_run and not is_declined
                done.append(
                    forgetting.carry_out(user or getpass.getuser(), reason) if goes_ahead else Forgotten(plan)
                )
            if is_declined:
                break
        result = replace(done[-1], former=tuple(done[:-1]))
        if dry_run or (is_declined and not result.former):
            return result
        following.catch_up(self.settings, self._lake, but=following.ONLINE)
        with self._context() as context:
            following.rewrite_exports(context, before)
        # Also with nothing to erase, which is how the same command finishes what the store missed.
        if self.erasures():
            self._clear_online_store(result)
        return result

    def erasures(self) -> list[Erasure]:
        """Oldest first."""
        from headwater.state.erasures import listed

        return listed(self._lake.database)

    def _clear_online_store(self, result: Forgotten) -> None:
        try:
            following.advance(following.ONLINE, self.settings, self._lake)
        except Exception as error:
            # A second try finds no records, so it could not name their files.
            others = [*(file.file for file in result.plan.files if file.still_there), *result.elsewhere]
            raise TransientError(
                "The lake is clear, but the online store may still have the person's values: "
                f"{reason_of(error).rstrip('.')}.\n"
                "Once the store works, run the same command again. The next run clears it too."
                + "".join(f"\nYours to erase: {place}" for place in others)
            ) from None
