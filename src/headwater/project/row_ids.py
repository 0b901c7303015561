"""The columns that link a row to its delivered records. Spark jobs import this, so it imports nothing."""

ROW_ID = "_row_id"
ROW_IDS = "_row_ids"  # replaces ROW_ID on a row that a job made from several records
ID_COLUMNS = (ROW_ID, ROW_IDS)
