"""Where deliveries come from: folders, object stores, SFTP, databases, HTTP and pushes."""

from headwater.ingest.connectors.connector import Connector
from headwater.lake.store import Lake
from headwater.project.contracts import Source
from headwater.project.settings import Settings


def open_connector(settings: Settings, lake: Lake, source: Source) -> Connector:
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
