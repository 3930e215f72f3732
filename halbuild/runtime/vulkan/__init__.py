"""The `vulkan` device: any Vulkan 1.1 driver, running the SPIR-V that `vulkan-spirv` builds."""

import re

from halbuild.errors import PackageError
from halbuild.package.manifest import Export, Variant
from halbuild.runtime.commands import Kernel, Memory, Recording, Waves
from halbuild.runtime.device import Device, Specialization, select
from halbuild.runtime.vulkan.api import vk
from halbuild.runtime.vulkan.context import VulkanContext
from halbuild.runtime.vulkan.physical import DeviceFeatures, physical_devices
from halbuild.runtime.vulkan.pipeline import Pipelines
from halbuild.runtime.vulkan.recording import VulkanRecording
from halbuild.runtime.vulkan.specialization import specialized


class VulkanDevice(Device):
    kind = "vulkan"

    def __init__(self, selector: str = "", *, staged: bool | None = None) -> None:
        """`staged` puts buffers in memory that only the device reaches, as on a discrete GPU."""
        self.check_process()
        devices = physical_devices()
        self.claim_driver()
        physical = devices[select(self.kind, [device.name for device in devices], selector)]
        supported = DeviceFeatures(physical)
        super().__init__(physical.name, supported.subgroup_size, physical.limits())
        self.version = physical.version
        self.capabilities = frozenset(supported.capabilities)
        if staged is None:
            unified = vk.PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU, vk.PHYSICAL_DEVICE_TYPE_CPU
            staged = physical.type not in unified
        self._context = VulkanContext(physical, supported, staged)
        self._pipelines = Pipelines(self._context.device)

    def lacks(self, variant: Variant) -> list[str]:
        if not (match := re.fullmatch(r"vulkan(\d+)\.(\d+)", variant.architecture)):
            return [variant.architecture]
        lacks = [name for name in variant.requires if name not in self.capabilities]
        if (int(match[1]), int(match[2])) > self.version:
            major, minor = self.version
            return [f"Vulkan {match[1]}.{match[2]} (this is {major}.{minor})", *lacks]
        return lacks

    def allocate(self, nbytes: int) -> Memory:
        return self._context.allocate(nbytes)

    def load(self, binary: bytes) -> bytes:
        # Drivers do not check what they are given.
        if len(binary) % 4 or not binary.startswith(b"\x03\x02\x23\x07"):
            raise PackageError("it is not SPIR-V")
        return binary

    def kernel(self, loaded: object, export: Export) -> Kernel:
        assert isinstance(loaded, bytes)
        return self._pipelines.create(loaded, export)

    def record(self, waves: Waves) -> Recording:
        return VulkanRecording(self._context, waves)

    def specialize(
        self, binary: bytes, export: Export, values: Specialization
    ) -> tuple[bytes, Export]:
        return specialized(binary, export, values)
