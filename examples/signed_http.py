"""Serves Remit's signed calls over HTTP. The secret is in the variable REMIT_SERVICE_SECRET."""

import json
import os
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from standardwebhooks import Webhook, WebhookVerificationError

BODY_BYTES_MAX = 1 << 20

Answer = Callable[[dict[str, Any]], dict[str, str]]


def serve(port: int, answers: dict[str, Answer]) -> None:
    """Answers POST /NAME with the function of that name. An exception means "ask again"."""
    webhook = Webhook(os.environ["REMIT_SERVICE_SECRET"])

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_POST(self) -> None:
            status, reply = self.answer(self.path.removeprefix("/"))
            body = json.dumps(reply).encode()
            self.send_response(status)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def answer(self, name: str) -> tuple[HTTPStatus, dict[str, str]]:
            try:
                length = int(self.headers.get("content-length", "0"))
                if not 0 <= length <= BODY_BYTES_MAX:
                    return HTTPStatus.REQUEST_ENTITY_TOO_LARGE, {}
                asked = webhook.verify(self.rfile.read(length), dict(self.headers.items()))
            except (WebhookVerificationError, ValueError):
                return HTTPStatus.UNAUTHORIZED, {}
            # The path is not signed, but the id is, and it starts with what is asked for.
            if name not in answers or not self.headers["webhook-id"].startswith(f"{name}_"):
                return HTTPStatus.NOT_FOUND, {}
            return HTTPStatus.OK, answers[name](asked)

    class Server(ThreadingHTTPServer):
        request_queue_size = 128  # Each worker makes up to `concurrency` calls at once.

    Server(("127.0.0.1", port), Handler).serve_forever()
