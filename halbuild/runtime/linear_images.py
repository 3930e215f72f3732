"""Images in plain memory, for the devices whose kernels halbuild has lowered."""

import math
from array import array
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple, cast

import numpy as np

from halbuild.model.image_descriptors import (
    LEVEL_ALIGNMENT,
    SizeWords,
    format_words,
    needs_format,
    sampler_words,
)
from halbuild.model.images import ImageShape, Sampler
from halbuild.model.program import aligned
from halbuild.runtime.commands import (
    Argument,
    Bytes,
    Command,
    Launch,
    Memory,
    Recording,
    Region,
    Waves,
    resolve,
)
from halbuild.runtime.image_driver import ImageDriver, ImageRegion, ImageView, Texels


class LinearDescriptor(NamedTuple):
    words: bytes
    """As `model/image_descriptors.py` lays them out."""
    first_level: tuple[int, ...] = ()
    """For the checker's messages: the extents with the gaps between rows, and a texel's bytes."""

    def texel_at(self, byte: int) -> tuple[int, ...]:
        """The coordinates of a byte of the first level, or else nothing."""
        if not self.first_level or byte >= math.prod(self.first_level):
            return ()
        return tuple(map(int, np.unravel_index(byte, self.first_level)))[-2::-1]


class LinearTexels(Texels):
    def __init__(self, shape: ImageShape, base: Region, row_texels: int) -> None:
        super().__init__(shape)
        self.base, self.row_texels = base, row_texels
        self._starts = _level_starts(shape, row_texels)

    def _rows(self, level: int) -> tuple[int, int, int]:
        """The number of rows, the bytes of one, and the bytes from one to the next."""
        (*outer, width), size = self.shape.extents_of(level), self.shape.format.nbytes
        return math.prod(outer), width * size, (width if level else self.row_texels) * size

    def write(self, level: int, data: Bytes) -> None:
        rows, length, pitch = self._rows(level)
        if pitch > length:
            data = np.pad(data.reshape(rows, length), ((0, 0), (0, pitch - length))).ravel()
        self.base.memory.write(self.base.offset + self._starts[level], data)

    def read(self, level: int, into: Bytes) -> None:
        rows, length, pitch = self._rows(level)
        padded = np.empty(rows * pitch, np.uint8) if pitch > length else into
        self.base.memory.read(self.base.offset + self._starts[level], padded)
        if pitch > length:
            into.reshape(rows, length)[:] = padded.reshape(rows, pitch)[:, :length]

    def texture(self, view: ImageView) -> int:
        """The handle with which the hardware samples the view, or 0 if the kernel must."""
        return 0

    def region(self, view: ImageView) -> ImageRegion:
        shape, first, last = self.shape, view.first_level, view.first_level + view.levels - 1
        extents = shape.extents_of(first)
        width, height, depth, *_ = *reversed(extents), 1, 1
        row_texels = width if first else self.row_texels
        words = [*SizeWords(width, height, depth, row_texels, view.levels)]
        if needs_format(view.binding):
            words += format_words(shape.format)
        if view.sampler:
            words += sampler_words(view.sampler, self.texture(view))
        rows, _, pitch = self._rows(last)
        start, end = self._starts[first], self._starts[last] + rows * pitch
        bound = *extents[:-1], row_texels, shape.format.nbytes
        region = ImageRegion(self.base.memory, self.base.offset + start, end - start)
        return region.described(LinearDescriptor(array("I", words).tobytes(), bound), self)


def _level_starts(shape: ImageShape, row_texels: int) -> list[int]:
    """In bytes, and last the size of the whole."""
    counts = [math.prod(shape.extents_of(level)) for level in range(shape.levels)]
    counts[0] = math.prod(shape.extents[:-1]) * row_texels
    sizes = (aligned(count, LEVEL_ALIGNMENT) * shape.format.nbytes for count in counts)
    return list(accumulate(sizes, initial=0))


class LinearImages(ImageDriver):
    def __init__(self, allocate: Callable[[int], Memory]) -> None:
        self._allocate = allocate
        self._no_texels: Memory | None = None

    def memory_for(self, shape: ImageShape, row_texels: int) -> Region:
        nbytes = _level_starts(shape, row_texels)[-1]
        return Region(self._allocate(nbytes), 0, nbytes)

    def allocate(self, shape: ImageShape) -> Texels:
        return self.over(self.memory_for(shape, shape.extents[-1]), shape)

    def over(self, region: Region, shape: ImageShape) -> Texels:
        return LinearTexels(shape, region, shape.extents[-1])

    def sampler(self, sampler: Sampler, *, for_integers: bool) -> ImageRegion:
        self._no_texels = self._no_texels or self._allocate(1)
        words = array("I", sampler_words(sampler)).tobytes()
        return ImageRegion(self._no_texels, 0, 0).described(LinearDescriptor(words))


def descriptor_of(argument: Argument) -> LinearDescriptor | None:
    is_image = isinstance(argument, ImageRegion)
    return cast(LinearDescriptor, cast(ImageRegion, argument).descriptor) if is_image else None


def with_descriptors(waves: Waves, record: Callable[[Waves], Recording]) -> Recording:
    """A recording in which each launch gets its images' descriptors after its push constants."""
    has_images = any(_binds_images(command) for wave in waves for command in wave)
    return _DescribedRecording(waves, record) if has_images else record(waves)


def _binds_images(command: Command) -> bool:
    bindings = command.kernel.export.layout.bindings if isinstance(command, Launch) else ()
    return not all(binding.is_buffer for binding in bindings)


class _DescribedRecording(Recording):
    """If a launch's images change between runs, then to the inner recording its constants do."""

    def __init__(self, waves: Waves, record: Callable[[Waves], Recording]) -> None:
        self._varying: list[Launch] = []
        self._inner = record([[self._described(command) for command in wave] for wave in waves])

    def _described(self, command: Command) -> Command:
        if not isinstance(command, Launch):
            return command
        images = command.bindings if _binds_images(command) else ()
        if any(isinstance(each, int) for each in (*images, command.constants)):
            described = command._replace(constants=len(self._varying))
            self._varying.append(command)
        else:
            described = command._replace(constants=_words(command, (), ())) if images else command
        if hasattr(command, "__dict__"):  # as a checked launch has
            vars(described).update(vars(command))
        return described

    def run(self, arguments: Sequence[Argument], constants: Sequence[bytes] = ()) -> None:
        self._inner.run(arguments, [_words(each, arguments, constants) for each in self._varying])

    def start(self, arguments: Sequence[Argument], constants: Sequence[bytes] = ()) -> None:
        self._inner.start(arguments, [_words(each, arguments, constants) for each in self._varying])

    def time(self, arguments: Sequence[Argument], constants: Sequence[bytes] = ()) -> float:
        words = [_words(each, arguments, constants) for each in self._varying]
        return self._inner.time(arguments, words)


def _words(launch: Launch, arguments: Sequence[Argument], constants: Sequence[bytes]) -> bytes:
    """The descriptors of an array with no size are not among them, but in its table."""
    pairs = zip(launch.bindings, launch.kernel.export.layout.descriptors, strict=False)
    descriptors = (descriptor_of(resolve(each, arguments)) for each, b in pairs if not b.is_open)
    own = resolve(launch.constants, constants)
    return b"".join([own, *(each.words for each in descriptors if each)])
