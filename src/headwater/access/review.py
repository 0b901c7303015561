"""Checks access.yml against the project, and lists what it lets one person see."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial

import duckdb

from headwater.access.conditions import condition
from headwater.access.rights import Access
from headwater.execute.context import RunContext
from headwater.lake import duck
from headwater.lake.drafts import Draft, Published
from headwater.lake.query import open_query
from headwater.lake.store import Lake
from headwater.lineage.tags import Tags
from headwater.project.documents import place_in
from headwater.project.errors import HeadwaterError, ProjectError, suggest
from headwater.project.graph import Graph
from headwater.project.policies import (
    ACCESS_FILE,
    Level,
    Person,
    Policies,
    Policy,
    has_tag,
    load_policies,
    matches,
    policy_file,
)
from headwater.project.settings import Settings
from headwater.project.tables import PII, QUARANTINE

_AIRFLOWS_ROLES = ("admin", "op", "user", "viewer", "public")


@dataclass(frozen=True)
class Seen:
    """What one person may see of one table."""

    table: str
    access: Level
    masked: tuple[str, ...]
    rows: str | None
    policies: tuple[str, ...]  # those that apply, in order


def seen_by(
    settings: Settings, lake: Lake, user: str, roles: Sequence[str], pattern: str, at: datetime | None
) -> list[Seen]:
    """Return what a person may see of each published table that matches the pattern."""
    policies, found = load_policies(settings.root), []
    access = Access(settings, lake.database, policies, Person(user, tuple(roles)), at=at)
    for name, head in sorted(Published(lake).heads.items()):
        if matches(pattern, name):
            grant, columns = access.grant(name), lake.schema(head.schema).names
            masked = access.masked(name, columns) if grant.level == "data" else ()
            labels = tuple(_label(policies, policy) for policy in grant.policies)
            found.append(
                Seen(name, grant.level, tuple(c for c in columns if c in masked), grant.rows, labels)
            )
    return found


def check_policies(context: RunContext) -> None:
    """Raise ProjectError for names in access.yml that match nothing, and for row filters that do not run.

    A misspelt name would leave open what it was meant to close.
    """
    root, tags = context.settings.root, Tags(context.settings, context.lake.database)
    if (path := policy_file(root)) is None:
        return
    policies = load_policies(root)
    found = [
        f"{place_in(root, path, ('policies', at, setting))}: {_label(policies, policies.policies[at])}: {mistake}"
        for at, setting, mistake in _mistakes(policies, context.definitions.graph, context.lake, tags)
    ]
    if found:
        raise ProjectError("\n".join(found))


def _mistakes(policies: Policies, graph: Graph, lake: Lake, tags: Tags) -> Iterator[tuple[int, str, str]]:
    """Yield each mistake as the index of its policy, the setting that it is in, and a message."""
    draft = Draft(Published(lake))
    columns = {name: list(table.notes) for name, table in graph.tables.items()}
    for name, head in draft.heads.items():
        columns[name] = [*columns.get(name, ()), *lake.schema(head.schema).names]
    known = {PII, *(tag for table in graph.tables.values() for tag in table.tags)}
    known.update(tag for table in graph.tables.values() for note in table.notes.values() for tag in note.tags)
    layers = {QUARANTINE, *(name.partition(".")[0] for name in columns)}
    roles = {*_AIRFLOWS_ROLES, *map(str.casefold, policies.roles)}
    for at, policy in enumerate(policies.policies):
        selectors = [*(("mask", s) for s in policy.mask or ()), *(("unmask", s) for s in policy.unmask or ())]
        for role in (role for role in policy.roles or () if role.casefold() not in roles):
            if hint := suggest(role.casefold(), roles):
                yield (
                    at,
                    "roles",
                    f"no role '{role}' is known.{hint} If Airflow has it, add `{role}: []` to roles.",
                )
        for pattern in policy.datasets or ():
            # Datasets outside the lake, notebooks and the like have names of other forms.
            is_table = pattern.partition(".")[0] in layers - {QUARANTINE} or suggest(pattern, columns)
            if is_table and ":" not in pattern and not any(matches(pattern, name) for name in columns):
                yield at, "datasets", f"no table matches '{pattern}'.{suggest(pattern, columns)}"
        by_tag = ((setting, s[4:].strip()) for setting, s in selectors if s.startswith("tag:"))
        for setting, tag in (*(("tags", tag) for tag in policy.tags or ()), *by_tag):
            if not has_tag(known, tag) and (hint := suggest(tag, known)):
                yield at, setting, f"nothing is tagged '{tag}'.{hint}"
        covered = [name for name in columns if policy.covers(name, partial(tags.of_table, name))]
        own = {column for name in covered for column in columns[name]}
        for setting, selector in (pair for pair in selectors if not pair[1].startswith("tag:")):
            if all(name in draft.heads for name in covered) and not any(matches(selector, c) for c in own):
                hint = (
                    f" For a tag, write tag:{selector}."
                    if has_tag(known, selector)
                    else suggest(selector, own)
                )
                yield at, setting, f"none of its tables has a column '{selector}'.{hint}"
        if policy.rows and policy.rows != "all":
            yield from ((at, "rows", problem) for problem in _unfit(draft, policy.rows, covered))


def _unfit(draft: Draft, rows: str, tables: list[str]) -> Iterator[str]:
    """Yield a message if a row filter is not valid SQL, or one for each published table on which it fails."""
    try:
        sql = condition(rows, "")
    except ProjectError as error:
        yield str(error).removeprefix(f"{ACCESS_FILE}: ")
        return
    for name in (name for name in tables if name in draft.heads):
        query = f"describe from {duck.quote_table(name)} where {sql}"
        try:
            with open_query(draft, query) as connection:
                connection.execute(query)
        except (HeadwaterError, duckdb.Error) as error:
            yield f"rows: it does not fit {name}: {str(error).splitlines()[0]}"


def _label(policies: Policies, policy: Policy) -> str:
    return policy.name or f"policy {policies.policies.index(policy) + 1}"
