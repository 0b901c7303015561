import pytest


@pytest.fixture
def on_postgres(postgres, monkeypatch):
    monkeypatch.setenv("HEADWATER_DATABASE", postgres.new_database())
    return postgres


@pytest.fixture
def on_s3(s3, monkeypatch):
    for name, value in {**s3.environment, "HEADWATER_LAKE": s3.new_lake()}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(s3, "fails", s3.fails)  # so that a test's own is taken away after it
    return s3
