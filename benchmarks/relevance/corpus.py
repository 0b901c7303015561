"""An invented company's catalog, with the clutter of a real one: layers, copies, gaps and skewed use.

The subjects are written out in warehouse.txt and consumers.txt. A seed decides the clutter around them.
"""

import random
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import yaml

from headwater.state.entries import Entry, EntryColumn, EntryKind

HERE = Path(__file__).parent
REGIONS = ("uk", "de", "fr", "us", "nordics")
COPIES = ("_v2", "_old", "_tmp", "_backup", "_test", "_2024")
SHORT = {
    "customer": "cust", "transaction": "txn", "amount": "amt", "quantity": "qty", "number": "no",
    "order": "ord", "date": "dt", "code": "cd", "name": "nm", "employee": "emp", "account": "acct",
    "product": "prod", "address": "addr", "count": "cnt", "currency": "ccy", "supplier": "vndr",
}  # fmt: skip
# Published this week, so hardly anyone has queried them yet.
NEW = {
    "marts.fct_instalment_plans", "marts.carbon_emissions", "marts.basket_affinity", "marts.dora_metrics",
    "marts.fct_competitor_prices", "marts.fct_chats", "marts.pay_gap", "marts.fct_customs_declarations",
}  # fmt: skip
TYPES = {"_at": "timestamp", "_on": "date", "_date": "date", "_amount": "decimal", "_count": "long"}


class Corpus(NamedTuple):
    entries: list[Entry]
    queries: dict[str, int]  # how often each table was read lately
    glossary: dict[str, list[str]]


def corpus(seed: int = 7, now: datetime | None = None) -> Corpus:
    company = _Company(random.Random(seed), now or datetime.now(UTC))
    for first, *rest in _lines("warehouse.txt"):
        if first.startswith("@"):
            company.enter(first[2:], *rest)
        elif first == "mart":
            company.mart(*rest)
        else:
            company.subject(first, *rest)
    for kind, name, owner, reads, description in _lines("consumers.txt"):
        company.entries.append(
            Entry(name, EntryKind(kind), description=description, owner=owner, reads=company.tables_of(reads))
        )
    return Corpus(company.entries, company.queries, yaml.safe_load((HERE / "glossary.yml").read_text()))


def _lines(file: str) -> Iterator[list[str]]:
    for line in (HERE / file).read_text().splitlines():
        if not line.startswith("#"):
            yield [part.strip() for part in line.split("|")]


def _fields(columns: str) -> tuple[EntryColumn, ...]:
    def field(name: str, personal: bool) -> EntryColumn:
        kind = next((kind for ending, kind in TYPES.items() if name.endswith(ending)), "string")
        return EntryColumn(name, kind, tags=("pii",) if personal else ())

    return tuple(field(word.rstrip("!"), word.endswith("!")) for word in columns.split())


def _shortened(field: EntryColumn) -> EntryColumn:
    return replace(field, name="_".join(SHORT.get(part, part) for part in field.name.split("_")))


class _Company:
    def __init__(self, chance: random.Random, now: datetime) -> None:
        self.chance, self.now = chance, now
        self.entries: list[Entry] = []
        self.queries: dict[str, int] = {}
        self.main: dict[str, str] = {}  # each subject's table for analysts

    def enter(self, domain: str, system: str, owner: str) -> None:
        self.domain, self.system, self.owner = domain, system, owner
        about = f"Loads {system} and builds the {domain} tables."
        self.entries.append(Entry(f"{domain}_daily", EntryKind.DAG, description=about, owner=owner))

    def tables_of(self, subjects: str) -> tuple[str, ...]:
        return tuple(self.main[subject] for subject in subjects.split())

    def subject(self, prefix: str, subject: str, short: str, description: str, columns: str) -> None:
        fields, words = _fields(columns), subject.replace("_", " ")
        delivered = (
            *map(_shortened, fields),
            EntryColumn("_loaded_at", "timestamp"),
            EntryColumn("src_sys_cd", "string"),
        )
        about = self._sometimes(0.4, f"{words.capitalize()} as exported from {self.system}.")
        raw = self._table(f"raw.{self.system}_{short}", about, delivered, (), use=2, role=EntryKind.SOURCE)
        about = self._sometimes(0.5, self.chance.choice([description, f"Cleaned and renamed {words}."]))
        staged = self._table(f"staging.stg_{self.system}__{subject}", about, fields, (raw.name,), use=6)
        main = self._table(f"marts.{prefix}_{subject}", description, fields, (staged.name,), use=40)
        self.main[subject] = main.name
        if self.chance.random() < 0.4:
            for region in self.chance.sample(REGIONS, self.chance.randint(2, 4)):
                self._table(f"{raw.name}_{region}", "", delivered, (), use=1, role=EntryKind.SOURCE)
        if self.chance.random() < 0.7:
            step = self.chance.choice(["deduped", "enriched", "joined", "pivoted"])
            self._table(f"intermediate.int_{subject}_{step}", "", fields, (staged.name,), use=2)
        if prefix == "dim" and self.chance.random() < 0.6:
            history = (*fields, *_fields("dbt_valid_from dbt_valid_to"))
            self._table(f"snapshots.{subject}_snapshot", "", history, (staged.name,), use=3)
        if prefix == "fct" and self.chance.random() < 0.5:
            period = self.chance.choice(["day", "week", "month"])
            about = self._sometimes(0.6, f"Counts of {words} per {period}.")
            counts = _fields(f"{period} country_code {subject}_count")
            self._table(f"marts.agg_{subject}_by_{period}", about, counts, (main.name,), use=15)
        self._clutter(main)

    def mart(self, name: str, reads: str, description: str, columns: str) -> None:
        main = self._table(f"marts.{name}", description, _fields(columns), self.tables_of(reads), use=50)
        self.main[name] = main.name
        self._clutter(main)

    def _clutter(self, main: Entry) -> None:
        """Copies often keep the description of what they were copied from, and some are still in use."""
        if main.name in NEW:
            return
        if self.chance.random() < 0.3:
            for region in self.chance.sample(REGIONS, self.chance.randint(3, 5)):
                about = self._sometimes(0.5, main.description)
                self._table(f"{main.name}_{region}", about, main.columns, (main.name,), use=8)
        for ending in self.chance.sample(COPIES, self.chance.choice([0, 1, 1, 2, 2, 3])):
            name = f"{self.chance.choice(['marts', 'marts', 'scratch'])}.{main.name.split('.')[1]}{ending}"
            about = self._sometimes(0.5, main.description)
            self._table(name, about, main.columns, main.reads, use=0.7, kept_up=0.25)

    def _sometimes(self, share: float, text: str) -> str:
        return text if self.chance.random() < share else ""

    def _table(
        self,
        name: str,
        description: str,
        columns: tuple[EntryColumn, ...],
        reads: tuple[str, ...],
        use: float,
        role: EntryKind = EntryKind.MODEL,
        kept_up: float = 0.93,
    ) -> Entry:
        chance, new = self.chance, name in NEW
        age = chance.uniform(1, 5) if new else chance.uniform(200, 1200)
        idle = chance.uniform(0, 0.9) if new or chance.random() < kept_up else chance.uniform(5, 190)
        updated = self.now - timedelta(days=idle)
        tags = {self.domain, *(tag for column in columns for tag in column.tags)}
        if use >= 40 and chance.random() < 0.3:
            tags.add("certified")
        entry = Entry(
            name,
            EntryKind.TABLE,
            also=(role,),
            description=description,
            owner=self.owner if use >= 40 else self._sometimes(kept_up * 0.8, self.owner),
            tags=tuple(sorted(tags)),
            columns=columns,
            pipeline=self.domain,
            reads=reads,
            in_lake=True,
            created=self.now - timedelta(days=age),
            updated=updated,
            fresh_until=updated + timedelta(days=2),
            passing=chance.random() > 0.06 if chance.random() < kept_up else None,
        )
        self.entries.append(entry)
        if queries := chance.randint(0, 2) if new else int(use * chance.lognormvariate(0, 1.4)):
            self.queries[name] = queries
        return entry
