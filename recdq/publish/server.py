"""The HTTP server of `recdq serve`. It only reads, and reads the store afresh for each request."""

import hmac
import logging
import re
import socket
from base64 import b64decode
from collections.abc import Mapping
from http import HTTPStatus
from ipaddress import ip_address
from typing import Self

import uvicorn
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from recdq.errors import InputError, RecdqError
from recdq.publish import addresses
from recdq.publish.export import scrape
from recdq.publish.report import index
from recdq.publish.report.overview import OVERVIEW
from recdq.publish.report.page import POLICY, Page
from recdq.storage.paths import Place, is_readable, locate
from recdq.store.folder import datasets_in

logger = logging.getLogger(__name__)
TOKEN_VARIABLE = "RECDQ_TOKEN"
SHORTEST_TOKEN = 16
_HEADERS = {
    "Cache-Control": "no-store",  # a forgotten user must not live on in a cache
    "Content-Security-Policy": f"{POLICY}; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",  # a look-up's address holds an id
    "X-Content-Type-Options": "nosniff",
}
_REFUSALS = {
    401: (
        "These pages need the token",
        "Type it as the password, with any name, or send it as a bearer.",
    ),
    403: (
        "These pages are not served here",
        f"They hold user ids, so they need loopback or {TOKEN_VARIABLE}.",
    ),
    404: (
        "There is no such page",
        "The overview lists every dataset, with its nights and incidents.",
    ),
    405: ("These pages only show things", "Use the command line to change anything."),
    500: ("This page could not be drawn", "The server's log has the error."),
    503: ("The store cannot be read", "Nothing is known of its datasets until it can."),
}


class Server:
    """It listens from the moment it is made, and answers once `serve_forever` is called."""

    def __init__(self, store: Place | str, host: str, port: int, token: str = "") -> None:
        self.store, self.token = locate(store), token.strip().encode()
        if token and len(self.token) < SHORTEST_TOKEN:
            raise InputError(
                f"{TOKEN_VARIABLE} could be guessed; give it {SHORTEST_TOKEN} characters or more."
            )
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            # `::` takes IPv4 too, as a cluster with both kinds of address needs.
            both = host == "::" and socket.has_dualstack_ipv6()
            self._socket = socket.create_server((host, port), family=family, dualstack_ipv6=both)
        except (OSError, OverflowError) as error:
            raise InputError(
                f"Cannot listen on {host} port {port} ({error}); choose another --host or --port."
            ) from None
        address, self.server_port = self._socket.getsockname()[:2]
        # Pages hold user ids, so without a token they stay on this machine.
        self.is_private = _is_loopback(address)
        routes = [Route("/metrics", self._metrics), Route("/healthz", self._metrics)]
        routes += [
            Route(p, self._page)
            for p in ("/", addresses.OVERVIEW, addresses.OVERVIEW + "/{rest:path}")
        ]
        app = Starlette(routes=routes, exception_handlers={HTTPException: _refusal, 500: _refusal})
        app.router.redirect_slashes = False
        config = uvicorn.Config(
            app,
            log_config=None,
            log_level="error",
            access_log=False,  # scrapes would bury the rest, and a look-up's line has an id
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
        )
        self._uvicorn = uvicorn.Server(config)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()

    def serve_forever(self) -> None:
        self._uvicorn.run([self._socket])

    def shutdown(self) -> None:
        self._uvicorn.should_exit = True

    def _metrics(self, request: Request) -> Response:
        try:
            self._require_store()
            if request.scope["path"] == "/healthz":
                return PlainTextResponse("ok\n", headers=_HEADERS)
            content = scrape(datasets_in(self.store))
        except OSError:
            unavailable = HTTPStatus.SERVICE_UNAVAILABLE
            return PlainTextResponse("The store cannot be read.\n", unavailable, _HEADERS)
        return Response(content, headers=_HEADERS, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    def _page(self, request: Request) -> Response:
        if self.token and not self._has_token(request.headers):
            challenge = {"WWW-Authenticate": 'Basic realm="recdq", charset="UTF-8"'}
            raise HTTPException(HTTPStatus.UNAUTHORIZED, headers=challenge)
        if not (self.token or self._is_asked_locally(request.headers)):
            raise HTTPException(HTTPStatus.FORBIDDEN)
        path, typed = request.scope["path"], request.query_params.get("id", "")
        try:
            self._require_store()
            if request.path_params.get("rest"):
                page = index.find_report(self.store, path, typed)
            else:
                page = index.index(self.store)
        except (OSError, RecdqError) as error:
            logger.warning("A page could not be drawn: %s", error)
            raise HTTPException(HTTPStatus.SERVICE_UNAVAILABLE) from None
        if page is None:
            raise HTTPException(HTTPStatus.NOT_FOUND)
        # A server that only gives metrics never loads the other pages' libraries.
        return HTMLResponse(page, headers=_HEADERS, background=BackgroundTask(index.load_pages))

    def _require_store(self) -> None:
        """An empty success would look like a healthy exporter with nothing to report."""
        if not is_readable(self.store):
            raise FileNotFoundError(self.store)

    def _has_token(self, headers: Mapping[str, str]) -> bool:
        """A browser sends it as the password, under any name."""
        scheme, _, given = headers.get("Authorization", "").partition(" ")
        try:
            is_password = scheme.lower() == "basic"
            token = b64decode(given).partition(b":")[2] if is_password else given.encode("latin-1")
        except ValueError:
            return False
        return hmac.compare_digest(token, self.token)

    def _is_asked_locally(self, headers: Mapping[str, str]) -> bool:
        """A web page can point its own name at loopback, but then the request bears that name."""
        host = re.sub(r":\d+$", "", headers.get("Host", "localhost"))
        return self.is_private and _is_loopback(host.strip("[]"))


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _refusal(request: Request, error: Exception) -> Response:
    """It tells nothing of the store, since anyone can get one."""
    status, headers = getattr(error, "status_code", 500), getattr(error, "headers", None) or {}
    verdict, why = _REFUSALS.get(status, _REFUSALS[500])
    page = Page(
        HTTPStatus(status).phrase.lower(), verdict, [why], [], [], steps=[OVERVIEW] * (status > 403)
    )
    return HTMLResponse(page.html(), status, {**_HEADERS, **headers})
