"""Which files a path matches, in a folder, on an SFTP server and in an object store."""

import errno
import os

import pytest

from headwater.project.errors import ProjectError, TransientError
from tests.library.servers import SECRET, sftp_server
from tests.library.workspace import statuses

UNFINISHED = (
    ".a.csv",
    "b.csv.part",
    "c.csv.FILEPART",
    "_temporary/0/d.csv",
    ".staging/e.csv",
    "~$f.csv",
    "_SUCCESS",
)


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr("headwater.ingest.connectors.retrying.pause", lambda seconds: None)


@pytest.fixture(params=["folder", "file", "sftp"])
def landing(request, shop, tmp_path, monkeypatch):
    """The address of the project's landing folder, by each way of reaching it."""
    if request.param != "sftp":
        yield "landing" if request.param == "folder" else f"file://{shop.root}/landing"
        return

    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PASSWORD", SECRET)
    (tmp_path / ".ssh").mkdir()
    with sftp_server(shop.root) as (port, known_host):
        (tmp_path / ".ssh/known_hosts").write_bytes(known_host)
        yield f"sftp://shop:${{PASSWORD}}@127.0.0.1:{port}/landing"


def put(shop, path, number):
    return shop.write(path, f"id,amount\n{number},1\n")


def test_a_folder_that_cannot_be_listed_is_not_empty(shop, landing, monkeypatch):
    put(shop, "landing/east/2024-01-01-a.csv", 1)
    put(shop, "landing/west/2024-01-01-a.csv", 2)
    shop.source(path=landing + "/*/{date}-*.csv")
    scandir = os.scandir

    def guarded(path):
        if "west" in str(path):  # permissions would not stop root
            raise PermissionError(errno.EACCES, "Permission denied", str(path))
        return scandir(path)

    with monkeypatch.context() as patch, pytest.raises(ProjectError, match="west cannot be"):
        patch.setattr(os, "scandir", guarded)
        shop.run(1)
    assert statuses(shop.run(1, 2)) == "pw"
    assert shop.column("select id from raw.orders order by 1") == [1, 2]


def test_unfinished_uploads_match_only_a_pattern_that_names_them(shop, landing):
    for number, name in enumerate(("done.csv", "deep/er/done", *UNFINISHED)):
        put(shop, f"landing/2024-01-01/{name}", number)
    shop.source(path=landing + "/{date}/**")
    shop.source("parts", path=landing + "/{date}/*.part")
    assert statuses(shop.run(1, 2)) == "pw"
    assert shop.column("select id from raw.orders order by 1") == [0, 1]
    assert shop.column("select id from raw.parts") == [3]


def test_links_are_followed_and_a_broken_one_is_waited_for(shop, landing):
    put(shop, "store/one.csv", 1)
    put(shop, "store/folder/two.csv", 2)
    folder = put(shop, "landing/2024-01-01/three.csv", 3).parent
    links = {"one.csv": "../../store/one.csv", "more": "../../store/folder", "loop": "."}
    for name, target in (links | {"four.csv": "../../store/four.csv"}).items():
        (folder / name).symlink_to(target)
    shop.source(path=landing + "/{date}/**/*.csv")
    shop.source("named", path=landing + "/{date}/one.csv")
    assert statuses(shop.run(1)) == "w"
    put(shop, "store/four.csv", 4)
    assert statuses(shop.run(1)) == "p"
    assert shop.column("select id from raw.orders order by 1") == [1, 2, 3, 4]
    assert shop.column("select id from raw.named") == [1]


@pytest.mark.slow
def test_an_object_store_whose_listing_fails(shop, s3, monkeypatch):
    import s3fs

    s3.files.mkdir("regions")
    for number, name in enumerate(("east/a.csv", "west/a.csv", "west/.b.csv", "_temporary/c.csv")):
        s3.files.pipe(f"regions/2024-01-01/{name}", f"id,amount\n{number},1\n".encode())
    s3.files.call_s3("put_object", Bucket="regions", Key="2024-01-01/east/")
    monkeypatch.setenv("KEY", "s3cret")
    options = {"key": "${KEY}", "secret": "${KEY}", "endpoint_url": s3.endpoint}
    shop.source(path="s3://regions/{date}/*/*", options=options)
    call = s3fs.S3FileSystem._call_s3

    async def failing(self, method, *arguments, **named):
        if "west" in named.get("Prefix", ""):
            raise OSError(errno.EIO, "Slow down")
        return await call(self, method, *arguments, **named)

    with monkeypatch.context() as patch, pytest.raises(TransientError, match="west cannot be listed"):
        patch.setattr(s3fs.S3FileSystem, "_call_s3", failing)
        shop.run(1)
    assert statuses(shop.run(1, 2)) == "pw"
    assert shop.column("select id from raw.orders order by 1") == [0, 1]
