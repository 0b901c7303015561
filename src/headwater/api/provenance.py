"""The verb that follows rows."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headwater.api.policies import Policing
from headwater.lake.drafts import Draft, Published
from headwater.project.errors import UsageError
from headwater.state.history import LATEST, Version

if TYPE_CHECKING:
    from headwater.extensions.provenance.answers import Why

PAGE = 1000


class ProvenanceVerbs(Policing):
    def why(
        self,
        table: str,
        where: str,
        *,
        column: str | None = None,
        as_of: Version = LATEST,
        forward: bool = False,
        offset: int = 0,
        limit: int | None = PAGE,
    ) -> Why:
        """The delivered records behind the rows that `where` picks, or behind one `column` of them.

        With `forward`, what those rows fed, and where they were dropped. Of a source, `where` can then also use
        `_file` and `_record`. All records are counted, and `limit` of them are listed.
        """
        from headwater.access.errors import screening_errors
        from headwater.access.provenance import screen_why
        from headwater.extensions.provenance.questions import why, why_forward

        if offset < 0 or (limit is not None and limit < 0):
            raise UsageError("An offset and a limit cannot be negative.")
        if forward and column:
            raise UsageError("--forward follows whole records. For a column, use `lineage --down`.")
        draft = Draft(Published(self._lake, self._number(as_of)))
        access = self._own_access()
        with screening_errors(access, table.lower()):
            if forward:
                found = why_forward(draft, table.lower(), where, offset, limit)
            else:
                found = why(draft, table.lower(), where, column, offset, limit)
        return screen_why(access, found)
