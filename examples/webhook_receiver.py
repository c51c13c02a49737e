"""Prints each of Remit's events once:  REMIT_WEBHOOK_SECRET=... python webhook_receiver.py PORT"""

import json
import os
import sqlite3
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer

from standardwebhooks import Webhook, WebhookVerificationError

BODY_BYTES_MAX = 1 << 20

webhook = Webhook(os.environ["REMIT_WEBHOOK_SECRET"])
inbox = sqlite3.connect("inbox.db")
inbox.execute("CREATE TABLE IF NOT EXISTS events (id TEXT PRIMARY KEY, body TEXT)")


class Handler(BaseHTTPRequestHandler):
    timeout = 10

    def do_POST(self) -> None:
        self.send_response(self.receive())
        self.end_headers()

    def receive(self) -> HTTPStatus:
        try:
            length = int(self.headers.get("content-length", "0"))
            if not 0 <= length <= BODY_BYTES_MAX:
                return HTTPStatus.REQUEST_ENTITY_TOO_LARGE
            event = webhook.verify(self.rfile.read(length), dict(self.headers.items()))
        except (WebhookVerificationError, ValueError):
            return HTTPStatus.UNAUTHORIZED
        # Do your own work in this same transaction, and a repeat can never do it twice.
        with inbox:
            row = (self.headers["webhook-id"], json.dumps(event))
            is_new = inbox.execute("INSERT OR IGNORE INTO events VALUES (?, ?)", row).rowcount
        if is_new:
            print(event["type"], event["data"]["transaction_id"], flush=True)
        return HTTPStatus.NO_CONTENT


class Server(HTTPServer):
    request_queue_size = 128  # The relay sends many events at once.


if __name__ == "__main__":
    Server(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
