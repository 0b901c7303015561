"""The metadata files hold what PyIceberg's own writers would put in them."""

import json
from datetime import date

import fastavro
import pytest
from pyiceberg import manifest
from pyiceberg.io.pyarrow import PyArrowFileIO
from pyiceberg.schema import Schema as IcebergSchema

from headwater.lake.iceberg.schemas import iceberg_schema
from headwater.lake.schemas import Field, Schema
from headwater.lake.store import Lake
from headwater.project.errors import DamagedFile
from tests.library.lake.test_iceberg import stock
from tests.library.workspace import Workspace


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    shop = Workspace(tmp_path_factory.mktemp("iceberg") / "shop")
    shop.source(late_days=0)
    shop.source("stock", load="merge", key=["id"], late_days=0)
    for n in (1, 2, 3):
        shop.deliver(n, (n, n))
        shop.deliver(n, (n, n), name="stock")
    shop.run(1, 2)
    shop.run(3)
    return shop


def without_docs(part):
    if isinstance(part, dict):
        return {key: without_docs(value) for key, value in part.items() if key != "doc"}
    return [without_docs(each) for each in part] if isinstance(part, list) else part


def contents(file):
    with file.open() as stream:
        reader = fastavro.reader(stream)
        header = {k: without_docs(json.loads(v)) if v[0] in "[{" else v for k, v in reader.metadata.items()}
        return header, list(reader)


@pytest.mark.parametrize("name", ["raw.orders", "raw.stock"])
def test_pyiceberg_writes_the_same_from_what_it_reads(published, name, tmp_path):
    table, copy = stock(published, name), PyArrowFileIO().new_output(str(tmp_path / "copy.avro"))
    snapshot, opened = table.current_snapshot(), table.io.new_input
    with opened(table.metadata_location).open() as stream:
        assert json.loads(stream.read()) == json.loads(table.metadata.model_dump_json())
    assert table.metadata.last_partition_id == table.spec().last_assigned_field_id
    assert (snapshot.snapshot_id, snapshot.parent_snapshot_id) == (2, 1)

    (listed,) = snapshot.manifests(table.io)
    with manifest.write_manifest(2, table.spec(), table.schema(), copy, 2, "null") as writer:
        for entry in listed.fetch_manifest_entry(table.io):
            writer.add_entry(entry)
    assert contents(opened(listed.manifest_path)) == contents(copy)

    described = writer.to_manifest_file()
    with manifest.write_manifest_list(2, copy, 2, 1, 2, "deflate") as writer:
        writer.add_manifests([described])
    header, (record,) = contents(copy)
    record |= {"manifest_path": listed.manifest_path, "manifest_length": len(opened(listed.manifest_path))}
    assert contents(opened(snapshot.manifest_list)) == (header, [record])


def test_only_a_releases_own_days_are_marked_as_added(published):
    table = stock(published, "raw.orders")
    (listed,) = table.current_snapshot().manifests(table.io)
    entries = [(e.status.name, e.sequence_number) for e in listed.fetch_manifest_entry(table.io)]
    assert entries == [("EXISTING", 1), ("EXISTING", 1), ("ADDED", 2)]


@pytest.mark.parametrize(
    ("duckdb", "iceberg"),
    [
        *(
            (name.upper(), name)
            for name in ("boolean", "float", "double", "date", "time", "timestamp", "uuid")
        ),
        ("SMALLINT", "int"),
        ("BIGINT", "long"),
        ("TIMESTAMP WITH TIME ZONE", "timestamptz"),
        ("BLOB", "binary"),
        ("DECIMAL(20,2)", "decimal(20, 2)"),
        ("MAP(VARCHAR, STRUCT(a INTEGER[]))", "map<string, struct<4: a: optional list<int>>>"),
    ],
)
def test_each_type(duckdb, iceberg):
    written = iceberg_schema(Schema((Field(1, "c", duckdb),)), 0)
    parsed = IcebergSchema.model_validate(written)
    assert str(parsed.fields[0].field_type) == iceberg
    assert json.loads(parsed.model_dump_json()) == written


def cut_after_its_header(content):
    return content[: content.index(content[-16:]) + 16]  # the sync marker ends the header and each block


@pytest.mark.parametrize(
    ("name", "harm"),
    [
        ("manifests.avro", cut_after_its_header),
        ("manifests.avro", lambda content: content.replace(b"added_rows_count", b"added_rows_coumt")),
        ("table.metadata.json", lambda content: content.replace(b'"long"', b'"lomg"')),
        ("table.metadata.json", lambda content: content.replace(b"table-uuid", b"table-uuie")),
    ],
)
def test_a_release_is_not_built_on_damaged_metadata(shop, name, harm):
    shop.source(late_days=0)
    for on in ("2024-01-01", "2024-03-01"):
        shop.write(f"landing/orders/{on}.csv", "id,amount\n1,5\n")
    shop.project.run("shop", "2024-01-01")
    storage = Lake(shop.project.settings).storage
    (path,) = (file.path for file in storage.files("tables") if file.path.endswith(name))
    with storage.workspace() as workspace:
        (workspace / name).write_bytes(harm(storage.fetch([path], workspace)[0].read_bytes()))
        storage.put(workspace / name, path)
    with pytest.raises(DamagedFile, match=name):
        shop.project.run("shop", "2024-03-01")
    assert shop.column("select _day from raw.orders") == [date(2024, 1, 1)]
