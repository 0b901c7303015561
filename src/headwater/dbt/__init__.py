"""Builds and tests a dbt project over the lake's tables, with stock dbt in this process.

`invocation` starts dbt and parses the project, and `manifest` reads the result into an `outline`, which a run plans
from. `builder` and `tester` then run one node at a time: a `plain` one from the SQL in the outline, and any other in a
`session` of dbt's. `released` runs what had to wait for the release. `checking` is what `headwater check` calls, and
`dev` is the plugin for plain dbt commands. The subpackages hold the details, one job each.
"""
