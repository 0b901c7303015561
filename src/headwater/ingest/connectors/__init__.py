"""Connectors fetch a source's files from where they are delivered: folders, object stores, SFTP, SQL, HTTP, pushes.

A connector only gets bytes into the lake. Parsing, typing and deciding which days to load happen elsewhere.

To add one:

1. Give `Contract`, in `project/contracts.py`, the setting that selects it. Its `is_listed` must say whether the
   files can be listed without being fetched, as a folder's can and an API's cannot.
   In that file, also add the setting to the check that one location is set, to `is_dated`, and to those that are left
   out of the table's code. Add it to `location_digest` in `ingest/erasing/source_matching.py`, by which erasures
   follow a renamed source.
2. Subclass `Connector` in a new module here, and implement `fetch(day)`. Store each file with `self._keep`, and
   resolve `${SECRETS}` with `self.secrets`. Rows that do not come as a file are written as JSON Lines.
3. Raise `Unavailable` for a fault that may pass, and `RequestRefused` for one that will not. Both are in
   `ingest/fetch_errors.py`. The caller retries, and removes secrets from the message.
4. Override `listing` if the files can be listed, `describe` and `origin` if the contract has no `path`, and `close`
   if there is a connection to release.
5. Return it from `open_connector`, before the test of `is_listed`, which takes any other unlisted source for HTTP.
   Import it there, so that other commands do not load its libraries.

`Api` in `http.py` is a short example. A file system that fsspec supports needs no new connector: `RemoteFiles`
opens any `path` that is a URL other than HTTP.
"""

from headwater.ingest.connectors.connector import Connector
from headwater.lake.store import Lake
from headwater.project.contracts import Source
from headwater.project.settings import Settings


def open_connector(settings: Settings, lake: Lake, source: Source) -> Connector:
    """Return the connector that a source's contract selects. The caller closes it."""
    contract = source.contract
    if contract.push:
        from headwater.ingest.connectors.pushed import Pushed

        return Pushed(settings, lake, source)
    if contract.sql:
        from headwater.ingest.connectors.database import DatabaseQuery

        return DatabaseQuery(settings, lake, source)
    if not contract.is_listed:
        from headwater.ingest.connectors.http import Api, Download

        return (Api if contract.http else Download)(settings, lake, source)
    if "://" in contract.pattern.text or contract.pattern.text.startswith("${conn."):
        from headwater.ingest.connectors.remote_files import RemoteFiles

        return RemoteFiles(settings, lake, source)
    from headwater.ingest.connectors.folder import Folder

    return Folder(settings, lake, source)
