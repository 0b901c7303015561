"""GET /health, for load balancers. It needs no token, so it names nothing."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from headwater.serve.context import ServerContext
from headwater.serve.exchanges import answer

PATH = "/health"


def routes(context: ServerContext) -> list[Route]:
    async def health(request: Request) -> Response:
        """Report the server's state. One that has lost the lake still serves its store, so it answers 200."""
        online = context.online
        status = "ok" if not online.trouble else "degraded" if online.release else "down"
        return answer({"status": status, "release": online.release or None}, 503 if status == "down" else 200)

    return [Route(PATH, health)]
