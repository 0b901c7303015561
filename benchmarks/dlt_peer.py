"""Loads a CSV to Parquet with dlt and prints the seconds taken: python dlt_peer.py CSV FOLDER duckdb|arrow

Both readers hand dlt Arrow batches, which it writes without normalising them row by row.
"""

import os
import sys
import time

os.environ |= {"RUNTIME__DLTHUB_TELEMETRY": "false", "DATA_WRITER__BUFFER_MAX_ITEMS": "200000"}

import dlt
import duckdb
import pyarrow.csv

file, folder, reader = sys.argv[1:]


def batches():
    if reader == "duckdb":
        yield from (
            duckdb.connect().execute("from read_csv(?, nullstr = 'NA')", [file]).to_arrow_reader(200_000)
        )
    else:
        nulls = pyarrow.csv.ConvertOptions(null_values=["NA"], strings_can_be_null=True)
        yield from pyarrow.csv.open_csv(
            file, pyarrow.csv.ReadOptions(block_size=2**24), convert_options=nulls
        )


start = time.perf_counter()
destination = dlt.destinations.filesystem(f"{folder}/out")
pipeline = dlt.pipeline("flights", pipelines_dir=f"{folder}/work", destination=destination)
pipeline.run(batches(), table_name="flights", loader_file_format="parquet")
print(time.perf_counter() - start)
assert duckdb.sql(f"select count(*) from '{folder}/out/*/flights/*.parquet'").fetchall() == [(15 * 336_776,)]
