"""Finding physical devices, and their limits."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from halbuild.errors import DeviceError
from halbuild.model.source import Version
from halbuild.runtime.device import Limits
from halbuild.runtime.vulkan.api import Handle, vk

OLDEST, NEWEST = (1, 1), (1, 4)

_PREFERENCE = (2, 1, 3, 0, 4)
"""VkPhysicalDeviceType: discrete, integrated, virtual, other, and last those that run on a CPU."""

_PORTABILITY = "VK_KHR_portability_enumeration"
"""Without this extension and its flag, the loader hides drivers such as MoltenVK."""


@cache
def physical_devices() -> list["PhysicalDevice"]:
    """The devices that can run kernels, best first. The process has one instance."""
    application = vk.struct("ApplicationInfo", apiVersion=NEWEST[0] << 22 | NEWEST[1] << 12)
    instance = vk.ffi.new("VkInstance *")
    try:
        offered = _extensions(vk.EnumerateInstanceExtensionProperties)
        extensions = [_PORTABILITY] if _PORTABILITY in offered else []
        info = vk.struct(
            "InstanceCreateInfo",
            flags=vk.INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR if extensions else 0,
            pApplicationInfo=application,
            enabledExtensionCount=len(extensions),
            ppEnabledExtensionNames=vk.strings(extensions),
        )
        vk.CreateInstance(info, vk.ffi.NULL, instance)
        handles = vk.listed(vk.EnumeratePhysicalDevices, "PhysicalDevice", instance[0])
    except DeviceError as error:
        message = f"there is no working Vulkan driver ({error.message})"
        raise DeviceError(message, hint="install your GPU's Vulkan driver, or lavapipe") from None
    devices = (PhysicalDevice(handle, instance[0]) for handle in handles)
    usable = (d for d in devices if d.version >= OLDEST and d.queue_family is not None)
    return sorted(usable, key=lambda device: _PREFERENCE.index(device.type))


def _extensions(query: Callable[..., None], *owner: Handle) -> set[str]:
    listed = vk.listed(query, "ExtensionProperties", *owner, vk.ffi.NULL)
    return {vk.ffi.string(extension.extensionName).decode() for extension in listed}


class PhysicalDevice:
    def __init__(self, handle: Handle, instance: Handle) -> None:
        self.handle = handle
        self._instance = instance
        self._properties = vk.struct("PhysicalDeviceProperties")
        vk.GetPhysicalDeviceProperties(handle, self._properties)
        self.name: str = vk.ffi.string(self._properties.deviceName).decode(errors="replace")
        self.type: int = self._properties.deviceType
        # The UUID changes with each build of a driver, even where its version does not.
        build = bytes(self._properties.pipelineCacheUUID).hex()
        self.driver = f"{self._properties.driverVersion:#x} {build}"
        self.most_buffer_texels: int = self._properties.limits.maxTexelBufferElements
        version = self._properties.apiVersion
        self.version: Version = min(NEWEST, (version >> 22 & 0x7F, version >> 12 & 0x3FF))
        query = vk.GetPhysicalDeviceQueueFamilyProperties
        families = vk.listed(query, "QueueFamilyProperties", handle)
        computing = (i for i, each in enumerate(families) if each.queueFlags & vk.QUEUE_COMPUTE_BIT)
        self.queue_family = family = next(computing, None)
        self.timestamp_bits: int = 0 if family is None else families[family].timestampValidBits
        self.timestamp_seconds: float = self._properties.limits.timestampPeriod * 1e-9

    def extensions(self) -> set[str]:
        return _extensions(vk.EnumerateDeviceExtensionProperties, self.handle)

    def validation_layers(self) -> list[int]:
        """The header version of each that is active. Only Vulkan 1.3 tells."""
        if self.version < (1, 3):
            return []
        query, count = self.function("GetPhysicalDeviceToolProperties"), vk.ffi.new("uint32_t *")
        query(count, vk.ffi.NULL)
        blank = {"sType": vk.STRUCTURE_TYPE_PHYSICAL_DEVICE_TOOL_PROPERTIES}
        query(count, tools := vk.ffi.new("VkPhysicalDeviceToolProperties[]", [blank] * count[0]))
        layers = (t for t in tools if vk.ffi.string(t.layer) == b"VK_LAYER_KHRONOS_validation")
        return [int(text) for t in layers if (text := vk.ffi.string(t.version)).isdigit()]

    def function(self, name: str) -> Callable[[Any, Any], None]:
        """A query that takes a count and an array, and that the loader may not export."""
        address = vk.GetInstanceProcAddr(self._instance, f"vk{name}".encode())
        return partial(vk.ffi.cast("int (*)(void *, void *, void *)", address), self.handle)

    def limits(self) -> Limits:
        limits = self._properties.limits
        return Limits(
            alignment=max(
                16,
                limits.minStorageBufferOffsetAlignment,
                limits.minUniformBufferOffsetAlignment,
                limits.minTexelBufferOffsetAlignment,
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
            storage_images=limits.maxPerStageDescriptorStorageImages,
            sampled_images=limits.maxPerStageDescriptorSampledImages,
            samplers=limits.maxPerStageDescriptorSamplers,
        )

    def memory_types(self) -> list[int]:
        """The property flags of each type."""
        memory = vk.struct("PhysicalDeviceMemoryProperties")
        vk.GetPhysicalDeviceMemoryProperties(self.handle, memory)
        return [memory.memoryTypes[i].propertyFlags for i in range(memory.memoryTypeCount)]
