"""The interfaces of builders and checkers."""

from headwater.execute import table_builder
from headwater.execute.builders.builder import Builder, BuildOutput
from headwater.execute.checkers.checker import Checker, Report, StagedStep
from headwater.state import codec
from headwater.state.findings import Check, Finding, Severity
from tests.library.workspace import errors, statuses


def test_every_builders_output_survives_serialising(shop, monkeypatch):
    outputs, build = {}, Builder.build

    def noting(builder, *arguments):
        outputs[builder.table.name] = build(builder, *arguments)
        return outputs[builder.table.name]

    monkeypatch.setattr(Builder, "build", noting)
    shop.source(quarantine_up_to="50%")
    shop.job("orders", "raw_orders", "return raw_orders")
    shop.model("marts.total", "select sum(amount) as amount from {{ source('clean', 'orders') }}")
    shop.deliver(1, (1, 1), (2, 2), (3, "x"))
    assert statuses(shop.run(1)) == "p"
    assert list(outputs) == ["raw.orders", "clean.orders", "marts.total"]
    for output in outputs.values():
        assert codec.load(BuildOutput, codec.dump(output)) == output
    (rejected,) = outputs["raw.orders"].rejected
    assert rejected.rows == 1
    assert rejected.files[0].path not in shop.lake_files()


class AtLeastTwoRows(Checker):
    when = StagedStep

    def check(self, subject):
        name = subject.table.name
        check = Check(name, None, "two_rows", Severity.ERROR)
        short = (each.day for each in subject.draft.partitions(name, subject.days) if each.rows < 2)
        return [Report((Finding(check, "it has one row", day),), (name, day)) for day in short]


def test_a_new_checker_holds_only_the_days_that_it_reports(shop, monkeypatch):
    usual = table_builder.checkers_of
    monkeypatch.setattr(
        table_builder, "checkers_of", lambda *arguments: [*usual(*arguments), AtLeastTwoRows()]
    )
    shop.source()
    shop.deliver(1, (1, 1), (2, 2))
    shop.deliver(2, (3, 3))
    shop.deliver(3, (4, 4), (5, 5))
    result = shop.run(1, 3)
    assert statuses(result) == "php"
    assert [error.check.name for error in errors(result)] == ["two_rows"]
