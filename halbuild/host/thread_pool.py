"""POSIX threads that run CPU kernels. Every library has their code: llvm_cpu/support/pool.ll."""

import ctypes
import os
import sys
from ctypes import byref, c_size_t, c_uint64, c_void_p
from typing import Any

from halbuild.errors import DeviceError

STACK_BYTES = 8 << 20

_LINUX = sys.platform == "linux"
_LIBC_CALLS = ("sem_wait", "sem_trywait", "sem_post", "sched_yield", "usleep")
_Opaque = c_uint64 * 16
"""Large enough for a sem_t or a pthread_attr_t of any C library."""


class _State(ctypes.Structure):
    """`%pool` in pool.ll. Libraries link no libc, so they are given these of its functions."""

    _fields_ = (
        *((name, c_void_p) for name in _LIBC_CALLS),
        ("semaphore", _Opaque),
        ("run", _Opaque),
    )


class NativeThreadPool:
    """Threads that sleep in native code between runs, and never take the GIL."""

    def __init__(self, threads: int) -> None:
        if not _LINUX:
            raise DeviceError("the local device runs Linux's libraries, and this is not Linux")
        self._libc = ctypes.CDLL(None)
        self.threads = threads
        """How many threads run kernels, the caller included."""
        self._library: ctypes.CDLL | None = None
        self._process = 0
        self.zero = 0
        """The address of a kernel that fills its binding with zeros."""

    def adopt(self, library: ctypes.CDLL) -> None:
        """Take the pool's code from the first library that is loaded."""
        if not self._library:
            self._serve, self._run = library["halbuild_pool_serve"], library["halbuild_pool_run"]
            self._run.restype, self._run.argtypes = None, (c_void_p, c_void_p, c_uint64, c_uint64)
            self.zero = ctypes.cast(library["halbuild_pool_zero"], c_void_p).value or 0
            self._library = library

    def run(self, steps: int, tickets: int, helpers: int) -> None:
        """Run the steps at this address, with the help of up to `helpers` workers."""
        if self._process != os.getpid():  # This is the first run, or the first since a fork.
            self._reset()
        while self._workers < helpers:
            self._start_worker()
        self._run(self._state, steps, tickets, helpers)

    def _reset(self) -> None:
        libc = self._libc
        # The state is never freed, not even when Python exits, because the workers sleep on it.
        libc.calloc.restype = c_void_p
        self._state: int = libc.calloc(c_size_t(1), c_size_t(ctypes.sizeof(_State)))
        state: Any = _State.from_address(self._state)
        for name in _LIBC_CALLS:
            setattr(state, name, ctypes.cast(libc[name], c_void_p))
        libc.sem_init(state.semaphore, 0, 0)
        self._workers, self._process = 0, os.getpid()

    def _start_worker(self) -> None:
        libc, thread, attributes = self._libc, c_void_p(), _Opaque()
        libc.pthread_attr_init(attributes)
        libc.pthread_attr_setstacksize(attributes, c_size_t(STACK_BYTES))
        error = libc.pthread_create(byref(thread), attributes, self._serve, c_void_p(self._state))
        libc.pthread_attr_destroy(attributes)
        if error:
            message = f"cannot start a worker thread: {os.strerror(error)}"
            raise DeviceError(message, hint="set HALBUILD_THREADS to use fewer")
        self._workers += 1
