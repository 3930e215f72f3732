"""POSIX threads that run CPU kernels. Every library has their code: llvm_cpu/support/pool.c."""

import ctypes
import os
import sys
import threading
from collections.abc import Iterable
from ctypes import byref, c_size_t, c_uint32, c_uint64, c_void_p
from functools import partial
from typing import Any

from halbuild.errors import DeviceError
from halbuild.host.fork import PerProcess

STACK_BYTES = 8 << 20

_LINUX = sys.platform == "linux"
_LIBC_CALLS = ("sem_wait", "sem_trywait", "sem_post", "sched_yield", "usleep")
_PYTHON_CALLS = ("PyEval_SaveThread", "PyEval_RestoreThread", "PyErr_CheckSignals")
_INTERRUPTIBLE = "halbuild_pool_run_interruptibly"
"""The libraries of the first release lack this function."""
_RUN_PARAMETERS = c_void_p, c_void_p, c_uint64, c_uint64
_Opaque = c_uint64 * 16
"""Large enough for a sem_t or a pthread_attr_t of any C library."""


class _State(ctypes.Structure):
    """`halbuild_scheduler`. Libraries link no libc, so they are given these of its functions."""

    _fields_ = (
        *((name, c_void_p) for name in _LIBC_CALLS),
        ("semaphore", _Opaque),
        ("run", _Opaque),
    )


class _Signals(ctypes.Structure):
    """`signals` in pool.c."""

    _fields_ = (
        *((name, c_void_p) for name in (*_PYTHON_CALLS, "pthread_self")),
        *((name, c_void_p) for name in ("pool", "main_thread", "python_thread")),
        ("rung", c_uint32),
        ("semaphore", _Opaque),
    )


class NativeThreadPool:
    """Threads that sleep in native code between runs, and never take the GIL."""

    def __init__(self, threads: int) -> None:
        if not _LINUX:
            raise DeviceError("the local device runs Linux's libraries, and this is not Linux")
        self.threads = threads
        """How many threads run kernels, the caller included."""
        self._interruptible = False
        self.zero = 0
        """The address of a kernel that fills its binding with zeros."""

    def adopt(self, library: ctypes.CDLL) -> None:
        """Take the pool's code from the first library, or the first that Ctrl-C can stop."""
        if not self.zero or (not self._interruptible and hasattr(library, _INTERRUPTIBLE)):
            zero = _address(library["halbuild_pool_zero"])
            self._threads = PerProcess(partial(_Threads, library))
            self.zero, self._interruptible = zero, hasattr(library, _INTERRUPTIBLE)

    def run(self, steps: int, tickets: int, helpers: int) -> None:
        """Run the steps at this address, with the help of up to `helpers` workers.

        On the main thread, signals are handled between workgroups. A handler's exception ends the
        run, and is raised once every workgroup that had started is over.
        """
        threads = self._threads.get()
        threads.start_workers(helpers)
        if self._interruptible and threading.get_ident() == threading.main_thread().ident:
            threads.run_interruptibly(steps, tickets, helpers)
        else:
            threads.run(steps, tickets, helpers)


class _Threads:
    """A pool's threads and their state. A forked child has no threads, so it needs its own."""

    def __init__(self, library: ctypes.CDLL) -> None:
        self._libc, self._library = ctypes.CDLL(None), library
        self._state = self._allocate(_State, _LIBC_CALLS)
        self._workers = 0
        self._signals: Any = None
        self._run = ctypes.CFUNCTYPE(None, *_RUN_PARAMETERS)(("halbuild_pool_run", library))

    def start_workers(self, count: int) -> None:
        while self._workers < count:
            self._start_thread("halbuild_pool_serve", self._state)
            self._workers += 1

    def run(self, steps: int, tickets: int, helpers: int) -> None:
        self._run(byref(self._state), steps, tickets, helpers)

    def run_interruptibly(self, steps: int, tickets: int, helpers: int) -> None:
        if not self._signals:
            # Such a function is entered with the GIL, and may leave an exception behind.
            prototype = ctypes.PYFUNCTYPE(None, *_RUN_PARAMETERS, c_void_p)
            self._run_interruptibly = prototype((_INTERRUPTIBLE, self._library))
            signals = self._allocate(_Signals, (*_PYTHON_CALLS, "pthread_self"))
            signals.pool, signals.main_thread = ctypes.addressof(self._state), threading.get_ident()
            self._start_thread("halbuild_pool_timer", signals)
            self._signals = signals
        self._run_interruptibly(byref(self._state), steps, tickets, helpers, byref(self._signals))

    def _allocate(self, kind: type[ctypes.Structure], functions: Iterable[str]) -> Any:
        """It is never freed, not even when Python exits, because threads sleep on its semaphore."""
        self._libc.calloc.restype = c_void_p
        state = kind.from_address(self._libc.calloc(c_size_t(1), c_size_t(ctypes.sizeof(kind))))
        for name in functions:
            source = ctypes.pythonapi if name in _PYTHON_CALLS else self._libc
            setattr(state, name, _address(source[name]))
        self._libc.sem_init(state.semaphore, 0, 0)
        return state

    def _start_thread(self, routine: str, argument: ctypes.Structure) -> None:
        libc, thread, attributes = self._libc, c_void_p(), _Opaque()
        libc.pthread_attr_init(attributes)
        libc.pthread_attr_setstacksize(attributes, c_size_t(STACK_BYTES))
        start = self._library[routine]
        error = libc.pthread_create(byref(thread), attributes, start, byref(argument))
        libc.pthread_attr_destroy(attributes)
        if error:
            message = f"cannot start a worker thread: {os.strerror(error)}"
            raise DeviceError(message, hint="set HALBUILD_THREADS to use fewer")
        # In a forked child it may get the id of a parent's thread, which Mesa joins at exit.
        libc.pthread_detach(thread)


def _address(function: Any) -> int:
    return ctypes.cast(function, c_void_p).value or 0
