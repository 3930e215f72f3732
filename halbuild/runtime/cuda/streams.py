"""Which stream is the caller's."""

import operator
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from halbuild.errors import UsageError

DEFAULT = 1
"""CU_STREAM_LEGACY, which is also DLPack's number for the default stream."""
_PER_THREAD = 2
UNORDERED = -1
"""As DLPack's stream, it says that the consumer sees to the order."""

Stream = tuple[int, object]
"""A handle, and the object whose life keeps it valid."""


def handle_of(stream: Any) -> int:
    """The handle of a stream of PyTorch, CuPy or cuda.core, or the handle itself.

    A thread's own default stream cannot be named from another thread. CUDA orders it with the
    default stream in both directions, so that one stands in for it.
    """
    if hasattr(stream, "__cuda_stream__"):
        _, given = stream.__cuda_stream__()
    else:
        given = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if isinstance(given, bool) or not hasattr(given, "__index__") or not 0 <= given < 2**64:
        raise UsageError(f"a CUDA stream, or its handle, is needed, not {stream!r}")
    return operator.index(given) if given > _PER_THREAD else DEFAULT


class CallerStreams:
    def __init__(self, index: int) -> None:
        """`index` is the GPU's."""
        self._index = index
        self._chosen: ContextVar[Stream | None] = ContextVar("stream", default=None)
        self._of_torch: Callable[[int], int] | None = None

    @contextmanager
    def using(self, stream: object) -> Iterator[None]:
        token = self._chosen.set((handle_of(stream), stream))
        try:
            yield
        finally:
            self._chosen.reset(token)

    def current(self) -> Stream:
        """The one that was chosen, or else the current one of PyTorch or CuPy, if either is in use.
        Neither library is imported or started here."""
        if chosen := self._chosen.get():
            return chosen
        of_torch = self._of_torch or self._find_torch()
        if of_torch and (handle := of_torch(self._index)) > _PER_THREAD:
            return handle, None  # PyTorch never destroys its streams.
        of_cupy = getattr(sys.modules.get("cupy.cuda"), "get_current_stream", None)
        if of_cupy and (stream := of_cupy(self._index)).ptr > _PER_THREAD:
            return stream.ptr, stream
        return DEFAULT, None

    def for_producer(self, tensor: object) -> int:
        """The `stream` for a tensor's `__dlpack__`. PyTorch takes several launches' time to find
        that a stream is its current one, so it is told that there is nothing to order."""
        handle, _ = self.current()
        if self._of_torch and isinstance(tensor, sys.modules["torch"].Tensor):
            return UNORDERED if handle == (self._of_torch(self._index) or DEFAULT) else handle
        return handle

    def _find_torch(self) -> Callable[[int], int] | None:
        cuda: Any = sys.modules.get("torch.cuda")
        if hasattr(cuda, "current_stream") and cuda.is_initialized():
            # The public function makes a Stream object, which takes as long as a launch.
            self._of_torch = getattr(
                sys.modules["torch"]._C,
                "_cuda_getCurrentRawStream",
                lambda index: cuda.current_stream(index).cuda_stream,
            )
        return self._of_torch
