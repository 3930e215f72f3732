"""Images lie in plain memory. A texture object over that memory filters or decodes the texels."""

from collections.abc import Callable
from operator import le
from typing import Any

from halbuild.model.images import ImageShape, Sampler
from halbuild.model.program import aligned
from halbuild.runtime.commands import Region
from halbuild.runtime.cuda.api import cu
from halbuild.runtime.cuda.context import CudaContext, CudaMemory
from halbuild.runtime.image_driver import ImageView, Texels
from halbuild.runtime.linear_images import LinearImages, LinearTexels

_SCALARS = {
    "f32": "FLOAT",
    "f16": "HALF",
    "u8": "UNSIGNED_INT8",
    "u16": "UNSIGNED_INT16",
    "i8": "SIGNED_INT8",
    "i16": "SIGNED_INT16",
}
_ADDRESS_MODES = {"clamp": "CLAMP", "repeat": "WRAP", "mirror": "MIRROR", "border": "BORDER"}
_BORDERS = {"transparent": [0.0] * 4, "black": [0.0, 0.0, 0.0, 1.0], "white": [1.0] * 4}


class CudaImages(LinearImages):
    def __init__(self, context: CudaContext, query: Callable[[str], int]) -> None:
        """`query` gives an attribute of the device."""
        super().__init__(lambda nbytes: CudaMemory(context, nbytes))
        self._context = context
        self._pitch, self._alignment = query("TEXTURE_PITCH_ALIGNMENT"), query("TEXTURE_ALIGNMENT")
        self._most = [query(f"MAXIMUM_TEXTURE2D_LINEAR_{n}") for n in ("HEIGHT", "WIDTH", "PITCH")]
        self._longest = query("MAXIMUM_TEXTURE1D_LINEAR_WIDTH")

    def allocate(self, shape: ImageShape) -> Texels:
        format, pitch = shape.format, aligned(shape.extents[-1] * shape.format.nbytes, self._pitch)
        if format.is_integer or format.is_packed:
            return super().allocate(shape)
        is_flat = len(shape.extents) == 2 and not shape.layered
        is_flat = is_flat and all(map(le, (*shape.extents, pitch), self._most))
        row_texels = pitch // format.nbytes if is_flat else shape.extents[-1]
        base = self.memory_for(shape, row_texels)
        if base.memory.address % self._alignment:
            return LinearTexels(shape, base, row_texels)
        is_short = base.nbytes // format.nbytes <= self._longest
        return _TextureTexels(self._context, shape, base, row_texels, is_flat, is_short)


class _TextureTexels(LinearTexels):
    def __init__(
        self,
        context: CudaContext,
        shape: ImageShape,
        base: Region,
        row_texels: int,
        fits_rows: bool,
        fits_one_row: bool,
    ) -> None:
        """The last two say which kinds of texture object can lie over the memory."""
        super().__init__(shape, base, row_texels)
        self._context, self._fits_rows, self._fits_one_row = context, fits_rows, fits_one_row
        self._textures: dict[Sampler, int] = {}
        self._one_row = 0

    def texture(self, view: ImageView) -> int:
        """A texture object over plain memory has no mip levels, and CUDA has no mirror-clamp."""
        sampler, type = view.sampler, view.binding.image
        if not sampler or not type or view.first_level:
            return 0
        if type.dimensions != 2 or type.arrayed:
            if self._fits_one_row and not self._one_row:
                self._one_row = self._new_row()
            return self._one_row
        if not self._fits_rows or view.levels > 1 or "mirror-clamp" in sampler.address:
            return 0
        # For coordinates in texels, the driver's manual promises no other mode than clamp.
        if not sampler.normalized and "border" in sampler.address:
            return 0
        if sampler not in self._textures:
            self._textures[sampler] = self._new_rows(sampler)
        return self._textures[sampler]

    def _new_row(self) -> int:
        resource = cu.CUDA_RESOURCE_DESC()
        resource.resType = cu.CUresourcetype.CU_RESOURCE_TYPE_LINEAR
        resource.res.linear.sizeInBytes = self.base.nbytes
        return self._created(resource, resource.res.linear, cu.CUDA_TEXTURE_DESC())

    def _new_rows(self, sampler: Sampler) -> int:
        resource, texture = cu.CUDA_RESOURCE_DESC(), cu.CUDA_TEXTURE_DESC()
        resource.resType = cu.CUresourcetype.CU_RESOURCE_TYPE_PITCH2D
        rows = resource.res.pitch2D
        rows.pitchInBytes = self.row_texels * self.shape.format.nbytes
        rows.height, rows.width = self.shape.extents
        modes = (f"CU_TR_ADDRESS_MODE_{_ADDRESS_MODES[mode]}" for mode in sampler.address_modes)
        texture.addressMode = [getattr(cu.CUaddress_mode, mode) for mode in modes]
        filter = "LINEAR" if sampler.filter == "linear" else "POINT"
        texture.filterMode = getattr(cu.CUfilter_mode, f"CU_TR_FILTER_MODE_{filter}")
        texture.flags = cu.CU_TRSF_NORMALIZED_COORDINATES * sampler.normalized
        texture.borderColor = _BORDERS[sampler.border]
        return self._created(resource, rows, texture)

    def _created(self, resource: Any, texels: Any, texture: Any) -> int:
        """`texels` is the member of the resource's union that its type selects."""
        format = self.shape.format
        texels.devPtr, texels.numChannels = self.base.memory.address, format.channels
        texels.format = getattr(cu.CUarray_format, f"CU_AD_FORMAT_{_SCALARS[format.dtype]}")
        with self._context:
            handle = cu.TexObjectCreate(resource, texture, None)
        self._context.release_with(self, cu.TexObjectDestroy, handle)
        return int(handle)
