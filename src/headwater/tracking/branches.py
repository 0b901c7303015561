"""Finds the `if`s and `while`s that an instruction of the calling code runs under, from its bytecode."""

import dis
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise, takewhile
from types import CodeType
from typing import NamedTuple

_ENDS = ("RETURN_VALUE", "RETURN_CONST", "RAISE_VARARGS", "RERAISE")
_LOADS_A_NAME = ("LOAD_FAST", "LOAD_NAME", "LOAD_GLOBAL", "LOAD_DEREF")


class Conditional(NamedTuple):
    """One condition, and the code that runs only if it comes out one way."""

    lines: frozenset[int]  # of the condition
    names: frozenset[str]  # the variables that it reads
    computed: frozenset[str]  # those of them that the same code assigns something other than a constant
    offsets: frozenset[int]  # of the instructions under it


@lru_cache(256)
def branches(code: CodeType, _identity: int) -> list[Conditional]:
    """Return the branches of a function or module, apart from guards that only raise or hand something back."""
    instructions = list(dis.get_instructions(code))
    places = {each.offset: place for place, each in enumerate(instructions)}
    computed = {
        name
        for before, each in pairwise(instructions)
        if each.opname.startswith("STORE_") and not is_constant(before)
        for name in _names(each)
    }
    found = []
    for place, jump in enumerate(instructions):
        if "JUMP" in jump.opname and "_IF_" in jump.opname:
            one, other = (_onward(instructions, places, at) for at in (place + 1, places[jump.argval]))
            sides = [[instructions[at] for at in sorted(own)] for own in (one - other, other - one)]
            if any(map(_is_a_guard, sides)):
                continue
            condition = list(takewhile(_is_of_an_expression, reversed(instructions[:place])))
            lines = {each.positions.lineno or 0 for each in condition if each.positions}
            names = {n for each in condition if each.opname.startswith(_LOADS_A_NAME) for n in _names(each)}
            offsets = frozenset(each.offset for side in sides for each in side)
            found.append(
                Conditional(frozenset(lines), frozenset(names), frozenset(names & computed), offsets)
            )
    return found


def is_constant(instruction: dis.Instruction) -> bool:
    return instruction.opname in ("LOAD_CONST", "LOAD_SMALL_INT")


def ends_a_statement(instruction: dis.Instruction) -> bool:
    return instruction.opname.startswith(("STORE_", "POP_TOP", "DELETE_"))


def _is_of_an_expression(instruction: dis.Instruction) -> bool:
    return not ends_a_statement(instruction) and "JUMP" not in instruction.opname


def _onward(instructions: Sequence[dis.Instruction], places: dict[int, int], start: int) -> set[int]:
    """Return the positions of the instructions that can run after `start`, without going round a loop again."""
    found, waiting = set[int](), [start]
    while waiting:
        if (place := waiting.pop()) not in found and place < len(instructions):
            found.add(place)
            each = instructions[place]
            if each.opcode in dis.hasjrel and each.argval > each.offset:
                waiting.append(places[each.argval])
            if each.opname not in _ENDS and not each.opname.startswith(("JUMP_FORWARD", "JUMP_BACKWARD")):
                waiting.append(place + 1)
    return found


def _is_a_guard(side: Sequence[dis.Instruction]) -> bool:
    """Whether the side of a branch only raises an error, or returns a variable as it is."""
    names = [each.opname for each in side]
    returns_at_once = len(names) == 2 and names[0].startswith(_LOADS_A_NAME) and names[1] == "RETURN_VALUE"
    return returns_at_once or names[-1:] == ["RAISE_VARARGS"]


def _names(instruction: dis.Instruction) -> Iterator[str]:
    given = instruction.argval if isinstance(instruction.argval, tuple) else (instruction.argval,)
    return (name for name in given if isinstance(name, str))
