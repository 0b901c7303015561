"""Refuses requests that another site makes in a user's name."""

import hmac
from urllib.parse import urlsplit

from fastapi import HTTPException, Request

from headwater.web import airflow_server
from headwater.web.airflow_server import User


def token_for(user: User) -> str:
    return hmac.new(airflow_server.secret(), f"headwater form {user.get_id()}".encode(), "sha256").hexdigest()


def refuse_other_sites(request: Request) -> None:
    """A sibling subdomain or another port counts as another site, though its requests carry the cookie."""
    if site := request.headers.get("sec-fetch-site"):
        is_own = site == "same-origin"
    else:
        origin = request.headers.get("origin")
        is_own = origin is None or urlsplit(origin).netloc == request.headers.get("host")
    if not is_own:
        raise HTTPException(403, "That request came from another site.")


async def guard_forms(request: Request, user: User) -> None:
    if request.method != "GET":
        refuse_other_sites(request)
        given = str((await request.form()).get("token", ""))
        if not hmac.compare_digest(given.encode(), token_for(user).encode()):
            raise HTTPException(403, "That form was not made for this login. Load its page again.")
