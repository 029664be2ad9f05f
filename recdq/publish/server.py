"""The HTTP server of `recdq serve`. It reads the store afresh for each request."""

import os
import re
import socket
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import unquote, urlsplit

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from recdq.errors import InputError, RecdqError
from recdq.publish.export import scrape
from recdq.store.folder import datasets_in

TEXT = "text/plain; charset=utf-8"
HTML = "text/html; charset=utf-8"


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
        # Reports hold user ids and there is no log-in, so they stay on this machine.
        self.is_private = _is_loopback(str(self.server_address[0]))


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 30

    def do_GET(self) -> None:
        path, store = urlsplit(self.path).path, self.server.store
        is_report = path in ("/", "/reports") or path.startswith("/reports/")
        if not is_report and path not in ("/metrics", "/healthz"):
            self._reply(HTTPStatus.NOT_FOUND, b"recdq serves /metrics, /healthz and /reports.\n")
        elif is_report and not (self.server.is_private and self._asked_locally()):
            self._reply(HTTPStatus.FORBIDDEN, b"Reports hold user ids, so are for loopback only.\n")
        elif not (store.is_dir() and os.access(store, os.R_OK | os.X_OK)):
            # An empty success would look like a healthy exporter with nothing to report.
            self._reply(HTTPStatus.SERVICE_UNAVAILABLE, b"The store cannot be read.\n")
        elif is_report:
            self._report(unquote(path))
        elif path == "/healthz":
            self._reply(HTTPStatus.OK, b"ok\n")
        else:
            self._reply(HTTPStatus.OK, scrape(datasets_in(store)), CONTENT_TYPE_PLAIN_0_0_4)

    def _asked_locally(self) -> bool:
        """A web page can point its own name at loopback, but then the request bears that name."""
        host = re.sub(r":\d+$", "", self.headers.get("Host", "localhost"))
        return _is_loopback(host.strip("[]"))

    def _report(self, path: str) -> None:
        from recdq.publish.report import shelf

        is_index, store = path.strip("/") in ("", "reports"), self.server.store
        try:
            page = shelf.index(store) if is_index else shelf.find_report(store, path)
        except (RecdqError, OSError, ValueError) as error:
            self._reply(HTTPStatus.INTERNAL_SERVER_ERROR, f"No report: {error}\n".encode())
            return
        if page is None:
            self._reply(HTTPStatus.NOT_FOUND, b"There is no such report; /reports lists them.\n")
        else:
            self._reply(HTTPStatus.OK, page, HTML)

    def _reply(self, status: HTTPStatus, body: bytes, content_type: str = TEXT) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """A line for every scrape would bury the rest of the log."""
