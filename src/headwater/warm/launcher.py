"""Becomes the Python of whichever run has leased a server, with that run's variables.

A kept Apache Spark runs this in place of `python`. Its arguments are the server's address, and then Python's own.
"""

import os
import sys
from pathlib import Path

from headwater.warm import channel

# A worker must not take itself for a client of Spark Connect, or be given the server's token.
_WITHHELD = ("SPARK_CONNECT_MODE_ENABLED", "SPARK_CONNECT_AUTHENTICATE_TOKEN")


def main(address: Path, arguments: list[str]) -> None:
    with channel.connect(address, 60) as connection:
        channel.send(connection, "python")
        (python, environment), _ = channel.receive(connection)
    merged = environment | dict(os.environ) | {"PYSPARK_PYTHON": python}
    os.execvpe(python, [python, *arguments], {name: merged[name] for name in merged.keys() - _WITHHELD})


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
