"""Styles and scripts. They are routes, since a mounted folder would need no login."""

from fastapi import APIRouter, HTTPException, Response

from headwater.web.rendering import STATIC

router = APIRouter()
_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


@router.get("/static/{version}/{name}")
def static(name: str) -> Response:
    if not (path := STATIC.get(name)):
        raise HTTPException(404, "There is no such file.")
    lasting = {"Cache-Control": "private, max-age=31536000, immutable"}
    return Response(path.read_bytes(), media_type=_TYPES[path.suffix], headers=lasting)
