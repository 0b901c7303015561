"""Random column formulas, in SQL or PySpark, each with the ways to get it wrong and one to rewrite it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Formula:
    """Over columns a and b, a constant k and a threshold t on a."""

    # Gives the result's usual size from those of a, b and k. A flag has none, and feeds no other formula.
    size: object
    text: str
    rewritten: str


FORMULAS = (
    Formula(lambda a, b, k: a * k, "{a} * {k}", "{k} * {a}"),
    Formula(lambda a, b, k: a + b * k, "{a} + {b} * {k}", "{b} * {k} + {a}"),
    Formula(lambda a, b, k: a * b, "{a} * {b}", "{b} * {a}"),
    Formula(lambda a, b, k: a / (b + 1), "{a} / ({b} + 1)", "{a} / (1 + {b})"),
    Formula(lambda a, b, k: b, "{a} > {t} ? {b} * {k} : {b}", "{t} < {a} ? {b} * {k} : {b}"),
    Formula(lambda a, b, k: None, "{a} > {t} ? 1 : 0", "{t} < {a} ? 1 : 0"),
)


@dataclass(frozen=True)
class Derived:
    line: str
    size: float | None
    reads: list
    rewritten: str
    # The line as each kind of mistake would leave it.
    mistakes: dict


def derive(rng, formula, name, a, sizes, spark):
    """The column `name`, from `a` and perhaps another of the columns whose usual sizes are given."""
    others = [column for column, size in sizes.items() if size and column != a]
    b = rng.choice(others)
    k = rng.choice([0.4, 0.6, 1.2, 2.5]) * (sizes[a] / sizes[b] if "+ {b} *" in formula.text else 1)
    terms = {"a": a, "b": b, "k": k, "t": sizes[a]}

    def line(text=formula.text, **changes):
        return _line(text, name, terms | changes, spark)

    mistakes = {"wrong column": line(a=rng.choice(others))}
    if "{k}" in formula.text:
        mistakes["wrong constant"] = line(k=k * rng.choice([0.1, 1.6, 10, 100]))
    if "{t}" in formula.text:
        mistakes["CASE threshold"] = line(t=sizes[a] * rng.choice([0.1, 0.5, 2]))
    reads = [a, b] if "{b}" in formula.text else [a]
    return Derived(line(), formula.size(sizes[a], sizes[b], k), reads, line(formula.rewritten), mistakes)


def _line(text, name, terms, spark):
    column = 'F.col("{}")' if spark else "{}"
    text = text.format(
        **{key: column.format(v) if isinstance(v, str) else float(f"{v:.2g}") for key, v in terms.items()}
    )
    if "?" in text:
        choice = "F.when({}, {}).otherwise({})" if spark else "case when {} then {} else {} end"
        text = choice.format(*text.replace(" : ", " ? ").split(" ? "))
    return f'({text}).alias("{name}")' if spark else f"{text} as {name}"
