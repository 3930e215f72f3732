"""Which CUDA stream is the caller's. These need no GPU."""

import sys
import threading
import weakref
from types import SimpleNamespace as Namespace
from unittest.mock import Mock

import pytest

from halbuild.errors import UsageError
from halbuild.runtime.cuda import context
from halbuild.runtime.cuda.streams import DEFAULT, CallerStreams, handle_of


@pytest.mark.parametrize(
    "stream",
    [77, Namespace(cuda_stream=77), Namespace(ptr=77), Namespace(__cuda_stream__=lambda: (0, 77))],
)
def test_a_stream_may_be_any_librarys(stream):
    assert handle_of(stream) == 77


def test_the_default_streams_are_one():
    assert {handle_of(0), handle_of(1), handle_of(2)} == {DEFAULT}


@pytest.mark.parametrize("stream", [None, -1, 2**64, 1.5, True, "side"])
def test_anything_else_is_refused(stream):
    with pytest.raises(UsageError, match="a CUDA stream, or its handle, is needed"):
        handle_of(stream)


def test_a_chosen_stream_comes_before_pytorchs_and_that_before_cupys(monkeypatch):
    streams, of_torch, of_cupy = CallerStreams(3), Namespace(cuda_stream=0), Namespace(ptr=0)
    torch_cuda = Namespace(is_initialized=lambda: False, current_stream={3: of_torch}.get)
    monkeypatch.setitem(sys.modules, "torch", Namespace(_C=None, Tensor=float))
    monkeypatch.setitem(sys.modules, "torch.cuda", torch_cuda)
    monkeypatch.setitem(sys.modules, "cupy.cuda", Namespace(get_current_stream={3: of_cupy}.get))
    assert streams.current() == (DEFAULT, None)
    of_torch.cuda_stream, of_cupy.ptr = 10, 20
    assert streams.current() == (20, of_cupy)
    torch_cuda.is_initialized = lambda: True
    assert (streams.for_producer(1.0), streams.for_producer("another library's")) == (-1, 10)
    with streams.using(30):
        assert streams.for_producer(1.0) == 30
        seen = [streams.current()[0]]
        thread = threading.Thread(target=lambda: seen.append(streams.current()[0]))
        thread.start()
        thread.join()
    assert [*seen, streams.current()[0]] == [30, 10, 10]


def test_a_stream_with_work_is_kept_although_an_earlier_one_had_its_handle(monkeypatch):
    class Stream:
        ptr = 77

    monkeypatch.setattr(context, "cu", Mock())
    cuda, stream = context.CudaContext(None, 0), Stream()
    for each in (77, stream):
        with cuda.streams.using(each):
            cuda.stream()
    alive = weakref.ref(stream)
    del stream, each
    assert alive()
