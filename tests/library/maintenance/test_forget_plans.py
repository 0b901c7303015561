"""What the plan of an erasure leaves to its user."""

from tests.library.maintenance.test_forget_contracts import PATH, PEOPLE, WHERE, deliver, remove_contract


def test_a_renamed_source_is_not_sent_to_forget_itself(shop):
    shop.source(columns=PEOPLE)
    deliver(shop, 1)
    shop.run(1)
    remove_contract(shop)
    for name in ("sales", "audit"):
        shop.source(name, PEOPLE, path=PATH)
    shop.run(1)
    (former,) = shop.project.forget("sales", WHERE, dry_run=True).former
    assert former.plan.shared_with == ("raw.audit",)
