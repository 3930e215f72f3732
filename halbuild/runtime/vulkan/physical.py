"""Finding physical devices, and asking each one what it can do."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from halbuild.errors import DeviceError
from halbuild.runtime.device import Limits
from halbuild.runtime.vulkan import features as table
from halbuild.runtime.vulkan.api import Handle, vk
from halbuild.runtime.vulkan.features import Version

OLDEST, NEWEST = (1, 1), (1, 4)

_PREFERENCE = (2, 1, 3, 0, 4)
"""VkPhysicalDeviceType: discrete, integrated, virtual, other, and last those that run on a CPU."""

_HEADER_WORDS = 4
"""A feature struct starts with sType, padding and pNext."""


@cache
def physical_devices() -> list["PhysicalDevice"]:
    """The devices that can run kernels, best first. The process has one instance."""
    application = vk.struct("ApplicationInfo", apiVersion=NEWEST[0] << 22 | NEWEST[1] << 12)
    instance = vk.ffi.new("VkInstance *")
    info = vk.struct("InstanceCreateInfo", pApplicationInfo=application)
    try:
        vk.CreateInstance(info, vk.ffi.NULL, instance)
        handles = vk.listed(vk.EnumeratePhysicalDevices, "PhysicalDevice", instance[0])
    except DeviceError as error:
        message = f"there is no working Vulkan driver ({error.message})"
        raise DeviceError(message, hint="install your GPU's Vulkan driver") from None
    devices = (PhysicalDevice(handle) for handle in handles)
    usable = (d for d in devices if d.version >= OLDEST and d.queue_family is not None)
    return sorted(usable, key=lambda device: _PREFERENCE.index(device.type))


class PhysicalDevice:
    def __init__(self, handle: Handle) -> None:
        self.handle = handle
        self._properties = vk.struct("PhysicalDeviceProperties")
        vk.GetPhysicalDeviceProperties(handle, self._properties)
        self.name: str = vk.ffi.string(self._properties.deviceName).decode(errors="replace")
        self.type: int = self._properties.deviceType
        version = self._properties.apiVersion
        self.version: Version = min(NEWEST, (version >> 22 & 0x7F, version >> 12 & 0x3FF))
        query = vk.GetPhysicalDeviceQueueFamilyProperties
        families = enumerate(vk.listed(query, "QueueFamilyProperties", handle))
        computing = (i for i, family in families if family.queueFlags & vk.QUEUE_COMPUTE_BIT)
        self.queue_family = next(computing, None)

    def limits(self) -> Limits:
        limits = self._properties.limits
        return Limits(
            alignment=max(
                16, limits.minStorageBufferOffsetAlignment, limits.minUniformBufferOffsetAlignment
            ),
            workgroup_count=tuple(limits.maxComputeWorkGroupCount),
            workgroup_size=tuple(limits.maxComputeWorkGroupSize),
            invocations=limits.maxComputeWorkGroupInvocations,
            shared_bytes=limits.maxComputeSharedMemorySize,
            push_bytes=limits.maxPushConstantsSize,
            descriptor_sets=limits.maxBoundDescriptorSets,
            storage_bindings=limits.maxPerStageDescriptorStorageBuffers,
            uniform_bindings=limits.maxPerStageDescriptorUniformBuffers,
            storage_bytes=limits.maxStorageBufferRange,
            uniform_bytes=limits.maxUniformBufferRange,
        )

    def memory_types(self) -> list[int]:
        """The property flags of each type."""
        memory = vk.struct("PhysicalDeviceMemoryProperties")
        vk.GetPhysicalDeviceMemoryProperties(self.handle, memory)
        return [memory.memoryTypes[i].propertyFlags for i in range(memory.memoryTypeCount)]


class DeviceFeatures:
    """All that a device offers to kernels, in the form that vkCreateDevice takes to enable it."""

    def __init__(self, device: PhysicalDevice) -> None:
        self._device = device
        query = vk.EnumerateDeviceExtensionProperties
        listed = vk.listed(query, "ExtensionProperties", device.handle, vk.ffi.NULL)
        offered = {vk.ffi.string(extension.extensionName).decode() for extension in listed}
        wanted = [*table.PLAIN_EXTENSIONS, *(f.extension for f in table.FEATURES)]
        self.extensions = [name for name in wanted if name in offered]

        self._subgroup = vk.struct("PhysicalDeviceSubgroupProperties")
        self._floats = vk.struct("PhysicalDeviceFloatControlsProperties")
        if device.version >= (1, 2) or "VK_KHR_shader_float_controls" in offered:
            self._subgroup.pNext = self._floats
        properties = vk.struct("PhysicalDeviceProperties2", pNext=self._subgroup)
        vk.GetPhysicalDeviceProperties2(device.handle, properties)
        self.subgroup_size: int = self._subgroup.subgroupSize

        self.features = vk.struct("PhysicalDeviceFeatures2")
        self._chain = [
            (row, self._chained(row))
            for row in table.FEATURES
            if device.version >= row.core or row.extension in offered
        ]
        vk.GetPhysicalDeviceFeatures2(device.handle, self.features)
        self._switch_off_the_rest()
        found = set(self._capabilities())
        self.capabilities = found.union(*(table.COMPANIONS.get(name, ()) for name in found))

    def _chained(self, row: table.Features) -> Any:
        words = vk.ffi.new("uint32_t[]", _HEADER_WORDS + len(row.members.split()) + 1)
        header = vk.ffi.cast("VkBaseOutStructure *", words)
        header.sType, header.pNext = row.structure_type, self.features.pNext
        self.features.pNext = words
        return words

    def _switch_off_the_rest(self) -> None:
        """Some features cost time whether or not they are used, as robust buffer access does."""
        core = self.features.features
        self.features.features = vk.struct(
            "PhysicalDeviceFeatures", **{m: getattr(core, m) for m in table.CORE_FEATURES.values()}
        )[0]
        for row, words in self._chain:
            for index, member in enumerate(row.members.split(), _HEADER_WORDS):
                if member == "-":
                    words[index] = 0

    def _capabilities(self) -> Iterator[str]:
        yield from table.ALWAYS
        core = self.features.features
        yield from (name for name, member in table.CORE_FEATURES.items() if getattr(core, member))
        for extension in self.extensions:
            yield from table.PLAIN_EXTENSIONS.get(extension, ())
        for row, words in self._chain:
            members = enumerate(row.members.split(), _HEADER_WORDS)
            yield from (member for index, member in members if words[index] and member != "+")
        bits = self._subgroup.supportedOperations
        yield from (name for i, name in enumerate(table.SUBGROUP_OPERATIONS) if bits >> i & 1)
        for name in table.FLOAT_CONTROLS:
            if any(getattr(self._floats, f"shader{name}Float{n}") for n in (16, 32, 64)):
                yield name
