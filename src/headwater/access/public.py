"""Access for output that anyone can read."""

from collections.abc import Collection

from headwater.access.rights import Access
from headwater.project.policies import Person, Policies, Policy
from headwater.project.settings import Settings
from headwater.state.database import Database


class PublicAccess:
    """The strictest reading of the policies: every restriction holds, whichever role or hour it is for.

    Personal values are never shown.
    """

    def __init__(self, settings: Settings, database: Database, policies: Policies) -> None:
        strictest = Policies(policies=tuple(map(_for_everyone, policies.policies)))
        self._access = Access(settings, database, strictest, Person(""))

    def sees(self, table: str) -> bool:
        return self._access.sees(table)

    def shows_counts(self, table: str) -> bool:
        """Return whether figures about all of a table's rows may be shown."""
        return self._access.grant(table).is_whole

    def masks(self, table: str, columns: Collection[str]) -> bool:
        """Return whether the values of any of these columns must be left out."""
        return not self.shows_counts(table) or bool(self._access.masked(table, columns))

    def masks_any(self, table: str) -> bool:
        return not self.shows_counts(table) or self._access.masks_any(table)


def _for_everyone(policy: Policy) -> Policy:
    """Return a policy as it binds everyone. It unmasks nothing, and opens a table only if it does so for all."""
    changes: dict[str, object] = {"roles": None, "during": None, "unmask": None}
    if policy.roles or policy.during:
        # `metadata` could lift another role's `hidden`, so it is imposed as a filter on rows, which shows no more here.
        changes["access"] = "hidden" if policy.access == "hidden" else None
        is_restricted = policy.access == "metadata" or policy.rows not in (None, "all")
        changes["rows"] = "false" if is_restricted else None
    return policy.model_copy(update=changes)
