import asyncio
import json
import re

from fastapi.testclient import TestClient

from tests.library.workspace import day

MARKUP = "<img src=x onerror=alert(1)>"
COLUMNS = {"id": "bigint", "amount": "bigint", "note": "text", "email": {"type": "text", "tags": ["pii"]}}
EMAIL = "ada@example.org"
ORDERS_MONITOR = {"task": "regression", "predictions": "raw.orders", "prediction": "id", "label": "amount"}
ORDERS_MONITOR |= {
    "features": ["note"],
    "labels": None,
    "reference": {"from": "2024-01-01", "to": "2024-01-01"},
}


def deliver_orders(shop, n, *amounts):
    rows = [(100 * n + at, amount, MARKUP, EMAIL) for at, amount in enumerate([10, 11, 12, 13, 14, *amounts])]
    shop.deliver(n, *rows, header=",".join(COLUMNS))


class Client:
    """A browser's cookie and headers, without the browser."""

    def __init__(self, app, user):
        self.http = TestClient(app, "http://testserver/headwater/", follow_redirects=False)
        if user:
            login = self.http.post("http://testserver/auth/token", json={"username": user, "password": user})
            self.bearer = login.json()["access_token"]
            self.http.cookies["_token"] = self.bearer

    def get(self, path):
        return self.http.get(path.removeprefix("/headwater/"), headers={"Accept": "text/html"})

    def html(self, path):
        response = self.get(path)
        assert response.status_code == 200, response.text
        return response.text

    def text(self, path):
        return words(self.html(path))

    def post(self, path, headers=None, **fields):
        own = {"Sec-Fetch-Site": "same-origin"} if headers is None else headers
        return self.http.post(path, data={"token": self.token} | fields, headers=own)

    @property
    def token(self):
        """A viewer is shown no form to take one from."""
        from airflow.api_fastapi.app import get_auth_manager

        from headwater.web.forgery import token_for

        return token_for(asyncio.run(get_auth_manager().get_user_from_token(self.bearer)))

    def decide(self, verb, n, pipeline="shop", **fields):
        """Fills in the form on a held day's page."""
        page = day_page(n, pipeline)
        hidden = dict(re.findall(r'type="hidden" name="(seen|token)" value="(\w+)"', self.html(page)))
        return self.post(f"{page}/{verb}", **{"reason": "checked"} | hidden | fields)


def day_page(n, pipeline="shop"):
    return f"pipelines/{pipeline}/days/{day(n)}"


def words(html):
    return " ".join(re.sub(r"(?s)<script.*?</script>|<[^>]*>", " ", re.sub(r"</?b>", "", html)).split())


def drawn(page):
    found = json.loads(re.search(r'<script type="application/json">(.*?)</script>', page)[1])
    return (
        {table["name"]: table for table in found["graph"]["tables"]},
        found["graph"]["links"],
        found["marks"],
    )
