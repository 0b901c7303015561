"""The geometry of charts, in a box of 100 by 100 that the page stretches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import groupby

from headwater.api.views.profiles import ChartSeries, Point
from headwater.web.formats import number, share, short_number

_MARGIN = 6


@dataclass(frozen=True)
class Plot:
    """A line chart, as SVG paths and axis labels."""

    line: str
    band: str
    dots: str
    held: str
    marked: str
    top: str
    bottom: str
    ends: tuple[str, str]
    readings: list[tuple[float, str, str]]  # where, when and what, for the pointer


def plot(series: ChartSeries, daily: bool, marked: tuple[date, date] | None) -> Plot:
    """Lay out a series. Days are placed by date, so that a missing one is a gap. Versions are spaced evenly."""
    points = series.points
    write, label = (share, share) if series.form == "share" else (number, short_number)
    places = [point.day.toordinal() for point in points] if daily else list(range(len(points)))
    values = [value for point in points for value in (point.value, *(point.band or ()))]
    least, most = min(values), max(values)
    if series.form in ("count", "share"):
        least = 0

    def x(at: int) -> float:
        return round(scaled(places[at], places[0], places[-1]) * 100, 2)

    def y(value: float) -> float:
        return height(value, least, most)

    def dots(chosen: Sequence[int]) -> str:
        return "".join(f"M{x(at)} {y(points[at].value)}h0" for at in chosen)

    def outline(run: Sequence[int]) -> str:
        edges = [(x(at), band) for at in run if (band := points[at].band)]
        corners = [(across, band[1]) for across, band in edges] + [
            (a, band[0]) for a, band in reversed(edges)
        ]
        return "M" + "L".join(f"{across} {y(value)}" for across, value in corners) + "Z" if corners else ""

    def when(point: Point) -> str:
        return str(point.day) if daily else f"release {point.release}"

    runs = list(_unbroken(points, places))
    during = [at for at, point in enumerate(points) if marked and marked[0] <= point.day <= marked[1]]
    return Plot(
        "".join("M" + "L".join(f"{x(at)} {y(points[at].value)}" for at in run) for run in runs),
        "".join(map(outline, runs)),
        dots([at for run in runs if len(run) == 1 or len(points) < 15 for at in run]),
        dots([at for at, point in enumerate(points) if not point.release]),
        f"M{(x(max(during[0] - 1, 0)) + x(during[0])) / 2} 0V100H{x(during[-1])}V0Z" if during else "",
        label(most) if most != least else "",
        label(least) if most != least else "",
        (when(points[0]), when(points[-1]) if points[1:] else ""),
        [(x(at), when(p) + ("" if p.release else ", held"), write(p.value)) for at, p in enumerate(points)],
    )


def bars(counts: Sequence[int]) -> str:
    """Return the SVG path of a histogram. A bin that has anything in it is never too low to see."""
    step, most = 100 / len(counts), max(counts)
    return "".join(
        f"M{at * step:.1f} 100v-{max(8, 100 * count / most):.0f}h{step * 0.8:.1f}V100Z"
        for at, count in enumerate(counts)
        if count
    )


def height(value: float, least: float, most: float) -> float:
    """Return a value's vertical position in the box, where 0 is the top."""
    return round(100 - _MARGIN - scaled(value, least, most) * (100 - 2 * _MARGIN), 2)


def scaled(value: float, least: float, most: float) -> float:
    """Return where a value lies between `least` and `most`, from 0 to 1."""
    # Halved first, since the distance between two doubles may not fit in one.
    return (value / 2 - least / 2) / (most / 2 - least / 2) if most / 2 != least / 2 else 0.5


def _unbroken(points: Sequence[Point], places: Sequence[int]) -> Iterator[list[int]]:
    """Yield the indexes of each stretch of published points that has no gap."""
    published = [at for at, point in enumerate(points) if point.release]
    for _, run in groupby(enumerate(published), lambda pair: places[pair[1]] - pair[0]):
        yield [at for _, at in run]
