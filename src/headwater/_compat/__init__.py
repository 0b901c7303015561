"""Each use of another library's private API, in one module for each library, so that an upgrade breaks only here."""
