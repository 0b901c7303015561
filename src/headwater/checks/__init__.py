"""Gates: contracts and Great Expectations suites, judged on DuckDB."""
