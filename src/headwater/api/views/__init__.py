"""The data that Headwater's pages show. Each view reads only the records that it needs, and loads no engine."""
