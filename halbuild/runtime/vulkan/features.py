"""Which Vulkan features allow which SPIR-V capabilities."""

from dataclasses import dataclass

Version = tuple[int, int]


@dataclass(frozen=True)
class Features:
    """A feature struct: `sType`, `pNext`, then booleans.

    They are spelt out here because several are newer than the `vulkan` package's header.
    """

    extension: str
    structure_type: int
    members: str
    """A word for each boolean: the capability that it allows; `+` if it is enabled though no
    capability stands for it; `-` if it is left off."""
    core: Version = (9, 9)
    """The version that made the extension part of Vulkan."""


FEATURES = (
    Features(
        "VK_KHR_16bit_storage",
        1000083000,
        "StorageBuffer16BitAccess UniformAndStorageBuffer16BitAccess StoragePushConstant16 -",
        core=(1, 1),
    ),
    Features(
        "VK_KHR_8bit_storage",
        1000177000,
        "StorageBuffer8BitAccess UniformAndStorageBuffer8BitAccess StoragePushConstant8",
        core=(1, 2),
    ),
    Features("VK_KHR_shader_float16_int8", 1000082000, "Float16 Int8", core=(1, 2)),
    Features(
        "VK_KHR_shader_bfloat16",
        1000141000,
        "BFloat16TypeKHR BFloat16DotProductKHR BFloat16CooperativeMatrixKHR",
    ),
    Features("VK_EXT_shader_float8", 1000567000, "Float8EXT Float8CooperativeMatrixEXT"),
    Features(
        "VK_KHR_variable_pointers",
        1000120000,
        "VariablePointersStorageBuffer VariablePointers",
        core=(1, 1),
    ),
    Features(
        "VK_KHR_buffer_device_address",
        1000257000,
        "PhysicalStorageBufferAddresses - -",
        core=(1, 2),
    ),
    Features(
        "VK_KHR_vulkan_memory_model",
        1000211000,
        "VulkanMemoryModel VulkanMemoryModelDeviceScope +",
        core=(1, 2),
    ),
    Features(
        "VK_KHR_workgroup_memory_explicit_layout",
        1000336000,
        "WorkgroupMemoryExplicitLayoutKHR + WorkgroupMemoryExplicitLayout8BitAccessKHR "
        "WorkgroupMemoryExplicitLayout16BitAccessKHR",
    ),
    Features(
        "VK_EXT_descriptor_indexing",
        1000161001,
        "- - - UniformBufferArrayNonUniformIndexing - StorageBufferArrayNonUniformIndexing - - "
        "- - - - - - - - - - - RuntimeDescriptorArray",
        core=(1, 2),
    ),
    Features("VK_KHR_shader_atomic_int64", 1000180000, "Int64Atomics +", core=(1, 2)),
    Features(
        "VK_EXT_shader_atomic_float",
        1000260000,
        "+ AtomicFloat32AddEXT + AtomicFloat64AddEXT + + + + - - - -",
    ),
    Features(
        "VK_EXT_shader_atomic_float2",
        1000273000,
        "+ AtomicFloat16AddEXT AtomicFloat16MinMaxEXT AtomicFloat32MinMaxEXT "
        "AtomicFloat64MinMaxEXT + + + + + - -",
    ),
    Features("VK_NV_shader_atomic_float16_vector", 1000563000, "AtomicFloat16VectorNV"),
    Features("VK_KHR_shader_integer_dot_product", 1000280000, "DotProduct", core=(1, 3)),
    Features("VK_KHR_cooperative_matrix", 1000506000, "CooperativeMatrixKHR -"),
    Features("VK_NV_cooperative_matrix", 1000249000, "CooperativeMatrixNV -"),
    Features(
        "VK_NV_cooperative_matrix2",
        1000593000,
        "+ + CooperativeMatrixReductionsNV CooperativeMatrixConversionsNV "
        "CooperativeMatrixPerElementOperationsNV CooperativeMatrixTensorAddressingNV "
        "CooperativeMatrixBlockLoadsNV",
    ),
    Features(
        "VK_NV_cooperative_vector", 1000491000, "CooperativeVectorNV CooperativeVectorTrainingNV"
    ),
    Features("VK_KHR_shader_subgroup_rotate", 1000416000, "GroupNonUniformRotateKHR +"),
    Features("VK_KHR_shader_float_controls2", 1000528000, "FloatControls2"),
    Features("VK_KHR_shader_expect_assume", 1000544000, "ExpectAssumeKHR"),
    Features("VK_EXT_shader_replicated_composites", 1000564000, "ReplicatedCompositesEXT"),
    Features("VK_KHR_shader_clock", 1000181000, "ShaderClockKHR +"),
    Features("VK_NV_shader_sm_builtins", 1000154000, "ShaderSMBuiltinsNV"),
    Features("VK_ARM_shader_core_builtins", 1000497000, "CoreBuiltinsARM"),
    Features("VK_EXT_scalar_block_layout", 1000221000, "+", core=(1, 2)),
    Features("VK_KHR_uniform_buffer_standard_layout", 1000253000, "+", core=(1, 2)),
    Features("VK_KHR_shader_subgroup_extended_types", 1000175000, "+", core=(1, 2)),
    Features("VK_KHR_shader_subgroup_uniform_control_flow", 1000323000, "+"),
    Features("VK_KHR_shader_maximal_reconvergence", 1000434000, "+"),
    Features("VK_KHR_shader_relaxed_extended_instruction", 1000558000, "+"),
    Features("VK_KHR_zero_initialize_workgroup_memory", 1000325000, "+", core=(1, 3)),
    Features("VK_KHR_maintenance4", 1000413000, "+", core=(1, 3)),
)

CORE_FEATURES = {
    "Float64": "shaderFloat64",
    "Int16": "shaderInt16",
    "Int64": "shaderInt64",
    "StorageBufferArrayDynamicIndexing": "shaderStorageBufferArrayDynamicIndexing",
    "UniformBufferArrayDynamicIndexing": "shaderUniformBufferArrayDynamicIndexing",
}
"""Capability -> its member of VkPhysicalDeviceFeatures."""

SUBGROUP_OPERATIONS = (
    "GroupNonUniform",
    "GroupNonUniformVote",
    "GroupNonUniformArithmetic",
    "GroupNonUniformBallot",
    "GroupNonUniformShuffle",
    "GroupNonUniformShuffleRelative",
    "GroupNonUniformClustered",
    "GroupNonUniformQuad",
)
"""In the order of VkSubgroupFeatureFlagBits."""

FLOAT_CONTROLS = (
    "DenormFlushToZero",
    "DenormPreserve",
    "RoundingModeRTE",
    "RoundingModeRTZ",
    "SignedZeroInfNanPreserve",
)
"""Each has a property `shader<capability>Float<bits>`."""

PLAIN_EXTENSIONS = {
    "VK_EXT_shader_subgroup_ballot": ("SubgroupBallotKHR",),
    "VK_EXT_shader_subgroup_vote": ("SubgroupVoteKHR",),
    "VK_KHR_portability_subset": (),
    "VK_KHR_shader_float_controls": (),
    "VK_KHR_shader_non_semantic_info": (),
    "VK_KHR_spirv_1_4": (),
}
"""Extensions with no features to ask about -> the capabilities that they allow."""

ALWAYS = ("Matrix", "Shader", "DeviceGroup")

COMPANIONS = {
    "CooperativeMatrixTensorAddressingNV": ("TensorAddressingNV",),
    "DotProduct": ("DotProductInputAll", "DotProductInput4x8Bit", "DotProductInput4x8BitPacked"),
    "RuntimeDescriptorArray": ("ShaderNonUniform",),
}
"""A capability -> those that the same feature allows."""
