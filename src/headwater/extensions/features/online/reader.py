"""Reads feature values from the online store."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from random import random
from typing import Any, NamedTuple, Self

from headwater.extensions.features.online.entries import FROM_AT, Entry, in_force, pack, unpack
from headwater.extensions.features.online.keys import Moment, microseconds, now
from headwater.extensions.features.online.log import LoggedRead
from headwater.extensions.features.online.manifest import PROVISIONAL_PAST, StoreManifest, provisional
from headwater.extensions.features.online.personal import personal_features, withholding
from headwater.extensions.features.online.service import OnlineService
from headwater.extensions.features.online.vectors import Row, TrainedInputs, Vector, ViewColumns
from headwater.extensions.features.views import named
from headwater.lineage.tags import Tags
from headwater.project.errors import HeadwaterError, TransientError, UsageError
from headwater.state.training_sets import TrainingSet

_TRIES = 20


class Served(NamedTuple):
    """The answer to a batch of requests: one row for each."""

    release: int  # all the rows come from this release
    rows: list[Row]
    from_lake: bool  # some requests were for a time before the store's entries, and were read from the lake
    # If any view is fresh: for each row, the names of its values that depend on rows which have passed no gate.
    provisional: Sequence[list[str]] = ()


class Features(Row):
    """One request's feature values, by name. `provisional` names those that come from rows no gate has checked."""

    provisional: Sequence[str] = ()


@dataclass(frozen=True)
class _Binding:
    """A reader's columns, resolved against one state of the store. `stamp` identifies that state."""

    stamp: str
    manifest: StoreManifest
    vector: Vector


class OnlineReader:
    """Reads the online values of some feature views, or of a training set's views with its transforms applied.

    Threads may share a reader. `log` is the share of requests that are logged for the skew check.
    """

    _bound: _Binding  # replaced whenever the store changes

    def __init__(
        self,
        service: OnlineService,
        names: Sequence[str],
        log: float,
        trained: TrainedInputs | None,
        newly_personal: Mapping[str, Collection[str]],
    ) -> None:
        self._service, self._names, self._share = service, tuple(names), log
        self._trained, self._newly_personal = trained, newly_personal

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._service.close()

    @property
    def training_set(self) -> TrainingSet | None:
        return self._trained.record if self._trained else None

    @property
    def origins(self) -> Mapping[str, tuple[str, str]]:
        """The view and the feature that each output is made from. Those made from the request are left out."""
        return self._bound.vector.origins

    def get(self, request: Mapping[str, Any], at: Moment | None = None, *, gated: bool = False) -> Features:
        """Return the features of the entities whose keys are in `request`, now or `at` a given time.

        A feature is null if no value holds. A fresh view's values may be provisional unless `gated` is set, and the
        result's `provisional` names those.
        """
        served = self.get_many((request,), at, gated=gated)
        found = Features(served.rows[0])
        if served.provisional:
            found.provisional = served.provisional[0]
        return found

    def get_many(
        self, requests: Sequence[Mapping[str, Any]], at: Moment | None = None, *, gated: bool = False
    ) -> Served:
        """Return the features for several requests, all from one release. See `get`."""
        service = self._service
        if service.pid != os.getpid():
            raise HeadwaterError("A reader cannot be used across a fork. Open one in each worker process.")
        for _ in range(_TRIES):
            bound = self._bound
            keys = [
                [view_columns.keys.of(request) for request in requests]
                for view_columns in bound.vector.by_view
            ]
            fresh = () if gated else bound.manifest.fresh
            cells = [
                (shelf, key)
                for view_columns, own in zip(bound.vector.by_view, keys, strict=True)
                for shelf in (
                    (view_columns.view, provisional(view_columns.view))
                    if view_columns.view in fresh
                    else (view_columns.view,)
                )
                for key in own
                if key is not None
            ]
            if (values := service.store.read(bound.stamp, cells)) is not None:
                return self._served(bound, requests, keys, values, at, gated)
            self._bound = self._bind()
        raise TransientError("The online store changes faster than it can be read.")

    def _bind(self) -> _Binding:
        stamp, manifest = self._service.current()
        views = {n: withholding(view, self._newly_personal.get(n, ())) for n, view in manifest.views.items()}
        return _Binding(stamp, manifest, Vector(views, self._names, self._trained))

    def _served(
        self,
        bound: _Binding,
        requests: Sequence[Mapping[str, Any]],
        keys: list[list[str | None]],
        values: Sequence[bytes | None],
        at: Moment | None,
        gated: bool,
    ) -> Served:
        manifest, served_at, unread = bound.manifest, now(), iter(values)
        moment = served_at if at is None else microseconds(at, manifest.timezone)
        rows: list[Row] = [{} for _ in requests]
        sampled = [n for n in range(len(rows)) if random() < self._share] if self._share else ()
        from_lake, marks = False, list[list[str]]()
        for view_columns, own in zip(bound.vector.by_view, keys, strict=True):
            packed = [None if key is None else next(unread) for key in own]
            timelines = [unpack(value) if value else () for value in packed]
            if moment < manifest.cut:
                from_lake |= self._go_back(manifest, view_columns, moment, own, packed, timelines)
            ungated: Collection[int] = ()
            if view_columns.view in manifest.fresh:
                marks = marks or [[] for _ in requests]
                newer = [None if gated or key is None else next(unread) for key in own]
                ungated = _lay_over(newer, packed, timelines, moment, served_at)
                for n in ungated:
                    marks[n] += (
                        name for name, (view, _) in bound.vector.origins.items() if view == view_columns.view
                    )
            for row, entries in zip(rows, timelines, strict=True):
                entry = in_force(entries, moment)
                for name, place in view_columns.places.items():
                    row[name] = entry[place] if entry else None
            for n in sampled:
                if (key := own[n]) is not None:
                    lookup = LoggedRead(
                        manifest, view_columns.view, key, moment, served_at, packed[n], n in ungated
                    )
                    self._service.log.waiting.append(lookup)
        rows = bound.vector.finished(requests, rows)
        if marks:  # a transform may have replaced a feature with other columns
            marks = [[name for name in own if name in row] for own, row in zip(marks, rows, strict=True)]
        return Served(manifest.position.release, rows, from_lake, marks)

    def _go_back(
        self,
        manifest: StoreManifest,
        view_columns: ViewColumns,
        moment: int,
        keys: list[str | None],
        packed: list[bytes | None],
        timelines: list[Sequence[Entry]],
    ) -> bool:
        """Read from the lake the timelines whose entry for `moment` the store may have dropped.

        Return whether any were.
        """
        early = {
            n: key
            for n, (key, entries) in enumerate(zip(keys, timelines, strict=True))
            if key is not None and entries and moment < entries[0][FROM_AT] <= manifest.cut
        }
        if early:
            found = self._service.from_lake(manifest, view_columns.view, list(early.values()))
            for n, key in early.items():
                packed[n] = found.get(key)
                timelines[n] = unpack(found[key]) if key in found else ()
        return bool(early)


def reader_of(service: OnlineService, names: Sequence[str], log: float) -> OnlineReader:
    """Return a reader of these views, or of this training set. Raises UsageError if they cannot be served."""
    if not 0 <= log <= 1:
        raise UsageError("The share of requests to log must be from 0 to 1.")
    manifest, tags = service.current()[1], Tags(service.settings, service.lake.database)
    trained = TrainedInputs.named(service.lake, manifest.views, names)
    # A tag in this checkout applies at once, though the store knows only the tags that runs have recorded.
    newly_personal = {
        view.name: set(personal_features(view, tags)).difference(manifest.personal.get(view.name, ()))
        for view in named(manifest.views, trained.record.views if trained else names)
    }
    reader = OnlineReader(service, names, log, trained, newly_personal)
    reader._bound = reader._bind()
    return reader


def _lay_over(
    newer: Sequence[bytes | None],
    packed: list[bytes | None],
    timelines: list[Sequence[Entry]],
    moment: int,
    served_at: int,
) -> set[int]:
    """Replace released timelines with provisional ones that give another value, and return their positions."""
    replaced = set()
    for n, value in enumerate(newer):
        if value is None:
            continue
        entries = unpack(value)
        if entries and moment < entries[0][FROM_AT] <= served_at - PROVISIONAL_PAST:
            continue  # the entry that held then may have been dropped
        # Compared as bytes, so that NaN equals NaN.
        if pack(in_force(entries, moment)) != pack(in_force(timelines[n], moment)):
            packed[n], timelines[n] = value, entries
            replaced.add(n)
    return replaced
