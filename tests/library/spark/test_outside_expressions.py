"""Expressions that others wrote give Apache Spark's answer. What does not stay on Sail is run by Spark itself."""

import ast
import doctest
import inspect
from unittest.mock import patch

import pytest
from pyspark.sql import Row, Window, functions, types
from pyspark.sql.connect.dataframe import DataFrame

from tests.library.spark.engines import FAILED, UNLISTED, Engines

pytestmark = [pytest.mark.slow, pytest.mark.needs("java")]

NAMES = {"F": functions, "Window": Window, "W": Window, "T": types, "Row": Row}


def compared(engines, jobs):
    """Returns how many stayed on Sail."""
    stayed, different = 0, {}
    for name, job in jobs.items():
        if (found := engines.on_sail(job)) not in (FAILED, UNLISTED):
            stayed += 1
            if found != (right := engines.on_spark(job)):
                different[name] = (found, right)
    assert different == {}
    print(f"{stayed} of {len(jobs)} stayed on Sail")
    return stayed


def test_probing_expressions(outside_data):
    def job(line):
        line = line.removeprefix("!")
        if line.startswith("py:"):
            return lambda df: eval(line[3:], {**NAMES, "df": df, "spark": df.sparkSession})
        return lambda df: df.select("id", functions.expr(line).alias("value"))

    lines = (outside_data / "spark/expressions.txt").read_text().splitlines()
    jobs = {line: job(line) for line in lines if line.strip() and not line.startswith("#")}
    assert compared(Engines(outside_data / "spark/input.parquet"), jobs) > 50


class Shown(Exception):
    """Carries out the frame whose rows an example shows."""


def examples():
    """Each example that shows rows, as a job that returns them. The statements before it come with it."""

    def job(setup, last):
        def run(rows):
            def show(frame, *_, **__):
                raise Shown(frame)

            names = {**vars(functions), "spark": rows.sparkSession}
            for statement in setup:
                exec(statement, names)
            try:
                with patch.multiple(DataFrame, **dict.fromkeys(SHOWING, show)):
                    exec(last, names)
            except Shown as shown:
                return shown.args[0]

        return run

    for name, function in inspect.getmembers(functions, inspect.isfunction):
        setup = []
        for n, example in enumerate(doctest.DocTestParser().get_examples(function.__doc__ or "")):
            if example.options.get(doctest.SKIP) or example.exc_msg:
                break  # its answer depends on chance, the clock or the machine
            calls = {
                node.attr for node in ast.walk(ast.parse(example.source)) if isinstance(node, ast.Attribute)
            }
            if calls & set(SHOWING):
                yield f"{name} {n}", job(list(setup), example.source)
            elif not example.want:
                setup.append(example.source)


SHOWING = ("show", "collect", "first", "head", "take")


def test_the_examples_of_pyspark_sql_functions(outside_data):
    assert compared(Engines(outside_data / "spark/input.parquet"), dict(examples())) > 20
