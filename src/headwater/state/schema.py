"""The tables of the database. A `body` is a typed record as JSON."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Date,
    Float,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
    text,
)

# The latest of migrations/versions, which are numbered in order. A change to a table here needs a new one.
REVISION = "0009"

metadata = MetaData()

releases = Table(
    "releases",
    metadata,
    Column("number", Integer, primary_key=True, autoincrement=False),
    # Unique, so that a commit whose acknowledgement was lost cannot be made twice.
    Column("run_id", String(36), nullable=False, unique=True),
    Column("body", Text, nullable=False),
    Column("published", Float, nullable=False, index=True),  # seconds since 1970
    Column("expired", Boolean, nullable=False),  # its line stays in the log, but its state is gone
    Column("footprint", Text),  # its run's ReadWriteSet
)

tags = Table(
    "tags",
    metadata,
    Column("name", String(255), primary_key=True),
    Column("release", Integer, nullable=False),
)

# The commit queue: the requests that wait, and those of runs that had a conflict and will try again.
proposals = Table(
    "proposals",
    metadata,
    Column("run_id", String(36), primary_key=True),
    Column("ticket", Integer, nullable=False),  # its position in the queue
    Column("state", String(16), nullable=False),
    Column("body", Text, nullable=False),
)

# In these two, a row is part of every release from `since` up to, but not including, `until`.
table_heads = Table(
    "table_heads",
    metadata,
    Column("name", String(255), primary_key=True),
    Column("since", Integer, primary_key=True),
    Column("until", Integer, nullable=False, index=True),
    Column("body", Text, nullable=False),
    Index("table_heads_current", "name", "until"),
)
table_days = Table(
    "table_days",
    metadata,
    Column("name", String(255), primary_key=True),
    Column("day", Date, primary_key=True),
    Column("since", Integer, primary_key=True),
    Column("until", Integer, nullable=False),
    Column("code", String(24), nullable=False),
    Column("body", Text, nullable=False),
    Index("table_days_current", "name", "until", "day", "since"),
)
STILL_CURRENT = 2**31 - 1

# Schemas and code, by digest.
documents = Table(
    "documents",
    metadata,
    Column("digest", String(24), primary_key=True),
    Column("body", Text, nullable=False),
)

profiles = Table(
    "profiles",
    metadata,
    Column("digest", String(24), primary_key=True),
    Column("body", LargeBinary, nullable=False),  # compressed
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("body", Text, nullable=False),
)

runs = Table(
    "runs",
    metadata,
    Column("id", String(36), primary_key=True),
    Column("pipeline", String(255), nullable=False),
    Column("started", Float, nullable=False),  # seconds since 1970
    Column("finished", Boolean, nullable=False, index=True),
    Column("body", Text, nullable=False),
    Column("began_on", Integer, nullable=False),  # the release that was the latest then
    Index("runs_by_start", "pipeline", "started"),
)

# The build cache: what an unfinished run has built and checked so far.
staged = Table(
    "staged",
    metadata,
    Column("run_id", String(36), primary_key=True),
    Column("key", String(24), primary_key=True),
    Column("body", Text, nullable=False),
)

# What `preview` has built. Each belongs to an unfinished run, and is deleted when that is finished.
branches = Table(
    "branches",
    metadata,
    Column("name", String(255), primary_key=True),
    Column("run_id", String(36), nullable=False, unique=True),
    Column("body", Text, nullable=False),
    Column("contents", Text, nullable=False),  # its commit request and findings
)

# What each run made of each of its days, with the findings. The latest is the day's status.
outcomes = Table(
    "outcomes",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("run_id", String(36), nullable=False, index=True),
    Column("pipeline", String(255), nullable=False),
    Column("day", Date, nullable=False),
    Column("status", String(16), nullable=False),
    Column("body", Text, nullable=False),
    Index("outcomes_by_day", "pipeline", "day"),
    Index("outcomes_by_status", "status", "pipeline", "day"),
)

approvals = Table(
    "approvals",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("lapsed", Boolean, nullable=False, index=True),
    Column("body", Text, nullable=False),
)

erasures = Table(
    "erasures",
    metadata,
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("source", String(255), nullable=False),
    Column("body", Text, nullable=False),
    Column("marks", Text, nullable=False),  # salted hashes, by which the person's records are recognised
)

# Kept deliveries that have been searched for forgotten people. It only saves searching them again.
screenings = Table(
    "screenings",
    metadata,
    Column("sha256", String(64), primary_key=True),
    Column("source", String(255), primary_key=True),
    Column("terms", String(24), nullable=False),
    Column("redacted", Boolean, nullable=False),
)

# Sources that have been failing.
breakers = Table(
    "breakers",
    metadata,
    Column("source", String(255), primary_key=True),
    Column("body", Text, nullable=False),
)

# A cache of computed values, each under a digest of all that went into it.
known = Table(
    "known",
    metadata,
    Column("key", String(24), primary_key=True),
    Column("body", Text, nullable=False),
)


def _of_branches(table: str) -> Index:
    """Return an index of only those rows that belong to a branch."""
    condition = text("branch is not null")
    return Index(f"{table}_of_branches", "branch", sqlite_where=condition, postgresql_where=condition)


events = Table(
    "events",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("digest", String(24), nullable=False, unique=True),
    Column("run_id", String(36), nullable=False, index=True),
    Column("body", Text, nullable=False),
    Column("branch", String(36)),  # the run of the branch that alone sees it, until that is promoted
    _of_branches("events"),
)

# These index the events, and hold nothing that the events do not.
lineage_names = Table(
    "lineage_names",
    metadata,
    Column("dataset", Text, primary_key=True),
    Column("name", Text, primary_key=True, index=True),
)
lineage_aliases = Table(
    "lineage_aliases",
    metadata,
    Column("dataset", Text, primary_key=True),
    Column("alias", Text, primary_key=True),
)
lineage_edges = Table(
    "lineage_edges",
    metadata,
    Column("input", Text, primary_key=True),
    Column("output", Text, primary_key=True),
)
# How each version of a dataset was made.
lineage_builds = Table(
    "lineage_builds",
    metadata,
    Column("dataset", Text, primary_key=True),
    Column("version", Text, primary_key=True),
    Column("run_id", String(36), primary_key=True),
    Column("day", Date, nullable=False),
    Column("time", Float, nullable=False),
    Column("derivation", String(24), nullable=False),
    Column("branch", String(36)),
    _of_branches("lineage_builds"),
    sqlite_with_rowid=False,
)
BRANCHED = (events, lineage_builds)  # read these through `Database.sees`
# When each version came to be the one that readers see.
lineage_versions = Table(
    "lineage_versions",
    metadata,
    Column("dataset", Text, primary_key=True),
    Column("writer", Text, primary_key=True),
    Column("day", Date, primary_key=True),
    Column("run_id", String(36), primary_key=True),
    Column("version", Text, nullable=False),
    Column("time", Float, nullable=False),
    Column("release", Integer, nullable=False, index=True),  # 0 for other producers'
    Column("afresh", Boolean, nullable=False),  # it ends all that came before
    sqlite_with_rowid=False,
)

# The tags that each table's files gave it when the project was last read.
declared_tags = Table(
    "declared_tags",
    metadata,
    Column("name", String(255), primary_key=True),
    Column("body", Text, nullable=False),
)

# All that can be searched for. Each machine's index follows it by `change`, which only grows.
catalog_entries = Table(
    "catalog_entries",
    metadata,
    Column("key", Text, primary_key=True),
    Column("origin", Text, nullable=False, index=True),  # what supplies it, and may drop it
    Column("change", BigInteger, nullable=False, index=True),
    Column("body", Text),  # null once it is dropped
)

# How often each table was read on each day. No query's text is kept.
table_uses = Table(
    "table_uses",
    metadata,
    Column("name", String(255), primary_key=True),
    Column("day", Date, primary_key=True),
    Column("queries", Integer, nullable=False),
)

search_votes = Table(
    "search_votes",
    metadata,
    Column("key", Text, primary_key=True),
    Column("terms", String(24), primary_key=True),  # a digest, since people search for personal values too
    Column("voter", String(255), primary_key=True),
    Column("clicks", Integer, nullable=False),
    Column("thumb", Integer, nullable=False),
    Column("at", Float, nullable=False),  # seconds since 1970
)

training_sets = Table(
    "training_sets",
    metadata,
    Column("name", String(255), primary_key=True),
    Column("body", Text, nullable=False),
)

# Pushed rows that no run has asked for yet. Of one source, ids rise in the order of their commits.
pushes = Table(
    "pushes",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("source", String(255), nullable=False),
    Column("day", Date, nullable=False),
    Column("size", Integer, nullable=False),
    Column("lines", LargeBinary, nullable=False),  # as ingest/formats/pushed.py has them, compressed
    Index("pushes_by_day", "source", "day", "id"),
    sqlite_autoincrement=True,
)
push_backlogs = Table(
    "push_backlogs",
    metadata,
    Column("source", String(255), primary_key=True),
    Column("size", BigInteger, nullable=False),
)
# The answers to pushes that had an idempotency key.
push_receipts = Table(
    "push_receipts",
    metadata,
    Column("key", String(24), primary_key=True),
    Column("at", Float, nullable=False, index=True),  # seconds since 1970
    Column("body", Text, nullable=False),
)
# The deliveries that pushes have become. Each has a day's pushes after the one before, up to `last`.
push_segments = Table(
    "push_segments",
    metadata,
    Column("source", String(255), primary_key=True),
    Column("day", Date, primary_key=True),
    Column("last", BigInteger, primary_key=True, autoincrement=False),
    Column("sha256", String(64), nullable=False),
    Column("size", BigInteger, nullable=False),
)

# The last release that each follower, such as the online store, has caught up with.
followers = Table(
    "followers",
    metadata,
    Column("name", String(255), primary_key=True),
    Column("release", Integer, nullable=False),
)

# The work of dbt's hooks that waits for a run's release, or that failed after it.
pending_effects = Table(
    "pending_effects",
    metadata,
    Column("run_id", String(36), primary_key=True),
    Column("body", Text, nullable=False),
)

# What each monitor makes of each period, by the period's first day.
verdicts = Table(
    "verdicts",
    metadata,
    Column("monitor", String(255), primary_key=True),
    Column("day", Date, primary_key=True),
    Column("body", Text, nullable=False),
)
retraining_signals = Table(
    "retraining_signals",
    metadata,
    Column("monitor", String(255), primary_key=True),
    Column("day", Date, primary_key=True),
    Column("sender", Text, nullable=False),
)

# Iceberg's SQL catalog, as PyIceberg and the Java JDBC catalog lay it out.
iceberg_tables = Table(
    "iceberg_tables",
    metadata,
    Column("catalog_name", String(255), primary_key=True),
    Column("table_namespace", String(255), primary_key=True),
    Column("table_name", String(255), primary_key=True),
    Column("metadata_location", String(1000)),
    Column("previous_metadata_location", String(1000)),
    Column("iceberg_type", String(5)),
)
iceberg_namespace_properties = Table(
    "iceberg_namespace_properties",
    metadata,
    Column("catalog_name", String(255), primary_key=True),
    Column("namespace", String(255), primary_key=True),
    Column("property_key", String(255), primary_key=True),
    Column("property_value", String(1000), nullable=False),
)
