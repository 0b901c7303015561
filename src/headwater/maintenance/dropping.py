"""Takes tables that nothing builds any more out of the lake. Earlier releases keep them."""

from collections.abc import Sequence

from headwater.execute.context import RunContext
from headwater.lake.commits.requests import CommitRequest
from headwater.lake.drafts import Draft, Published
from headwater.maintenance.runs import commit_request, maintenance_run, publish
from headwater.project.errors import UsageError, not_published
from headwater.project.tables import quarantine_name
from headwater.state.partitions import Change
from headwater.state.releases import Release, ReleaseKind


def drop(context: RunContext, names: Sequence[str]) -> Release:
    """Drop tables, with their quarantines, as one release. Refuses one that is still built, or that a view reads."""
    graph = context.definitions.graph
    for table in graph.tables.values():
        if {table.name, quarantine_name(table.name)}.intersection(names):
            raise UsageError(f"{table.file} still builds {table.name}. Delete that file first.")

    with maintenance_run(context) as run:

        def make_request() -> CommitRequest:
            draft = Draft(Published(context.lake))
            for name in (name for name in names if not draft.has(name)):
                raise not_published(name, draft.heads)
            going = {*names, *filter(draft.has, map(quarantine_name, names))}
            for view in (head for head in draft.heads.values() if head.name not in going):
                for name in going.intersection(view.view_inputs):
                    raise UsageError(
                        f"The view {view.name} reads {name}. Drop both, or first publish it without."
                    )
            for name in sorted(going):
                draft.apply(Change(name, None))
            return commit_request(run, draft, ReleaseKind.DROP, context.parent)

        release = publish(context.lake, make_request)
    assert release is not None
    return release
