"""The command line. A command parses its options, calls `Project`, and prints the result as text or JSON.

`group.py` lists the commands. This module imports none of them, so that a warm command starts at once.
"""

import sys

from headwater.warm import command

# These last for hours, so they gain nothing from a quick start, and should not hold libraries that they never use.
_LONG_LIVED = {"up", "serve"}


def main() -> None:
    command.run(
        "headwater.cli.group:main", cold=not _LONG_LIVED.isdisjoint(sys.argv), worth_warming="headwater.api"
    )
