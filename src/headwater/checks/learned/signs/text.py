"""The `garbled` and `format` checks: text in another encoding, case or pattern."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from headwater.checks.learned.history import ProfileHistory, Series, Sign
from headwater.state.profiles import ColumnProfile

_FEWEST_ROWS = 5
_STYLES = {
    "upper": "in capitals",
    "lower": "in lower case",
    "uncapitalised": "not capitalised",
    "padded": "padded with spaces",
    "digits": "all digits",
}
_FORMS = {"url": "a URL", "email": "an email address"}
_SHORT_NUMBER = re.compile(r"(?<![9Aa])99(?![9Aa])")


def garbled(history: ProfileHistory, series: Series, tolerance: float) -> Iterator[Sign]:
    """Yield a sign if many more texts than usual were read in the wrong encoding, or have escapes left in them."""
    if not series.has_shapes:
        return
    if series.now.garbled and (
        share := series.share(lambda column: column.garbled).without_worst_day()
    ).surges(0.005, 0.8 * tolerance, fewest=2):
        message = f"{series.name} is garbled in {share.today:.1%} of rows, as when text is read in the wrong encoding"
        yield Sign(series.name, message)
    elif (escaped := series.trait("escaped")) and escaped.surges(0.05, tolerance):
        message = f"{series.name} has escapes such as &amp; or \\u00e9 in {escaped.today:.0%} of rows"
        yield Sign(series.name, f"{message}, and usually in {escaped.usual:.1%}")


def format_(history: ProfileHistory, series: Series, tolerance: float) -> Iterator[Sign]:
    """Yield a sign for codes of an unusual width or pattern, or for text that is cut off or in another case."""
    if series.now.kind != "text" or not series.now.sampled:
        return
    if series.has_shapes:
        checks = (_cut_short, _new_pattern, _new_width, _new_style, _lost_form)
        sign = next(filter(None, (check(series, tolerance) for check in checks)), None)
    else:
        sign = _lost_zeros(series)
    if sign:
        yield sign


def _new_pattern(series: Series, tolerance: float) -> Sign | None:
    """Return a sign if a column of codes has many in a pattern that it does not usually have."""
    now, last = series.now, series.filled[-1]
    if now.patterns.keys() <= last.patterns.keys() & series.filled[-2].patterns.keys():
        return None
    # Free text has no format to keep. Among a few words, a new shape is only a new word.
    is_regular = all(sum(list(c.patterns.values())[:10]) >= 0.97 * c.sampled for c in series.filled)
    common = next(iter(last.patterns))
    is_word = "aa" in common
    is_code = not (is_word and last.distinct < 20) and (
        last.distinct >= 3 * len(last.patterns) or len(last.lengths) == 1
    )
    if not is_regular or not is_code or (is_word and series.starts_a_month):
        return None
    seen = Counter(pattern for column in series.filled for pattern in {*map(_loosely, column.patterns)})
    usual = {pattern for pattern, days in seen.items() if 2 * days >= len(series.filled)}
    usual |= {f"{pattern}9" for pattern in usual if pattern.endswith("99")}  # a counter gains a digit

    def unusual(column: ColumnProfile) -> int:
        return column.sampled - sum(n for pattern, n in column.patterns.items() if _loosely(pattern) in usual)

    share = series.share(unusual).without_worst_day()
    odd = next((pattern for pattern in now.patterns if _loosely(pattern) not in usual), None)
    # Codes that have several widths already can have one more.
    is_one_more = (
        odd is not None
        and set(odd) == set(common)
        and series.share(lambda c: c.patterns.get(common, 0)).usual < 0.8
    )
    if odd is None or not share.surges(0.5 if is_word or is_one_more else 0.02, tolerance):
        return None
    message = f"{series.name} has a new format in {share.today:.0%} of rows: {odd!r}, of width {len(odd)}, where {common!r} is usual"
    is_shorter = set(odd + common) == {"9"} and len(odd) < len(common)
    return Sign(series.name, message + (", as when leading zeros are lost" if is_shorter else ""))


def _new_width(series: Series, tolerance: float) -> Sign | None:
    """Return a sign for ids of no pattern, such as hashes, that have always had one width."""
    width = next(iter(series.filled[-1].lengths))
    if (len(series.now.lengths) == 1 and width in series.now.lengths) or len(series.filled[-1].patterns) < 10:
        return None
    share = series.share(lambda column: column.sampled - column.lengths.get(width, 0))
    if share.usual > 0.01 or not share.surges(0.02, tolerance):
        return None
    return Sign(
        series.name, f"{series.name} has another width than its usual {width} in {share.today:.0%} of rows"
    )


@lru_cache(4096)
def _loosely(pattern: str) -> str:
    """Return a date's or a time's pattern without the difference between the 9th and the 10th."""
    return _SHORT_NUMBER.sub("9", pattern) if len(re.findall(r"9[-/.: ]", pattern)) > 1 else pattern


def _new_style(series: Series, tolerance: float) -> Sign | None:
    """Return a sign for text that is suddenly in another case. Known values may have any, in any mix."""
    now = series.now
    if now.top.keys() <= series.filled[-1].top.keys() and len(now.top) == now.distinct:
        return None
    for trait, style in _STYLES.items():
        if (share := series.trait(trait)) and share.surges(0.1 + min(3 * share.usual, 0.3), tolerance):
            known = sum(n for key, n in now.top.items() if any(key in column.top for column in series.filled))
            if 1 - known / now.sampled > (share.today - share.usual) / 2:
                message = (
                    f"{series.name} is {style} in {share.today:.0%} of rows, and usually in {share.usual:.1%}"
                )
                return Sign(series.name, message)
    return None


def _cut_short(series: Series, tolerance: float) -> Sign | None:
    """Return a sign if many texts now end at one length, and none goes on past it as many used to."""
    width, count = next(iter(series.now.lengths.items()))
    if width != max(series.now.lengths) or width < 8 or series.now.distinct < count / 2:
        return None
    if not series.share(lambda column: column.lengths.get(width, 0)).surges(0.15, tolerance):
        return None
    longer = series.share(
        lambda column: column.sampled - sum(n for w, n in column.lengths.items() if w <= width)
    )
    if longer.usual < 0.15 or (longer.past_counts == 0).any():
        return None
    return Sign(
        series.name,
        f"{series.name} ends at {width} characters in {count / series.now.sampled:.0%} of rows, as when text is cut off",
    )


def _lost_form(series: Series, tolerance: float) -> Sign | None:
    """Return a sign if a column of URLs or of email addresses has many texts that are not such."""
    for trait, form in _FORMS.items():
        if (
            (share := series.trait(trait))
            and share.usual > 0.8
            and share.of_the_rest().surges(0.12, tolerance)
        ):
            return Sign(
                series.name,
                f"{series.name} is {form} in {share.today:.0%} of rows, and usually in {share.usual:.0%}",
            )
    return None


def _lost_zeros(series: Series) -> Sign | None:
    """Return a warning for codes of digits that have one width, except some a digit short, and no leading zero.

    It is the only check that needs no history.
    """
    now = series.now
    (common, most), *others = now.patterns.items()
    short = dict(others).get(common[1:], 0)
    if (
        set(common) != {"9"}
        or len(common) <= 3
        or now.zero_led
        or short < _FEWEST_ROWS
        or most <= 0.8 * now.sampled
    ):
        return None
    message = f"{series.name} has width {len(common) - 1} in {short / now.sampled:.0%} of rows and {len(common)} in most"
    return Sign(
        series.name, f"{message}, and never starts with 0, as when leading zeros are lost", holds=False
    )
