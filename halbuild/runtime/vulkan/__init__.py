"""The `vulkan` device: any Vulkan 1.1 driver, running the SPIR-V that `vulkan-spirv` builds."""

import re
from dataclasses import replace

from halbuild.errors import DeviceError, PackageError
from halbuild.host.fork import keep_exit_handlers_from_children
from halbuild.model.needs import MatrixShape
from halbuild.package.manifest import Export, Variant
from halbuild.runtime.commands import Kernel, Memory, Recording, Waves
from halbuild.runtime.device import Device, Specialization, select
from halbuild.runtime.specialization import specialized
from halbuild.runtime.subgroups import SizedExport
from halbuild.runtime.vulkan.api import vk
from halbuild.runtime.vulkan.context import VulkanContext
from halbuild.runtime.vulkan.features import DeviceFeatures, subgroup_range
from halbuild.runtime.vulkan.images import VulkanImages
from halbuild.runtime.vulkan.physical import physical_devices
from halbuild.runtime.vulkan.pipeline import Pipelines
from halbuild.runtime.vulkan.pool import RecordingPool
from halbuild.spirv.binary import Binary
from halbuild.spirv.reflect import Reflection
from halbuild.vulkan.matrices import matrix_shapes, missing_shapes
from halbuild.vulkan.registry import vulkan_tables
from halbuild.vulkan.requirements import required_names


class VulkanDevice(Device):
    kind = "vulkan"

    def __init__(self, selector: str = "", *, staged: bool | None = None) -> None:
        """`staged` puts buffers in memory that only the device reaches, as on a discrete GPU."""
        self.check_process()
        devices = physical_devices()
        self.claim_driver()
        keep_exit_handlers_from_children()
        physical = devices[select(self.kind, [device.name for device in devices], selector)]
        supported = DeviceFeatures(physical)
        super().__init__(physical.name, supported.offered["subgroupSize"], physical.limits())
        self.subgroup_range = subgroup_range(supported.offered)
        self.version, self.driver = physical.version, physical.driver
        self.capabilities = frozenset(supported.offered.keys() & vulkan_tables().capabilities)
        self.offered = frozenset(supported.offered.keys() - self.capabilities)
        """The extensions and features that are enabled, and the properties, by Vulkan's names."""
        self.matrix_shapes = supported.matrix_shapes()
        if staged is None:
            unified = vk.PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU, vk.PHYSICAL_DEVICE_TYPE_CPU
            staged = physical.type not in unified
        self._context = VulkanContext(physical, supported, staged, lambda: self.lock)
        self._pipelines = Pipelines(self._context.device)
        self.images = VulkanImages(self._context, physical, self.offered)

    def lacks(self, variant: Variant) -> list[str]:
        if not (match := re.fullmatch(r"vulkan(\d+)\.(\d+)", variant.architecture)):
            return [variant.architecture]
        lacks = [name for name in variant.requires if name not in self.capabilities]
        # A missing capability says it all, so the features behind it are not listed as well.
        lacks = lacks or [name for name in required_names(variant) if name not in self.offered]
        lacks = lacks or missing_shapes(variant.matrix_shapes, self.matrix_shapes)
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
        """This checks what depends on open constants, which the choice of a variant could not."""
        assert isinstance(loaded, bytes)
        sized, shapes = SizedExport(**vars(export)), _matrix_shapes(loaded)
        if shapes:
            sized = replace(sized, subgroup_multiple=export.workgroup_size[0])
        lacks = missing_shapes(shapes, self.matrix_shapes)
        if (size := self.subgroup_range.size_for(sized, self.subgroup_size)) is None:
            lacks.append(self.subgroup_range.unmet(sized, self.subgroup_size))
        if size is None or lacks:
            raise DeviceError(f"'{export.name}' needs {', '.join(lacks)} on {self}")
        full = bool(shapes) and "computeFullSubgroups" in self.offered
        return self._pipelines.create(loaded, export, size, full_subgroups=full)

    def record(self, waves: Waves) -> Recording:
        return RecordingPool(self._context, waves)

    def wait(self) -> None:
        with self.lock:
            self._context.finish()

    def specialize(
        self, binary: bytes, export: Export, values: Specialization
    ) -> tuple[bytes, Export]:
        return specialized(binary, export, values)


def _matrix_shapes(code: bytes) -> tuple[MatrixShape, ...]:
    """Most modules need not be parsed. One that names the extension may still have no matrix."""
    if b"SPV_KHR_cooperative_matrix\0" not in code:
        return ()
    return matrix_shapes(Reflection(Binary.parse(code)), only_fixed=False)
