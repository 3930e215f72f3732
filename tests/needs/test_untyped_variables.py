"""SPV_KHR_untyped_pointers declares resources with an instruction of its own."""

import pytest

from halbuild.package.archive import Package

COPY = """
OpCapability Shader
OpCapability UntypedPointersKHR
OpExtension "SPV_KHR_untyped_pointers"
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "main" %from %to %push
OpExecutionMode %main LocalSize 1 1 1
OpDecorate %Block Block
OpMemberDecorate %Block 0 Offset 4
OpDecorate %from DescriptorSet 0
OpDecorate %from Binding 0
OpDecorate %from NonWritable
OpDecorate %to DescriptorSet 1
OpDecorate %to Binding 2
%void = OpTypeVoid
%function = OpTypeFunction %void
%uint = OpTypeInt 32 0
%zero = OpConstant %uint 0
%four = OpConstant %uint 4
%Block = OpTypeStruct %uint
%in_buffer = OpTypeUntypedPointerKHR StorageBuffer
%in_push = OpTypeUntypedPointerKHR PushConstant
%from = OpUntypedVariableKHR %in_buffer StorageBuffer %Block
%to = OpUntypedVariableKHR %in_buffer StorageBuffer %Block
%push = OpUntypedVariableKHR %in_push PushConstant %Block
%main = OpFunction %void None %function
%start = OpLabel
%source = OpUntypedAccessChainKHR %in_buffer %Block %from %zero
%target = OpUntypedInBoundsAccessChainKHR %in_buffer %Block %to %zero
OpCopyMemorySized %target %source %four
OpReturn
OpFunctionEnd
"""
VULKAN = "{vk: {backend: vulkan-spirv, env: vulkan1.3}}"


@pytest.fixture(autouse=True)
def _source(project):
    project.write("k.spvasm", COPY)


def test_untyped_variables_are_in_the_layout(build_package):
    spec = f"targets: {VULKAN}\nexecutables: {{k: k.spvasm}}"
    with Package(build_package({"m.yaml": spec, "k.spvasm": COPY})) as package:
        layout = package.manifest.executables[0].variants[0].exports[0].layout
    found = [(each.slot, each.type, each.read_only, each.min_bytes) for each in layout.bindings]
    assert found == [((0, 0), "storage", True, 8), ((1, 2), "storage", False, 8)]
    assert [(each.dtype, each.offset) for each in layout.push_constants] == [("u32", 4)]


def test_a_declared_layout_is_held_to_a_write_through_an_untyped_pointer(project):
    bindings = "[{ordinal: 0}, {set: 1, ordinal: 2, flags: [read-only]}]"
    layout = f"{{constant_count: 2, bindings: {bindings}}}"
    project.spec(f"executables: {{k: {{source: k.spvasm, layout: {layout}}}}}", VULKAN)
    assert "the kernel writes" in project.error()
