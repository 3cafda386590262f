"""The HTTP server for /metrics and the health checks."""

import socket
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from wsgiref.simple_server import WSGIRequestHandler, make_server
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import CollectorRegistry, make_wsgi_app
from prometheus_client.exposition import ThreadingWSGIServer

from consumers.errors import RunError


class QuietHandler(WSGIRequestHandler):
    timeout = 10  # seconds that an idle connection may keep its thread

    def log_message(self, *_: object) -> None:
        """A line for each probe would drown the log."""


@contextmanager
def serving(
    host: str, port: int, registry: CollectorRegistry, checks: Mapping[str, Callable[[], str | None]]
) -> Iterator[None]:
    """Answer /metrics, and each path in `checks` with 200, or with 503 and the problem that it gives."""
    metrics = make_wsgi_app(registry)

    def answer(request: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        path = request["PATH_INFO"]
        if path == "/metrics":
            return list(metrics(request, start))
        status, problem = "404 Not Found", None
        if path in checks:
            status = "503 Service Unavailable" if (problem := checks[path]()) else "200 OK"
        start(status, [("Content-Type", "text/plain; charset=utf-8")])
        return [f"{problem or status}\n".encode()]

    class Server(ThreadingWSGIServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

    try:
        server = make_server(host, port, answer, Server, QuietHandler)
    except OSError as error:
        raise RunError(f"cannot serve metrics on {host}:{port}: {error.strerror}") from error
    with server:
        threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
