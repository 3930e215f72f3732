"""Requests to a cache server that may be slow, down or misconfigured, within a time limit."""

import http.client
import os
import socket
import ssl
import threading
import time
from base64 import b64encode
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, suppress
from typing import IO, Any, NamedTuple
from urllib.parse import unquote
from urllib.request import getproxies, proxy_bypass
from weakref import WeakSet

import urllib3
from urllib3.exceptions import HTTPError
from urllib3.util import Url, parse_url

from halbuild.errors import UsageError

# A request is late once it has taken longer than these allow.
_ROUND_TRIP_SECONDS = 0.25
_BYTES_PER_SECOND = 100_000

_TICK_SECONDS = 0.05
_LARGEST_BODY = 1 << 32
_CONNECTIONS = 64  # `RemoteCache` has this many threads.
_ATTEMPTS = 2  # A server may close a kept connection at any time.
_HUNG_UP = (
    *(BrokenPipeError, ConnectionAbortedError, ConnectionResetError),
    *(ssl.SSLEOFError, ssl.SSLZeroReturnError),
)
_TOO_SLOW = "is too slow"
_VARIABLE = "HALBUILD_REMOTE_CACHE"
_CREDENTIALS = f"credentials go in {_VARIABLE}_TOKEN, or in {_VARIABLE}_USER and _PASSWORD"


class Unavailable(Exception):
    """The client has given up on the server."""


class UploadBroken(Exception):
    """The server hung up on an upload, and any answer was lost. It may still serve others."""


class HttpReply(NamedTuple):
    status: int
    length: int | None

    @property
    def ok(self) -> bool:
        return self.status // 100 == 2

    @property
    def try_later(self) -> bool:
        """bazel-remote answers 507 while transfers or evictions under way leave it no room."""
        return self.status in (429, 507)

    def __str__(self) -> str:
        text = f"{self.status} {http.client.responses.get(self.status, '')}".strip()
        return f"{text}; {_CREDENTIALS}" if self.status in (401, 403) else text


class HttpClient:
    """A thread-safe client for one server.

    A socket's timeout starts afresh with every byte, and thousands of requests that each stay under
    it can still take hours. So a watchdog adds up the time during which any request is late, and
    when that exceeds `timeout` it shuts every socket down.
    """

    def __init__(self, url: str, timeout: float, warn: Callable[[str], None]) -> None:
        parts = _parsed(url, "the remote cache's URL", _CREDENTIALS)
        self.name = parts._replace(auth=None).url.rstrip("/")
        """The URL without its credentials."""
        self._headers, self._timeout, self._warn = _authorization(parts), timeout, warn
        self._manager = _pool_manager(parts, timeout)
        self._sockets: WeakSet[Any] = WeakSet()
        self._lock = threading.Lock()
        self._deadlines: dict[int, float] = {}
        """By thread, the time at which its request becomes late."""
        self.gone = threading.Event()
        self._pool = self._manager.connection_from_url(self.name)

        # urllib3 cannot interrupt a request that waits for its headers, so `give_up` needs sockets.
        class TrackedConnection(self._pool.ConnectionCls):  # type: ignore[name-defined,misc]
            def connect(connection) -> None:
                super().connect()
                with self._lock:  # TLS inside a proxy's TLS has a wrapper around the socket.
                    self._sockets.add(getattr(connection.sock, "socket", connection.sock))
                if self.gone.is_set():
                    raise Unavailable

            def request(connection, *arguments: Any, **options: Any) -> None:
                # A server may refuse an upload without reading it. Its answer can still be read.
                with suppress(*_HUNG_UP):
                    super().request(*arguments, **options)

        self._pool.ConnectionCls = TrackedConnection
        threading.Thread(target=self._watch, daemon=True).start()

    def request(
        self,
        method: str,
        path: str,
        headers: Mapping[str, str],
        *,
        send: Callable[[], Iterable[bytes]] | None = None,
        receive: IO[bytes] | None = None,
    ) -> HttpReply:
        """`receive` gets the body of a successful reply. Raises Unavailable or UploadBroken."""
        fault, url, headers = "", f"{self.name}/{path}", {**self._headers, **headers}
        hung_up = False
        for _ in range(_ATTEMPTS):
            if self.gone.is_set() or fault.startswith(_TOO_SLOW):
                break
            self._deadlines[threading.get_ident()] = time.monotonic() + _ROUND_TRIP_SECONDS
            try:
                body = send and self._paced(send())
                response = self._manager.urlopen(
                    method, url, redirect=False, body=body, headers=headers, preload_content=False
                )
                reply = self._read(response, receive)
                answered = reply.status < 500 or reply.try_later or method == "PUT"
                if answered and not self.gone.is_set():
                    return reply
                fault = f"answered {reply}"
            except (HTTPError, OSError) as error:
                hung_up = isinstance(cause := _cause(error), _HUNG_UP)
                fault = _describe(cause) + " through the proxy" * bool(self._manager.proxy)
            finally:
                del self._deadlines[threading.get_ident()]
        if send and hung_up and not self.gone.is_set():
            raise UploadBroken
        self.give_up(fault)
        raise Unavailable

    def give_up(self, fault: str = "") -> None:
        """Make every request fail from now on, including those under way."""
        if fault and not self.gone.is_set():
            self._warn(f"{fault}; going on without it")
        self.gone.set()
        with self._lock:
            for each in self._sockets:
                with suppress(OSError):
                    socket.socket.shutdown(each, socket.SHUT_RDWR)  # This bypasses TLS.

    def close(self) -> None:
        self.give_up()
        self._pool.close()

    def _read(self, response: urllib3.BaseHTTPResponse, body: IO[bytes] | None) -> HttpReply:
        length = response.headers.get("Content-Length", "")
        reply = HttpReply(response.status, int(length) if length.isdecimal() else None)
        with closing(response):
            if body:  # An earlier attempt may have written part of a body.
                body.truncate(body.seek(0))
            for chunk in self._paced(response.stream(decode_content=False)):
                if response.tell() > _LARGEST_BODY:
                    raise OSError(0, "the reply is too large")
                if body and reply.ok:
                    body.write(chunk)
            response.release_conn()
        return reply

    def _paced(self, chunks: Iterable[bytes]) -> Iterable[bytes]:
        for chunk in chunks:
            self._deadlines[threading.get_ident()] += len(chunk) / _BYTES_PER_SECOND
            yield chunk

    def _watch(self) -> None:
        late = 0.0  # This counts ticks, so that suspending the process does not add to it.
        while not self.gone.wait(_TICK_SECONDS):
            if any(time.monotonic() > each for each in list(self._deadlines.values())):
                late += _TICK_SECONDS
            if late >= self._timeout:
                self.give_up(_TOO_SLOW)


def _cause(error: BaseException) -> BaseException:
    while isinstance(error, HTTPError) and error.__context__:
        error = error.__context__
    return error


def _describe(error: BaseException) -> str:
    reason = getattr(error, "strerror", "") or type(error).__name__
    return _TOO_SLOW if isinstance(error, TimeoutError) else f"failed ({reason})"


def _pool_manager(server: Url, timeout: float) -> urllib3.PoolManager:
    options: dict[str, Any] = {"maxsize": _CONNECTIONS, "retries": False, "timeout": timeout}
    if server.scheme == "https":  # Otherwise each connection would load the certificates again.
        options["ssl_context"] = ssl.create_default_context()
    url = getproxies().get(server.scheme or "")
    if not url or proxy_bypass(server.netloc or ""):
        return urllib3.PoolManager(**options)
    proxy = _parsed(url if "://" in url else f"http://{url}", f"{server.scheme}_proxy")
    headers = _basic("Proxy-Authorization", unquote(proxy.auth or ""))
    return urllib3.ProxyManager(proxy._replace(auth=None).url, proxy_headers=headers, **options)


def _parsed(url: str, subject: str, hint: str = "") -> Url:
    """No error repeats the URL, which may hold a password."""
    with suppress(ValueError):
        parts = parse_url(url)
        plain = not (parts.query or parts.fragment or "@" in (parts.path or ""))
        if parts.scheme in ("http", "https") and parts.host and parts.port != 0 and plain:
            return parts
    raise UsageError(f"{subject} is not of the form http[s]://HOST[:PORT][/PATH]", hint=hint)


def _authorization(parts: Url) -> dict[str, str]:
    if token := os.environ.get(f"{_VARIABLE}_TOKEN", "").strip():
        if not (token.isascii() and token.isprintable()):
            raise UsageError(f"{_VARIABLE}_TOKEN has a character that HTTP does not allow")
        return {"Authorization": f"Bearer {token}"}
    user, _, password = map(unquote, (parts.auth or "").partition(":"))
    user = os.environ.get(f"{_VARIABLE}_USER") or user
    password = os.environ.get(f"{_VARIABLE}_PASSWORD") or password
    return _basic("Authorization", f"{user}:{password}")


def _basic(header: str, pair: str) -> dict[str, str]:
    return {header: f"Basic {b64encode(os.fsencode(pair)).decode()}"} if pair.strip(":") else {}
