"""Requests to a cache server, which may be slow, dead or unwilling, for a bounded time."""

import base64
import http.client
import os
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import IO
from urllib.parse import SplitResult, quote, unquote, urlsplit

from halbuild.errors import UsageError

# A request is late once it has taken longer than these allow.
_ROUND_TRIP_SECONDS = 0.25
_BYTES_PER_SECOND = 100_000

_TICK_SECONDS = 0.05
_CHUNK_BYTES = 1 << 16
_LARGEST_BODY = 1 << 32
_ATTEMPTS = 2  # a server may close a kept connection at any time
_VARIABLE = "HALBUILD_REMOTE_CACHE"


class Unavailable(Exception):
    """The server has been given up on."""


@dataclass(frozen=True)
class Reply:
    status: int
    reason: str
    length: int | None

    @property
    def ok(self) -> bool:
        return self.status // 100 == 2

    def __str__(self) -> str:
        text = f"{self.status} {self.reason}".strip()
        if self.status in (401, 403):
            return f"{text}; credentials come from {_VARIABLE}_TOKEN, or _USER and _PASSWORD"
        return text


@dataclass
class _Exchange:
    due: float
    channel: socket.socket | None = None


class Server:
    """Safe for threads, each of which keeps a connection of its own.

    A socket's timeout starts afresh with every byte, and thousands of requests that each stay under
    it can still take hours. So a watchdog adds up the time during which any request is late, and
    when that exceeds `patience` it cuts every connection.
    """

    def __init__(self, url: str, patience: float, warn: Callable[[str], None]) -> None:
        parts = _parsed(url)
        self._prefix = quote(parts.path.rstrip("/"), safe="/%:@+,=")
        self._host = parts.netloc.rpartition("@")[2]
        self.name = f"{parts.scheme}://{self._host}{self._prefix}"
        """Without credentials."""
        self._headers = _authorization(parts)
        self._connect: Callable[..., http.client.HTTPConnection] = http.client.HTTPConnection
        if parts.scheme == "https":
            context = ssl.create_default_context()
            self._connect = partial(http.client.HTTPSConnection, context=context)
        self._patience = patience
        self._warn = warn
        self._connections: dict[int, http.client.HTTPConnection] = {}
        self._exchanges: dict[int, _Exchange] = {}
        self.gone = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def request(
        self,
        method: str,
        path: str,
        headers: Mapping[str, str],
        *,
        send: Callable[[], Iterable[bytes]] | None = None,
        receive: IO[bytes] | None = None,
    ) -> Reply:
        """`receive` gets the body of a success. Raises Unavailable."""
        thread, fault = threading.get_ident(), ""
        for _ in range(_ATTEMPTS):
            exchange = self._exchanges[thread] = _Exchange(time.monotonic() + _ROUND_TRIP_SECONDS)
            reply = None
            try:
                if self.gone.is_set():
                    raise Unavailable
                connection = self._connection(thread)
                body = send and self._paced(send(), exchange)
                connection.request(
                    method, f"{self._prefix}/{path}", body, {**self._headers, **headers}
                )
                reply = self._reply(connection, exchange, receive)
                if reply.status < 500 or method == "PUT":
                    return reply
                fault = f"answered {reply}"
            except TimeoutError:
                fault = "is too slow"
                break
            except (OSError, http.client.HTTPException) as error:
                fault = f"failed ({getattr(error, 'strerror', '') or type(error).__name__})"
            finally:
                del self._exchanges[thread]
                if not reply and thread in self._connections:
                    self._connections[thread].close()
        self.give_up(fault)
        raise Unavailable

    def give_up(self, fault: str = "") -> None:
        """Every request fails from now on, those under way too."""
        if fault and not self.gone.is_set():
            self._warn(f"{fault}; going on without it")
        self.gone.set()
        channels = [connection.sock for connection in list(self._connections.values())]
        channels += [exchange.channel for exchange in list(self._exchanges.values())]
        for channel in filter(None, channels):
            with suppress(OSError):
                socket.socket.shutdown(channel, socket.SHUT_RDWR)  # beneath TLS, if there is any

    def close(self) -> None:
        """No request may be under way."""
        self.give_up()
        for connection in self._connections.values():
            connection.close()

    def _connection(self, thread: int) -> http.client.HTTPConnection:
        if thread not in self._connections:
            self._connections[thread] = self._connect(self._host, timeout=self._patience)
        return self._connections[thread]

    def _reply(
        self, connection: http.client.HTTPConnection, exchange: _Exchange, body: IO[bytes] | None
    ) -> Reply:
        exchange.channel = connection.sock  # which forgets it, if this response is its last
        if self.gone.is_set():
            raise Unavailable
        with connection.getresponse() as response:
            length = response.getheader("Content-Length", "")
            reason = http.client.responses.get(response.status, "")
            reply = Reply(response.status, reason, int(length) if length.isdecimal() else None)
            if body:  # an earlier attempt may have written some
                body.seek(0)
                body.truncate()
            received = 0
            for chunk in self._paced(iter(partial(response.read, _CHUNK_BYTES), b""), exchange):
                received += len(chunk)
                if received > _LARGEST_BODY:
                    raise http.client.HTTPException
                if body and reply.ok:
                    body.write(chunk)
            if response.length:
                raise http.client.IncompleteRead(b"")
        return reply

    @staticmethod
    def _paced(chunks: Iterable[bytes], exchange: _Exchange) -> Iterable[bytes]:
        for chunk in chunks:
            exchange.due += len(chunk) / _BYTES_PER_SECOND
            yield chunk

    def _watch(self) -> None:
        late = 0.0  # counted in ticks, so that a process which was suspended blames nobody
        while not self.gone.wait(_TICK_SECONDS):
            now = time.monotonic()
            if any(now > each.due for each in list(self._exchanges.values())):
                late += _TICK_SECONDS
            if late >= self._patience:
                self.give_up("is too slow")


def _parsed(url: str) -> SplitResult:
    """No error repeats the URL, which may hold a password."""
    with suppress(ValueError):
        parts = urlsplit(url)
        plain = not (parts.query or parts.fragment or "@" in parts.path or " " in parts.netloc)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and plain:
            parts.hostname.encode("idna")
            return parts
    raise UsageError(
        "the remote cache's URL is not of the form http[s]://HOST[:PORT][/PATH]",
        hint=f"credentials go in {_VARIABLE}_TOKEN, or in {_VARIABLE}_USER and _PASSWORD",
    )


def _authorization(parts: SplitResult) -> dict[str, str]:
    if token := os.environ.get(f"{_VARIABLE}_TOKEN", "").strip():
        if not (token.isascii() and token.isprintable()):
            raise UsageError(f"{_VARIABLE}_TOKEN has a character that HTTP does not allow")
        return {"Authorization": f"Bearer {token}"}
    user = os.environ.get(f"{_VARIABLE}_USER") or unquote(parts.username or "")
    password = os.environ.get(f"{_VARIABLE}_PASSWORD") or unquote(parts.password or "")
    pair = base64.b64encode(os.fsencode(f"{user}:{password}")).decode()
    return {"Authorization": f"Basic {pair}"} if user or password else {}
