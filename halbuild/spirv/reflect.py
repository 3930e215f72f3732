"""A module's entry points and their layouts, read from its declarations."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, reduce
from typing import Literal, cast

from halbuild.errors import CompileError
from halbuild.model.images import FORMAT_NAMES
from halbuild.model.layout import (
    Binding,
    BindingFlag,
    BindingType,
    Dtype,
    ImageType,
    Layout,
    PushConstant,
    SpecConstant,
    dtype_bytes,
    word_count,
)
from halbuild.model.module import EntryPoint, WorkgroupSize
from halbuild.spirv.binary import Binary
from halbuild.spirv.constants import Constants
from halbuild.spirv.declarations import Declarations, Decorations, EntryPointDeclaration, Variable
from halbuild.spirv.enums import (
    BuiltIn,
    Decoration,
    Dim,
    ExecutionMode,
    ExecutionModel,
    Op,
    StorageClass,
)
from halbuild.spirv.extents import Extents
from halbuild.spirv.usage import variable_usage

_OPAQUE: dict[int, BindingType] = {
    Op.TypeSampler: "sampler",
    Op.TypeAccelerationStructureKHR: "acceleration-structure",
    Op.TypeTensorARM: "tensor",
}
_WRITABLE = ("storage", "storage-image", "storage-texel-buffer", "tensor")
_MAX_PUSH_BYTES = 1 << 16  # devices take 4,096 at most
_SLANG_WRAPPERS = ("_Array_", "_MatrixStorage_")  # structs that are not in the source
_STORAGE_IMAGE = 2  # in the `Sampled` operand of OpTypeImage
_DIMENSIONS: dict[int, Literal[1, 3]] = {0: 1, 2: 3, Dim.Buffer: 1}
"""SPIR-V's `Dim` -> the dimensions. Any other has two."""


class Reflection:
    def __init__(self, binary: Binary) -> None:
        self.binary = binary
        self.module = Declarations(binary)
        self.constants = Constants(self.module)
        self.extents = Extents(self.module, self.constants)

    def entry_points(self) -> tuple[EntryPoint, ...]:
        """The compute entry points.

        A module's only entry point gets every declared resource, so that an unused buffer does not
        shift the later ones. If there are several, each gets the resources that it uses.
        """
        entries = [e for e in self.module.entries if e.model == ExecutionModel.GLCompute]
        if not entries:
            raise CompileError("the module has no compute entry point", about="source")
        variables = self.module.variables
        if len(self.module.entries) == 1:
            return (self._entry_point(entries[0], list(variables.values())),)
        used = {e.name: variable_usage(self.binary, self.module, e.function).used for e in entries}
        return tuple(
            self._entry_point(entry, [variables[id] for id in sorted(used[entry.name])])
            for entry in entries
        )

    def written_slots(self, entry_name: str) -> set[tuple[int, int]]:
        """The bindings that an entry point's code may write, whatever it declares."""
        written = variable_usage(self.binary, self.module, self._entry(entry_name).function).written
        return {slot for id in written if (slot := self.slot(id))}

    def used_slots(self, entry_name: str) -> set[tuple[int, int]]:
        used = variable_usage(self.binary, self.module, self._entry(entry_name).function).used
        return {slot for id in used if (slot := self.slot(id))}

    def slot(self, variable: int) -> tuple[int, int] | None:
        """A variable's descriptor set and binding ordinal, if it is a resource."""
        decorations = self.module.decorations(variable)
        if Decoration.Binding not in decorations:
            return None
        (descriptor_set,) = decorations.get(Decoration.DescriptorSet, (0,))
        return descriptor_set, decorations[Decoration.Binding][0]

    def workgroup_size_ids(self, entry_name: str) -> tuple[int, ...]:
        """The id of the constant that gives each extent of the workgroup, or () if it is literal.

        Where one expression gives the whole vector, that expression stands for every extent.
        """
        for id, built_in in self.module.decorated(Decoration.BuiltIn).items():
            # The built-in overrides every execution mode.
            if built_in == BuiltIn.WorkgroupSize and id in self.module.constants:
                opcode, _, parts = self.module.constants[id]
                is_composite = opcode not in (Op.SpecConstantOp, Op.ConstantNull, Op.Undef)
                return ((parts if is_composite else (id,)) * 3)[:3]
        function = self._entry(entry_name).function
        return self.module.modes.get((function, ExecutionMode.LocalSizeId), ())

    def _entry(self, name: str) -> EntryPointDeclaration:
        return next(entry for entry in self.module.entries if entry.name == name)

    def _entry_point(self, entry: EntryPointDeclaration, variables: list[Variable]) -> EntryPoint:
        values = (self.constants[id] for id in self.workgroup_size_ids(entry.name))
        size = tuple(x if isinstance(x, int) else x[axis] for axis, x in enumerate(values))
        size = size or self.module.modes.get((entry.function, ExecutionMode.LocalSize), (1, 1, 1))
        push = tuple(
            constant
            for variable in variables
            if variable.storage == StorageClass.PushConstant
            for constant in self._push_constants("", variable.pointee, 0, {})
        )
        return EntryPoint(
            entry.name,
            cast(WorkgroupSize, size),
            Layout(word_count(push), self._bindings(entry, variables), push),
            self._shared_bytes([v for v in variables if v.storage == StorageClass.Workgroup]),
            self._spec_constants(),
        )

    def _bindings(
        self, entry: EntryPointDeclaration, variables: Iterable[Variable]
    ) -> tuple[Binding, ...]:
        declared: dict[tuple[int, int], dict[int, Binding]] = {}
        # This reads every instruction, and most kernels have no block that needs it.
        used = cache(lambda: variable_usage(self.binary, self.module, entry.function).used)
        for variable in variables:
            if slot := self.slot(variable.id):
                binding = self._binding(variable, *slot)
                if binding.min_bytes and variable.id not in used():
                    binding = replace(binding, min_bytes=0)
                declared.setdefault(slot, {})[variable.id] = binding

        def merged(aliases: dict[int, Binding]) -> Binding:
            binding = reduce(_aliased, aliases.values())
            if binding.has_texels and not binding.image:
                # A shared header often declares a binding as every type, and a kernel uses one.
                images = {id: each for id, each in aliases.items() if each.image}
                in_use = [images[id] for id in images if id in used()] or [*images.values()][:1]
                return replace(binding, image=reduce(_aliased, in_use).image)
            return binding

        return tuple(merged(declared[slot]) for slot in sorted(declared))

    def _binding(self, variable: Variable, descriptor_set: int, ordinal: int) -> Binding:
        type_id, count = variable.pointee, 1
        match self.module.types.get(type_id):
            case Op.TypeArray, (element, length):
                type_id, count = element, self.constants.scalar(length)
            case Op.TypeRuntimeArray, (element,):
                type_id, count = element, 0
        kind = self._binding_type(variable, type_id)
        writable = kind in _WRITABLE and not self.module.is_qualified(
            variable.id, type_id, Decoration.NonWritable
        )
        name = self.module.name(variable.id) or self.module.name(type_id)
        flags: tuple[BindingFlag, ...] = () if writable else ("read-only",)
        dtype, min_bytes = self._only_dtype(type_id), self.extents.fixed_bytes(type_id)
        image = self.image_type(type_id)
        if image and Decoration.NonReadable in self.module.decorations(variable.id):
            image = replace(image, write_only=True)
        return Binding(ordinal, kind, flags, descriptor_set, count, name, dtype, min_bytes, image)

    def image_type(self, type_id: int) -> ImageType | None:
        """That of an image, with or without a sampler, or of a texel buffer."""
        match self.module.types.get(type_id):
            case Op.TypeSampledImage, (image,):
                return self.image_type(image)
            case Op.TypeImage, (scalar, dim, _depth, arrayed, multisampled, use, format, *_):
                is_declared = use == _STORAGE_IMAGE and format < len(FORMAT_NAMES)
                return ImageType(
                    _DIMENSIONS.get(dim, 2),
                    bool(arrayed),
                    FORMAT_NAMES[format] if is_declared else "",
                    self.module.dtype(scalar) or "f32",
                    cube=dim == Dim.Cube,
                    multisampled=bool(multisampled),
                )
        return None

    def _only_dtype(self, type_id: int) -> Dtype | None:
        match self.module.types.get(type_id):
            case Op.TypeStruct, members:
                dtypes = set(map(self._only_dtype, set(members)))
                return dtypes.pop() if len(dtypes) == 1 else None
            case Op.TypeVector | Op.TypeMatrix | Op.TypeArray | Op.TypeRuntimeArray, (element, *_):
                return self._only_dtype(element)
        return self.module.dtype(type_id)

    def _binding_type(self, variable: Variable, type_id: int) -> BindingType:
        if variable.storage == StorageClass.StorageBuffer:
            return "storage"
        match self.module.types.get(type_id):
            case Op.TypeStruct, _:
                is_storage = Decoration.BufferBlock in self.module.decorations(type_id)
                return "storage" if is_storage else "uniform"
            case Op.TypeImage, (_, Dim.Buffer, _, _, _, use, *_):
                return "storage-texel-buffer" if use == _STORAGE_IMAGE else "uniform-texel-buffer"
            case Op.TypeImage, (_, _, _, _, _, use, *_):
                return "storage-image" if use == _STORAGE_IMAGE else "sampled-image"
            case Op.TypeSampledImage, (image,):
                kind = self._binding_type(variable, image)
                return "combined-image-sampler" if kind == "sampled-image" else kind
            case opcode, _ if opcode in _OPAQUE:
                return _OPAQUE[opcode]
        name = self.module.name(variable.id)
        raise CompileError(f"the resource '{name}' is of an unknown kind", about="source")

    def _push_constants(
        self, name: str, type_id: int, offset: int, member: Decorations
    ) -> Iterator[PushConstant]:
        """Flatten a value into scalars and arrays. `member` has the strides of a matrix."""
        if offset > _MAX_PUSH_BYTES:
            message = f"the push constants take more than {_MAX_PUSH_BYTES:,} bytes"
            raise CompileError(message, hint="use a uniform buffer", about="source")
        if dtype := self.module.dtype(type_id):
            yield PushConstant(name, dtype, offset)
            return
        match self.module.types.get(type_id):
            case Op.TypeStruct, (inner,) if self.module.name(type_id).startswith(_SLANG_WRAPPERS):
                yield from self._push_constants(name, inner, offset, member)
            case Op.TypeStruct, members:
                for index, member_type in enumerate(members):
                    decorations = self.module.member_decorations(type_id, index)
                    field = self.module.member_name(type_id, index) or f"_{index}"
                    path = f"{name}.{field}" if name else field
                    start = offset + _declared(decorations, Decoration.Offset, path)
                    yield from self._push_constants(path, member_type, start, decorations)
            case Op.TypeVector, (element, count):
                (scalar,) = self._push_constants(name, element, offset, member)
                yield replace(scalar, shape=(count,), strides=(dtype_bytes(scalar.dtype),))
            case Op.TypeMatrix, (column_type, columns):
                (column,) = self._push_constants(name, column_type, offset, member)
                strides = (_declared(member, Decoration.MatrixStride, name), *column.strides)
                strides = strides[::-1] if Decoration.RowMajor in member else strides
                yield replace(column, shape=(columns, *column.shape), strides=strides)
            case Op.TypeArray, (element, length):
                count = self.constants.scalar(length)
                stride = _declared(self.module.decorations(type_id), Decoration.ArrayStride, name)
                match [*self._push_constants(name, element, offset, member)]:
                    case [only] if only.name == name:
                        shape, strides = (count, *only.shape), (stride, *only.strides)
                        yield replace(only, shape=shape, strides=strides)
                    case [_, *_]:  # an array of structs
                        for i in range(count):
                            start = offset + i * stride
                            yield from self._push_constants(f"{name}[{i}]", element, start, member)
            case _:
                message = f"the push constant '{name}' is of a type whose size is unknown"
                raise CompileError(message, about="source")

    def _shared_bytes(self, variables: list[Variable]) -> int:
        """A lower bound, since drivers may pad. Blocks with explicit layouts alias one another."""
        sizes = [self._packed_bytes(variable.pointee) for variable in variables]
        aliased = any(Decoration.Block in self.module.decorations(v.pointee) for v in variables)
        return max(sizes) if aliased else sum(sizes)

    def _packed_bytes(self, type_id: int) -> int:
        if dtype := self.module.dtype(type_id):
            return dtype_bytes(dtype)
        match self.module.types.get(type_id):
            case Op.TypeVector | Op.TypeMatrix, (element, count):
                return count * self._packed_bytes(element)
            case Op.TypeArray, (element, length):
                return self.constants.scalar(length) * self._packed_bytes(element)
            case Op.TypeStruct, members:
                return sum(map(self._packed_bytes, members))
        return 0

    def _spec_constants(self) -> tuple[SpecConstant, ...]:
        by_id: dict[int, SpecConstant] = {}
        for id, spec_id in self.module.decorated(Decoration.SpecId).items():
            dtype = self.module.dtype(self.module.constants[id][1])
            assert dtype
            default = self.constants.number(id)
            name = self.module.name(id)
            if name or spec_id not in by_id:
                finite = default if math.isfinite(default) else None
                by_id[spec_id] = SpecConstant(spec_id, name, dtype, finite)
        return tuple(by_id[spec_id] for spec_id in sorted(by_id))


def _declared(decorations: Decorations, decoration: Decoration, push_constant: str) -> int:
    if decoration not in decorations:
        message = f"the push constant '{push_constant}' has no literal {decoration.name}"
        raise CompileError(message, about="source")
    return decorations[decoration][0]


def _aliased(first: Binding, second: Binding) -> Binding:
    """Merge two declarations of one binding, which usually have different block types."""
    types = {first.type, second.type}
    if len(types) > 1 and not types <= {"sampler", "sampled-image", "combined-image-sampler"}:
        hint = "give each its own binding"
        if "$Global" in (first.name, second.name):
            hint = (
                "$Global holds HLSL's loose globals; put them in a cbuffer, and declare push "
                "constants as `[[vk::push_constant]] ConstantBuffer<T>`"
            )
        raise CompileError(
            f"{first} is declared as {first.type} ('{first.name}') and as {second.type} "
            f"('{second.name}')",
            hint=hint,
            about="source",
        )
    return replace(
        first,
        type=first.type if len(types) == 1 else "combined-image-sampler",
        flags=first.flags if second.read_only else (),
        dtype=first.dtype if first.dtype == second.dtype else None,
        count=first.count and second.count and max(first.count, second.count),
        min_bytes=max(first.min_bytes, second.min_bytes),
        image=_common_image(first, second),
    )


def _common_image(first: Binding, second: Binding) -> ImageType | None:
    if not (first.has_texels and second.has_texels):
        return first.image or second.image
    if not (first.image and second.image):
        return None
    write_only = first.image.write_only and second.image.write_only
    one, other = (replace(each, write_only=write_only) for each in (first.image, second.image))
    return one if one == other else None
