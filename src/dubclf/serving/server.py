"""`dubclf serve`: the routes, the shapes of their bodies, and the limits on a request."""

import asyncio
import json
import re
import socket
import threading
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI, HTTPException, Request
from fastapi_offline import FastAPIOffline
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dubclf import __version__
from dubclf.portable.answering import Prediction, withhold_doubtful
from dubclf.portable.text import Text
from dubclf.release.choice import title_of
from dubclf.serving.answer_log import AnswerLog
from dubclf.serving.classifier import Classifier
from dubclf.serving.explain import Explainer, Why
from dubclf.serving.live import LiveModel
from dubclf.serving.output import as_json
from dubclf.serving.predict import with_reasons
from dubclf.support.console import note
from dubclf.support.errors import UserError, shorten
from dubclf.support.language import tr

MAX_BODY_BYTES = 1024**2
MAX_TEXTS = 256
# Explaining a text takes a prediction for each of its words.
MAX_EXPLAINED_TEXTS = 16
MAX_TOP = 100
EXPECTED_BODY = 'Send JSON such as {"texts": ["Где мой заказ?"]}, with Content-Type: application/json.'


class Texts(BaseModel):
    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [{"texts": ["Где мой заказ?"]}]})

    texts: list[str | tuple[str, str]] = Field(description=f"At most {MAX_TEXTS} texts, or pairs for a model of pairs.")
    min_accuracy: float | None = Field(
        default=None, gt=0, le=1, strict=True, description="Give no label where it would be less accurate."
    )
    top: int | None = Field(default=None, ge=1, le=MAX_TOP, strict=True, description="List the likeliest classes.")
    explain: bool = Field(
        default=False, strict=True, description=f"Add the telling words, for at most {MAX_EXPLAINED_TEXTS} texts."
    )


class Likely(BaseModel):
    label: str
    probability: float


class Answer(BaseModel):
    label: str | list[str] | None
    confidence: float | None
    # These two only if they were asked for.
    top: list[Likely] = []
    why: dict[str, list[Any]] = {}


class Labelled(BaseModel):
    text: str | tuple[str, ...]
    labels: dict[str, Answer]


class Identity(BaseModel):
    model: str
    data_digest: str


class Predictions(Identity):
    predictions: list[Labelled]
    # Only if `min_accuracy` is out of reach for some column.
    warnings: list[str] = []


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
        if not isinstance(body, dict) or not isinstance(body.get("texts"), list) or body.keys() - Texts.model_fields:
            raise ValueError(
                "it should be an object with a list `texts`, and perhaps `min_accuracy`, `top` and `explain`"
            )
        limit = MAX_EXPLAINED_TEXTS if body.get("explain") is True else MAX_TEXTS
        if len(body["texts"]) > limit:
            raise HTTPException(413, f"Such a request may have {limit} texts, and this has {len(body['texts']):,}.")
        json.dumps(body, ensure_ascii=False).encode("utf-8")  # half a surrogate pair is no text
        return Texts.model_validate(body)
    except ValidationError as error:
        fault = error.errors()[0]
        key, *inside = fault["loc"]
        cause = f"texts.{inside[0]} should be a string, or a pair of them" if inside else f"{key}: {fault['msg']}"
    except (ValueError, RecursionError) as error:
        cause = shorten(str(error), 200)
    raise HTTPException(422, f"The body is malformed: {cause}. {EXPECTED_BODY}")


class _Explaining:
    """For one request at a time, and apart from the others' batches, so that those do not wait behind it."""

    def __init__(self, shows_rows: bool) -> None:
        self.shows_rows = shows_rows
        self.lock = threading.Lock()
        self.explainer: Explainer | None = None

    def __call__(self, classifier: Classifier, texts: list[Text]) -> list[dict[str, Why]]:
        with self.lock:
            if self.explainer is None or self.explainer.model is not classifier:
                self.explainer = Explainer(classifier, with_rows=self.shows_rows)
            explanations = self.explainer(texts)
        if self.shows_rows:
            return explanations
        return [{name: {"words": why["words"]} for name, why in by_column.items()} for by_column in explanations]


def _record(text: Text, predictions: dict[str, Prediction], body: Texts, classifier: Classifier) -> dict[str, Any]:
    record = as_json(text, predictions)
    for column in classifier.schema.columns if body.top else []:
        probabilities = predictions[column.name].probabilities
        shares = [] if probabilities is None else zip(column.classes, probabilities.tolist(), strict=True)
        likeliest = sorted(shares, key=lambda pair: -pair[1])[: body.top]
        record["labels"][column.name]["top"] = [
            {"label": name, "probability": round(share, 4)} for name, share in likeliest
        ]
    return record


def make_app(live: LiveModel, show_rows: bool = False, log: AnswerLog | None = None) -> FastAPI:
    """With `show_rows`, `explain` also gives similar training rows to whoever asks."""
    explain = _Explaining(show_rows)
    # This one serves the OpenAPI page's scripts itself, where FastAPI would send the browser to a CDN.
    app: FastAPI = FastAPIOffline(title="dubclf", version=__version__, redoc_url=None)
    app.add_middleware(BodyLimit)

    body_schema = {"required": True, "content": {"application/json": {"schema": Texts.model_json_schema()}}}
    refusals: dict[int | str, Any] = {413: {"description": "Too large"}, 422: {"description": "Malformed"}}

    @app.post(
        "/predict",
        response_model=Predictions,
        response_model_exclude_unset=True,
        responses=refusals,
        openapi_extra={"requestBody": body_schema},
    )
    async def predict(request: Request) -> dict[str, Any]:
        body = _parse(await request.body(), request.headers.get("content-type", ""))
        try:
            answered = await asyncio.wrap_future(live.submit(list(body.texts)))
        except UserError as error:
            raise HTTPException(422, str(error)) from error
        classifier = answered.classifier
        texts = list(map(classifier.as_text, body.texts))
        predictions = answered.predictions
        reply = _identity(classifier)
        if body.min_accuracy:
            warnings: list[str] = []
            thresholds = classifier.thresholds_for(body.min_accuracy, warnings.append)
            predictions = [withhold_doubtful(by_column, thresholds) for by_column in predictions]
            if warnings:
                reply["warnings"] = warnings
        if log:
            await asyncio.to_thread(log.append, list(map(as_json, texts, predictions)), _identity(classifier))
        if body.explain:
            predictions = with_reasons(predictions, await asyncio.to_thread(explain, classifier, texts))
        records = [
            _record(text, by_column, body, classifier) for text, by_column in zip(texts, predictions, strict=True)
        ]
        return reply | {"predictions": records}

    @app.get("/health", response_model=Health)
    async def health() -> dict[str, Any]:
        classifier = live.classifier
        return _identity(classifier) | {
            "status": "ok",
            "cv_score": classifier.saved.training["metrics"]["cv_score"],
            "classes": {column.name: column.classes for column in classifier.schema.columns},
        }

    return app


def serve(model: Path, host: str, port: int, show_rows: bool = False, log: Path | None = None) -> None:
    """Print the server's address, and answer requests until it is stopped."""
    live = LiveModel(model)
    answer_log = AnswerLog(log, model) if log else None
    is_ipv6 = ":" in host
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if is_ipv6 else socket.AF_INET)
    except OSError as error:
        raise UserError(
            tr("Cannot listen on {}:{} ({}). Choose another --port or --host.", host, port, error.strerror)
        ) from error
    # Inherited by each connection. Without it a small answer waits 40 ms for the client's acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    url_host = f"[{host}]" if is_ipv6 else host
    address = f"http://{url_host}:{listener.getsockname()[1]}"
    note(
        tr(
            "Serving {}. The API is described at {}/docs. Stop with Ctrl-C.",
            title_of(live.classifier.saved.training["name"]),
            address,
        )
    )
    print(address, flush=True)
    with live.running():
        uvicorn.Server(uvicorn.Config(make_app(live, show_rows, answer_log), log_level="warning")).run([listener])


def _identity(classifier: Classifier) -> dict[str, Any]:
    return {"model": classifier.saved.training["name"], "data_digest": classifier.saved.training["data"]["digest"]}
