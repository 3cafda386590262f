"""The live view's HTTP server. Browsers poll it, so it holds nothing for any of them."""

import ipaddress
import secrets
import socket
import threading
from collections.abc import Sequence
from functools import lru_cache

import msgspec
import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from consumers.errors import RunError
from consumers.formats.feature_collection import feature_collection
from consumers.web.feed import Feed
from consumers.web.resources import SHARED, packed, shared
from consumers.web.scene import ADDED_FIELDS, ALL_KEYS

MAX_CONNECTIONS = 200
SCENE_BYTES = 2_000_000
CACHED_SCENES = 8
HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
OWN_NAMES = ["localhost", "127.0.0.1", "[::1]"]


class Api:
    """Each answer is whole before it is sent, so no lock is held while a browser reads."""

    def __init__(self, feed: Feed, page: str) -> None:
        self._feed, self._page = feed, page
        self._run = secrets.token_hex(4)  # tells this process's versions from those of the one before
        self._scene = lru_cache(CACHED_SCENES)(lambda _version, key: feed.scene(key).packed(SCENE_BYTES))

    def routes(self) -> list[Route]:
        named = self.clusters, self.alerts, self.status, self.scene, self.episodes
        return [
            Route("/", lambda _: Response(self._page, headers=HEADERS, media_type="text/html")),
            *(Route(f"/api/{answer.__name__}", answer) for answer in named),
            Route("/api/moments/{number:int}", self.moment),
            Route("/api/{name}", self.resource),
        ]

    def clusters(self, request: Request) -> Response:
        with self._feed.lock:
            summaries = self._feed.summaries()
        key = _key(request)
        summaries = [summary for summary in summaries if key in (ALL_KEYS, summary.get("key"))]
        if self._feed.is_geographic:
            return _json(feature_collection(summaries), "application/geo+json")
        return _json(summaries)

    def alerts(self, request: Request) -> Response:
        with self._feed.lock:
            alerts = self._feed.alerts.latest(_key(request))
        return _json([{name: alert[name] for name in alert if name not in ADDED_FIELDS} for alert in alerts])

    def status(self, _: Request) -> Response:
        feed = self._feed
        return _json(msgspec.structs.asdict(feed.status()) | {"version": f"{self._run}-{feed.version}"})

    def scene(self, request: Request) -> Response:
        with self._feed.lock:
            return _gzip(self._scene(self._feed.version, _key(request)))

    def episodes(self, _: Request) -> Response:
        with self._feed.lock:
            return _gzip(packed(self._feed.alerts.listing()))

    def moment(self, request: Request) -> Response:
        """`null` once it has made room for a later one."""
        return _gzip(self._feed.alerts.moments.get(request.path_params["number"]) or packed(None))

    def resource(self, request: Request) -> Response:
        if (name := request.path_params["name"]) not in SHARED:
            raise HTTPException(404)
        return _gzip(shared(name))


def _key(request: Request) -> str:
    return request.query_params.get("key", ALL_KEYS)


def _json(value: object, media_type: str = "application/json") -> Response:
    return Response(msgspec.json.encode(value), headers=HEADERS, media_type=media_type)


def _gzip(data: bytes) -> Response:
    return Response(data, headers=HEADERS, media_type="application/gzip")


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise RunError(f"cannot listen on {host}:{port}: {error.strerror}; try another --port") from error


def serve(
    feed: Feed, page: str, listener: socket.socket, names: Sequence[str], stopping: threading.Event
) -> None:
    """Until `stopping` is set, or the feed fails. With `names`, or on a local address, others are refused."""
    address = ipaddress.ip_address(listener.getsockname()[0])
    # Another site could point a name of its own at this address, and then read the answers.
    hosts = [*OWN_NAMES, str(address), *names] if names or address.is_loopback else ["*"]
    app = Starlette(routes=Api(feed, page).routes(), middleware=[Middleware(TrustedHostMiddleware, hosts)])
    server = uvicorn.Server(
        uvicorn.Config(app, log_level="error", limit_concurrency=MAX_CONNECTIONS, timeout_graceful_shutdown=1)
    )
    answering = threading.Thread(target=server.run, args=[[listener]], name="http")
    answering.start()
    try:
        feed.run(stopping)
        stopping.wait()
    finally:
        server.should_exit = True
        answering.join()
