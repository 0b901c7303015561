"""Tools for writing a project: scaffolds for sources and jobs, `headwater check`, and contract import and export."""
