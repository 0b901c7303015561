"""The access of whoever runs Headwater themselves. They can read the lake's files, so no policy binds them."""

from headwater.access.rights import Access
from headwater.project.policies import Person, Policies, Policy, shows_pii
from headwater.project.settings import Settings
from headwater.project.tables import PII
from headwater.state.database import Database


def local_access(settings: Settings, database: Database) -> Access:
    """Return full access, except that personal values are masked unless the environment asks for them.

    What a command shows without being asked may end up in a log.
    """
    policies = Policies(policies=(Policy(unmask=(f"tag:{PII}",)),) if shows_pii() else ())
    return Access(settings, database, policies, Person(""))
