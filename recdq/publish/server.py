"""The HTTP server of `recdq serve`. It reads the store afresh for each request."""

import os
import socket
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from recdq.errors import InputError
from recdq.publish.export import scrape
from recdq.store.folder import datasets_in

TEXT = "text/plain; charset=utf-8"


class Server(ThreadingHTTPServer):
    def __init__(self, store: Path, host: str, port: int) -> None:
        self.store = store
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host, port), _Handler)
        except (OSError, OverflowError) as error:
            raise InputError(
                f"Cannot listen on {host} port {port} ({error}); choose another --host or --port."
            ) from None


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 30

    def do_GET(self) -> None:
        path, store = urlsplit(self.path).path, self.server.store
        if path not in ("/metrics", "/healthz"):
            self._reply(HTTPStatus.NOT_FOUND, b"recdq serves /metrics and /healthz.\n")
        elif not (store.is_dir() and os.access(store, os.R_OK | os.X_OK)):
            # An empty success would look like a healthy exporter with nothing to report.
            self._reply(HTTPStatus.SERVICE_UNAVAILABLE, b"The store cannot be read.\n")
        elif path == "/healthz":
            self._reply(HTTPStatus.OK, b"ok\n")
        else:
            self._reply(HTTPStatus.OK, scrape(datasets_in(store)), CONTENT_TYPE_PLAIN_0_0_4)

    def _reply(self, status: HTTPStatus, body: bytes, content_type: str = TEXT) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """A line for every scrape would bury the rest of the log."""
