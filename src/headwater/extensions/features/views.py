"""Finds a release's feature views, and names their columns."""

from collections.abc import Sequence

from headwater.extensions.features.timelines import View
from headwater.lake.drafts import Draft
from headwater.project.errors import UsageError, suggest


def published_views(draft: Draft, timezone: str) -> dict[str, View]:
    return {
        name: View(name, head.features, draft.lake.schema(head.schema).types, timezone)
        for name, head in sorted(draft.heads.items())
        if head.features
    }


def named(views: dict[str, View], names: Sequence[str]) -> list[View]:
    """Return the views with these names. A name is a table's or, if that is unambiguous, its model's."""
    found = {}
    for name in names:
        matches = [view for key, view in views.items() if name.lower() in (key, key.partition(".")[2])]
        if len(matches) > 1:
            raise UsageError(f"'{name}' could be {' or '.join(view.name for view in matches)}.")
        if not matches:
            hint = (
                suggest(name, [*views, *(key.partition(".")[2] for key in views)])
                or " A model is one once it is published with `meta: {features: ...}`."
            )
            raise UsageError(f"'{name}' is not a published feature view.{hint}")
        found[matches[0].name] = matches[0]
    if not found:
        raise UsageError("Name at least one feature view.")
    return list(found.values())


def output_names(views: Sequence[View], taken: Sequence[str] = ()) -> dict[tuple[str, str], str]:
    """Return the output name of each view and feature: the feature's own, or MODEL__NAME where two would clash."""
    pairs = [(view.name, feature) for view in views for feature in view.features]
    every = [name.lower() for name in (*taken, *(feature for _, feature in pairs))]
    return {
        (view, name): name if every.count(name.lower()) == 1 else f"{view.partition('.')[2]}__{name}"
        for view, name in pairs
    }
