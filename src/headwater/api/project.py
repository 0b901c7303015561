"""A project, with the command line's verbs as methods."""

from headwater.api.authoring import Authoring
from headwater.api.crawling import Crawling
from headwater.api.data_docs import Documenting
from headwater.api.debts import Debts
from headwater.api.debugging import Debugging
from headwater.api.deciding import Deciding
from headwater.api.erasure import Erasing
from headwater.api.events import Events
from headwater.api.monitoring import Monitoring
from headwater.api.provenance import ProvenanceVerbs
from headwater.api.reading import Reading
from headwater.api.running import Running
from headwater.api.searching import Searching
from headwater.api.serving import Serving
from headwater.api.training import Training
from headwater.api.upkeep import Upkeep


class Project(
    Running,
    Deciding,
    Authoring,
    Events,
    Reading,
    Upkeep,
    Erasing,
    Debugging,
    ProvenanceVerbs,
    Searching,
    Crawling,
    Debts,
    Documenting,
    Training,
    Serving,
    Monitoring,
):
    """Each verb imports what it alone needs, so that the quick ones stay quick."""
