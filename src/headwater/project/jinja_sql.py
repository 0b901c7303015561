"""Reduces SQL that is written in Jinja to what it says, without its comments and layout."""

import re
from dataclasses import dataclass
from itertools import accumulate

from jinja2 import Environment, TemplateSyntaxError

Tag = tuple[str, ...]  # the tokens between Jinja's brackets

_VALUE, _BLOCK = "\x00", "\x01"  # what stand for {{ }} and {% %}
_PIECES = re.compile(
    r"""(?P<quoted>\b[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|(?P<dollars>\$\w*\$).*?(?P=dollars))
    |(?P<comment>--[^\n\r]*|/\*.*?\*/)
    |(?P<unclosed>['"]|/\*|\$\w*\$)
    |\w+|.""",
    re.DOTALL | re.VERBOSE,
)
# Space that separates nothing: beside a bracket or a comma, and between an operator and a word, except in `1e -5`.
_IDLE_SPACE = re.compile(
    r"(?<=[(),]) | (?=[(),])|(?<=\w)(?<![\d.][eE]) (?=[-+*/=<>|])|(?<=[-+*/=<>|]) (?=\w)"
)


@dataclass(frozen=True)
class Template:
    """A Jinja template without Jinja's comments: its text, with a mark for each tag, and those tags."""

    text: str
    tags: tuple[Tag, ...]

    @classmethod
    def of(cls, source: str) -> "Template | None":
        """Return the template in `source`, or None if it cannot be read."""
        text, tags, is_in_tag = "", list[list[str]](), False
        try:
            for _, kind, value in Environment().lex(source):
                if kind in ("variable_begin", "block_begin"):
                    text, is_in_tag = text + (_BLOCK if kind == "block_begin" else _VALUE), True
                    tags.append([])
                elif kind in ("variable_end", "block_end"):
                    is_in_tag = False
                elif kind == "data":
                    text += value
                elif is_in_tag and kind != "whitespace":
                    tags[-1].append(value)
        except TemplateSyntaxError:
            return None
        return cls(text, tuple(map(tuple, tags))) if _marks(text) == len(tags) else None

    def as_sql(self) -> "Sql | None":
        """Return it without SQL's comments and layout, or None if Jinja could make data of those."""
        if any(map(_makes_text, self.tags)):
            return None
        parts, inside, seen = [""], set[int](), 0  # code and quoted text, in turn
        for piece in _PIECES.finditer(self.text):
            text, kind, marks = piece[0], piece.lastgroup, _marks(piece[0])
            if kind == "unclosed" or (kind and _BLOCK in text) or (kind == "comment" and "/*" in text[2:]):
                return None
            if kind == "comment" and not marks:
                parts[-1] += " "
            elif kind:
                # A tag in a comment is still rendered, and may give more than one line.
                parts += [text + ("\n" if kind == "comment" else ""), ""]
                inside.update(range(seen, seen + marks))
            else:
                parts[-1] += text
            seen += marks
        parts[::2] = (_IDLE_SPACE.sub("", re.sub(r"[ \t\r\n]+", " ", code)) for code in parts[::2])
        parts[0] = parts[0].lstrip(" ")
        parts[-1] = parts[-1].rstrip(" ")
        return Sql(tuple(parts), frozenset(inside))


@dataclass(frozen=True)
class Sql:
    """A template's text as SQL, and the positions of those of its tags that are in a string or a comment."""

    parts: tuple[str, ...]
    quoted_tags: frozenset[int]


def called_by(tag: Tag) -> int | None:
    """Return the position of a macro's name, if the tag does nothing but call that macro."""
    at = 2 if tag[1:2] == (".",) else 0
    depths = list(accumulate((token == "(") - (token == ")") for token in tag[at + 1 :]))
    return at if len(depths) > 1 and all(depths[:-1]) and not depths[-1] else None


def _marks(text: str) -> int:
    return text.count(_VALUE) + text.count(_BLOCK)


def _makes_text(tag: Tag) -> bool:
    """Return whether a tag takes its block as a value, or has a string that could open a quote or a comment."""
    if tag[:1] in (("filter",), ("call",), ("endset",)):
        return True
    strings = (token[1:-1] for token in tag if token[0] in "'\"")
    return any(
        text.count("'") % 2 or text.count('"') % 2 or re.search(r"--|/\*|\$\w*\$", text) for text in strings
    )
