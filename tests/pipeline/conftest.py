from headwater.testing import lake, run_job  # noqa: F401
