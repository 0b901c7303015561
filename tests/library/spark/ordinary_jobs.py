"""Twenty ETL jobs as people write them, without regard to what Sail can run.

orders: order_id bigint, customer_id bigint, store text, status text, quantity integer, price decimal(12,2),
    discount double, ordered_at timestamp, updated_at timestamp, ship_date text, amount_text text, tags list of text
customers: customer_id bigint, name text, email text, country text, phone text, born date, is_active boolean
"""

from pyspark.sql import Window
from pyspark.sql import functions as F


def tidy_customers(orders, customers):
    return (
        customers.withColumn("name", F.trim("name"))
        .withColumn("email", F.lower(F.trim("email")))
        .withColumn("country", F.upper("country"))
        .where(F.col("email").isNotNull() & F.col("email").contains("@"))
    )


def fill_the_gaps(orders, customers):
    return orders.dropna(subset=["order_id"]).fillna({"status": "unknown", "quantity": 0, "discount": 0.0})


def cast_the_text(orders, customers):
    return orders.select(
        "order_id",
        F.col("amount_text").cast("decimal(12,2)").alias("amount"),
        F.to_date("ship_date").alias("shipped_on"),
        F.col("customer_id").cast("string").alias("customer"),
    )


def line_totals(orders, customers):
    gross = F.col("price") * F.col("quantity")
    return orders.withColumn("gross", gross).withColumn("net", F.round(gross * (1 - F.col("discount")), 2))


def zero_the_cancelled(orders, customers):
    amount = F.when(F.col("status") == "cancelled", 0).otherwise(F.col("price"))
    size = F.when(F.col("quantity") >= 10, "bulk").when(F.col("quantity") > 1, "some").otherwise("one")
    return orders.select("order_id", amount.alias("amount"), size.alias("size"))


def with_customers(orders, customers):
    return orders.join(F.broadcast(customers), "customer_id", "left").select(
        "order_id", "name", "country", "price"
    )


def orphans(orders, customers):
    return orders.join(customers, orders.customer_id == customers.customer_id, "left_anti")


def aliased_join(orders, customers):
    o, c = orders.alias("o"), customers.alias("c")
    joined = o.join(c, F.col("o.customer_id") == F.col("c.customer_id")).where(F.col("c.is_active"))
    return joined.select("o.order_id", F.col("c.name").alias("customer"), "o.price")


def latest_version(orders, customers):
    newest_first = Window.partitionBy("order_id").orderBy(F.col("updated_at").desc())
    return orders.withColumn("n", F.row_number().over(newest_first)).filter("n = 1").drop("n")


def once_each(orders, customers):
    return orders.select("customer_id", "store").dropDuplicates()


def daily_revenue(orders, customers):
    return orders.groupBy(F.to_date("ordered_at").alias("day"), "store").agg(
        F.count("*").alias("orders"),
        F.countDistinct("customer_id").alias("customers"),
        F.sum(F.col("price") * F.col("quantity")).alias("revenue"),
        F.avg("price").alias("mean_price"),
    )


def customer_summary(orders, customers):
    return (
        orders.where(F.col("status").isin("paid", "shipped"))
        .groupBy("customer_id")
        .agg(F.min("ordered_at").alias("first_at"), F.max("ordered_at").alias("last_at"), F.sum("quantity"))
        .withColumnRenamed("sum(quantity)", "units")
        .withColumn("days_active", F.datediff("last_at", "first_at"))
    )


def running_total(orders, customers):
    so_far = Window.partitionBy("store").orderBy("ordered_at", "updated_at")
    return orders.select(
        "order_id",
        F.sum("price").over(so_far.rowsBetween(Window.unboundedPreceding, 0)).alias("so_far"),
        F.lag("price").over(so_far).alias("previous"),
    )


def top_stores(orders, customers):
    totals = orders.groupBy("store").agg(F.sum("price").alias("total"))
    return totals.withColumn("rank", F.dense_rank().over(Window.orderBy(F.desc("total")))).where("rank <= 3")


def share_of_store(orders, customers):
    total = F.sum("price").over(Window.partitionBy("store"))
    return orders.select("order_id", F.round(F.col("price") / total * 100, 1).alias("percent"))


def calendar_columns(orders, customers):
    return orders.selectExpr("order_id", "year(ordered_at) as year", "month(ordered_at) as month").join(
        orders.select(
            "order_id",
            F.date_format("ordered_at", "yyyy-MM").alias("period"),
            F.dayofweek("ordered_at").alias("weekday"),
            F.hour("ordered_at").alias("hour"),
        ),
        "order_id",
    )


def contact_keys(orders, customers):
    return customers.select(
        F.sha2(F.concat_ws("|", "customer_id", F.lower("email")), 256).alias("key"),
        F.regexp_replace("phone", "[^0-9]", "").alias("phone"),
        F.split("email", "@").getItem(1).alias("domain"),
        F.coalesce("country", F.lit("??")).alias("country"),
    )


def one_row_a_tag(orders, customers):
    return orders.select("order_id", F.explode("tags").alias("tag")).distinct()


def all_events(orders, customers):
    placed = orders.select("order_id", F.col("ordered_at").alias("at"), F.lit("placed").alias("event"))
    changed = orders.select(
        "order_id", F.lit("changed").alias("event"), F.col("updated_at").alias("at"), "status"
    )
    return placed.unionByName(changed, allowMissingColumns=True)


def status_by_store(orders, customers):
    return orders.groupBy("store").pivot("status", ["paid", "cancelled"]).agg(F.sum("quantity"))
