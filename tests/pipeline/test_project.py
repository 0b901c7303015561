def test_check_finds_no_mistake(lake):
    """What `headwater check` does: it validates the contracts, suites, jobs, dbt models and DAGs."""
    assert [str(problem) for problem in lake.project.check().problems] == []
