"""The HTTP server of `recdq serve`. It reads the store afresh for each request."""

import hmac
import re
import socket
from base64 import b64decode
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from urllib.parse import unquote

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from recdq.errors import InputError, RecdqError
from recdq.publish.export import scrape
from recdq.storage.paths import Place, is_readable, locate
from recdq.store.folder import datasets_in

TEXT = "text/plain; charset=utf-8"
HTML = "text/html; charset=utf-8"
TOKEN_VARIABLE = "RECDQ_TOKEN"
SHORTEST_TOKEN = 16


class Server(ThreadingHTTPServer):
    def __init__(self, store: Place | str, host: str, port: int, token: str = "") -> None:
        self.store, self.token = locate(store), token.strip().encode()
        if token and len(self.token) < SHORTEST_TOKEN:
            raise InputError(
                f"{TOKEN_VARIABLE} could be guessed; give it {SHORTEST_TOKEN} characters or more."
            )
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host, port), _Handler)
        except (OSError, OverflowError) as error:
            raise InputError(
                f"Cannot listen on {host} port {port} ({error}); choose another --host or --port."
            ) from None
        # Reports hold user ids, so without a token they stay on this machine.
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
        path, store = self.path.partition("?")[0], self.server.store
        is_report = path in ("/", "/reports") or path.startswith("/reports/")
        if not is_report and path not in ("/metrics", "/healthz"):
            self._reply(HTTPStatus.NOT_FOUND, b"recdq serves /metrics, /healthz and /reports.\n")
        elif is_report and self.server.token and not self._has_token():
            self._reply(HTTPStatus.UNAUTHORIZED, b"Give the token, as a bearer or a password.\n")
        elif is_report and not (self.server.token or self._asked_locally()):
            refusal = f"Reports hold user ids, so need loopback or {TOKEN_VARIABLE}.\n"
            self._reply(HTTPStatus.FORBIDDEN, refusal.encode())
        else:
            try:
                self._from_store(path, store, is_report)
            except ConnectionError:
                pass  # the caller has gone
            except OSError:
                self._reply(HTTPStatus.SERVICE_UNAVAILABLE, b"The store cannot be read.\n")

    def _from_store(self, path: str, store: Place, is_report: bool) -> None:
        if not is_readable(store):
            # An empty success would look like a healthy exporter with nothing to report.
            raise FileNotFoundError(store)
        if is_report:
            self._report(unquote(path))
        elif path == "/healthz":
            self._reply(HTTPStatus.OK, b"ok\n")
        else:
            self._reply(HTTPStatus.OK, scrape(datasets_in(store)), CONTENT_TYPE_PLAIN_0_0_4)

    def _has_token(self) -> bool:
        """A browser sends it as the password, under any name."""
        scheme, _, given = self.headers.get("Authorization", "").partition(" ")
        try:
            is_password = scheme.lower() == "basic"
            token = b64decode(given).partition(b":")[2] if is_password else given.encode("latin-1")
        except ValueError:
            return False
        return hmac.compare_digest(token, self.server.token)

    def _asked_locally(self) -> bool:
        """A web page can point its own name at loopback, but then the request bears that name."""
        host = re.sub(r":\d+$", "", self.headers.get("Host", "localhost"))
        return self.server.is_private and _is_loopback(host.strip("[]"))

    def _report(self, path: str) -> None:
        from recdq.publish.report import index

        is_index, store = path.strip("/") in ("", "reports"), self.server.store
        try:
            page = index.index(store) if is_index else index.find_report(store, path)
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
        self.send_header(
            "Cache-Control", "no-store"
        )  # a forgotten user must not live on in a cache
        if status == HTTPStatus.UNAUTHORIZED:
            self.send_header("WWW-Authenticate", 'Basic realm="recdq", charset="UTF-8"')
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """A line for every scrape would bury the rest of the log."""
