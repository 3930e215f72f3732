"""What a driver provides so that its device has images."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from halbuild.model.images import ImageShape, Sampler
from halbuild.model.layout import Binding
from halbuild.runtime.commands import Bytes, Region


class ImageView(NamedTuple):
    """Some mip levels of an image, as one binding sees them."""

    binding: Binding
    first_level: int
    levels: int
    sampler: Sampler | None


class ImageRegion(Region):
    """An image or a sampler as an argument. To a driver without images, it is plain memory."""

    descriptor: object
    """What the driver needs to bind it. Two that are equal bind alike."""

    def described(self, descriptor: object, owner: object = None) -> "ImageRegion":
        """`owner` has the descriptor's handles, and so must live as long as the argument."""
        self.descriptor, self._owner = descriptor, owner
        return self


class Texels(ABC):
    """An image on a device. It is freed with its last reference. Callers hold the device's lock."""

    def __init__(self, shape: ImageShape) -> None:
        self.shape = shape

    @abstractmethod
    def write(self, level: int, data: Bytes) -> None:
        """`data` has all the texels of the level, with no gaps."""

    @abstractmethod
    def read(self, level: int, into: Bytes) -> None: ...

    @abstractmethod
    def region(self, view: ImageView) -> ImageRegion:
        """The view fits its binding. Raises `DeviceError` if the device cannot bind it so."""


class ImageDriver(ABC):
    @abstractmethod
    def allocate(self, shape: ImageShape) -> Texels:
        """An image whose contents are undefined."""

    @abstractmethod
    def over(self, region: Region, shape: ImageShape) -> Texels:
        """A buffer's memory as one row of texels, which only a texel buffer's binding takes."""

    @abstractmethod
    def sampler(self, sampler: Sampler, *, for_integers: bool) -> ImageRegion:
        """A sampler by itself. Vulkan's border colours are either integers or floats."""
