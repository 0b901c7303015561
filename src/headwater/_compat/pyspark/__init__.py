"""PySpark's private API: the plans and requests of Spark Connect's client, and its sessions."""
