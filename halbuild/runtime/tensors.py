"""Other libraries' tensors as arrays and buffers. Errors follow the name of the value."""

from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from halbuild.errors import UsageError
from halbuild.runtime import dlpack
from halbuild.runtime.buffer import Buffer

if TYPE_CHECKING:
    from halbuild.runtime.device import Device


def imported(device: "Device", tensor: dlpack.SupportsDLPack) -> NDArray[Any] | Buffer:
    """A tensor on the host becomes an array, and one on this device a buffer. Neither is a copy."""
    if (place := dlpack.place_of(tensor))[0] in dlpack.HOST:
        return dlpack.borrow(tensor).as_array()
    return shared(device, tensor, place)


def shared(device: "Device", tensor: dlpack.SupportsDLPack, place: dlpack.Place) -> Buffer:
    """A buffer over a tensor's own memory."""
    with device.lock:
        if (found := device.borrow(tensor, place)) is None:
            raise UsageError(
                f"is on {dlpack.place_name(place)}, whose memory {device} cannot use",
                hint="load the module on its device, or `upload` a copy of it from the host",
            )
    borrowed, memory = found
    if borrowed.strides is not None:
        raise UsageError(
            "is not C-contiguous",
            hint="pass a contiguous copy, such as PyTorch's `tensor.contiguous()`",
        )
    if borrowed.nbytes and borrowed.address % device.limits.alignment:
        raise UsageError(
            f"starts at an address that is no multiple of {device.limits.alignment}, which "
            f"{device} needs",
            hint="pass a copy, or the whole tensor and an offset",
        )
    return Buffer(device, memory, 0, borrowed.shape, borrowed.dtype, borrowed.read_only)
