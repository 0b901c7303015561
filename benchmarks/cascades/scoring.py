"""Diagnoses each case, and prints how often the first cause is the true one."""

import time
from collections import defaultdict
from pathlib import Path
from statistics import median

import headwater
from benchmarks.cascades.cases import isolate

BREAKDOWNS = {
    "fault": lambda case: f"{case.truth.kind}: {case.fault}",
    "pipeline": lambda case: case.pipeline,
    "day of the symptom": lambda case: case.seen,
    "state of that day": lambda case: "held" if case.held else "published",
    "company": lambda case: "beside a harmless change" if case.harmless else "alone",
}


def score(cases):
    """Returns the faulty cases that were missed."""
    isolate()
    faulty, controls, seconds = [], [], []
    for case in cases:
        start = time.perf_counter()
        causes = headwater.open(case.root).diagnose(case.symptom, case.day).causes
        seconds.append(time.perf_counter() - start)
        (faulty if case.truth else controls).append((case, causes))

    hits = [_rank(case, causes) == 1 for case, causes in faulty]
    _print_share("True table, column and first day rank first", hits)
    _print_share("They are in the first three", [_rank(*pair) in (1, 2, 3) for pair in faulty])
    kinds = [bool(causes) and causes[0].kind == case.truth.kind for case, causes in faulty]
    _print_share("Data or code is right", kinds)
    _print_share("With no fault, it says that nothing changed", [not causes for _, causes in controls])
    print(f"  A diagnosis takes {median(seconds):.2f} s at the median, and {max(seconds):.2f} s at most")
    for title, group_of in BREAKDOWNS.items():
        groups = defaultdict(list)
        for (case, _), hit in zip(faulty, hits, strict=True):
            groups[group_of(case)].append(hit)
        print(f"  By {title}")
        for group, results in sorted(groups.items()):
            _print_share(f"  {group}", results)

    misses = [pair for pair, hit in zip(faulty, hits, strict=True) if not hit]
    for case, causes in misses:
        truth, rank = case.truth, _rank(case, causes)
        names = " or ".join(_name(truth.table, column) for column in truth.columns)
        place = f"ranked {rank}" if rank else "not ranked"
        print(f"  Missed {_told(case, causes)}; true is {names} since {truth.since} ({case.story}), {place}")
    for case, causes in controls:
        if causes:
            print(f"  False alarm {_told(case, causes)}")
    return [case for case, _ in misses]


def _rank(case, causes):
    truth = case.truth
    for rank, cause in enumerate(causes, 1):
        if (cause.table, cause.since) == (truth.table, truth.since) and cause.column in truth.columns:
            return rank
    return None


def _told(case, causes):
    said = "nothing"
    if causes:
        said = f"{_name(causes[0].table, causes[0].column)} since {causes[0].since} ({causes[0].kind})"
    notes = "".join(f", {note}" for note in (case.held and "held", case.harmless) if note)
    return f"{Path(case.root).name}: {case.symptom} on {case.day}{notes}: said {said}"


def _name(table, column):
    return f"{table}.{column}" if column else table


def _print_share(label, results):
    if results:
        print(f"  {label:<48}{sum(results):4} of {len(results):3} ({sum(results) / len(results):.1%})")
