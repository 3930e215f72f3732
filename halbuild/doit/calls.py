"""Calls from the processes of `doit -n` back to its main process, over a private socket."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import connection
from typing import Any


class Caller:
    """Runs a task in the process that serves it, from that process or from one of doit's others."""

    def __init__(self, address: str, key: bytes) -> None:
        self._address, self._key = address, key

    def __call__(self, task: str) -> str | None:
        if run := _served.get((os.getpid(), self._key)):
            return run(task)
        if (mine := (os.getpid(), self._key)) not in _connections:
            _connections[mine] = connection.Client(self._address, authkey=self._key)
        _connections[mine].send(task)
        failure: str | None = _connections[mine].recv()
        return failure


_served: dict[tuple[int, bytes], Callable[[str], str | None]] = {}
_connections: dict[tuple[int, bytes], Any] = {}


def serve(run: Callable[[str], str | None]) -> Caller:
    key = os.urandom(16)
    listener = connection.Listener(authkey=key, backlog=128)
    _served[os.getpid(), key] = run

    def answer(client: Any) -> None:
        with client, suppress(EOFError, OSError):
            while True:
                client.send(run(client.recv()))

    def accept() -> None:
        while True:
            threading.Thread(target=answer, args=[listener.accept()], daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    return Caller(listener.address, key)
