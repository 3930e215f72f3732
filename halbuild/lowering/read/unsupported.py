"""The SPIR-V features that are not lowered, under the names that error messages give them."""

import re
from collections.abc import Sequence

from halbuild.lowering.read.data import Meaningless, Unsupported
from halbuild.spirv.binary import Binary
from halbuild.spirv.declarations import Declarations, Variable
from halbuild.spirv.enums import Decoration, Op
from halbuild.spirv.grammar import name_of

TYPES = frozenset((Op.TypeAccelerationStructureKHR, Op.TypeTensorARM))
"""The types that `Declarations` knows, and that are not lowered."""

# A pattern in an instruction's name -> the feature. The first that fits is taken.
_FEATURES = {
    "ImageSparse": "sparse images",
    "Dref": "depth comparisons",
    "ImplicitLod|QueryLod": "mip levels that follow from derivatives",
    "CooperativeMatrix|CoopMat": "other kinds of cooperative matrix",
    "CooperativeVector": "cooperative vectors",
    "VectorId": "vectors whose length is a constant's value",
    "Tensor": "tensors",
    "RayQuery|AccelerationStructure": "ray queries",
}

# The validator does not look at the subgroup instructions from before Vulkan 1.1. Each pattern is
# for the types of the result and the operands.
_SIGNATURES: dict[int, str] = {
    Op.SubgroupBallotKHR: "[iu]32x4 bool",
    Op.SubgroupAllKHR: "bool bool",
    Op.SubgroupAnyKHR: "bool bool",
    Op.SubgroupAllEqualKHR: r"bool \w+",
    Op.SubgroupFirstInvocationKHR: r"(\w+) \1",
    Op.SubgroupReadInvocationKHR: r"(\w+) \1 [iu]\d+",
}


def instruction(opcode: int) -> Unsupported:
    name = name_of("Op", opcode)
    for pattern, feature in _FEATURES.items():
        if re.search(pattern, name):
            return Unsupported(f"{feature} ({name})")
    return Unsupported(f"the instruction {name}")


def declaration(binary: Binary, id: int) -> Unsupported:
    """For an id that `Declarations` does not know. Any instruction that uses it comes later."""
    for opcode, operands in binary.declarations:
        name = name_of("Op", opcode)
        has_type = re.search("Constant|Variable|ExtInst(?!Import)|Poison", name)
        result = operands[:1] if name.startswith("OpType") else operands[1:2] if has_type else ()
        if result == (id,) and opcode != Op.TypeForwardPointer:
            return instruction(opcode)
    return Meaningless(f"the use of %{id} as a value")


def variable(module: Declarations, declared: Variable) -> Unsupported:
    if built_in := module.decorations(declared.id).get(Decoration.BuiltIn):
        return Unsupported(f"the built-in {name_of('BuiltIn', *built_in)}")
    return Unsupported(f"the storage class {name_of('StorageClass', declared.storage)}")


def check_signature(module: Declarations, opcode: int, type_ids: Sequence[int]) -> None:
    check_types(module, name_of("Op", opcode), _SIGNATURES[opcode], type_ids)


def check_types(module: Declarations, name: str, pattern: str, type_ids: Sequence[int]) -> None:
    def spelt(type_id: int) -> str:
        match module.types.get(type_id):
            case Op.TypeVector, (component, count):
                return f"{spelt(component)}x{count}"
            case Op.TypeBool | Op.TypeInt | Op.TypeFloat, _:
                return str(module.dtype(type_id))
        return "?"

    if not re.fullmatch(pattern, " ".join(map(spelt, type_ids))):
        raise Meaningless(f"{name} with a result and operands of these types")
