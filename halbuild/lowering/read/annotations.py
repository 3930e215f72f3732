"""Decorations, execution modes and memory operands.

Each is honoured, or harmless because the lowered code is right without it. One that is in neither
list is refused by its name, so a later version of SPIR-V cannot change a kernel's meaning unseen.
"""

from halbuild.lowering.read.data import Unsupported
from halbuild.spirv.binary import Words
from halbuild.spirv.enums import Decoration, ExecutionMode, MemoryAccess, Op
from halbuild.spirv.grammar import name_of
from halbuild.spirv.reflect import Reflection

HONOURED = {
    "Decoration": {
        *("Binding", "DescriptorSet", "Block", "BufferBlock", "BuiltIn", "SpecId"),
        *("Offset", "ArrayStride", "MatrixStride", "RowMajor", "ColMajor"),
        *("Coherent", "Volatile", "Restrict", "NonWritable"),
        *("NoContraction", "FPFastMathMode", "FPRoundingMode"),
        "SaturatedToLargestFloat8NormalConversionEXT",
    },
    "ExecutionMode": {
        *("LocalSize", "LocalSizeId", "FPFastMathDefault"),
        *("RoundingModeRTZ", "DenormFlushToZero", "DerivativeGroupQuadsKHR"),
    },
    "MemoryAccess": {"Volatile", "MakePointerAvailable", "MakePointerVisible"},
}
HARMLESS = {
    "Decoration": {
        # These allow optimisations, or forbid some that are never made.
        *("RelaxedPrecision", "NoSignedWrap", "NoUnsignedWrap", "NonReadable", "RestrictPointer"),
        *("Uniform", "UniformId", "NonUniform", "Aliased", "AliasedPointer"),
        # These are for other stages, or for tools.
        *("Flat", "Invariant", "CounterBuffer", "UserSemantic", "UserTypeGOOGLE"),
    },
    # All lowered code behaves as these ask.
    "ExecutionMode": {
        *("DenormPreserve", "RoundingModeRTE", "SignedZeroInfNanPreserve"),
        *("MaximallyReconvergesKHR", "SubgroupUniformControlFlowKHR"),
        *("DerivativeGroupLinearKHR", "Shader64BitIndexingEXT"),
    },
    # Only a scalar's alignment is assumed, and a fence orders every access, private or not.
    "MemoryAccess": {"Aligned", "Nontemporal", "NonPrivatePointer"},
}

_DECORATION_AT: dict[int, int] = {
    **dict.fromkeys((Op.Decorate, Op.DecorateId, Op.DecorateString), 1),
    **dict.fromkeys((Op.MemberDecorate, Op.MemberDecorateIdEXT, Op.MemberDecorateString), 2),
}
_MAY_FUSE = 0x10 | 0x10000  # FPFastMathMode's Fast and AllowContract
_COHERENT = MemoryAccess.MakePointerAvailable | MemoryAccess.MakePointerVisible


def _is_known(kind: str, number: int) -> bool:
    return (name := name_of(kind, number)) in HONOURED[kind] or name in HARMLESS[kind]


def refused_ids(reflection: Reflection) -> dict[int, Unsupported]:
    """Each id with a decoration that is not lowered -> the error for code that uses the id."""
    refused = {}
    for opcode, operands in reflection.binary.declarations:
        if at := _DECORATION_AT.get(opcode):
            decoration = operands[at]
            if not _is_known("Decoration", decoration):
                name = name_of("Decoration", decoration)
                refused[operands[0]] = Unsupported(f"the decoration {name}")
    return refused


def check_modes(reflection: Reflection, function: int) -> None:
    for owner, mode in reflection.module.modes:
        if owner == function and not _is_known("ExecutionMode", mode):
            raise Unsupported(f"the execution mode {name_of('ExecutionMode', mode)}")


def after_memory_operands(operands: Words) -> Words:
    """The words after the first mask and its own. Some of its bits bring a word each."""
    return operands[1 + (operands[0] & (MemoryAccess.Aligned | _COHERENT)).bit_count() :]


def is_volatile_access(operands: Words, *, is_shared: bool = False) -> bool:
    """Whether the memory operands of a load, a store or a copy forbid caching the location.

    Shared memory is always coherent. Under Vulkan's memory model, glslang says so at each access.
    """
    union = 0
    while operands:  # A copy may have two masks.
        mask = operands[0]
        for bit in (1 << n for n in range(mask.bit_length()) if mask >> n & 1):
            if not _is_known("MemoryAccess", bit):
                raise Unsupported(f"the memory operand {name_of('MemoryAccess', bit)}")
        union |= mask
        operands = after_memory_operands(operands)
    return bool(union & (MemoryAccess.Volatile | (0 if is_shared else _COHERENT)))


class Contraction:
    """Says which of an entry point's operations may be fused, as into a multiply-add."""

    def __init__(self, reflection: Reflection, function: int) -> None:
        self._module, mode = reflection.module, (function, ExecutionMode.FPFastMathDefault)
        self._defaults = {
            operands[2]: reflection.constants.scalar(operands[3])
            for opcode, operands in reflection.binary.declarations
            if opcode == Op.ExecutionModeId and operands[:2] == mode
        }
        """A scalar type -> its flags. Once any type has some, the other types have none."""

    def is_allowed(self, type_id: int, id: int) -> bool:
        decorations = self._module.decorations(id)
        if Decoration.NoContraction in decorations:
            return False
        if flags := decorations.get(Decoration.FPFastMathMode):
            return bool(flags[0] & _MAY_FUSE)
        return not self._defaults or bool(self._default(type_id) & _MAY_FUSE)

    def _default(self, type_id: int) -> int:
        opcode, operands = self._module.types[type_id]
        if opcode in (Op.TypeVector, Op.TypeMatrix, Op.TypeCooperativeMatrixKHR):
            return self._default(operands[0])
        return self._defaults.get(type_id, 0)
