"""Tries the access policies for a given person."""

from collections.abc import Sequence
from datetime import datetime

from headwater.access.review import Seen, seen_by
from headwater.access.rights import Access
from headwater.api.session import Session
from headwater.project.policies import Person, load_policies


def tables_seen(
    session: Session, user: str, roles: Sequence[str], tables: str, at: datetime | None
) -> list[Seen]:
    policies = load_policies(session.settings.root)
    access = Access(session.settings, session.lake.database, policies, Person(user, tuple(roles)), at=at)
    return seen_by(access, policies, session.lake, tables)
