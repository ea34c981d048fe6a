"""`dubclf serve`: the routes, the shapes of their bodies, and the limits on a request."""

import asyncio
import json
import re
import socket
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI, HTTPException, Request
from fastapi_offline import FastAPIOffline
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dubclf import __version__
from dubclf.serving.classifier import Classifier
from dubclf.serving.live import LiveModel
from dubclf.serving.output import as_json
from dubclf.support.console import note
from dubclf.support.errors import UserError, shorten

MAX_BODY_BYTES = 1024**2
MAX_TEXTS = 256
EXPECTED_BODY = 'Send JSON such as {"texts": ["Где мой заказ?"]}, with Content-Type: application/json.'


class Texts(BaseModel):
    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [{"texts": ["Где мой заказ?"]}]})

    texts: list[str | tuple[str, str]] = Field(description=f"At most {MAX_TEXTS} texts, or pairs for a model of pairs.")


class Answer(BaseModel):
    label: str | list[str] | None
    confidence: float | None


class Labelled(BaseModel):
    text: str | tuple[str, ...]
    labels: dict[str, Answer]


class Identity(BaseModel):
    model: str
    data_digest: str


class Predictions(Identity):
    predictions: list[Labelled]


class Health(Identity):
    status: str
    cv_score: float
    classes: dict[str, list[str]]


class BodyLimit:
    """Middleware that refuses a large body. It counts bytes as they come, since a chunked request states no length."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > MAX_BODY_BYTES:
                raise HTTPException(413, "The body is over the limit of 1 MB. Send fewer or shorter texts.")
            return message

        await self.app(scope, counted, send)


def _parse(content: bytes, content_type: str) -> Texts:
    """A request's texts, or a 413 or 422 that says what is wrong with it.

    The list is counted before its items are looked at, as each bad one would cost a report of its own.
    """
    media_type = content_type.partition(";")[0].strip().lower()
    try:
        if not re.fullmatch(r"(application/(.+\+)?json)?", media_type):
            raise ValueError("its Content-Type is not JSON's")
        body = json.loads(content)
        if not isinstance(body, dict) or list(body) != ["texts"] or not isinstance(body["texts"], list):
            raise ValueError("it should be an object whose only key is `texts`, with a list")
        if len(body["texts"]) > MAX_TEXTS:
            raise HTTPException(413, f"A request may have {MAX_TEXTS} texts, and this has {len(body['texts']):,}.")
        json.dumps(body, ensure_ascii=False).encode("utf-8")  # half a surrogate pair is no text
        return Texts.model_validate(body)
    except ValidationError as error:
        cause = f"texts.{error.errors()[0]['loc'][1]} should be a string, or a pair of them"
    except (ValueError, RecursionError) as error:
        cause = shorten(str(error), 200)
    raise HTTPException(422, f"The body is malformed: {cause}. {EXPECTED_BODY}")


def make_app(live: LiveModel) -> FastAPI:
    # This one serves the OpenAPI page's scripts itself, where FastAPI would send the browser to a CDN.
    app: FastAPI = FastAPIOffline(title="dubclf", version=__version__, redoc_url=None)
    app.add_middleware(BodyLimit)

    body_schema = {"required": True, "content": {"application/json": {"schema": Texts.model_json_schema()}}}
    refusals: dict[int | str, Any] = {413: {"description": "Too large"}, 422: {"description": "Malformed"}}

    @app.post("/predict", response_model=Predictions, responses=refusals, openapi_extra={"requestBody": body_schema})
    async def predict(request: Request) -> dict[str, Any]:
        body = _parse(await request.body(), request.headers.get("content-type", ""))
        try:
            answered = await asyncio.wrap_future(live.submit(list(body.texts)))
        except UserError as error:
            raise HTTPException(422, str(error)) from error
        records = [
            as_json(answered.classifier.as_text(text), predictions)
            for text, predictions in zip(body.texts, answered.predictions, strict=True)
        ]
        return _identity(answered.classifier) | {"predictions": records}

    @app.get("/health", response_model=Health)
    async def health() -> dict[str, Any]:
        classifier = live.classifier
        return _identity(classifier) | {
            "status": "ok",
            "cv_score": classifier.saved.training["metrics"]["cv_score"],
            "classes": {column.name: column.classes for column in classifier.schema.columns},
        }

    return app


def serve(model: Path, host: str, port: int) -> None:
    """Print the server's address, and answer requests until it is stopped."""
    live = LiveModel(model)
    is_ipv6 = ":" in host
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if is_ipv6 else socket.AF_INET)
    except OSError as error:
        raise UserError(
            f"Cannot listen on {host}:{port} ({error.strerror}). Choose another --port or --host."
        ) from error
    # Inherited by each connection. Without it a small answer waits 40 ms for the client's acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    url_host = f"[{host}]" if is_ipv6 else host
    address = f"http://{url_host}:{listener.getsockname()[1]}"
    note(f"Serving {live.classifier.saved.training['name']}. The API is described at {address}/docs. Stop with Ctrl-C.")
    print(address, flush=True)
    with live.running():
        uvicorn.Server(uvicorn.Config(make_app(live), log_level="warning")).run([listener])


def _identity(classifier: Classifier) -> dict[str, Any]:
    return {"model": classifier.saved.training["name"], "data_digest": classifier.saved.training["data"]["digest"]}
