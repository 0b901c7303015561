"""Writes and checks the Iceberg metadata through which other engines read the lake.

Each metadata file holds one snapshot, whose id is the release's number, and each manifest covers 32 days. So a
release rewrites only the manifests of the days that it touched, however long the history is.

Metadata is written as plain JSON and Avro, to version 2 of Iceberg's specification. `checking` reads it with PyIceberg.
"""

from headwater.lake.iceberg.files import files_behind
from headwater.lake.iceberg.writing import write_metadata

__all__ = ["files_behind", "write_metadata"]
