"""Every use of Great Expectations' internals. Importing any module here loads Great Expectations."""
