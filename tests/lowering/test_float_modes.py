"""OpFmaKHR, and the rounding and denormal modes, against exact arithmetic.

Lavapipe has none of them, and only rounds to nearest.
"""

import json
import math
from functools import cache

import numpy as np
import pytest
from emulated import Aarch64
from lowering import exact
from project import kernel

from halbuild import runtime
from halbuild.package.archive import Package

COUNT = 512
DTYPES = {"half": np.float16, "float": np.float32, "double": np.float64}
WIDTHS = {"half": 16, "float": 32, "double": 64}
INTEGERS = {"int": np.int32, "long": np.int64, "ulong": np.uint64}
DIRECTIONS = ("RTE", "RTZ", "RTP", "RTN")

# Between them, these give each width each pair of modes, beside widths that have other modes.
MODES = {
    "default": ((), ()),
    "first": (("half", "double"), ("half", "float")),
    "second": (("float", "double"), ("double",)),
    "third": (("half", "float"), ("float",)),
    "fourth": ((), ("half", "double")),
}
ARITHMETIC = {
    "OpFAdd {T} {x} {y}": lambda x, y, _: exact.total(x, y),
    "OpFSub {T} {x} {z}": lambda x, _, z: exact.total(x, -z),
    "OpFMul {T} {x} {y}": lambda x, y, _: exact.product(x, y),
    "OpFDiv {T} {x} {y}": lambda x, y, _: exact.quotient(x, y),
    "OpFmaKHR {T} {x} {y} {z}": lambda x, y, z: exact.total(exact.product(x, y), z),
    "OpExtInst {T} %glsl Sqrt {x}": lambda x, _, __: exact.root(x),
    "OpExtInst {T} %glsl Ldexp {x} %down": lambda x, _, __: exact.product(x, exact.number(2**-9)),
    "OpFNegate {T} {x}": lambda x, _, __: -x,
    "OpExtInst {T} %glsl FaceForward {x} %one_{type} %minus_one_{type}": lambda x, _, __: x,
}
OPCODES = {"int": "OpConvertSToF", "long": "OpConvertSToF", "ulong": "OpConvertUToF"}
SOURCES = [*DTYPES, *INTEGERS]
TARGETS = {
    "host": {"backend": "llvm-cpu", "cpu": "host"},
    "baseline": {"backend": "llvm-cpu"},
    "arm": {"backend": "llvm-cpu", "triple": "aarch64-linux-gnu"},
    "cuda": {"backend": "cuda", "arch": "sm_75"},
}


def floats(type, random):
    """Rows x, y and z: any bits, numbers near 1, edge cases, and products that z cancels."""
    dtype, info = DTYPES[type], np.finfo(DTYPES[type])
    x = np.frombuffer(random.bytes(3 * COUNT * info.bits // 8), dtype).reshape(3, COUNT).copy()
    x[:, 128:] = random.normal(size=(3, COUNT - 128))
    tiny = info.smallest_subnormal
    edges = np.array([0, 1, 0.5, 3, info.max, info.tiny, tiny, 5 * tiny, np.inf, np.nan], dtype)
    is_edge = random.random((3, 192)) < 0.7
    x[:, :192][is_edge] = random.choice(np.concatenate([edges, -edges]), is_edge.sum())
    with np.errstate(all="ignore"):
        x[:2, 192:256] *= np.sqrt(info.tiny)
        x[2, 224:320] = -x[0, 224:320] * x[1, 224:320]
        x[2, 320:384] *= max(info.eps**3, tiny)  # A sum in a wider type would be rounded twice.
        x[0, 320:384], x[1, 320:384] = 1 + info.eps * random.integers(0, 9, 64), 1.5
        x[0, 384:448] *= 2.0 ** random.choice([-140, -20, 15, 127], 64)
    return x


@cache
def inputs():
    random = np.random.default_rng(0)
    found = {type: floats(type, random) for type in DTYPES}
    for type, dtype in INTEGERS.items():
        whole = np.frombuffer(random.bytes(3 * COUNT * dtype().itemsize), dtype).reshape(3, COUNT)
        found[type] = whole >> random.integers(0, 8 * dtype().itemsize, whole.shape).astype(dtype)
        found[type][0, :2] = np.iinfo(dtype).min, np.iinfo(dtype).max
    return found


def module_text(rows, toward_zero=(), flushed=()):
    """`rows` have the type, the instruction and the decoration of each result. A result is stored
    as the bits of its own type, widened to 64."""
    modes = [f"RoundingModeRTZ {WIDTHS[type]}" for type in toward_zero]
    modes += (f"DenormFlushToZero {WIDTHS[type]}" for type in flushed)
    capabilities = """Shader Float16 Float64 Int8 Int16 Int64 StorageBuffer16BitAccess FMAKHR
        RoundingModeRTZ DenormFlushToZero BFloat16TypeKHR Float8EXT"""
    extensions = "SPV_KHR_fma SPV_KHR_bfloat16 SPV_EXT_float8"
    buffers = {**{type: type for type in SOURCES}, "out": "ulong"}
    lines = [
        *(f"OpCapability {name}" for name in capabilities.split()),
        *(f'OpExtension "{name}"' for name in extensions.split()),
        '%glsl = OpExtInstImport "GLSL.std.450" OpMemoryModel Logical GLSL450',
        f'OpEntryPoint GLCompute %main "main" %ids {" ".join(f"%b_{name}" for name in buffers)}',
        *(f"OpExecutionMode %main {mode}" for mode in ["LocalSize 32 1 1", *modes]),
        "OpDecorate %ids BuiltIn GlobalInvocationId",
        *(f"OpDecorate %r{n} FPRoundingMode {row[2]}" for n, row in enumerate(rows) if row[2]),
    ]
    for n, (name, type) in enumerate(buffers.items()):
        lines += (
            f"OpDecorate %A{name} ArrayStride {inputs()[type].itemsize} OpDecorate %B{name} Block",
            f"OpMemberDecorate %B{name} 0 Offset 0",
            f"OpDecorate %b_{name} DescriptorSet 0 OpDecorate %b_{name} Binding {n}",
        )
    lines += (
        "%void = OpTypeVoid %Main = OpTypeFunction %void %int = OpTypeInt 32 1",
        "%long = OpTypeInt 64 1 %ulong = OpTypeInt 64 0",
        *(f"%u{width} = OpTypeInt {width} 0" for width in (8, 16, 32)),
        *(f"%{type} = OpTypeFloat {width}" for type, width in WIDTHS.items()),
        "%bfloat = OpTypeFloat 16 BFloat16KHR %e5m2 = OpTypeFloat 8 Float8E5M2EXT",
        "%uvec3 = OpTypeVector %u32 3 %Ids = OpTypePointer Input %uvec3",
        "%ids = OpVariable %Ids Input",
        *(f"%at{n} = OpConstant %u32 {n * COUNT}" for n in range(len(rows))),
        "%down = OpConstant %int -9 %tenth = OpSpecConstant %double 0.1",
        *(
            f"%tenth_{type} = OpSpecConstantOp %{type} FConvert %tenth"
            for type in ("half", "float")
        ),
        *(f"%one_{type} = OpConstant %{type} 1" for type in WIDTHS),
        *(f"%minus_one_{type} = OpConstant %{type} -1" for type in WIDTHS),
        "%Halves = OpTypeVector %u32 2",
        "%Pair = OpTypeVector %float 2",
        "%pair = OpSpecConstantComposite %Pair %tenth_float %tenth_float",
    )
    for name, type in buffers.items():
        lines += (
            f"%A{name} = OpTypeRuntimeArray %{type} %B{name} = OpTypeStruct %A{name}",
            f"%P{name} = OpTypePointer StorageBuffer %B{name}",
            f"%E{name} = OpTypePointer StorageBuffer %{type}",
            f"%b_{name} = OpVariable %P{name} StorageBuffer",
        )
    lines += (
        "%main = OpFunction %void None %Main %entry = OpLabel",
        "%all = OpLoad %uvec3 %ids %id = OpCompositeExtract %u32 %all 0",
        *(f"%i{n} = OpIAdd %u32 %id %at{n}" for n in range(len(rows))),
    )
    for type in SOURCES:
        for n, letter in enumerate("xyz"):
            lines.append(f"%p{letter}{type} = OpAccessChain %E{type} %b_{type} %at0 %i{n}")
            lines.append(f"%{letter}{type} = OpLoad %{type} %p{letter}{type}")
    lines.append("%unpacked = OpExtInst %Halves %glsl UnpackDouble2x32 %xdouble")
    lines.append("%halves = OpBitcast %Halves %xdouble")
    for n, (type, instruction, _) in enumerate(rows):
        width = {**WIDTHS, "bfloat": 16, "e5m2": 8}[type]
        bits = f"%w{n} = OpBitcast %u{width} %r{n} %l{n} = OpUConvert %ulong %w{n}"
        lines += (
            f"%r{n} = {instruction}",
            f"%l{n} = OpBitcast %ulong %r{n}" if width == 64 else bits,
            f"%o{n} = OpAccessChain %Eout %b_out %at0 %i{n} OpStore %o{n} %l{n}",
        )
    return "\n".join([*lines, "OpReturn OpFunctionEnd\n"])


def conversion(source, type):
    return f"{OPCODES.get(source, 'OpFConvert')} %{type} %x{source}"


@cache
def cases(name):
    """For each result: its type, instruction and decoration, and the exact values."""
    _, flushed = MODES.get(name, ((), ()))

    def operands(type):
        rows = inputs()[type].T.tolist()
        flush = exact.flushed if type in flushed else lambda x, _: x
        return [[exact.number(flush(x, type)) for x in row] for row in rows]

    def converted(types, decoration):
        for source in SOURCES:
            values = [x for x, _, _ in operands(source)]
            yield from (
                (t, conversion(source, t), decoration, values) for t in types if t != source
            )

    if name == "decorated":
        return [row for mode in DIRECTIONS for row in converted(exact.FORMATS, mode)]
    rows = [*converted(DTYPES, "")]
    for type in DTYPES:
        ids, given = {letter: f"%{letter}{type}" for letter in "xyz"}, operands(type)
        for instruction, function in ARITHMETIC.items():
            values = [function(*each) for each in given]
            rows.append((type, instruction.format(T=f"%{type}", type=type, **ids), "", values))
    doubles = [x for x, _, _ in operands("double")]
    rows.append(("double", "OpBitcast %double %unpacked", "", doubles))
    rows.append(("double", "OpExtInst %double %glsl PackDouble2x32 %halves", "", doubles))
    tenths = [exact.number(0.1)] * COUNT
    rows.append(("half", "OpCopyObject %half %tenth_half", "", tenths))
    return [*rows, ("float", "OpCompositeExtract %float %pair 1", "", tenths)]


# A decoration overrides the entry point's mode.
KERNELS = {**MODES, "decorated": (("half", "float", "double"), ())}


@cache
def expected(name):
    toward_zero, flushed = KERNELS[name]
    rows = []
    for type, _, decoration, values in cases(name):
        mode = decoration or ("RTZ" if type in toward_zero else "RTE")
        results = (exact.rounded(value, type, mode) for value in values)
        rows.append([exact.flushed(x, type) if type in flushed else x for x in results])
    return np.array(rows)


@np.errstate(invalid="ignore")
def decoded(bits, type):
    type, shift = {"bfloat": ("float", 16), "e5m2": ("half", 8)}.get(type, (type, 0))
    return (bits << shift).astype(f"u{WIDTHS[type] // 8}").view(DTYPES[type]).astype(float)


SUM = kernel(
    "y[i] = subgroupClusteredAdd(x[i], 2);",
    before="""#extension GL_KHR_shader_subgroup_clustered : require
#extension GL_EXT_spirv_intrinsics : require
spirv_execution_mode(capabilities = [4468], 4463, 32);""",
)


@pytest.fixture(scope="module")
def package(build_package):
    files = {
        f"{name}.spvasm": module_text([row[:3] for row in cases(name)], *modes)
        for name, modes in KERNELS.items()
    }
    files["sum.comp"] = SUM
    spec = {"targets": TARGETS, "executables": {name.partition(".")[0]: name for name in files}}
    return build_package({"modes.yaml": json.dumps(spec), **files})


@pytest.fixture(
    scope="module", params=["host", "baseline", "arm", pytest.param("cuda", marks=pytest.mark.gpu)]
)
def module(request, package, tmp_path_factory):
    if request.param == "arm":
        device = Aarch64(tmp_path_factory.mktemp("arm"))
    else:
        device = request.getfixturevalue("cuda" if request.param == "cuda" else "local")
    return runtime.load(package, device, target=request.param)


@pytest.mark.parametrize("name", KERNELS)
def test_each_result_is_the_exact_one_rounded_and_flushed_as_its_modes_say(module, name):
    out = np.zeros((len(cases(name)), COUNT), np.uint64)
    module.dispatch(name, workload=COUNT, bindings=[*inputs().values(), out])
    faults = []
    for (type, instruction, mode, _), bits, right in zip(
        cases(name), out, expected(name), strict=True
    ):
        got = decoded(bits, type)
        is_wrong = (got.view("u8") != right.view("u8")) & ~(np.isnan(got) & np.isnan(right))
        for n in np.flatnonzero(is_wrong)[:1]:
            faults.append(f"{instruction} {mode}: {got[n].hex()} at {n}, not {right[n].hex()}")
    assert not faults, "\n".join(faults)


def test_a_subgroup_sum_rounds_toward_zero_too(module):
    x, y = np.float32([1, -(2.0**-30)] * 32), np.zeros(64, np.float32)
    module.dispatch("sum", workload=64, bindings=[x, y], push={"n": 64})
    np.testing.assert_array_equal(y, 1 - 2.0**-24)


def test_the_inputs_tell_a_fused_multiply_add_from_one_in_a_wider_type():
    for type in ("float", "double"):
        (row,) = (n for n, c in enumerate(cases("default")) if f"OpFmaKHR %{type}" in c[1])
        x, y, z = inputs()[type].astype(float)
        with np.errstate(all="ignore"):
            wrong = (x * y + z).astype(DTYPES[type])
        assert (
            sum(
                math.isfinite(r) and r != w
                for r, w in zip(expected("default")[row], wrong, strict=True)
            )
            > 5
        )


def test_ptxas_accepts_the_modes_and_cuda_fuses_and_rounds_in_hardware(package, ptxas):
    archive = Package(package)
    (ptx,) = (archive.read(path) for path in archive.manifest.binaries() if path.endswith(".ptx"))
    assert b"decorated" in ptxas(ptx, "sm_75")
    assert all(f"fma.rn.f{width}".encode() in ptx for width in WIDTHS.values())
    for name in ("add", "mul", "div", "sqrt", "fma"):
        assert all(f"{name}.rz.f{width}".encode() in ptx for width in (32, 64))


def test_vulkan_still_refuses_a_rounding_mode_that_it_lacks(project):
    rows = [("half", conversion("float", "half"), "RTP")] * 3
    project.write("k.spvasm", module_text(rows))
    target = "{vk: {backend: vulkan-spirv, env: vulkan1.3}}"
    project.spec("executables: {k: {source: k.spvasm, optimize: none}}", target)
    assert "FPRoundingMode" in project.error()
