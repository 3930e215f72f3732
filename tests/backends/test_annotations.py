"""Each decoration, execution mode and memory operand is honoured, harmless, or refused by name."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from project import kernel

from halbuild import runtime
from halbuild.lowering.read import annotations
from halbuild.spirv.grammar import names_of

CUDA = "{t: {backend: cuda, arch: sm_80}}"


def assembly(body, *, needs="", modes="", decorations="", declarations="", functions="", uses=""):
    """A kernel of one invocation. `%y0` to `%y3` point at the floats of its one buffer."""
    capabilities, _, extensions = needs.partition(";")
    return f"""OpCapability Shader
    {" ".join(f"OpCapability {name}" for name in capabilities.split())}
    {" ".join(f'OpExtension "{name}"' for name in extensions.split())}
    OpMemoryModel Logical {"Vulkan" if "VulkanMemoryModel" in needs else "GLSL450"}
    OpEntryPoint GLCompute %main "main" %y {uses}
    OpExecutionMode %main LocalSize 1 1 1  {modes}
    OpDecorate %four_floats ArrayStride 4  OpMemberDecorate %Y 0 Offset 0  OpDecorate %Y Block
    OpDecorate %y DescriptorSet 0  OpDecorate %y Binding 0  {decorations}
    %void = OpTypeVoid  %procedure = OpTypeFunction %void
    %uint = OpTypeInt 32 0  %float = OpTypeFloat 32
    {" ".join(f"%u{n} = OpConstant %uint {n}  %f{n} = OpConstant %float {n}" for n in range(6))}
    %four_floats = OpTypeArray %float %u4  %Y = OpTypeStruct %four_floats
    %to_Y = OpTypePointer StorageBuffer %Y  %y = OpVariable %to_Y StorageBuffer
    %to_float = OpTypePointer StorageBuffer %float  {declarations}
    %main = OpFunction %void None %procedure  %start = OpLabel
    {" ".join(f"%y{n} = OpAccessChain %to_float %y %u0 %u{n}" for n in range(4))}
    {body}  OpReturn OpFunctionEnd  {functions}
    """


def ptx_of(project, name, source):
    project.write(name, source)
    project.spec(f"executables: {{k: {name}}}", CUDA)
    project.build()
    return project.binary("k").decode()


def test_the_manual_lists_every_name_that_is_honoured_or_harmless():
    page = (Path(__file__).parents[2] / "docs/reference/lowering.md").read_text("utf-8")
    rows = re.findall(
        r"^\| (Decorations|Execution modes|Memory operands) \|(.*)\|(.*)\|$", page, re.M
    )
    for kind, (_, honoured, harmless) in zip(annotations.HONOURED, rows, strict=True):
        assert set(re.findall(r"`(\w+)`", honoured)) == annotations.HONOURED[kind]
        assert set(re.findall(r"`(\w+)`", harmless)) == annotations.HARMLESS[kind]
        known = annotations.HONOURED[kind] | annotations.HARMLESS[kind]
        assert known <= set(names_of(kind).values())


PUSHED = {
    "body": "%from = OpAccessChain %to_pushed %p %u0  OpCopyMemory %y0 %from",
    "needs": "PushConstantBanksNV; SPV_NV_push_constant_bank",
    "declarations": """%P = OpTypeStruct %float  %to_P = OpTypePointer PushConstant %P
        %p = OpVariable %to_P PushConstant  %to_pushed = OpTypePointer PushConstant %float""",
    "uses": "%p",
}
PUSH_BLOCK = "OpDecorate %P Block  OpMemberDecorate %P 0 Offset 0 "
SCOPES = {
    "needs": "MemoryAccessAliasingINTEL; SPV_INTEL_memory_access_aliasing",
    "decorations": """%domain = OpAliasDomainDeclINTEL  %scope = OpAliasScopeDeclINTEL %domain
        %scopes = OpAliasScopeListDeclINTEL %scope""",
}
REFUSED = {
    "the decoration BankNV": assembly(**PUSHED, decorations=PUSH_BLOCK + "OpDecorate %p BankNV 1"),
    "the decoration MemberOffsetNV": assembly(
        **PUSHED, decorations=PUSH_BLOCK + "OpDecorate %P MemberOffsetNV 16"
    ),
    "the execution mode SubgroupSizeHalfQCOM": assembly(
        "",
        needs="SubgroupSizeQCOM; SPV_QCOM_subgroup_size",
        modes="OpExecutionMode %main SubgroupSizeHalfQCOM",
    ),
    "the memory operand NoAliasINTELMask": assembly(
        "OpCopyMemory %y0 %y1 Aligned 4 NoAliasINTELMask %scopes", **SCOPES
    ),
    "OpSubgroupAllKHR with a result and operands of these types": assembly(
        "%all = OpSubgroupAllKHR %float %f1  OpStore %y0 %all",
        needs="SubgroupVoteKHR; SPV_KHR_subgroup_vote",
    ),
    "arrays of descriptors as values": assembly(
        "%all = OpLoad %Many %many",
        decorations="OpDecorate %many DescriptorSet 0  OpDecorate %many Binding 1",
        declarations="""%Many = OpTypeArray %Y %u2  %to_Many = OpTypePointer StorageBuffer %Many
            %many = OpVariable %to_Many StorageBuffer""",
        uses="%many",
    ),
    "the length of an array behind a buffer reference or a variable pointer": assembly(
        "%at = OpConvertUToPtr %to_Tail %address  %n = OpArrayLength %uint %at 0",
        needs="Int64 PhysicalStorageBufferAddresses",
        decorations="""OpDecorate %floats ArrayStride 4  OpDecorate %Tail Block
            OpMemberDecorate %Tail 0 Offset 0""",
        declarations="""%floats = OpTypeRuntimeArray %float  %Tail = OpTypeStruct %floats
            %to_Tail = OpTypePointer PhysicalStorageBuffer %Tail
            %ulong = OpTypeInt 64 0  %address = OpConstant %ulong 16""",
    ).replace("Logical", "PhysicalStorageBuffer64"),
    "arithmetic and comparisons on bfloat16 or 8-bit floats": assembly(
        "%b = OpFConvert %bf16 %f1  %most = OpGroupNonUniformFMax %bf16 %u3 Reduce %b",
        needs="BFloat16TypeKHR GroupNonUniformArithmetic; SPV_KHR_bfloat16",
        declarations="%bf16 = OpTypeFloat 16 BFloat16KHR",
    ),
    "clusters of 3 invocations, which is not a power of two": assembly(
        "%sum = OpGroupNonUniformFAdd %float %u3 ClusteredReduce %f1 %u3",
        needs="GroupNonUniformArithmetic GroupNonUniformClustered",
    ),
    "the built-in SMIDNV": assembly(
        "%id = OpLoad %uint %sm",
        needs="ShaderSMBuiltinsNV; SPV_NV_shader_sm_builtins",
        decorations="OpDecorate %sm BuiltIn SMIDNV",
        declarations="%to_input = OpTypePointer Input %uint  %sm = OpVariable %to_input Input",
        uses="%sm",
    ),
    "the instruction OpArithmeticFenceEXT": assembly(
        "%n = OpArithmeticFenceEXT %float %f1",
        needs="ArithmeticFenceEXT; SPV_EXT_arithmetic_fence",
    ),
}


def test_what_is_neither_honoured_nor_harmless_is_refused_by_its_name(project):
    for number, source in enumerate(REFUSED.values()):
        project.write(f"k{number}.spvasm", source)
    executables = "".join(f"\n  k{number:02}: k{number}.spvasm" for number in range(len(REFUSED)))
    project.spec(f"executables:{executables}", CUDA)
    said = project.error("-k")
    for line, feature in enumerate(REFUSED, 2):
        assert f"halbuild.yaml:{line}:8: error: the target 't' does not support {feature}\n" in said


# A group gives `%pair`'s second member its offset, two buffers their set, and a constant its id.
GROUPS = assembly(
    """%to = OpAccessChain %to_float %pair %u1  OpStore %to %gain  OpStore %y3 %f1""",
    decorations="""OpDecorate %Pair Block  OpMemberDecorate %Pair 0 Offset 0
        OpDecorate %far Offset 12  %far = OpDecorationGroup  OpGroupMemberDecorate %far %Pair 1
        OpDecorate %set DescriptorSet 0  %set = OpDecorationGroup  OpGroupDecorate %set %y %pair
        OpDecorate %one Binding 1  %one = OpDecorationGroup  OpGroupDecorate %one %pair
        OpDecorate %id SpecId 7  %id = OpDecorationGroup  OpGroupDecorate %id %gain""",
    modes='OpName %far "far"',
    declarations="""%Pair = OpTypeStruct %float %float  %to_Pair = OpTypePointer StorageBuffer %Pair
        %pair = OpVariable %to_Pair StorageBuffer  %gain = OpSpecConstant %float 1""",
    uses="%pair",
)
# Before SPIR-V 1.4 a local variable may have a buffer's type. Here its layout would overlap.
LOCAL_LAYOUT = "; Version: 1.3\n" + assembly(
    """%x = OpLoad %float %y0  %n = OpConvertFToU %uint %x
        %a = OpAccessChain %to_own %rows %n %u1  OpStore %a %f4
        %b = OpAccessChain %to_own %rows %u1 %u0  OpStore %b %f5
        OpCopyMemory %y1 %a  OpCopyMemory %y2 %b""",
    decorations="OpMemberDecorate %Row 0 Offset 0  OpMemberDecorate %Row 1 Offset 8",
    declarations="""%Row = OpTypeStruct %float %float  %Rows = OpTypeArray %Row %u5
        %to_Rows = OpTypePointer Private %Rows  %rows = OpVariable %to_Rows Private
        %to_own = OpTypePointer Private %float""",
).replace('"main" %y', '"main"')
# The built-in is an expression of whole vectors, a phi carries a struct with no members, and a
# function that nothing calls is recursive.
RARE_FORMS = assembly(
    """OpBranch %next  %next = OpLabel  %none = OpPhi %Empty %nothing %start
        %same = OpCopyObject %Empty %none
        %x = OpCompositeExtract %uint %size 0  %f = OpConvertUToF %float %x  OpStore %y0 %f""",
    decorations="OpDecorate %size BuiltIn WorkgroupSize",
    declarations="""%uvec3 = OpTypeVector %uint 3  %ones = OpConstantComposite %uvec3 %u1 %u1 %u1
        %size = OpSpecConstantOp %uvec3 CompositeInsert %u3 %ones 0
        %Empty = OpTypeStruct  %nothing = OpConstantComposite %Empty""",
    functions="""%idle = OpFunction %void None %procedure  %again = OpLabel
        %call = OpFunctionCall %void %idle  OpReturn OpFunctionEnd""",
)


@pytest.fixture(scope="module")
def package(build_package):
    lowered = ["llvm-cpu", "cuda"]
    executables = {
        "groups": {"source": "groups.spvasm", "specialize": {7: 2.5}},
        "local_layout": {"source": "local_layout.spvasm", "targets": lowered},
        "rare_forms": {"source": "rare_forms.spvasm", "targets": lowered},
    }
    targets = {"vk": {"backend": "vulkan-spirv", "env": "vulkan1.2"}}
    targets |= {backend: {"backend": backend} for backend in lowered}
    sources = {"groups": GROUPS, "local_layout": LOCAL_LAYOUT, "rare_forms": RARE_FORMS}
    spec = json.dumps({"targets": targets, "executables": executables})
    return build_package({"m.yaml": spec, **{f"{n}.spvasm": text for n, text in sources.items()}})


def test_decorations_that_come_through_a_group_hold_on_every_device(package, device):
    y, pair = np.zeros((2, 4), np.float32)
    runtime.load(package, device).dispatch("groups", 1, [y, pair])
    assert (y.tolist(), pair.tolist()) == ([0, 0, 0, 1], [0, 0, 0, 2.5])


def test_offsets_do_not_apply_to_a_private_variable(package, local):
    runtime.load(package, local).dispatch("local_layout", 1, [y := np.zeros(4, np.float32)])
    assert y.tolist() == [0, 4, 5, 0]


def test_a_workgroup_size_may_be_an_expression_of_vectors(package, local):
    module = runtime.load(package, local)
    module.dispatch("rare_forms", 1, [y := np.zeros(4, np.float32)])
    assert module.export("rare_forms").workgroup_size == (3, 1, 1) and y[0] == 3


@pytest.mark.parametrize(
    ("default", "own", "is_fused"),
    [
        ("", "NSZ", False),
        ("", "AllowContract", True),
        ("%float %u0", "", False),
        ("%float %may_fuse", "", True),
        ("%float %may_fuse", "None", False),
        ("%float %u0", "AllowContract", True),
        ("%double %may_fuse", "", False),
    ],
)
def test_fast_math_flags_decide_whether_operations_are_fused(project, default, own, is_fused):
    source = assembly(
        """%a = OpLoad %float %y0  %b = OpLoad %float %y1  %c = OpLoad %float %y2
            %product = OpFMul %float %a %b  %sum = OpFAdd %float %product %c  OpStore %y3 %sum""",
        needs="Float64 FloatControls2; SPV_KHR_float_controls2",
        modes=default and f"OpExecutionModeId %main FPFastMathDefault {default}",
        decorations=own
        and " ".join(f"OpDecorate %{x} FPFastMathMode {own}" for x in ("product", "sum")),
        declarations="%double = OpTypeFloat 64  %may_fuse = OpConstant %uint 0x10000",
    )
    ptx = ptx_of(project, "k.spvasm", f"; Version: 1.6\n{source}")
    assert ("fma.rn.f32" in ptx, "mul.rn.f32" in ptx) == (is_fused, not is_fused)


@pytest.mark.parametrize("decoration", ["Volatile", "Coherent", "Aliased"])
def test_a_parameters_decoration_holds_for_the_accesses_through_it(project, decoration):
    source = assembly(
        "%x = OpFunctionCall %float %read %y0  OpStore %y1 %x",
        needs="VariablePointersStorageBuffer",
        decorations=f"OpDecorate %from {decoration}",
        declarations="%reader = OpTypeFunction %float %to_float",
        functions="""%read = OpFunction %float None %reader  %from = OpFunctionParameter %to_float
            %only = OpLabel  %found = OpLoad %float %from  OpReturnValue %found  OpFunctionEnd""",
    )
    assert ("ld.volatile" in ptx_of(project, "k.spvasm", source)) == (decoration != "Aliased")


@pytest.mark.parametrize(
    ("operands", "is_volatile"),
    [
        ("Aligned|Nontemporal 1", False),
        ("Aligned 4 Volatile", True),
        ("MakePointerAvailable|NonPrivatePointer %u5 NonPrivatePointer", True),
    ],
)
def test_a_copy_is_volatile_only_if_one_of_its_masks_says_so(project, operands, is_volatile):
    source = assembly(f"OpCopyMemory %y0 %y1 {operands}", needs="VulkanMemoryModel")
    assert ("st.volatile" in ptx_of(project, "k.spvasm", source)) == is_volatile


DEVICE_BARRIER = "controlBarrier(gl_ScopeWorkgroup, gl_ScopeDevice, gl_StorageSemanticsBuffer, {});"
ORDERINGS = {
    "memoryBarrierShared(); subgroupBarrier();": "membar.cta bar.warp",
    "subgroupBarrier(); groupMemoryBarrier();": "bar.warp membar.cta",
    "subgroupMemoryBarrier(); subgroupBarrier();": "bar.warp",
    "memoryBarrierShared(); groupMemoryBarrier(); barrier();": "bar.sync",
    "memoryBarrierBuffer(); barrier();": "membar.gl bar.sync",
    DEVICE_BARRIER.format("gl_SemanticsRelease"): "membar.gl bar.sync",
    DEVICE_BARRIER.format("gl_SemanticsAcquire"): "bar.sync membar.gl",
    "bool few = i < 5; memoryBarrierShared(); groupMemoryBarrier(); leave_early(few);": "bar.sync",
}


@pytest.mark.parametrize("code", ORDERINGS)
def test_a_fence_is_dropped_only_beside_a_barrier_that_implies_it(project, code):
    before = """#extension GL_KHR_memory_scope_semantics : require
        #extension GL_KHR_shader_subgroup_basic : require
        shared uint s;
        void leave_early(const bool now) { barrier(); if (now) return; s = 1; }"""
    ptx = ptx_of(project, "k.comp", kernel(f"y[i] = 1; {code} y[n] = s;", before=before))
    assert " ".join(re.findall(r"membar\.\w+|bar\.\w+", ptx)) == ORDERINGS[code]


def test_a_restrict_buffer_is_read_again_after_a_barrier(project):
    source = kernel("y[i] = 1; barrier(); y[i + n] = y[i];").replace(
        "buffer Y", "restrict buffer Y"
    )
    assert "ld.global" in ptx_of(project, "k.comp", source).partition("bar.sync")[2]
