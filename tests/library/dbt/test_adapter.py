"""The parts of dbt's adapter that Headwater overrides."""

from headwater._compat.dbt.adapters import CaseInsensitiveAdapter


def test_a_relation_is_found_whatever_its_case():
    class Listing(CaseInsensitiveAdapter):
        def __init__(self):
            self.config = None

        def list_relations(self, database, schema):
            return [self.Relation.create("lake", "marts", name) for name in ("sales", "refunds")]

    assert Listing().get_relation("lake", "Marts", "SALES").identifier == "sales"
