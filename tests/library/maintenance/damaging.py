"""Ways to harm the files of a lake, in a folder or in S3."""

import json
import re

import fsspec

TEN = [(n, 7001) for n in range(10)]


def paths(shop, pattern):
    """The lake's files that match, in order."""
    found = sorted(path for path in shop.lake_files() if re.search(pattern, path))
    assert found
    return found


def rewrite(shop, path, change):
    files, root = fsspec.url_to_fs(str(shop.project.settings.lake), use_listings_cache=False)
    content = change(files.cat_file(f"{root}/{path}"))
    if content is None:
        files.rm_file(f"{root}/{path}")
    else:
        files.pipe_file(f"{root}/{path}", content)


def lose(content):
    return None


def truncate(content):
    return content[: len(content) // 2]


def flip(content):
    at = len(content) // 2
    return content[:at] + bytes([content[at] ^ 0x10]) + content[at + 1 :]


def other_amount(content):
    """Another value in a Parquet file that can still be read."""
    assert (7001).to_bytes(2, "little") in content
    return content.replace((7001).to_bytes(2, "little"), (7002).to_bytes(2, "little"), 1)


def harm(shop, pattern, change=lose):
    found = paths(shop, pattern)
    for path in found:
        rewrite(shop, path, change)
    return found


def without_checksums(shop):
    """Leave the records as they were before checksums were recorded."""
    for name, day, since, body in shop.in_catalog("select name, day, since, body from table_days"):
        part = json.loads(body)
        for file in part.get("files", ()):
            file.pop("crc32", None)
        shop.in_catalog(
            f"update table_days set body = '{json.dumps(part)}' "
            f"where name = '{name}' and day = '{day}' and since = {since}"
        )
