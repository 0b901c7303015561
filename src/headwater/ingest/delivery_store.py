"""Reads a source's kept deliveries back from the lake, and restores any that are lost or damaged."""

import shutil
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

from headwater.ingest import kept
from headwater.ingest.connectors import open_connector
from headwater.ingest.delivery_writer import DeliveryWriter
from headwater.ingest.fetch_errors import RequestRefused, StillArriving, Unavailable
from headwater.project.code import file_digest
from headwater.project.days import UNDATED
from headwater.project.errors import DamagedFile
from headwater.state.deliveries import Delivery


class DeliveryStore(DeliveryWriter):
    """One source's kept deliveries. To the writer that connectors use, it adds reading and restoring."""

    def fetch(self, file: Delivery, workspace: Path) -> Path:
        """Return the kept file on this machine, checked. A lost or damaged one is restored from where it landed."""
        with suppress(DamagedFile):
            return kept.checked(self._lake, file.sha256, workspace)
        if not self.restore(file):
            path = self._lake.delivery_path(file.sha256)
            raise DamagedFile(
                f"The kept copy of {file.file} is {'damaged' if self._lake.storage.exists(path) else 'lost'}, and "
                f"the same bytes are not where they landed. Put that file back, or restore the lake's {path} "
                f"from a backup. {DamagedFile.MEND}"
            )
        return kept.checked(self._lake, file.sha256, workspace)

    def vouch_for(self, files: Iterable[Delivery]) -> None:
        """Screen any of these kept files that has not been screened under the current contract and erasures.

        Call it before reading them: a new contract, or an interrupted erasure, may have left records to erase.
        """
        for file in files:
            if not self._is_screened(file.sha256, self._scopes.marks_of(self._source)):
                with self._lake.storage.workspace() as workspace:
                    self.fetch(file, workspace)  # restores it, if need be
                self.screen(file.file, file.sha256)

    def restore(self, file: Delivery) -> bool:
        """Store a file again, and return whether its bytes were still where they landed. No query is run again."""

        contract, landed = self._source.contract, self._settings.root / file.file
        self._lake.damaged.add(file.sha256)
        if landed.is_file():
            with self._lake.storage.workspace() as workspace:
                if file_digest(copy := shutil.copyfile(landed, workspace / "delivery")) == file.sha256:
                    self.put(copy, file.file, file.sha256)
        if file.sha256 in self._lake.damaged and contract.path and contract.is_listed:
            # It may be under another name, or on a server. The connector stores whatever the lake lacks.
            connector = open_connector(self._settings, self._lake, self._source)
            with closing(connector), suppress(RequestRefused, StillArriving, Unavailable):
                connector.fetch(file.day if contract.is_dated and file.day != UNDATED else None)
        return file.sha256 not in self._lake.damaged
