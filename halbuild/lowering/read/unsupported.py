"""The SPIR-V features that are not lowered, under the names that error messages give them."""

from halbuild.lowering.read.data import Unsupported
from halbuild.spirv.declarations import Declarations, Decorations
from halbuild.spirv.enums import Decoration, ExecutionMode, GroupOperation, Op
from halbuild.spirv.grammar import capability_name

TYPES: dict[int, str] = {
    Op.TypeImage: "images",
    Op.TypeSampler: "samplers",
    Op.TypeSampledImage: "images",
    Op.TypeCooperativeMatrixKHR: "cooperative matrices",
    Op.TypeAccelerationStructureKHR: "ray queries",
    Op.TypeTensorARM: "tensors",
}
_CAPABILITIES = {
    "RayQueryKHR": "ray queries",
    "UntypedPointersKHR": "untyped pointers",
    "CooperativeMatrixNV": "cooperative matrices",
    "CooperativeVectorNV": "cooperative vectors",
    "LongVectorEXT": "long vectors",
    "TensorAddressingNV": "tensor addressing",
}
# These opcodes are numbers, since nothing else needs them in `Op`.
_INSTRUCTIONS: tuple[tuple[range, str], ...] = (
    (range(60, 61), "images"),
    (range(67, 68), "pointer arithmetic (OpPtrAccessChain)"),
    (range(86, 108), "images"),
    (range(207, 216), "derivatives"),
    (range(261, 272), "the instructions of the Groups capability"),
    (range(305, 321), "images"),
    (range(401, 404), "comparisons of pointers"),
    (range(4164, 4167), "tensors"),
    (range(4195, 4196), "microscaling formats"),
    (range(4417, 4427), "untyped pointers"),
    (range(4427, 4428), "correctly rounded fused multiply-adds (OpFmaKHR)"),
    (range(4457, 4461), "cooperative matrices"),
    (range(4473, 4480), "ray queries"),
    (range(5056, 5057), "shader clocks"),
    (range(5289, 5293), "cooperative vectors"),
    (range(5296, 5297), "partitioned subgroup operations"),
    (range(5359, 5363), "cooperative matrices"),
    (range(5366, 5370), "cooperative matrices"),
    (range(5372, 5385), "tensor addressing"),
    (range(6016, 6033), "ray queries"),
)
_MODES = {
    ExecutionMode.DenormFlushToZero: "flushing denormals to zero (DenormFlushToZero)",
    ExecutionMode.RoundingModeRTZ: "rounding toward zero (RoundingModeRTZ)",
}
_TO_NEAREST_EVEN = (0,)


def instruction(opcode: int) -> str:
    named = (feature for opcodes, feature in _INSTRUCTIONS if opcode in opcodes)
    return next(named, f"the SPIR-V instruction with opcode {opcode}")


def declaration(module: Declarations) -> str:
    """Name a declaration that `Declarations` does not know, by the capability that it needs."""
    named = (_CAPABILITIES.get(capability_name(number)) for number in module.capabilities)
    return next(filter(None, named), "a kind of type or constant that the module declares")


def check_modes(module: Declarations, function: int) -> None:
    for mode, feature in _MODES.items():
        if (function, mode) in module.modes:
            raise Unsupported(feature)


def check_decorations(decorations: Decorations) -> None:
    if decorations.get(Decoration.FPRoundingMode, _TO_NEAREST_EVEN) != _TO_NEAREST_EVEN:
        raise Unsupported("rounding modes other than to nearest even")


def check_group_operation(operation: int) -> None:
    if operation > GroupOperation.ClusteredReduce:
        raise Unsupported("partitioned subgroup operations")
