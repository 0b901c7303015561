"""POST /sources/NAME, with JSON Lines."""

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from headwater.api.pushing import NotPushed
from headwater.ingest.pushing.accepting import MAX_BYTES, TooLarge
from headwater.serve.context import ServerContext
from headwater.serve.exchanges import answer, body_of
from headwater.state.pushes import BacklogFull, KeyReused

_SECONDS_TO_WAIT = "60"
_STATUSES = {NotPushed: 404, KeyReused: 409, TooLarge: 413, BacklogFull: 429}


def routes(context: ServerContext) -> list[Route]:
    async def push(request: Request) -> Response:
        if unknown := request.query_params.keys() - {"date"}:
            raise HTTPException(400, f"The only parameter is date, not {min(unknown)[:40]}.")
        body, key = await body_of(request, MAX_BYTES), request.headers.get("idempotency-key")
        try:
            receipt = await run_in_threadpool(
                context.project.push,
                request.path_params["name"],
                body,
                day=request.query_params.get("date"),
                key=key,
            )
        except (NotPushed, KeyReused, TooLarge, BacklogFull) as error:
            headers = {"retry-after": _SECONDS_TO_WAIT} if isinstance(error, BacklogFull) else None
            raise HTTPException(_STATUSES[type(error)], str(error), headers) from None
        context.online.nudge()
        document = {name: getattr(receipt, name) for name in ("accepted", "days", "rejected", "repeated")}
        return answer(document, 422 if receipt.rejected and not receipt.accepted else 200)

    return [Route("/sources/{name}", push, methods=["POST"])]
