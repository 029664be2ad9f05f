"""The real server, in this process and on loopback."""

import threading
from contextlib import contextmanager
from http.client import HTTPConnection

from recdq.publish.server import Server

TOKEN = "a-token-for-these-tests"


class Client:
    def __init__(self, port):
        self.port, self.address = port, f"http://127.0.0.1:{port}"

    def __call__(self, path, authorization="", method="GET", **headers):
        connection = HTTPConnection("127.0.0.1", self.port)
        connection.request(method, path, headers=headers | {"Authorization": authorization or ""})
        with connection.getresponse() as response:
            return response.status, response.read().decode(), response.headers


@contextmanager
def serving(store, token="", shared=False):
    """A `shared` server behaves as if others could reach it, and still listens on loopback."""
    with Server(store, "127.0.0.1", 0, token) as server:
        server.is_private &= not shared
        (thread := threading.Thread(target=server.serve_forever)).start()
        try:
            yield Client(server.server_port)
        finally:
            server.shutdown()
            thread.join()
