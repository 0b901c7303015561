"""Data debt."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

from headwater.api.base import Base
from headwater.project.errors import UsageError

if TYPE_CHECKING:
    from headwater.extensions.debt.report import Debt
    from headwater.extensions.debt.survey import DebtSurvey

UNUSED_DAYS = 30
_MAX_UNUSED_DAYS = 3660


class Debts(Base):
    def debt(
        self, *, owner: str | None = None, kind: str | Collection[str] = (), unused_days: int = UNUSED_DAYS
    ) -> Debt:
        """What each table and owner owes, worst first, and the tables that nobody has used for `unused_days`.

        `kind` is any of freshness, quality, schema and documentation.
        """
        from headwater.extensions.debt.report import report

        return report(self.survey_debt(unused_days), owner, [kind] if isinstance(kind, str) else kind)

    def survey_debt(self, unused_days: int = UNUSED_DAYS) -> DebtSurvey:
        """The facts behind `debt`, unscored."""
        from headwater.extensions.debt.survey import survey

        if not 0 <= unused_days <= _MAX_UNUSED_DAYS:
            raise UsageError(f"Look back between 0 and {_MAX_UNUSED_DAYS:,} days for use, not {unused_days}.")
        with self._context() as context:
            return survey(context, unused_days)
