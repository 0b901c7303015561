"""Runs the named benchmarks, or all: python -m benchmarks [NAME ...]"""

import os
import platform
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

NAMES = (
    "pipeline",
    "models",
    "previews",
    "interfaces",
    "large_day",
    "gate",
    "ingest",
    "feeds",
    "learned",
    "drift",
    "cascades",
    "graph",
    "pages",
    "writers",
    "history",
    "query",
    "provenance",
    "tracker",
    "search",
    "relevance",
    "entries",
    "features",
    "training",
    "monitoring",
    "streaming",
)

if unknown := set(sys.argv[1:]) - set(NAMES):
    sys.exit(f"No benchmark {', '.join(unknown)}. There are: {', '.join(NAMES)}.")
print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
for name in sys.argv[1:] or NAMES:
    module = import_module(f"benchmarks.{name}")
    print(f"\n{module.__doc__.splitlines()[0]}")
    with TemporaryDirectory() as folder:
        module.main(Path(folder))
