"""Describes the rows that a window function reads by their first and last position.

Listing the rows themselves could take quadratic space.
"""

from sqlglot import exp

from headwater.extensions.provenance.sql.needs import text

_OF_THE_PARTITION = ("percent_rank", "cume_dist", "ntile", "fill")


def frame_of(window: exp.Window, select: exp.Select) -> tuple[str, str, str, str]:
    """Return the four expressions of a `WindowFrame`.

    The frame is stretched to include the row itself, so that the frame's rows alone give the same result.
    """
    partition, order, spec = _definition(window, select)
    keys = ", ".join(map(text, partition))
    sorting = f"{f'partition by {keys}' if keys else ''} {text(order) if order else ''}"
    position, size = f"row_number() over ({sorting})", f"count(*) over ({sorting} {_ALL})"
    call = window.this.find(exp.Func)
    name = call.name.lower() if isinstance(call, exp.Anonymous) else ""
    arguments = call.expressions if call else []
    first, last = "1", f"count(*) over ({sorting})"
    if (
        name in _OF_THE_PARTITION
        or window.this.find(exp.Order)
        or (name in ("lag", "lead") and window.find(exp.IgnoreNulls))
    ):
        last = size
    elif name in ("lag", "lead"):
        first = last = (
            f"{position} {'-' if name == 'lag' else '+'} ({text(arguments[1]) if arguments[1:] else 1})"
        )
    elif name == "row_number":
        last = position
    elif spec and name not in ("rank", "dense_rank", "rank_dense"):
        start, end = (
            " ".join(filter(None, (_bound(spec.args.get(k)), spec.args.get(f"{k}_side"))))
            for k in ("start", "end")
        )
        unit = f"count(*) over ({sorting} {spec.args['kind']} between"
        first = f"{size} - {unit} {start} and unbounded following) + 1"
        last = f"{unit} unbounded preceding and {end or 'current row'})"
    part = f"dense_rank() over (order by {keys})" if keys else "0"
    return part, position, f"least({first}, {position})", f"greatest({last}, {position})"


_ALL = "rows between unbounded preceding and unbounded following"


def _bound(value: exp.Expr | str | None) -> str:
    return text(value) if isinstance(value, exp.Expr) else value or ""


def _definition(
    window: exp.Window, select: exp.Select
) -> tuple[list[exp.Expr], exp.Order | None, exp.WindowSpec | None]:
    """Return a window's partition, order and frame, following any named windows that it builds on."""
    named = {found.name.lower(): found for found in select.args.get("windows") or ()}
    chain = [window]
    while base := named.pop(chain[-1].alias.lower(), None):
        chain.append(base)
    partition, order, spec = (
        next((link.args[key] for link in chain if link.args.get(key)), None)
        for key in ("partition_by", "order", "spec")
    )
    return partition or [], order, spec
