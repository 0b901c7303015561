"""Keeps control characters in users' text (file names, values, reasons) from steering the terminal.

Every command prints through streams that spell such characters out. Only the colours of `style` get through.
"""

import re
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO, cast

import click

# All but tab and newline, and the characters that reverse the direction of text.
CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

# An extra parameter that tells our own colour codes from any that arrive in data.
_SIGNATURE = f";{secrets.randbits(64)}"
_OWN_COLOUR_OR_CONTROL = re.compile(rf"(\x1b\[\d+){_SIGNATURE}m|{CONTROLS.pattern}")


class EscapingStream:
    """A text stream that spells out control characters. Bytes written to its `buffer` stay exact."""

    def __init__(self, raw: TextIO) -> None:
        self.raw = raw

    def write(self, text: str) -> int:
        self.raw.write(_OWN_COLOUR_OR_CONTROL.sub(lambda m: f"{m[1]}m" if m[1] else ascii(m[0])[1:-1], text))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.raw, name)


@contextmanager
def escaped_output() -> Iterator[None]:
    """Send standard output and standard error through an `EscapingStream`."""
    out, err = (cast(TextIO, EscapingStream(unescaped(stream))) for stream in (sys.stdout, sys.stderr))
    with redirect_stdout(out), redirect_stderr(err):
        yield


def unescaped(stream: TextIO) -> TextIO:
    """Return the stream behind an `EscapingStream`, for code that draws on the terminal itself."""
    return stream.raw if isinstance(stream, EscapingStream) else stream


def style(text: str, *, fg: str | None = None, bold: bool | None = None, dim: bool | None = None) -> str:
    """Colour text for the terminal. Use it in place of `click.style`, whose codes would be spelt out."""
    signed = click.style("{}", fg=fg, bold=bold, dim=dim).replace("m", f"{_SIGNATURE}m")
    return signed.format(text)


def printable(text: str) -> str:
    """Spell out every character that cannot be seen, such as a tab or a zero-width space."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
