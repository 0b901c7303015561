import pytest


@pytest.fixture(params=["sqlite", "redis"])
def store(request, monkeypatch):
    """Runs a test on each online store. It is the Redis server, or None."""
    server = request.getfixturevalue("redis_server") if request.param == "redis" else None
    if server:
        monkeypatch.setenv("HEADWATER_ONLINE", server.url)
        server.client.flushall()
    return server
