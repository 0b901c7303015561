"""Decides which kind of fault goes in which pipeline, and plants them on two processes."""

from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from multiprocessing import get_context
from pathlib import Path
from random import Random

from benchmarks.cascades import bases, data_faults, example, generated
from benchmarks.cascades.cases import isolate, save
from benchmarks.cascades.incident import CONTROL, plant_case

FAMILIES = {"example": example.write, "generated": generated.write}
VARIANTS = 3
# In each family.
FAULTS, CONTROLS = 55, 8
# The commonest come twice.
KINDS = (*example.FAULTS, *data_faults.KINDS, "wrong constant", "wrong column", data_faults.SNAPSHOT)


def plant(folder, seed, limit=None):
    """Leaves each case's project in `folder`, which must be new or empty and must not be moved.

    With `limit`, only the first so many cases are planted, and only the bases that they need.
    """
    isolate()
    folder, slots = Path(folder).resolve(), _slots(Random(seed))[:limit]
    # dbt allows one session at a time in a process, and takes seconds to import.
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        building = {
            (family, variant): pool.submit(
                bases.build,
                folder / f"bases/{family}-{variant + 1}",
                FAMILIES[family],
                variant,
                f"{seed} {family} {variant}",
            )
            for family, variant in sorted({slot[:2] for slot in slots})
        }
        built = {name: future.result() for name, future in building.items()}
        planting = [
            pool.submit(plant_case, folder / f"cases/{n:03}", built[family, variant], kind, f"{seed} {n}")
            for n, (family, variant, kind) in enumerate(slots)
        ]
        cases, rejected = [], Counter()
        for future in planting:
            case, reasons = future.result()
            cases.append(case)
            rejected += reasons
            save(folder, cases)
    print(f"  Planted {len(cases)} cases; {rejected.total()} other draws were thrown away")
    for reason, count in rejected.most_common():
        print(f"    {count:3}: {reason}")
    return cases


def _slots(rng):
    """Each case's family, variant and kind of fault. Every kind comes before any comes again."""
    kinds = [*islice(cycle(rng.sample(KINDS, len(KINDS))), FAULTS), *[CONTROL] * CONTROLS]
    # The variants take turns, one place further on in each round of the kinds.
    variants = [(n + n // len(KINDS)) % VARIANTS for n in range(len(kinds))]
    return [(family, v, kind) for v, kind in zip(variants, kinds, strict=True) for family in FAMILIES]
