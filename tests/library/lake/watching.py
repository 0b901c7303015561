from headwater.lake.store import Lake


def listed_files(monkeypatch):
    """A set that gains the path of each file whose name is given to DuckDB, which can read no other."""
    paths, listed = set(), Lake.listed

    def watched(lake, files):
        paths.update(file.path for file in files)
        return listed(lake, files)

    monkeypatch.setattr(Lake, "listed", watched)
    return paths
