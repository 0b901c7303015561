"""Works out column lineage, and whether days are independent, from a query without running it.

The `sql_` modules trace SQL. The rest are the values, relations and operators that they share with the tracer
of Spark plans.
"""
