"""Guards against cross-site request forgery."""

import hmac
from urllib.parse import urlsplit

from fastapi import HTTPException, Request

from headwater._compat.airflow import api_server
from headwater._compat.airflow.api_server import User


def token_for(user: User) -> str:
    """Return the token that each of this user's forms must carry."""
    return hmac.new(api_server.secret(), f"headwater form {user.get_id()}".encode(), "sha256").hexdigest()


def refuse_other_sites(request: Request) -> None:
    """Refuse a request from another site. A sibling subdomain or port counts as one, though it sends the cookie."""
    if site := request.headers.get("sec-fetch-site"):
        is_own = site == "same-origin"
    else:
        origin = request.headers.get("origin")
        is_own = origin is None or urlsplit(origin).netloc == request.headers.get("host")
    if not is_own:
        raise HTTPException(403, "That request came from another site.")


async def guard_forms(request: Request, user: User) -> None:
    """Require that any request but a GET comes from this site and carries the user's token."""
    if request.method != "GET":
        refuse_other_sites(request)
        given = str((await request.form()).get("token", ""))
        if not hmac.compare_digest(given.encode(), token_for(user).encode()):
            raise HTTPException(403, "That form was not made for this login. Load its page again.")
