"""Surveys a project's data debt."""

from headwater.api.session import Session
from headwater.extensions.debt.survey import DebtSurvey, survey
from headwater.project.errors import UsageError

_MAX_UNUSED_DAYS = 3660


def survey_debt(session: Session, unused_days: int) -> DebtSurvey:
    if not 0 <= unused_days <= _MAX_UNUSED_DAYS:
        raise UsageError(f"Look back between 0 and {_MAX_UNUSED_DAYS:,} days for use, not {unused_days}.")
    with session.context() as context:
        return survey(context, unused_days)
