"""The geometry of a monitor's charts, in a box of 100 by 100 that the page stretches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from headwater.extensions.features.monitoring.wording import evidence, standing
from headwater.state.verdicts import MonitorVerdict, Shift
from headwater.web.charts import height, scaled
from headwater.web.formats import number

_SHADES = {"covariate": "warned", "label": "marked", "concept": "marked"}


@dataclass(frozen=True)
class Track:
    """The chart of one measure, period by period, as SVG paths and axis labels."""

    title: str
    note: str
    line: str
    dots: str
    level: str  # the reference's value, or the tolerance
    shades: dict[str, str]  # paths, by class
    top: str
    bottom: str
    readings: list[tuple[float, str, str]]


@dataclass(frozen=True)
class Scatter:
    """A scatter plot with a point for each period."""

    points: list[tuple[float, float, str, str]]  # across, down, class, and what it is
    top: str
    bottom: str
    right: str


def metric_name(name: str) -> str:
    return name.capitalize() if name == "accuracy" else name.upper()


def charted_metric(periods: Sequence[MonitorVerdict]) -> str | None:
    """Return the metric to chart: AUC or RMSE if there is one, or else the first."""
    return next((name for p in periods for name in p.metrics if name in ("auc", "rmse")), None) or next(
        (name for p in periods for name in p.metrics), None
    )


def tracks(periods: Sequence[MonitorVerdict], tolerance: float) -> list[Track]:
    found = []
    if metric := charted_metric(periods):
        values = [period.metrics.get(metric) for period in periods]
        levels = [period.reference_metrics.get(metric) for period in periods]
        found.append(_track(metric_name(metric), "by period", periods, values, levels, None))
    shifts: list[tuple[str, str, str, Callable[[MonitorVerdict], Shift | None]]] = [
        ("Inputs", "P(x)", "covariate", lambda period: period.judgement.inputs),
        ("Labels", "P(y)", "label", lambda period: period.judgement.outcome),
        ("Labels at equal inputs", "P(y|x)", "concept", lambda period: period.judgement.relation),
    ]
    for title, note, drift, of in shifts:
        sizes = [shift.size if (shift := of(period)) else None for period in periods]
        if any(size is not None for size in sizes):
            found.append(_track(title, note, periods, sizes, [tolerance] * len(periods), drift))
    return found


def scatter(periods: Sequence[MonitorVerdict]) -> Scatter | None:
    """Plot the metric against the shift that each verdict rests on, or against the inputs' if there is no drift."""
    metric, pairs = charted_metric(periods), []
    for period in periods:
        found = period.judgement
        shift = {"label": found.outcome, "concept": found.relation}.get(found.drift, found.inputs)
        if shift and metric in period.metrics:
            pairs.append((shift.size, period.metrics[metric], period))
    if not pairs:
        return None
    widest, least, most = max(p[0] for p in pairs), min(p[1] for p in pairs), max(p[1] for p in pairs)
    points = [
        (
            round(2 + 96 * scaled(size, 0, widest), 2),
            height(value, least, most),
            _SHADES.get(period.judgement.drift, ""),
            f"{period.first}: {period.judgement.drift}, {size:.2f} sd, {number(value)}",
        )
        for size, value, period in pairs
    ]
    return Scatter(points, number(most), number(least), f"{widest:.2f} sd")


def _track(
    title: str,
    note: str,
    periods: Sequence[MonitorVerdict],
    values: Sequence[float | None],
    levels: Sequence[float | None],
    only: str | None,
) -> Track:
    """Lay out one measure. With `only`, a kind of drift, the axis starts at 0 and only that drift is shaded."""
    known = [value for value in (*values, *levels) if value is not None]
    least, most = 0 if only else min(known), max(known)
    start, days = periods[0].first, (periods[-1].last - periods[0].first).days + 1
    line, dots, level, readings = "", "", "", []
    shades = dict.fromkeys(_SHADES.values(), "")
    for at, (period, value, usual) in enumerate(zip(periods, values, levels, strict=True)):
        left, right = (
            round(100 * ((d - start).days + n) / days, 2) for d, n in ((period.first, 0), (period.last, 1))
        )
        middle, drift = round((left + right) / 2, 2), period.judgement.drift
        if value is not None:
            point = f"{middle} {height(value, least, most)}"
            line += f"{'L' if at and values[at - 1] is not None else 'M'}{point}"
            dots += f"M{point}h0"
        if usual is not None:
            level += f"M{left} {height(usual, least, most)}H{right}"
        if drift in _SHADES and only in (None, drift):
            shades[_SHADES[drift]] += f"M{left} 0V100H{right}V0Z"
        readings.append((middle, str(period.first), "not known" if value is None else number(value)))
    return Track(title, note, line, dots, level, shades, number(most), number(least), readings)


FILTERS = {
    write.__name__: write for write in (metric_name, charted_metric, tracks, scatter, standing, evidence)
}
