"""Which features are personal, and so stay out of the online store unless their view asks for them."""

from collections.abc import Iterable
from dataclasses import replace

from headwater.extensions.features.timelines import View
from headwater.lineage.tags import Tags
from headwater.project.policies import has_tag
from headwater.project.tables import PII


def personal_features(view: View, tags: Tags) -> list[str]:
    return [name for name, own in tags.of_columns(view.name, view.features).items() if has_tag(own, PII)]


def withholding(view: View, personal: Iterable[str]) -> View:
    """Return the view with these features withheld, but for those that it lists in `serve_pii`."""
    asked = {name.lower() for name in view.spec.serve_pii}
    closed = {*view.withheld, *(name for name in personal if name.lower() not in asked)}
    return replace(view, withheld=tuple(name for name in view.features if name in closed))
