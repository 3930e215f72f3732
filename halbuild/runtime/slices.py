"""Binding parts of a function's tensors.

A slice that is the same in every call is an ordinary region of the recording. Any other becomes
one more argument of each run, so that a position in a cache needs no new recording as it moves.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from halbuild.errors import UsageError
from halbuild.model.expression import Number, parse
from halbuild.model.layout import Binding
from halbuild.model.program import Slice
from halbuild.runtime.bindings import check_fixed_part, check_size
from halbuild.runtime.commands import Argument, HostArray, Region, resolve
from halbuild.runtime.device import Device


class SliceUse(NamedTuple):
    name: str
    slice: Slice
    whole: Region | int
    binding: Binding | None
    """None if it is being filled with zeros."""

    def of(self, device: Device, whole: Argument, numbers: Mapping[str, Number]) -> Argument:
        offset, nbytes = (parse(n).count(numbers) for n in (self.slice.offset, self.slice.nbytes))
        if self.binding:
            check_size(device, self.binding, nbytes, self._label)
            check_fixed_part(self.binding, nbytes, self._label)
        if not isinstance(whole, Region):  # Only an empty array is not staged.
            return whole
        if offset + nbytes > whole.nbytes:  # The function's `require` should have seen to this.
            raise UsageError(f"'{self._label}' ends after the tensor does")
        if nbytes and offset % device.limits.alignment:
            raise UsageError(
                f"'{self._label}' starts {offset} bytes into its tensor"
                f"{parse(self.slice.offset).given(numbers)}, and {device} needs a multiple of "
                f"{device.limits.alignment}",
                hint="pad the rows, or bind more and push the offset",
            )
        # An empty slice at the very end would have no address inside its tensor.
        return Region(whole.memory, whole.offset + (offset if nbytes else 0), nbytes)

    @property
    def _label(self) -> str:
        return f"{self.name}{self.slice}"


class PlannedSlices:
    def __init__(self, device: Device, first_index: int, fixed: Mapping[str, Number]) -> None:
        """`fixed` has the numbers that are the same in every run of the plan."""
        self._device, self._first_index, self._fixed = device, first_index, fixed
        self._indices: dict[SliceUse, int] = {}

    def place(self, use: SliceUse) -> Region | int:
        names = parse(use.slice.offset).names | parse(use.slice.nbytes).names
        if isinstance(use.whole, Region) and names <= self._fixed.keys():
            region = use.of(self._device, use.whole, self._fixed)
            assert isinstance(region, Region)
            return region
        return self._indices.setdefault(use, self._first_index + len(self._indices))

    def after(self, arguments: Sequence[Argument], numbers: Mapping[str, Number]) -> list[Argument]:
        """A call's arguments, and then its slices."""
        wholes = ((use, resolve(use.whole, arguments)) for use in self._indices)
        return [*arguments, *(use.of(self._device, whole, numbers) for use, whole in wholes)]


@contextmanager
def staged(device: Device, arguments: list[Argument], slots: Collection[int]) -> Iterator[None]:
    """Puts regions in place of the arrays that are sliced, since all of an array's slices must be
    parts of one copy. On the CPU the region is the array's own memory, if that is aligned."""
    copies = []
    for slot in slots:
        if isinstance(array := arguments[slot], HostArray) and array.data.size:
            if array.data.ctypes.data % device.limits.alignment:
                device.wait()  # A launch may still be writing what is about to be copied.
            arguments[slot] = region = Region(device.hold(array.data), 0, array.data.size)
            copies.append((array, region.memory))
    yield
    for array, memory in copies:
        if array.download and memory.shared_address != array.data.ctypes.data:
            device.wait()
            memory.read(0, array.data)
