"""The instructions on images. An access that is out of range is as with robust image access."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Protocol, cast

from halbuild.lowering.ir import Operation, Value, ops
from halbuild.lowering.read.arithmetic import total
from halbuild.lowering.read.checks import check_index
from halbuild.lowering.read.constructs import Values, either
from halbuild.lowering.read.data import Data, Pointer, PointerRoot, Unsupported, components, parts
from halbuild.lowering.read.float_modes import DEFAULT_MODES, FloatBuilder
from halbuild.lowering.read.flow import ControlFlowReader
from halbuild.lowering.read.hardware import Hardware
from halbuild.lowering.read.image_descriptors import BoundImage, ImageDescriptors
from halbuild.lowering.read.sampling import Sampling, is_flat_float, texture_of
from halbuild.lowering.read.texels import TexelCodec, level_extents, mip_level
from halbuild.lowering.read.types import Types
from halbuild.model.checks import IMAGE_AXES, IMAGE_LAYERS, IMAGE_LEVELS
from halbuild.model.layout import Binding, Layout
from halbuild.spirv.declarations import Variable
from halbuild.spirv.enums import ImageOperands, Op
from halbuild.spirv.grammar import name_of
from halbuild.spirv.reflect import Reflection

_SAMPLES = Op.ImageSampleExplicitLod, Op.ImageSampleProjExplicitLod
_OFFSET = ImageOperands.ConstOffset, ImageOperands.Offset
_OFFSETS = ImageOperands.ConstOffsets, ImageOperands.Offsets
_COHERENT = ImageOperands.MakeTexelAvailable, ImageOperands.MakeTexelVisible
_OPERAND_WORDS: dict[int, int] = {
    **dict.fromkeys((ImageOperands.Lod, ImageOperands.MinLod, *_OFFSET, *_OFFSETS, *_COHERENT), 1),
    ImageOperands.Grad: 2,
    ImageOperands.VolatileTexel: 0,
    # The format says whether texels have signs, and a fence orders every access.
    **dict.fromkeys((ImageOperands.SignExtend, ImageOperands.ZeroExtend), 0),
    **dict.fromkeys((ImageOperands.NonPrivateTexel, ImageOperands.Nontemporal), 0),
}
"""Each image operand that is lowered -> the number of ids that it brings."""

_Operands = dict[int, list[Data]]


class Images:
    def __init__(
        self,
        flow: ControlFlowReader,
        reflection: Reflection,
        types: Types,
        type_ids: Mapping[int, int],
        layout: Layout,
        hardware: Hardware,
        load: Callable[[int], Data],
    ) -> None:
        """`load` gives what the pointer with an id points at."""
        self._flow, self._b, self._types, self._type_ids = flow, flow.b, types, type_ids
        self._reflection, self._hardware, self._load = reflection, hardware, load
        self.descriptors = ImageDescriptors(flow.b, reflection, layout)
        self._may_have_textures = any(map(_may_have_texture, layout.bindings))
        self._has_textures = False
        self.texel_pointers: dict[int, int] = {}
        """Each pointer to a texel -> its image's type. Its data is the image and coordinates."""

    def declare(self, variable: Variable) -> dict[int, Unsupported]:
        """Gives the error for the variable's first use, if it cannot be used."""
        try:
            if (contents := self.descriptors.contents(variable)) is not None:
                root = PointerRoot(variable.pointee, variable.id)
                self._flow.ids[variable.id], self._flow.state[root] = Pointer(root), contents
        except Unsupported as missing:
            return {variable.id: missing}
        return {}

    def element_at(self, pointer: Pointer) -> Value | None:
        """What a pointer into an array with no size points at. None for any other pointer."""
        if (slot := self.descriptors.unsized_arrays.get(pointer.root.variable)) is None:
            return None
        if not pointer.path:
            raise Unsupported("arrays of descriptors as values")
        if self._hardware.is_checked:
            name = self._reflection.module.name(pointer.root.variable)
            check_index(self._b, pointer.path[0], self.descriptors.length(slot), name)
        return self.descriptors.element(slot, pointer.path[0])

    def read_kernel(self, read_body: Callable[[], object]) -> None:
        """On a GPU, a kernel that filters has a second body, for when all its 2D images have
        texture objects. Each sample there is one instruction, so loops can be unrolled."""
        b, body, slots = self._b, self._b.body, self._texture_slots()

        def read(has_textures: bool) -> None:
            self._has_textures = has_textures
            read_body()

        if slots:
            exist = [b(ops.ICMP_NE, self._texture(slot), 0) for slot in slots]
            self._flow.read_twice(total(b, ops.AND, exist), read)
        else:
            read(False)
        body[:0] = self.descriptors.prologue

    def _texture_slots(self) -> list[int]:
        if not self._hardware.has_textures or not self._may_have_textures:
            return []
        bindings = enumerate(self.descriptors.bindings)
        slots = [n for n, b in bindings if _may_have_texture(b)]
        opcodes = (opcode for opcode, _ in self._reflection.binary.body_instructions())
        return slots if slots and any(opcode in _SAMPLES for opcode in opcodes) else []

    def _bound(self, image: Value, type_id: int) -> BoundImage:
        type = self._reflection.image_type(type_id)
        assert type
        return self.descriptors.image(image, type)

    def _image(self, id: int, operands: _Operands | None = None) -> BoundImage:
        image = self._bound(self._flow.scalar(id), self._type_ids[id])
        image.is_volatile |= any(
            n in (operands or ()) for n in (*_COHERENT, ImageOperands.VolatileTexel)
        )
        return image

    def _operands(self, mask: int = 0, *ids: int) -> _Operands:
        found, rest = {}, iter(ids)
        for bit in (1 << n for n in range(mask.bit_length()) if mask >> n & 1):
            if bit not in _OPERAND_WORDS:
                raise Unsupported(f"the image operand {name_of('ImageOperands', bit)}")
            found[bit] = [self._flow[next(rest)] for _ in range(_OPERAND_WORDS[bit])]
        return found

    def _integers(self, data: Data) -> Values:
        return [self._b.resize(x, "i32", ops.SEXT) for x in components(data)]

    def _offset(self, operands: _Operands) -> Values:
        return next((self._integers(operands[n][0]) for n in _OFFSET if n in operands), ())

    def _result(self, type_id: int, words: Values) -> Data:
        type = self._types.scalar(type_id)
        convert = self._b.bitcast if type == "float" else self._b.resize
        return self._types.assembled(type_id, (convert(word, type) for word in words))

    def _coordinates(self, image: BoundImage, at: Data, operands: _Operands) -> Values:
        coordinates = [*self._integers(at)][: image.type.axes]
        for axis, step in enumerate(self._offset(operands)):
            coordinates[axis] = self._b(ops.ADD, coordinates[axis], step)
        return coordinates

    def _at_texel(
        self,
        image: BoundImage,
        at: Data,
        operands: _Operands,
        act: Callable[[Value], Values],
        otherwise: Values,
    ) -> Values:
        """Call `act` with the texel's index, if the image has such a texel."""
        b, coordinates = self._b, self._coordinates(image, at, operands)
        (number,) = self._integers(operands.get(ImageOperands.Lod, [b.i32(0)])[0])
        names = *IMAGE_AXES[: image.type.dimensions], IMAGE_LAYERS
        bounds = [*zip(coordinates, level_extents(image, number), names, strict=False)]
        if number.bits != 0:
            bounds.insert(0, (number, image.size.levels, IMAGE_LEVELS))
        if self._hardware.is_checked and not self._hardware.has_robust_images:
            for index, length, name in bounds:
                check_index(b, index, b.resize(length, "i64"), f"{name} of {image.name}")
        is_inside = total(b, ops.AND, [b(ops.ICMP_ULT, x, n) for x, n, _ in bounds])

        def inside() -> Values:
            return act(mip_level(image, number).texel_index(b, coordinates))

        return either(b, is_inside, inside, lambda: otherwise)

    def _codec(self, image: BoundImage) -> TexelCodec:
        return TexelCodec(image, is_exact=self._hardware.is_checked)

    def read(self, type_id: int, _id: int, image_id: int, at: int, *rest: int) -> Data:
        operands = self._operands(*rest)
        codec = self._codec(image := self._image(image_id, operands))
        b, place, texture = self._b, self._flow[at], self._texture_for_fetches(image)

        def load(index: Value) -> Values:
            if texture is None:
                return codec.load(index)
            is_flat = is_flat_float(image.type)
            where = self._coordinates(image, place, operands) if is_flat else [index]

            def by_texture() -> Values:
                floats = b.append(ops.TEXEL, (texture, *where), ("float",) * 4)
                return codec.with_absent_channels([b.bitcast(x, "i32") for x in floats])

            # A texture unit decodes quicker than a kernel, but loads four floats more slowly.
            gains = b(
                ops.AND, b(ops.ICMP_NE, texture, 0), b(ops.ICMP_NE, codec.format.size_shift, 4)
            )
            return either(b, gains, by_texture, partial(codec.load, index))

        return self._result(type_id, self._at_texel(image, place, operands, load, codec.zero()))

    def _texture_for_fetches(self, image: BoundImage) -> Value | None:
        """The handle in a combined sampler's descriptor, if the image can have a texture object."""
        binding, *others = (self.descriptors.bindings[slot] for slot in image.choice)
        is_known = binding.has_sampler and not binding.is_open and not others
        if not (is_known and self._hardware.has_textures and image.type.sampled_type == "f32"):
            return None
        return self._texture(*image.choice)

    def _texture(self, slot: int) -> Value:
        return texture_of(self._b, self.descriptors.sampler(self._b.bits("i64", slot << 32)))

    def write(self, image_id: int, at: int, texel_id: int, *rest: int) -> None:
        b, operands = self._b, self._operands(*rest)
        codec = self._codec(image := self._image(image_id, operands))
        texel = [*(b.bitcast(x, "i32") for x in components(self._flow[texel_id])), *[b.i32(0)] * 3]

        def store(index: Value) -> Values:
            codec.store(index, texel[:4])
            return ()

        self._at_texel(image, self._flow[at], operands, store, ())

    def texel_pointer(self, _type: int, id: int, variable: int, at: int, _sample: int) -> Data:
        self.texel_pointers[id] = self._types.pointee(self._type_ids[variable])
        return self._load(variable), self._flow[at]

    def atomic(self, pointer: int, type: str, update: Operation | None, values: Values) -> Value:
        """Without an `update`, it is an atomic load, or with a value an atomic store."""
        b, (value, at) = self._b, parts(self._flow[pointer])
        image = self._bound(cast(Value, value), self.texel_pointers[pointer])
        op = ops.ATOMIC if update else ops.STORE if values else ops.LOAD
        results = () if op is ops.STORE else (type,)

        def access(index: Value) -> Values:
            indices, plain = image.access([index], type)
            detail = replace(plain, volatile=True, update=update, is_atomic=True)
            return b.append(op, (*indices, *values), results, detail) or [b.bits(type, 0)]

        return self._at_texel(image, at, {}, access, [b.bits(type, 0)])[0]

    def _sampling(self, id: int, at: Values) -> Sampling:
        return Sampling(self._image(id), self._flow.scalar(id), self._hardware, at)

    def sample(
        self, type_id: int, _id: int, image: int, at: int, *rest: int, projective: bool = False
    ) -> Data:
        b, operands, coordinates = self._b, self._operands(*rest), components(self._flow[at])
        if projective:
            axes = self._image(image).type.dimensions
            coordinates = tuple(b(ops.FDIV, x, coordinates[axes]) for x in coordinates[:axes])
        sampling = self._sampling(image, coordinates)
        if gradients := operands.get(ImageOperands.Grad):
            lod = sampling.lod_of_gradients(*map(components, gradients))
        else:
            lod = cast(Value, operands[ImageOperands.Lod][0])
        for least in operands.get(ImageOperands.MinLod, ()):
            lod = b(ops.MAXNUM, lod, cast(Value, least))
        return self._result(
            type_id, sampling.sample(lod, self._offset(operands), has_texture=self._has_textures)
        )

    def gather(self, type_id: int, _id: int, image: int, at: int, channel: int, *rest: int) -> Data:
        operands = self._operands(*rest)
        if ImageOperands.Lod in operands:
            raise Unsupported("gathering from a mip level")
        offsets: Sequence[Values] = [self._offset(operands)]
        for each in (operands[n][0] for n in _OFFSETS if n in operands):
            offsets = [*map(self._integers, parts(each))]
        sampling = self._sampling(image, components(self._flow[at]))
        return self._result(type_id, sampling.gather(self._flow.scalar(channel), offsets))

    def size(self, type_id: int, _id: int, image: int, lod: int = 0) -> Data:
        (number,) = self._integers(self._flow[lod]) if lod else [self._b.i32(0)]
        return self._result(type_id, level_extents(self._image(image), number))

    def levels(self, type_id: int, _id: int, image: int) -> Data:
        return self._result(type_id, [self._image(image).size.levels])

    def without_sampler(self, _type: int, _id: int, image: int) -> Data:
        return self._flow[image]

    def with_sampler(self, _type: int, _id: int, image: int, sampler: int) -> Data:
        return self.descriptors.combined(self._flow.scalar(image), self._flow.scalar(sampler))


_HANDLERS: dict[int, Callable[..., Data]] = {
    Op.Image: Images.without_sampler,
    Op.ImageTexelPointer: Images.texel_pointer,
    Op.SampledImage: Images.with_sampler,
    Op.ImageFetch: Images.read,
    Op.ImageRead: Images.read,
    Op.ImageSampleExplicitLod: Images.sample,
    Op.ImageSampleProjExplicitLod: partial(Images.sample, projective=True),
    Op.ImageGather: Images.gather,
    Op.ImageQuerySize: Images.size,
    Op.ImageQuerySizeLod: Images.size,
    Op.ImageQueryLevels: Images.levels,
}


def _may_have_texture(binding: Binding) -> bool:
    is_combined = binding.has_sampler and not binding.is_open
    return bool(is_combined and binding.image and is_flat_float(binding.image))


class ImageReader(Protocol):
    b: FloatBuilder
    images: Images


def _read(handler: Callable[..., Data], reader: ImageReader, *operands: int) -> Data:
    with reader.b.following(DEFAULT_MODES):  # A kernel's float modes do not govern its texels.
        return handler(reader.images, *operands)


IMAGE_RESULTS = {opcode: partial(_read, handler) for opcode, handler in _HANDLERS.items()}
"""Each takes the reader, the result's type and id, and the other operands."""
