"""The HTTP server of the review page. Only this computer can reach it, and only with the key in its address."""

import json
import secrets
import socketserver
import sys
import threading
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from dubclf.checking.web.review_state import ReviewState
from dubclf.checking.web.shapes import (
    BatchVerdict,
    Example,
    JudgeRequest,
    QueueChoice,
    QueuePosition,
    Request,
    ShownPosition,
    Start,
    Undo,
)
from dubclf.checking.web.words import page_words
from dubclf.support.errors import UserError, explain_os_error
from dubclf.support.language import language, speaking, tr

ADDRESS = "127.0.0.1"
MAX_BODY_BYTES = 1024**2
FILES = {
    "": ("page.html", "text/html"),
    "page.js": ("page.js", "text/javascript"),
    "page.css": ("page.css", "text/css"),
}
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class ReviewServer(socketserver.ThreadingTCPServer):
    """Not an `HTTPServer`, which would look this computer's name up on the network."""

    daemon_threads = True
    # On Windows this would let it take a port that another program is listening on.
    allow_reuse_address = sys.platform != "win32"

    def __init__(self, state: ReviewState, first_queue: int, next_command: str, port: int) -> None:
        try:
            super().__init__((ADDRESS, port), _Handler)
        except OSError as error:
            raise UserError(
                tr("Port {} cannot be used ({}). Choose another, or leave --port out.", port, error)
            ) from error
        self.state = state
        self.first_queue = first_queue
        self.next_command = next_command
        self.language = language.get()
        self.key = secrets.token_urlsafe(18)
        self.hosts = [f"{name}:{self.server_address[1]}" for name in (ADDRESS, "localhost")]
        # For each path under the key, what its body must be and what answers it.
        self.routes: dict[str, tuple[type[Request], Callable[[Any], BaseModel]]] = {
            "start": (Request, self._start),
            "show": (QueuePosition, state.show),
            "similar": (QueuePosition, state.similar),
            "check": (ShownPosition, state.check),
            "judge": (JudgeRequest, state.judge),
            "alarm": (QueueChoice, state.alarm),
            "batch": (BatchVerdict, state.judge_batch),
            "add": (Example, state.add),
            "undo": (Undo, state.undo),
            "finish": (Request, lambda request: request),
        }

    @property
    def url(self) -> str:
        return f"http://{self.hosts[0]}/{self.key}/"

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A tab that is closed in the middle of a request is no fault."""
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)

    def _start(self, _: Request) -> Start:
        return Start(
            language=self.language,
            words=page_words(),
            text_columns=self.state.queues.schema.text_columns,
            label_column_count=len(self.state.queues.schema.columns),
            next_command=self.next_command,
            view=self.state.show(QueuePosition(queue=self.first_queue, index=0)),
        )


class _Handler(BaseHTTPRequestHandler):
    server: ReviewServer
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        name = self._name_asked_for()
        if name is None:
            # Most often a tab of an earlier run, which had another key.
            with speaking(self.server.language):
                words = tr("This address is out of date. Open the one that `dubclf review --web` has printed.")
            self._send(HTTPStatus.FORBIDDEN, words.replace("`", "").encode("utf-8"), "text/plain")
        elif name in FILES:
            file, content_type = FILES[name]
            self._send(HTTPStatus.OK, Path(__file__).with_name(file).read_bytes(), content_type)
        else:
            self._refuse(HTTPStatus.NOT_FOUND)

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "0")
        if not length.isdecimal() or int(length) > MAX_BODY_BYTES:
            self._refuse(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
            return
        # Read even for a refusal: Windows resets a connection that is closed with a body unread.
        body = self.rfile.read(int(length))
        name = self._name_asked_for()
        if name is None:
            self._refuse(HTTPStatus.FORBIDDEN)
        elif name in self.server.routes:
            with speaking(self.server.language):
                self._answer(name, body)
        else:
            self._refuse(HTTPStatus.NOT_FOUND)

    def log_message(self, *_: object, **__: object) -> None:
        """Each line would show the key."""

    def _name_asked_for(self) -> str | None:
        """The path after the key. None if the key is wrong, or another site has sent the request."""
        hosts = self.server.hosts
        origins = [None, *(f"http://{host}" for host in hosts)]
        key, slash, name = self.path.removeprefix("/").partition("/")
        has_key = slash and secrets.compare_digest(key.encode("utf-8"), self.server.key.encode("utf-8"))
        is_own = self.headers.get("Host") in hosts and self.headers.get("Origin") in origins
        return name if has_key and is_own else None

    def _answer(self, name: str, body: bytes) -> None:
        shape, respond = self.server.routes[name]
        try:
            request = shape.model_validate_json(body)
        except ValidationError:
            self._refuse(HTTPStatus.BAD_REQUEST)
            return
        try:
            reply = respond(request)
        except UserError as error:
            self._refuse(HTTPStatus.CONFLICT, str(error))
        except OSError as error:
            self._refuse(HTTPStatus.INTERNAL_SERVER_ERROR, explain_os_error(error))
        else:
            self._send(HTTPStatus.OK, reply.model_dump_json().encode("utf-8"), "application/json")
            if name == "finish":
                threading.Thread(target=self.server.shutdown).start()

    def _refuse(self, status: HTTPStatus, reason: str | None = None) -> None:
        self._send(status, json.dumps({"error": reason or status.phrase}).encode("ascii"), "application/json")

    def _send(self, status: HTTPStatus, content: bytes, content_type: str) -> None:
        self.send_response(status)
        for name, value in HEADERS.items():
            self.send_header(name, value)
        self.send_header("Content-Type", f"{content_type}; charset=utf-8")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)
