"""The SPIR-V capabilities that a Vulkan compute shader can declare."""

from collections.abc import Iterable

# Name -> (number, the capabilities that declaring it implies).
CAPABILITIES: dict[str, tuple[int, *tuple[str, ...]]] = {
    "Matrix": (0,),
    "Shader": (1, "Matrix"),
    # Types
    "Float16": (9,),
    "Float64": (10,),
    "Int64": (11,),
    "Int16": (22,),
    "Int8": (39,),
    "Float8EXT": (4212,),
    "BFloat16TypeKHR": (5116,),
    "LongVectorEXT": (5425,),
    # Storage
    "StorageBuffer16BitAccess": (4433,),
    "UniformAndStorageBuffer16BitAccess": (4434, "StorageBuffer16BitAccess"),
    "StoragePushConstant16": (4435,),
    "StorageBuffer8BitAccess": (4448,),
    "UniformAndStorageBuffer8BitAccess": (4449, "StorageBuffer8BitAccess"),
    "StoragePushConstant8": (4450,),
    "WorkgroupMemoryExplicitLayoutKHR": (4428,),
    "WorkgroupMemoryExplicitLayout8BitAccessKHR": (4429, "WorkgroupMemoryExplicitLayoutKHR"),
    "WorkgroupMemoryExplicitLayout16BitAccessKHR": (4430, "WorkgroupMemoryExplicitLayoutKHR"),
    "VariablePointersStorageBuffer": (4441,),
    "VariablePointers": (4442, "VariablePointersStorageBuffer"),
    "UntypedPointersKHR": (4473,),
    "VulkanMemoryModel": (5345,),
    "VulkanMemoryModelDeviceScope": (5346,),
    "PhysicalStorageBufferAddresses": (5347,),
    "Shader64BitIndexingEXT": (5426,),
    # Atomics
    "Int64Atomics": (12, "Int64"),
    "AtomicFloat16VectorNV": (5404,),
    "AtomicFloat32MinMaxEXT": (5612,),
    "AtomicFloat64MinMaxEXT": (5613,),
    "AtomicFloat16MinMaxEXT": (5616,),
    "AtomicFloat32AddEXT": (6033,),
    "AtomicFloat64AddEXT": (6034,),
    "AtomicFloat16AddEXT": (6095,),
    # Subgroups
    "Groups": (18,),
    "GroupNonUniform": (61,),
    "GroupNonUniformVote": (62, "GroupNonUniform"),
    "GroupNonUniformArithmetic": (63, "GroupNonUniform"),
    "GroupNonUniformBallot": (64, "GroupNonUniform"),
    "GroupNonUniformShuffle": (65, "GroupNonUniform"),
    "GroupNonUniformShuffleRelative": (66, "GroupNonUniform"),
    "GroupNonUniformClustered": (67, "GroupNonUniform"),
    "GroupNonUniformQuad": (68, "GroupNonUniform"),
    "GroupNonUniformRotateKHR": (6026, "GroupNonUniform"),
    "SubgroupBallotKHR": (4423,),
    "SubgroupVoteKHR": (4431,),
    "QuadControlKHR": (5087,),
    # Floating-point behaviour
    "DenormPreserve": (4464,),
    "DenormFlushToZero": (4465,),
    "SignedZeroInfNanPreserve": (4466,),
    "RoundingModeRTE": (4467,),
    "RoundingModeRTZ": (4468,),
    "FloatControls2": (6029,),
    "FMAKHR": (6030,),
    # Dot products and matrices
    "DotProductInputAll": (6016,),
    "DotProductInput4x8Bit": (6017, "Int8"),
    "DotProductInput4x8BitPacked": (6018,),
    "DotProduct": (6019,),
    "BFloat16DotProductKHR": (5117, "BFloat16TypeKHR"),
    "DotProductFloat16AccFloat32VALVE": (6912, "Float16"),
    "DotProductFloat16AccFloat16VALVE": (6913, "Float16"),
    "DotProductBFloat16AccVALVE": (6914, "BFloat16TypeKHR"),
    "DotProductFloat8AccFloat32VALVE": (6915, "Float8EXT"),
    "CooperativeMatrixKHR": (6022,),
    "Float8CooperativeMatrixEXT": (4213, "Float8EXT", "CooperativeMatrixKHR"),
    "BFloat16CooperativeMatrixKHR": (5118, "BFloat16TypeKHR", "CooperativeMatrixKHR"),
    "CooperativeMatrixConversionQCOM": (4496, "CooperativeMatrixKHR"),
    "CooperativeMatrixLayoutsARM": (4201,),
    "CooperativeMatrixNV": (5357,),
    "CooperativeMatrixReductionsNV": (5430,),
    "CooperativeMatrixConversionsNV": (5431,),
    "CooperativeMatrixPerElementOperationsNV": (5432,),
    "CooperativeMatrixTensorAddressingNV": (5433,),
    "CooperativeMatrixBlockLoadsNV": (5434,),
    "CooperativeMatrixDecodeVectorNV": (5447,),
    "CooperativeVectorNV": (5394,),
    "CooperativeVectorTrainingNV": (5435,),
    "TensorAddressingNV": (5439,),
    "TensorsARM": (4174,),
    # Images
    "ImageGatherExtended": (25,),
    "StorageImageMultisample": (27,),
    "ImageCubeArray": (34, "SampledCubeArray"),
    "SparseResidency": (41,),
    "MinLod": (42,),
    "Sampled1D": (43,),
    "Image1D": (44, "Sampled1D"),
    "SampledCubeArray": (45,),
    "SampledBuffer": (46,),
    "ImageBuffer": (47, "SampledBuffer"),
    "ImageMSArray": (48,),
    "StorageImageExtendedFormats": (49,),
    "ImageQuery": (50,),
    "DerivativeControl": (51,),
    "StorageImageReadWithoutFormat": (55,),
    "StorageImageWriteWithoutFormat": (56,),
    "Int64ImageEXT": (5016,),
    # Arrays of descriptors
    "UniformBufferArrayDynamicIndexing": (28,),
    "SampledImageArrayDynamicIndexing": (29,),
    "StorageBufferArrayDynamicIndexing": (30,),
    "StorageImageArrayDynamicIndexing": (31,),
    "ShaderNonUniform": (5301,),
    "RuntimeDescriptorArray": (5302,),
    "UniformTexelBufferArrayDynamicIndexing": (5304, "SampledBuffer"),
    "StorageTexelBufferArrayDynamicIndexing": (5305, "ImageBuffer"),
    "UniformBufferArrayNonUniformIndexing": (5306, "ShaderNonUniform"),
    "SampledImageArrayNonUniformIndexing": (5307, "ShaderNonUniform"),
    "StorageBufferArrayNonUniformIndexing": (5308, "ShaderNonUniform"),
    "StorageImageArrayNonUniformIndexing": (5309, "ShaderNonUniform"),
    "UniformTexelBufferArrayNonUniformIndexing": (5311, "SampledBuffer", "ShaderNonUniform"),
    "StorageTexelBufferArrayNonUniformIndexing": (5312, "ImageBuffer", "ShaderNonUniform"),
    # Others
    "CoreBuiltinsARM": (4165,),
    "DeviceGroup": (4437,),
    "RayQueryKHR": (4472,),
    "RayTraversalPrimitiveCullingKHR": (4478,),
    "ShaderClockKHR": (5055,),
    "ComputeDerivativeGroupQuadsKHR": (5288,),
    "ComputeDerivativeGroupLinearKHR": (5350,),
    "ShaderSMBuiltinsNV": (5373,),
    "ExpectAssumeKHR": (5629,),
    "ReplicatedCompositesEXT": (6024,),
}
_NAMES = {number: name for name, (number, *_) in CAPABILITIES.items()}


def capability_name(number: int) -> str:
    """One that is newer than the table goes by its number, in specs and manifests alike."""
    return _NAMES.get(number, str(number))


def with_implied(names: Iterable[str]) -> set[str]:
    closure = set(names)
    for name in list(closure):
        closure |= with_implied(CAPABILITIES.get(name, (0,))[1:])
    return closure
