"""The table of the IR's operations. Those that LLVM has too have LLVM's names and meanings.

A row gives the name, the signature and the effects, and none of the three has a default.
`operation.py` explains the notation.
"""

import operator
from operator import eq, ge, gt, le, lt, ne

from halbuild.lowering.ir.operation import Operation, SideEffect

_PURE = SideEffect.NONE


def _quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _remainder(a: int, b: int) -> int:
    return a - b * _quotient(a, b)


# Integers wrap. The reader keeps shifts within the width, and divisors from trapping.
ADD = Operation("add", "I I -> I", _PURE, evaluator=operator.add, commutes=True, identity=0)
SUB = Operation("sub", "I I -> I", _PURE, evaluator=operator.sub, identity=0)
MUL = Operation(
    "mul", "I I -> I", _PURE, evaluator=operator.mul, commutes=True, identity=1, absorbing=0
)
UDIV = Operation("udiv", "I I -> I", _PURE, evaluator=operator.floordiv, identity=1)
SDIV = Operation("sdiv", "I I -> I", _PURE, evaluator=_quotient, is_signed=True, identity=1)
UREM = Operation("urem", "I I -> I", _PURE, evaluator=operator.mod)
SREM = Operation("srem", "I I -> I", _PURE, evaluator=_remainder, is_signed=True)
AND = Operation(
    "and", "I I -> I", _PURE, evaluator=operator.and_, commutes=True, identity=-1, absorbing=0
)
OR = Operation(
    "or", "I I -> I", _PURE, evaluator=operator.or_, commutes=True, identity=0, absorbing=-1
)
XOR = Operation("xor", "I I -> I", _PURE, evaluator=operator.xor, commutes=True, identity=0)
SHL = Operation("shl", "I I -> I", _PURE, evaluator=operator.lshift, identity=0)
LSHR = Operation("lshr", "I I -> I", _PURE, evaluator=operator.rshift, identity=0)
ASHR = Operation("ashr", "I I -> I", _PURE, evaluator=operator.rshift, is_signed=True, identity=0)
UMIN = Operation("umin", "I I -> I", _PURE, evaluator=min, commutes=True)
UMAX = Operation("umax", "I I -> I", _PURE, evaluator=max, commutes=True)
SMIN = Operation("smin", "I I -> I", _PURE, evaluator=min, is_signed=True, commutes=True)
SMAX = Operation("smax", "I I -> I", _PURE, evaluator=max, is_signed=True, commutes=True)
UADD_SAT = Operation("uadd.sat", "I I -> I", _PURE)
SADD_SAT = Operation("sadd.sat", "I I -> I", _PURE)
SSUB_SAT = Operation("ssub.sat", "I I -> I", _PURE)
ABS = Operation("abs", "I -> I", _PURE)
CTPOP = Operation("ctpop", "I -> I", _PURE)
CTLZ = Operation("ctlz", "I -> I", _PURE)
CTTZ = Operation("cttz", "I -> I", _PURE)
BITREVERSE = Operation("bitreverse", "I -> I", _PURE)
DIVISIONS = frozenset((UDIV, SDIV, UREM, SREM))

# Floats.
FADD = Operation("fadd", "F F -> F", _PURE)
FSUB = Operation("fsub", "F F -> F", _PURE)
FMUL = Operation("fmul", "F F -> F", _PURE)
FDIV = Operation("fdiv", "F F -> F", _PURE)
MINNUM = Operation("minnum", "F F -> F", _PURE)
MAXNUM = Operation("maxnum", "F F -> F", _PURE)
COPYSIGN = Operation("copysign", "F F -> F", _PURE)
FMULADD = Operation("fmuladd", "F F F -> F", _PURE)
FMA = Operation("fma", "F F F -> F", _PURE)  # The reader expands it where the machine lacks it.
FNEG = Operation("fneg", "F -> F", _PURE)
FABS = Operation("fabs", "F -> F", _PURE)
SQRT = Operation("sqrt", "F -> F", _PURE)
RSQRT = Operation("rsqrt", "F -> F", _PURE)
FLOOR = Operation("floor", "F -> F", _PURE)
CEIL = Operation("ceil", "F -> F", _PURE)
FTRUNC = Operation("ftrunc", "F -> F", _PURE)
ROUNDEVEN = Operation("roundeven", "F -> F", _PURE)
FREXP_MANTISSA = Operation("frexp_mantissa", "F -> F", _PURE)
FREXP_EXPONENT = Operation("frexp_exponent", "F -> i32", _PURE)
LDEXP = Operation("ldexp", "F i32 -> F", _PURE)
EXP = Operation("exp", "H -> H", _PURE)
EXP2 = Operation("exp2", "H -> H", _PURE)
LOG = Operation("log", "H -> H", _PURE)
LOG2 = Operation("log2", "H -> H", _PURE)
SIN = Operation("sin", "H -> H", _PURE)
COS = Operation("cos", "H -> H", _PURE)
TAN = Operation("tan", "H -> H", _PURE)
ASIN = Operation("asin", "H -> H", _PURE)
ACOS = Operation("acos", "H -> H", _PURE)
ATAN = Operation("atan", "H -> H", _PURE)
SINH = Operation("sinh", "H -> H", _PURE)
COSH = Operation("cosh", "H -> H", _PURE)
TANH = Operation("tanh", "H -> H", _PURE)
ASINH = Operation("asinh", "H -> H", _PURE)
ACOSH = Operation("acosh", "H -> H", _PURE)
ATANH = Operation("atanh", "H -> H", _PURE)
POW = Operation("pow", "H H -> H", _PURE)
ATAN2 = Operation("atan2", "H H -> H", _PURE)

# These round toward zero. Only a machine that has instructions for them is given them.
FADD_RZ = Operation("fadd.rz", "F F -> F", _PURE)
FMUL_RZ = Operation("fmul.rz", "F F -> F", _PURE)
FDIV_RZ = Operation("fdiv.rz", "F F -> F", _PURE)
FMA_RZ = Operation("fma.rz", "F F F -> F", _PURE)
SQRT_RZ = Operation("sqrt.rz", "F -> F", _PURE)
TOWARD_ZERO = {FADD: FADD_RZ, FMUL: FMUL_RZ, FDIV: FDIV_RZ, FMA: FMA_RZ, SQRT: SQRT_RZ}

# Comparisons. Of floats, those with `o` are false for a NaN, and those with `u` are true.
ICMP_EQ = Operation("icmp eq", "I I -> i1", _PURE, evaluator=eq)
ICMP_NE = Operation("icmp ne", "I I -> i1", _PURE, evaluator=ne)
ICMP_ULT = Operation("icmp ult", "I I -> i1", _PURE, evaluator=lt)
ICMP_ULE = Operation("icmp ule", "I I -> i1", _PURE, evaluator=le)
ICMP_UGT = Operation("icmp ugt", "I I -> i1", _PURE, evaluator=gt)
ICMP_UGE = Operation("icmp uge", "I I -> i1", _PURE, evaluator=ge)
ICMP_SLT = Operation("icmp slt", "I I -> i1", _PURE, evaluator=lt, is_signed=True)
ICMP_SLE = Operation("icmp sle", "I I -> i1", _PURE, evaluator=le, is_signed=True)
ICMP_SGT = Operation("icmp sgt", "I I -> i1", _PURE, evaluator=gt, is_signed=True)
ICMP_SGE = Operation("icmp sge", "I I -> i1", _PURE, evaluator=ge, is_signed=True)
FCMP_OEQ = Operation("fcmp oeq", "F F -> i1", _PURE)
FCMP_ONE = Operation("fcmp one", "F F -> i1", _PURE)
FCMP_OLT = Operation("fcmp olt", "F F -> i1", _PURE)
FCMP_OLE = Operation("fcmp ole", "F F -> i1", _PURE)
FCMP_OGT = Operation("fcmp ogt", "F F -> i1", _PURE)
FCMP_OGE = Operation("fcmp oge", "F F -> i1", _PURE)
FCMP_UEQ = Operation("fcmp ueq", "F F -> i1", _PURE)
FCMP_UNE = Operation("fcmp une", "F F -> i1", _PURE)
FCMP_ULT = Operation("fcmp ult", "F F -> i1", _PURE)
FCMP_ULE = Operation("fcmp ule", "F F -> i1", _PURE)
FCMP_UGT = Operation("fcmp ugt", "F F -> i1", _PURE)
FCMP_UGE = Operation("fcmp uge", "F F -> i1", _PURE)
FCMP_UNO = Operation("fcmp uno", "F F -> i1", _PURE)

# Conversions.
TRUNC = Operation("trunc", "I -> J", _PURE, widths=gt, evaluator=int)
ZEXT = Operation("zext", "I -> J", _PURE, widths=lt, evaluator=int)
SEXT = Operation("sext", "I -> J", _PURE, widths=lt, evaluator=int, is_signed=True)
FPTRUNC = Operation("fptrunc", "F -> G", _PURE, widths=gt)
FPEXT = Operation("fpext", "F -> G", _PURE, widths=lt)
FPTOUI = Operation("fptoui", "F -> I", _PURE)
FPTOSI = Operation("fptosi", "F -> I", _PURE)
UITOFP = Operation("uitofp", "I -> F", _PURE)
SITOFP = Operation("sitofp", "I -> F", _PURE)
BITCAST = Operation("bitcast", "T -> U", _PURE, widths=eq, evaluator=int)
FREEZE = Operation("freeze", "T -> T", _PURE)

# Choices. `exchange(old, new)` gives `new`, and `compare_exchange(old, expected, new)` gives it
# if `old` is as expected, or else `old`. Those two are the updates of atomics.
SELECT = Operation("select", "i1 T T -> T", _PURE)
EXCHANGE = Operation("exchange", "T T -> T", _PURE)
COMPARE_EXCHANGE = Operation("compare_exchange", "I I I -> I", _PURE)

# The invocation's place in the dispatch, and the dispatch's buffers.
LOCAL_INDEX = Operation("local_index", "-> i32", _PURE, varies=True)
LOCAL_ID = Operation("local_id", "axis -> i32", _PURE, varies=True)
WORKGROUP_ID = Operation("workgroup_id", "axis -> i32", _PURE)
WORKGROUP_COUNT = Operation("workgroup_count", "axis -> i32", _PURE)
BUFFER_ADDRESS = Operation("buffer_address", "slot -> i64", _PURE)
BUFFER_BYTES = Operation("buffer_bytes", "slot -> i64", _PURE)

# Images. model/image_descriptors.py has the words. Only a GPU has texture objects:
# `texture(handle, x, y)` samples one, and `texel(handle, coordinates...)` fetches from one.
DESCRIPTOR_WORD = Operation("descriptor_word", "word -> i32", _PURE)
TEXTURE = Operation("texture", "i64 float float -> float...", SideEffect.SAMPLES, varies=True)
TEXEL = Operation("texel", "i64 i32... -> float...", SideEffect.SAMPLES, varies=True)

# Memory. An atomic is relaxed. It stores `Access.update(old, operands...)`, and gives `old`.
LOAD = Operation("load", "-> T...", SideEffect.READS)
STORE = Operation("store", "T... ->", SideEffect.WRITES)
ATOMIC = Operation("atomic", "T... -> T", SideEffect.READS | SideEffect.WRITES, varies=True)

# A fence orders accesses for the whole device, or for the group in its name. A barrier is also a
# fence for the invocations that wait at it.
FENCE = Operation("fence", "->", SideEffect.ORDERS)
WORKGROUP_FENCE = Operation("workgroup_fence", "->", SideEffect.ORDERS)
SUBGROUP_FENCE = Operation("subgroup_fence", "->", SideEffect.ORDERS)
BARRIER = Operation("barrier", "->", SideEffect.ORDERS | SideEffect.WORKGROUP)
SUBGROUP_BARRIER = Operation("subgroup_barrier", "->", SideEffect.ORDERS | SideEffect.SUBGROUP)

# Subgroups. A ballot of 64 lanes is an i64. A shuffle's second operand is the lane to read.
BALLOT = Operation("ballot", "i1 -> I", SideEffect.SUBGROUP, varies=True)
SHUFFLE = Operation("shuffle", "T i32 -> T", SideEffect.SUBGROUP, varies=True)
REDUCE = Operation("reduce", "T -> T", SideEffect.SUBGROUP, varies=True, has_fold=True)
SCAN = Operation("scan", "T -> T", SideEffect.SUBGROUP, varies=True, has_fold=True)
EXCLUSIVE_SCAN = Operation(
    "exclusive_scan", "T -> T", SideEffect.SUBGROUP, varies=True, has_fold=True
)

# Cooperative matrices, as each invocation's fragments. A load or a store has a `MatrixAccess`, and
# takes the stride between the matrix's lines. A product has a `Product`, and takes A, B and C.
_WHOLE = SideEffect.WHOLE_SUBGROUP
MATRIX_LOAD = Operation("matrix_load", "I -> T...", SideEffect.READS | _WHOLE, varies=True)
MATRIX_STORE = Operation("matrix_store", "I T... ->", SideEffect.WRITES | _WHOLE)
MATRIX_MULTIPLY = Operation("matrix_multiply", "T... U... -> U...", _WHOLE, varies=True)

# Clocks. The cycles are one core's, and the steady counter is the whole device's.
CYCLE_COUNTER = Operation("readcyclecounter", "-> i64", SideEffect.TIMED, varies=True)
STEADY_COUNTER = Operation("readsteadycounter", "-> i64", SideEffect.TIMED, varies=True)

# Checked kernels. `check_index(index, length)` stops the dispatch unless 0 <= index < length.
# `exit` comes before each return after which the invocation has nothing left to do.
# `check(condition)` stops it with the note, in which `{kernel}` and `{who}` are filled in.
CHECK = Operation("check", "i1 ->", SideEffect.REPORTS, has_note=True)
CHECK_INDEX = Operation("check_index", "I I ->", SideEffect.REPORTS, has_note=True)
PRINT = Operation("print", "i64... ->", SideEffect.REPORTS, has_note=True)
EXIT = Operation("exit", "->", SideEffect.REPORTS)

ALL = tuple(row for row in globals().values() if isinstance(row, Operation))
