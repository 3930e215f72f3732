"""Reading and making DLPack's capsules. The structs are those of dlpack.h, version 1."""

import ctypes
import math
from ctypes import POINTER, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from halbuild.errors import UsageError
from halbuild.runtime.dtypes import bits_of, element_name

CPU, CUDA, CUDA_HOST, VULKAN, EXTENSION, CUDA_MANAGED = 1, 2, 3, 7, 12, 13
HOST = CPU, CUDA_HOST
_DEVICE_NAMES = {CUDA: "cuda", CUDA_MANAGED: "cuda", VULKAN: "vulkan", 8: "metal", 10: "rocm"}

Place = tuple[int, int]
"""A type of device, and the device's index."""

_VERSION = 1, 1
_LEGACY, _VERSIONED = b"dltensor", b"dltensor_versioned"
_READ_ONLY, _IS_COPIED = 1, 2

_FLOAT8 = "e3m4", "e4m3", "e4m3b11fnuz", "e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu"
_DTYPES: dict[tuple[int, int], np.dtype[Any]] = {
    **{(0, 8 * n): np.dtype(f"i{n}") for n in (1, 2, 4, 8)},
    **{(1, 8 * n): np.dtype(f"u{n}") for n in (1, 2, 4, 8)},
    **{(2, 8 * n): np.dtype(f"f{n}") for n in (2, 4, 8)},
    (4, 16): bits_of("bfloat16", 2),
    **{(5, 8 * n): np.dtype(f"c{n}") for n in (8, 16)},
    (6, 8): np.dtype(bool),
    **{(code, 8): bits_of(f"float8_{name}", 1) for code, name in enumerate(_FLOAT8, 7)},
}
"""By DLPack's code and number of bits."""
_CODES = {element_name(dtype): code for code, dtype in _DTYPES.items()}


class SupportsDLPack(Protocol):
    def __dlpack__(self) -> object: ...

    def __dlpack_device__(self) -> tuple[int, int]: ...


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("major", c_uint32),
        ("minor", c_uint32),
        ("manager_ctx", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("tensor", _Tensor),
    )


_is_named, _pointer = (
    ctypes.PYFUNCTYPE(result, ctypes.py_object, ctypes.c_char_p)((name, ctypes.pythonapi))
    for result, name in ((ctypes.c_int, "PyCapsule_IsValid"), (c_void_p, "PyCapsule_GetPointer"))
)


@dataclass
class Borrowed:
    """Another library's tensor. Its memory is valid for as long as `owner` lives."""

    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None
    """In bytes, or None if the tensor is C-contiguous."""
    dtype: np.dtype[Any]
    read_only: bool
    owner: object

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def as_array(self) -> NDArray[Any]:
        """NumPy does not touch the memory in making this."""
        if not self.nbytes:  # Such a tensor may have a null pointer, which NumPy refuses.
            return np.empty(self.shape, self.dtype)
        interface = {
            "version": 3,
            "data": (self.address, self.read_only),
            "shape": self.shape,
            "strides": self.strides,
            "typestr": f"|V{self.dtype.itemsize}",  # Not every type's own text can be read back.
        }
        described = SimpleNamespace(__array_interface__=interface, owner=self.owner)
        return np.asarray(described).view(self.dtype)


def is_tensor(value: object) -> bool:
    return hasattr(value, "__dlpack__") and hasattr(value, "__dlpack_device__")


def place_of(tensor: SupportsDLPack) -> Place:
    try:
        kind, index = tensor.__dlpack_device__()
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise UsageError(f"is on no device that DLPack knows: {error}") from None
    return int(kind), int(index)


def place_name(place: Place) -> str:
    kind, index = place
    if kind in HOST:
        return "the host"
    return f"{_DEVICE_NAMES[kind]}:{index}" if kind in _DEVICE_NAMES else f"DLPack's device {kind}"


def borrow(value: Any, stream: int | None = None) -> Borrowed:
    """The tensor's library makes `stream` wait for it. Errors follow the name of the value.

    The capsule is kept and never marked as used, so its own destructor gives the tensor back.
    """
    if hasattr(value, "is_neg") and value.is_neg():  # PyTorch's capsule would drop the sign.
        raise UsageError("is a lazily negated view", hint="pass `tensor.resolve_neg()`")
    try:
        try:
            capsule = value.__dlpack__(stream=stream, max_version=_VERSION, copy=False)
        except TypeError:  # The library is older than version 1 of DLPack.
            capsule = value.__dlpack__(stream=stream)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise UsageError(f"cannot be shared through DLPack: {error}") from None
    if _is_named(capsule, _VERSIONED):
        managed = _Versioned.from_address(_pointer(capsule, _VERSIONED))
        if managed.major != _VERSION[0]:
            raise UsageError(f"comes in version {managed.major} of DLPack, and halbuild reads 1")
        # What a kernel wrote to a copy would be lost.
        tensor, read_only = managed.tensor, bool(managed.flags & (_READ_ONLY | _IS_COPIED))
    elif _is_named(capsule, _LEGACY):
        tensor, read_only = _Tensor.from_address(_pointer(capsule, _LEGACY)), False
    else:
        raise UsageError(f"gives a {type(capsule).__name__} that is no unused DLPack capsule")
    if tensor.lanes != 1 or (dtype := _DTYPES.get((tensor.code, tensor.bits))) is None:
        raise UsageError(
            f"has DLPack's type {tensor.code}, with {tensor.bits} bits and {tensor.lanes} lanes, "
            "which halbuild does not know",
            hint="view it as bytes",
        )
    shape = tuple(tensor.shape[: tensor.ndim])
    steps = tensor.strides[: tensor.ndim] if tensor.strides else None
    is_dense = steps is None or _is_contiguous(shape, steps)
    strides = None if is_dense else tuple(step * dtype.itemsize for step in steps or ())
    # JAX's arrays never change, but its capsules do not say so.
    read_only |= type(value).__module__.partition(".")[0] in ("jax", "jaxlib")
    address = (tensor.data or 0) + tensor.byte_offset
    return Borrowed(address, shape, strides, dtype, read_only, capsule)


def on_host(value: Any) -> NDArray[Any]:
    """`np.asarray`, which also takes a tensor on the host of a type that NumPy lacks."""
    try:
        return np.asarray(value)
    except TypeError:
        if not (is_tensor(value) and place_of(value)[0] in HOST):
            raise
    return borrow(value).as_array()


def _is_contiguous(shape: tuple[int, ...], steps: list[int]) -> bool:
    dense = 1
    for length, step in zip(reversed(shape), reversed(steps), strict=True):
        if length > 1 and step != dense:
            return 0 in shape
        dense *= length
    return True


def lend(lent: Borrowed, place: Place, max_version: tuple[int, int] | None, copied: bool) -> object:
    """A capsule that keeps `lent.owner` alive.

    A consumer may call the deleter on any thread, during an exception, or after Python has ended,
    which no ctypes callback survives. So NumPy makes the capsule, with its deleter in C, and only
    the device and the type are then corrected.
    """
    if (code := _CODES.get(element_name(lent.dtype))) is None:
        raise BufferError(f"DLPack has no type for {lent.dtype}")
    array = lent.as_array()
    if code[0] == 4 or code[0] >= 7:
        array = array.view(f"u{lent.dtype.itemsize}")
    capsule = array.__dlpack__(max_version=max_version) if max_version else array.__dlpack__()
    if _is_named(capsule, _VERSIONED):
        managed = _Versioned.from_address(_pointer(capsule, _VERSIONED))
        managed.flags |= _IS_COPIED * copied
        tensor = managed.tensor
    else:
        tensor = _Tensor.from_address(_pointer(capsule, _LEGACY))
    (tensor.device_type, tensor.device_id), (tensor.code, tensor.bits) = place, code
    if not lent.nbytes and place[0] != CPU:
        tensor.data = None
    return capsule
