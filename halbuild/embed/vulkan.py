"""A C table of the Vulkan struct members that say whether a SPIR-V capability is supported."""

from collections.abc import Iterator, Sequence

from halbuild.embed.text import braced
from halbuild.runtime.vulkan import features

# The structs of core versions repeat the features of extensions: capability -> member.
_VERSION_FEATURES = {
    "1_1": {
        "StorageBuffer16BitAccess": "storageBuffer16BitAccess",
        "UniformAndStorageBuffer16BitAccess": "uniformAndStorageBuffer16BitAccess",
        "StoragePushConstant16": "storagePushConstant16",
        "VariablePointersStorageBuffer": "variablePointersStorageBuffer",
        "VariablePointers": "variablePointers",
    },
    "1_2": {
        "StorageBuffer8BitAccess": "storageBuffer8BitAccess",
        "UniformAndStorageBuffer8BitAccess": "uniformAndStorageBuffer8BitAccess",
        "StoragePushConstant8": "storagePushConstant8",
        "Int64Atomics": "shaderBufferInt64Atomics",
        "Float16": "shaderFloat16",
        "Int8": "shaderInt8",
        "UniformBufferArrayNonUniformIndexing": "shaderUniformBufferArrayNonUniformIndexing",
        "StorageBufferArrayNonUniformIndexing": "shaderStorageBufferArrayNonUniformIndexing",
        "RuntimeDescriptorArray": "runtimeDescriptorArray",
        "PhysicalStorageBufferAddresses": "bufferDeviceAddress",
        "VulkanMemoryModel": "vulkanMemoryModel",
        "VulkanMemoryModelDeviceScope": "vulkanMemoryModelDeviceScope",
    },
    "1_3": {"DotProduct": "shaderIntegerDotProduct"},
    "1_4": {
        "GroupNonUniformRotateKHR": "shaderSubgroupRotate",
        "FloatControls2": "shaderFloatControls2",
        "ExpectAssumeKHR": "shaderExpectAssume",
    },
}
_SUBGROUP_PROPERTIES = (
    ("SUBGROUP_PROPERTIES", "SubgroupProperties", "supportedOperations"),
    ("VULKAN_1_1_PROPERTIES", "Vulkan11Properties", "subgroupSupportedOperations"),
)
_FLOAT_PROPERTIES = (
    ("FLOAT_CONTROLS_PROPERTIES", "FloatControlsProperties"),
    ("VULKAN_1_2_PROPERTIES", "Vulkan12Properties"),
)


def capability_rows(wanted: Sequence[str]) -> str:
    """Each row has an sType, an offset, a mask, and an index into `wanted`."""
    lines = []
    for capability, version, place in _places():
        for name in (capability, *features.COMPANIONS.get(capability, ())):
            if name in wanted:
                row = f"    {braced(*place, wanted.index(name))},\n"
                lines.append(f"#ifdef VK_VERSION_{version}\n{row}#endif\n" if version else row)
    return "".join(lines)


def _places() -> Iterator[tuple[str, str, tuple[object, ...]]]:
    """For each row: its capability, the header version if above 1.2, and its first fields."""
    for capability, member in features.CORE_FEATURES.items():
        yield capability, "", _named("FEATURES_2", "Features2", f"features.{member}")
    for row in features.FEATURES:  # by number, so that the user's Vulkan headers may be older
        for index, capability in enumerate(row.members.split()):
            offset = f"sizeof(VkBaseInStructure) + {4 * index}"
            yield capability, "", (row.structure_type, offset, 1)
    for version, members in _VERSION_FEATURES.items():
        struct = f"VULKAN_{version}_FEATURES", f"Vulkan{version.replace('_', '')}Features"
        headers = version if version > "1_2" else ""
        for capability, member in members.items():
            yield capability, headers, _named(*struct, member)
    for bit, capability in enumerate(features.SUBGROUP_OPERATIONS):
        for tag, name, member in _SUBGROUP_PROPERTIES:
            yield capability, "", _named(tag, name, member, 1 << bit)
    for capability in features.FLOAT_CONTROLS:
        for tag, name in _FLOAT_PROPERTIES:
            for bits in (16, 32, 64):
                yield capability, "", _named(tag, name, f"shader{capability}Float{bits}")
    for capability in features.ALWAYS:
        yield capability, "", _named("PROPERTIES_2", "Properties2", "properties.apiVersion", "~0u")


def _named(tag: str, struct: str, member: str, mask: object = 1) -> tuple[object, ...]:
    offset = f"offsetof(VkPhysicalDevice{struct}, {member})"
    return f"VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_{tag}", offset, mask
