"""Arrow's reading of plain JSON Lines gives just what the careful reader does."""

import json
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headwater.ingest import reader
from headwater.ingest.formats import json_records
from headwater.ingest.formats.plain_json import plain_schema, read_plain
from headwater.ingest.problems import BadFile
from headwater.project.contracts import Contract, Source
from headwater.project.tables import Stage, Table, TableKind

COLUMNS = {
    "i": "integer",
    "n": "bigint",
    "x": "double",
    "t": "text",
    "b": "boolean",
    "at": "timestamp",
    "d": "decimal(5,2)",
}
CONTRACT = Contract.model_validate({"path": "{date}", "columns": COLUMNS, "null_values": ["", "-999"]})
USUAL = {
    "i": ["1", "-999", "3000000000"],
    "n": ["0", "-0", "9223372036854775807"],
    "x": ["0.1", "1e-320", "-0.0", "5", "1.7976931348623157e15", "0.30000000000000004441", "-999.0"],
    "t": ['"a"', '""', '"é\\n\\u0000"', '"}"', '"\\"x\\":"', '"-999"'],
    "b": ["true", "false"],
    "at": ['"2024-01-01T00:00:00+02:00"', '"2024-01-01"', '"no"'],
    "d": ['"1.25"', '"1.255"'],
}
ODD = [
    "1.0",
    "1.5",
    '"7"',
    "NaN",
    "1e999",
    "9007199254740993",
    "9223372036854775808",
    "[]",
    "{}",
    "true",
    '"\\udc00"',
    "07",
]


@st.composite
def lines(draw):
    pairs = [
        f'"{name}": {draw(st.sampled_from([*own, "null"]))}'
        for name, own in USUAL.items()
        if draw(st.integers(0, 9))
    ]
    if not draw(st.integers(0, 7)):
        pairs.append(f'"{draw(st.sampled_from([*USUAL, "N", "other"]))}": {draw(st.sampled_from(ODD))}')
        pairs.pop(draw(st.integers(0, len(pairs) - 1)) if draw(st.booleans()) else 0)
    line = "{" + ", ".join(pairs) + "}"
    return draw(
        st.sampled_from(
            [line] * 30 + [line + line, line.replace(", ", ",\n"), line + "\r", "", "null", line[:-1]]
        )
    )


def read(path):
    source, unknown = Source(Table("raw.x", Stage.INGEST, TableKind.DAILY, "source", "", {}), CONTRACT), {}
    try:
        found = list(reader.FileReader(source, "UTC", path.parent).read(path, path.name, date.max, unknown))
    except BadFile as problem:
        return str(problem)
    return unknown, [
        [reason for _, reason in sorted(rows.refused[n].reasons, key=str)]
        if n in rows.refused
        else repr([values[n].as_py() for values in rows.columns.values()])
        for rows in found
        for n in range(rows.size)
    ]


@pytest.mark.slow
@settings(max_examples=300)
@given(st.lists(lines(), min_size=1, max_size=4), st.sampled_from([150, 2**20]))
def test_both_readers_agree(tmp_path_factory, given_lines, block):
    path = tmp_path_factory.getbasetemp() / "plain.jsonl"
    path.write_text("\n".join(given_lines) + "\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_records, "PLAIN_BYTES", block)
        quick = read(path)
        patch.setattr(reader, "plain_schema", lambda columns: None)
        assert quick == read(path)


def test_ordinary_lines_take_the_quick_way():
    content = json.dumps({"i": 1, "x": 2, "t": None, "at": "2024-01-01"}).encode() + b"\r\n"
    batch = read_plain(content * 2, plain_schema(CONTRACT.columns))
    assert (batch.header, batch.size) == (["i", "x", "t", "at"], 2)
