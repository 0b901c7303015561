"""POST /features. Keys go in the body, since proxies log addresses."""

from typing import Any

from pydantic import Field, StrictBool, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from headwater.extensions.features.online.reader import OnlineReader, reader_of
from headwater.project.documents import Document, explain
from headwater.project.errors import UsageError
from headwater.serve.context import ServerContext
from headwater.serve.exchanges import answer, body_of
from headwater.state.training_sets import lookup

MAX_BYTES = 2**20
MAX_REQUESTS = 1000
_READERS = 256


class Question(Document, frozen=True):
    """The body of a request for feature values."""

    views: tuple[str, ...] = Field(min_length=1, max_length=100)
    requests: tuple[dict[str, Any], ...]
    at: str | None = None
    gated: StrictBool = False


def routes(context: ServerContext) -> list[Route]:
    readers: dict[tuple[str, ...], OnlineReader] = {}

    def reader(views: tuple[str, ...]) -> OnlineReader:
        if (found := readers.get(views)) is None:
            if len(readers) >= _READERS:
                readers.clear()
            found = readers[views] = reader_of(context.online, views, context.log)
        return found

    def drop_outdated() -> None:
        for views, each in readers.copy().items():
            if (made := each.training_set) and made != lookup(context.online.lake.database, made.name):
                readers.pop(views, None)

    context.online.chores["look for new training sets"] = drop_outdated

    def served(question: Question) -> Response:
        found = reader(question.views).get_many(question.requests, question.at, gated=question.gated)
        marks = {"provisional": found.provisional} if found.provisional else {}
        return answer({"release": found.release, "rows": found.rows, **marks})

    async def features(request: Request) -> Response:
        try:
            question = Question.model_validate_json(await body_of(request, MAX_BYTES))
        except ValidationError as error:
            raise UsageError(explain(Question, error.errors()[0])) from None
        if len(question.requests) > MAX_REQUESTS:
            raise HTTPException(413, f"Send up to {MAX_REQUESTS:,} requests at once.")
        return await run_in_threadpool(served, question)

    return [Route("/features", features, methods=["POST"])]
