"""The routes. Each answers with its verb's line of JSON."""

import asyncio
import contextlib
import functools
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException
from starlette.responses import HTMLResponse, Response

import recjax
from recjax import results
from recjax.errors import InputError
from recjax.io.posted import history_of
from recjax.server import fields, limits, metrics
from recjax.server.guard import Guard, json_response, refusal, unavailable
from recjax.server.watcher import InService, Watcher

_DAMAGED = "The folder's new model cannot be loaded, so the earlier one is serving. The server's log says why."


def create_app(watcher: Watcher, key: str | None) -> FastAPI:
    # One thread answers, as more would only share the interpreter. The report's slower views have their own.
    answers, views = ThreadPoolExecutor(1, "answers"), ThreadPoolExecutor(1, "views")

    @contextlib.asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        watcher.start()
        with answers, views:
            yield
        watcher.stop()

    async def respond(work: Callable[[InService], Response], thread: Executor) -> Response:
        deadline = time.monotonic() + limits.WAITING_SECONDS

        def in_turn() -> Response:
            if not watcher.ready.wait(deadline - time.monotonic()) or not (current := watcher.current):
                raise unavailable("The model is still loading.")
            if time.monotonic() > deadline:
                raise unavailable("The server is overloaded.")
            response = work(current)
            response.headers["Recjax-Model"] = current.version
            return response

        return await asyncio.get_running_loop().run_in_executor(thread, in_turn)

    async def answer(ask: Callable[[Any], Any]) -> Response:
        return await respond(lambda current: json_response(ask(current.model)), answers)

    # FastAPI's two pages of docs load their scripts from another site.
    app = FastAPI(
        title="recjax",
        version=recjax.__version__,
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        responses={"4XX": {"description": "A mistake.", "model": fields.Refusal}},
    )
    app.add_middleware(Guard, key=key)
    for kind in (HTTPException, InputError, RequestValidationError, Exception):
        app.add_exception_handler(kind, _refused)

    @app.get("/recommend", response_model=results.Recommendations)
    async def recommend(asked: Annotated[fields.Listing, Query()]) -> Response:
        """The best items that a user has not had, with reasons."""
        return await answer(lambda model: _listed(model, **vars(asked)))

    @app.post("/recommend", response_model=results.Recommendations)
    async def recommend_from_events(asked: fields.PostedListing) -> Response:
        """The same, with fresh events, candidates and items to exclude."""
        return await answer(lambda model: _listed(model, **vars(asked)))

    @app.get("/similar", response_model=results.Similar)
    async def similar(asked: Annotated[fields.Likeness, Query()]) -> Response:
        """The items that are most like one, and the aspects in which each is better or worse."""
        return await answer(lambda model: model.similar(**vars(asked)))

    @app.post("/similar", response_model=results.Similar)
    async def similar_among(asked: fields.PostedLikeness) -> Response:
        """The same, with candidates and items to exclude."""
        return await answer(lambda model: model.similar(**vars(asked)))

    @app.get("/explain", response_model=results.Explanation)
    async def explain(asked: Annotated[fields.Pair, Query()]) -> Response:
        """An item's predicted rating for a user, with what its reviewers say."""
        return await answer(lambda model: model.explain(asked.user, asked.item))

    @app.get("/describe", response_model=results.Description)
    async def describe(asked: Annotated[fields.Item, Query()]) -> Response:
        """What an item is good and bad at."""
        return await answer(lambda model: model.describe(asked.item))

    @app.post("/predict", response_model=list[results.Prediction])
    async def predict(asked: fields.Pairs) -> Response:
        """The rating of each pair."""
        return await answer(lambda model: model.predict([(pair.user, pair.item) for pair in asked.pairs]))

    @app.get("/health")
    async def health() -> Response:
        """503 until the model is warm. `status` is "degraded" while the folder holds a model that cannot be loaded."""
        if not watcher.ready.is_set() or not (current := watcher.current):
            return json_response({"status": "starting", "model": None, "since": None, "problem": None}, 503)
        status, problem = ("degraded", _DAMAGED) if watcher.problem else ("ready", None)
        return json_response({"status": status, "model": current.version, "since": current.since, "problem": problem})

    @app.get("/metrics", response_class=Response)
    async def counts() -> Response:
        """Counts and times of all workers' requests, for Prometheus."""
        return Response(metrics.exposition(), media_type=CONTENT_TYPE_LATEST)

    @app.get("/", response_class=HTMLResponse)
    async def page() -> Response:
        """The report, live."""
        return await respond(
            lambda current: HTMLResponse(
                current.report.page(), 200, {"Content-Security-Policy": current.report.policy()}
            ),
            views,
        )

    @app.get("/report/{name}", include_in_schema=False)
    async def view(name: str, request: Request) -> Response:
        parameters = dict(request.query_params)
        return await respond(lambda current: json_response(current.report.view(name, parameters)), views)

    app.openapi = functools.partial(_schema, app.openapi)  # type: ignore[method-assign]
    return app


def _schema(whole: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """FastAPI's schema, without the records' fields that only serve to show them."""
    schema = whole()
    for name, record in schema["components"]["schemas"].items():
        if hasattr(results, name):
            record["required"] = results.shown_fields(getattr(results, name))
            record["properties"] = {field: record["properties"][field] for field in record["required"]}
    return schema


def _listed(model: Any, user: str | None, history: Any = (), **options: Any) -> Any:
    events = history_of(list(map(vars, history)), model.reviews) if history else None
    return model.answer(recjax.Query(None if user is None else [user], events, **options))[0]


async def _refused(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        error = HTTPException(400, fields.message_of(error.errors()[0]))
    elif isinstance(error, InputError):
        error = HTTPException(400, str(error))
    elif not isinstance(error, HTTPException):
        error = HTTPException(500, "This is a fault of recjax. The server's log has the details.")
    elif error.status_code in (404, 405):
        error.detail = f"There is no such route for {request.method}. /openapi.json lists the routes."
    elif error.status_code == 400:
        error.detail = "The body cannot be read. Send JSON in UTF-8, nested no deeper than the request's fields."
    return refusal(error)
