"""The HTTP server for /metrics and the health checks."""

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
    host: str, port: int, registry: CollectorRegistry, checks: Mapping[str, Callable[[], bool]]
) -> Iterator[None]:
    """Answer /metrics, and each path in `checks` with 200 or 503."""
    metrics = make_wsgi_app(registry)

    def answer(request: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        path = request["PATH_INFO"]
        if path == "/metrics":
            return list(metrics(request, start))
        status = "404 Not Found"
        if path in checks:
            status = "200 OK" if checks[path]() else "503 Service Unavailable"
        start(status, [("Content-Type", "text/plain")])
        return [f"{status}\n".encode()]

    try:
        server = make_server(host, port, answer, ThreadingWSGIServer, QuietHandler)
    except OSError as error:
        raise RunError(f"cannot serve metrics on {host}:{port}: {error.strerror}") from error
    with server:
        threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
