"""Every command, method, page and endpoint, on a generated project at several sizes."""

import shutil
from itertools import chain
from pathlib import Path
from tempfile import mkdtemp

from benchmarks.interfaces.requests import endpoints, pages
from benchmarks.interfaces.timings import commands, methods
from benchmarks.interfaces.utility import Shape

TINY, USUAL = Shape(rows=20, days=10, columns=8, models=10), Shape()
DIMENSIONS = ("rows", "days", "columns", "models")


def main(folder):
    in_processes(folder)
    growth(folder)


def in_processes(folder):
    for shape in (TINY, USUAL):
        _show("Commands", folder, shape, commands)


def growth(folder, dimensions=DIMENSIONS):
    """The tiny project goes first, and so pays for the imports."""

    def in_turn(root, shape):
        return chain(methods(root, shape), pages(root, shape), endpoints(root, shape))

    shapes = [USUAL, *map(USUAL.tenfold, dimensions)]
    _show("Methods", folder, TINY, methods)
    usual, *larger = (_show("Methods and requests", folder, shape, in_turn) for shape in shapes)
    print(f"\n  {'At ten times the':<28}" + "".join(f"{name:>9}" for name in dimensions))
    for label, timing in usual.items():
        print(f"  {label:<28}" + "".join(f"{one[label].seconds / timing.seconds:8.1f}x" for one in larger))


def _show(title, folder, shape, measure):
    root = Path(mkdtemp(dir=folder))
    print(f"\n  {title}, {shape}\n  {'':<28}{'seconds':>9}{'bare':>9}{'ratio':>9}{'peak GB':>9}")
    found = {}
    for label, timing in measure(root, shape):
        found[label] = timing
        beside = f"{timing.bare:9.3f}{timing.seconds / timing.bare:8.1f}x" if timing.bare else ""
        peak = f"{timing.peak:9.2f}" if timing.peak else ""
        print(f"  {label:<28}{timing.seconds:9.3f}{beside:<18}{peak}", flush=True)
    shutil.rmtree(root, ignore_errors=True)  # SQLite may be removing its log
    return found
