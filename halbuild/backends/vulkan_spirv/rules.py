"""The features and properties that Vulkan's run-time rules for SPIR-V ask for.

These are the rules whose ids start with VUID-RuntimeSpirv, and those on indexing descriptors.
Either no capability names the feature, or one names several, and the code decides which.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from halbuild.spirv.binary import Words
from halbuild.spirv.declarations import Variable
from halbuild.spirv.enums import Decoration, Dim, ExecutionMode, Op, Scope, StorageClass
from halbuild.spirv.reflect import Reflection
from halbuild.spirv.values import ValueTypes
from halbuild.vulkan.matrices import matrix_types

_MODES: dict[int, str] = {
    ExecutionMode.LocalSizeId: "maintenance4",
    ExecutionMode.MaximallyReconvergesKHR: "shaderMaximalReconvergence",
    ExecutionMode.SubgroupUniformControlFlowKHR: "shaderSubgroupUniformControlFlow",
}
_FLOAT_MODES: dict[int, str] = {
    ExecutionMode.DenormPreserve: "denormBehaviorIndependence",
    ExecutionMode.DenormFlushToZero: "denormBehaviorIndependence",
    ExecutionMode.RoundingModeRTE: "roundingModeIndependence",
    ExecutionMode.RoundingModeRTZ: "roundingModeIndependence",
    ExecutionMode.SignedZeroInfNanPreserve: "",
}
"""Each -> the property that says whether two widths may differ in it."""

_NARROW_STORAGE: dict[int, dict[int, str]] = {
    StorageClass.StorageBuffer: {8: "storageBuffer8BitAccess", 16: "storageBuffer16BitAccess"},
    StorageClass.Uniform: {
        8: "uniformAndStorageBuffer8BitAccess",
        16: "uniformAndStorageBuffer16BitAccess",
    },
    StorageClass.PushConstant: {8: "storagePushConstant8", 16: "storagePushConstant16"},
    StorageClass.Workgroup: {
        8: "workgroupMemoryExplicitLayout8BitAccess",
        16: "workgroupMemoryExplicitLayout16BitAccess",
    },
}
_ATOMIC_PLACES: dict[int, str] = {StorageClass.Workgroup: "Shared", StorageClass.Image: "Image"}
_FLOAT_ATOMICS: dict[int, str] = {
    Op.AtomicFAddEXT: "AtomicAdd",
    Op.AtomicFMinEXT: "AtomicMinMax",
    Op.AtomicFMaxEXT: "AtomicMinMax",
}
_ATOMICS = frozenset(int(op) for op in Op if op.name.startswith("Atomic"))
_GROUP_OPERATIONS = frozenset(int(op) for op in Op if op.name.startswith("GroupNonUniform"))
_ACCESS_CHAINS: dict[int, slice] = {
    **dict.fromkeys((Op.AccessChain, Op.InBoundsAccessChain), slice(2, 4)),
    **dict.fromkeys((Op.UntypedAccessChainKHR, Op.UntypedInBoundsAccessChainKHR), slice(3, 5)),
}
"""Each -> where its base and its first index are."""
_OTHERS = frozenset(map(int, (Op.ReadClockKHR, Op.FmaKHR, Op.ExtInstWithForwardRefsKHR)))
_OF_INTEREST = _ATOMICS | _GROUP_OPERATIONS | _OTHERS
_ALL_FINITE = 0b111  # NotNaN, NotInf and NSZ
_STORAGE_IMAGE, _UNKNOWN_FORMAT = 2, 0


class RuntimeRules:
    def __init__(self, reflection: Reflection) -> None:
        self._reflection = reflection
        self._module = reflection.module
        self._body = list(reflection.binary.body_instructions())

    @cached_property
    def _types(self) -> ValueTypes:
        return ValueTypes(self._reflection.binary, self._body)

    def names(self) -> set[str]:
        found = {*self._modes(), *self._fast_math(), *self._narrow_storage(), *self._matrices()}
        for variable in self._module.variables.values():
            found.update(self._variable(variable))
        for opcode, operands in self._body:
            if opcode in _OF_INTEREST:
                found.update(self._instruction(opcode, operands))
        return found | set(self._dynamic_indexing())

    def formatless_accesses(self) -> Iterator[str]:
        """The capabilities whose features a storage image with no format needs, used or not."""
        for variable in self._module.variables.values():
            match self._module.types.get(self._element(variable.pointee)):
                case Op.TypeImage, (_, _, _, _, _, use, format, *_):
                    if (use, format) == (_STORAGE_IMAGE, _UNKNOWN_FORMAT):
                        decorations = self._module.decorations(variable.id)
                        if Decoration.NonReadable not in decorations:
                            yield "StorageImageReadWithoutFormat"
                        if Decoration.NonWritable not in decorations:
                            yield "StorageImageWriteWithoutFormat"

    def _modes(self) -> Iterator[str]:
        by_width: defaultdict[tuple[int, str], dict[int, int]] = defaultdict(dict)
        for opcode, operands in self._reflection.binary.declarations:
            if opcode == Op.ExtInstWithForwardRefsKHR:
                yield from self._instruction(opcode, operands)
            elif opcode in (Op.ExecutionMode, Op.ExecutionModeId):
                function, mode, *rest = operands
                if mode in _MODES:
                    yield _MODES[mode]
                elif mode in _FLOAT_MODES:
                    yield f"shader{ExecutionMode(mode).name}Float{rest[0]}"
                    by_width[function, _FLOAT_MODES[mode]][rest[0]] = mode
                elif mode == ExecutionMode.FPFastMathDefault:
                    yield from self._preserving(self._reflection.constants.scalar(rest[1]), rest[0])
        for (_, independence), modes in by_width.items():
            if len({modes[width] for width in modes.keys() - {32}}) > 1:
                yield f"{independence}:ALL"
            elif len(set(modes.values())) > 1:
                yield f"{independence}:32_BIT_ONLY"

    def _fast_math(self) -> Iterator[str]:
        decorated = self._module.decorated(Decoration.FPFastMathMode)
        for _, operands in self._body if decorated else ():
            if operands[1:2] and operands[1] in decorated and operands[0] in self._module.types:
                types = (self._types.of.get(id, 0) for id in operands[1:])
                yield from self._preserving(decorated[operands[1]], *types)

    def _preserving(self, flags: int, *types: int) -> Iterator[str]:
        for opcode, width in map(self._scalar, types):
            if opcode == Op.TypeFloat and width >= 16 and ~flags & _ALL_FINITE:
                yield f"shaderSignedZeroInfNanPreserveFloat{width}"

    def _narrow_storage(self) -> Iterator[str]:
        """With `Int16` and its like, a module is valid without the capability for the storage."""
        types = self._module.types
        if not any(self._scalar(id)[1] in (8, 16) for id in types):
            return
        blocks = [(v.storage, self._element(v.pointee)) for v in self._module.variables.values()]
        blocks += (
            (StorageClass.StorageBuffer, operands[1])
            for opcode, operands in types.values()
            if opcode == Op.TypePointer and operands[0] == StorageClass.PhysicalStorageBuffer
        )
        for storage, block in blocks:
            decorations = self._module.decorations(block)
            if Decoration.BufferBlock in decorations:
                storage = StorageClass.StorageBuffer
            if storage != StorageClass.Workgroup or Decoration.Block in decorations:
                features = _NARROW_STORAGE.get(storage, {})
                yield from (features[width] for width in self._widths(block) & features.keys())

    def _widths(self, type_id: int) -> set[int]:
        match self._module.types.get(type_id):
            case Op.TypeStruct, members:
                return set().union(*map(self._widths, set(members)))
            case Op.TypeArray | Op.TypeRuntimeArray, (element, *_):
                return self._widths(element)
        return {self._scalar(type_id)[1]}

    def _matrices(self) -> Iterator[str]:
        for _, scope, *_ in matrix_types(self._reflection).values():
            if self._reflection.binary.version < (1, 6):
                yield "computeFullSubgroups"
            if self._constant(scope) == Scope.Workgroup:
                yield "cooperativeMatrixWorkgroupScope"
                yield "cooperativeMatrixFlexibleDimensions"  # No fixed shape has that scope.

    def _variable(self, variable: Variable) -> Iterator[str]:
        if variable.storage == StorageClass.Workgroup and variable.initializer:
            yield "shaderZeroInitializeWorkgroupMemory"
        if variable.storage == StorageClass.Uniform:
            block = self._element(variable.pointee)
            last = self._module.types[block][1][-1:]
            unsized = any(self._module.types.get(id, (0,))[0] == Op.TypeRuntimeArray for id in last)
            if unsized and Decoration.Block in self._module.decorations(block):
                yield "shaderUniformBufferUnsizedArray"

    def _dynamic_indexing(self) -> Iterator[str]:
        """glslang leaves out the capabilities that would say so."""
        arrays = {
            id: kind
            for id, variable in self._module.variables.items()
            if self._element(variable.pointee) != variable.pointee
            and (kind := self._descriptor_kind(variable))
        }
        for opcode, operands in self._body if arrays else ():
            match operands[_ACCESS_CHAINS.get(opcode, slice(0))]:
                case base, index if base in arrays and index not in self._module.constants:
                    yield f"shader{arrays[base]}ArrayDynamicIndexing"

    def _descriptor_kind(self, variable: Variable) -> str:
        """As the names of the features have it. Empty if the variable is no descriptor."""
        element = self._element(variable.pointee)
        if variable.storage in (StorageClass.StorageBuffer, StorageClass.Uniform):
            is_block = Decoration.Block in self._module.decorations(element)
            is_uniform = is_block and variable.storage == StorageClass.Uniform
            return "UniformBuffer" if is_uniform else "StorageBuffer"
        if self._module.types.get(element, (0,))[0] == Op.TypeSampledImage:
            (element,) = self._module.types[element][1]
        match self._module.types.get(element):
            case Op.TypeImage, (_, Dim.Buffer, _, _, _, use, *_):
                return "StorageTexelBuffer" if use == _STORAGE_IMAGE else "UniformTexelBuffer"
            case Op.TypeImage, (_, _, _, _, _, use, *_):
                return "StorageImage" if use == _STORAGE_IMAGE else "SampledImage"
            case Op.TypeSampler, _:
                return "SampledImage"
            case Op.TypeTensorARM, _:
                return "StorageTensor"
        return ""

    def _instruction(self, opcode: int, operands: Words) -> Iterator[str]:
        if opcode in _ATOMICS:
            yield from self._atomic(opcode, operands)
        elif opcode in _GROUP_OPERATIONS:
            yield from self._group_operation(opcode, operands)
        elif opcode == Op.ReadClockKHR:
            is_device = self._constant(operands[2]) == Scope.Device
            yield "shaderDeviceClock" if is_device else "shaderSubgroupClock"
        elif opcode == Op.FmaKHR:
            yield f"shaderFmaFloat{self._scalar(operands[0])[1]}"
        else:
            yield "shaderRelaxedExtendedInstruction"

    def _atomic(self, opcode: int, operands: Words) -> Iterator[str]:
        if opcode == Op.AtomicStore:
            pointer, type_id = operands[0], self._types.of[operands[3]]
        else:
            pointer, type_id = operands[2], operands[0]
        storage = self._types.storage(pointer)
        place, (kind, width) = _ATOMIC_PLACES.get(storage, "Buffer"), self._scalar(type_id)
        if self._module.types[type_id][0] == Op.TypeVector:
            yield "shaderFloat16VectorAtomics"
        elif kind == Op.TypeFloat:
            yield f"shader{place}Float{width}{_FLOAT_ATOMICS.get(opcode, 'Atomics')}"
        elif width == 64:
            yield f"shader{place}Int64Atomics"

    def _group_operation(self, opcode: int, operands: Words) -> Iterator[str]:
        type_id = operands[0]
        if opcode in (Op.GroupNonUniformAllEqual, Op.GroupNonUniformPartitionEXT):
            type_id = self._types.of[operands[-1]]
        kind, width = self._scalar(type_id)
        if width in (8, 16) or (kind, width) == (Op.TypeInt, 64):
            yield "shaderSubgroupExtendedTypes"
        broadcasts = Op.GroupNonUniformBroadcast, Op.GroupNonUniformQuadBroadcast
        if opcode in broadcasts and operands[4] not in self._module.constants:
            yield "subgroupBroadcastDynamicId"
        if opcode == Op.GroupNonUniformRotateKHR and operands[5:]:
            yield "shaderSubgroupRotateClustered"

    def _constant(self, id: int) -> int:
        return self._reflection.constants.scalar(id)

    def _element(self, type_id: int) -> int:
        match self._module.types.get(type_id):
            case Op.TypeArray | Op.TypeRuntimeArray, (element, *_):
                return element
        return type_id

    def _scalar(self, type_id: int) -> tuple[int, int]:
        """The opcode and the width of a number, or of a vector's or a matrix's. Else zeros."""
        match self._module.types.get(type_id):
            case Op.TypeVector | Op.TypeMatrix | Op.TypeCooperativeMatrixKHR, (element, *_):
                return self._scalar(element)
            case Op.TypeInt | Op.TypeFloat as opcode, (width, *_):
                return opcode, width
        return 0, 0
