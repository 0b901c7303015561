"""Public holidays, on which a feed may rightly look unlike itself."""

from collections.abc import Mapping
from datetime import date, timedelta
from functools import cache

from headwater.project.days import is_day

# Days taken off between a holiday and the weekend, and the eve of one, are quiet too.
_NEAR = (1, -1)
_CHRISTMAS_WEEK = ((12, 23), (1, 3))


def check_country(country: str) -> str:
    """Return a country's code, with or without a region's, if its holidays are known."""
    try:
        _calendar(country)
    except NotImplementedError:
        raise ValueError(
            f"'{country}' is not a country or region whose holidays are known. Use an ISO code, such as US or DE-BY."
        ) from None
    return country


def holiday_on(country: str | None, day: date) -> str | None:
    """Return the name of the holiday on this day, if there is one."""
    return _calendar(country).get(day)


def holiday_near(country: str | None, day: date) -> str | None:
    """Return the name of a holiday that falls on this day or next to it. Christmas lasts until the new year."""
    for step in (0, *_NEAR) if is_day(day) else ():
        if name := holiday_on(country, day + timedelta(step)):
            return name
    first, last = _CHRISTMAS_WEEK
    if (day.month, day.day) >= first or (day.month, day.day) <= last:
        return holiday_on(country, date(day.year, 12, 25))
    return None


@cache
def _calendar(country: str | None) -> Mapping[date, str]:
    """Return a country's holidays.

    The default is the euro's closing days: the six that most of Europe and the Americas keep.
    """
    import holidays

    if country is None:
        return holidays.financial_holidays("ECB")
    code, _, region = country.partition("-")
    return holidays.country_holidays(code, subdiv=region or None, language="en_US")
