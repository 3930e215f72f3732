"""Asking a device for its features and properties, by the table of `halbuild.vulkan.registry`."""

import re
from collections.abc import Iterator
from typing import Any

from halbuild.model.needs import MatrixShape
from halbuild.runtime.subgroups import SubgroupRange
from halbuild.runtime.vulkan.api import vk
from halbuild.runtime.vulkan.physical import PhysicalDevice
from halbuild.vulkan.matrices import OfferedShape
from halbuild.vulkan.registry import vulkan_tables
from halbuild.vulkan.requirements import SIZE_CONTROL

_LEFT_OFF = re.compile(
    "acceleration_structure|micromap|_ray_|deferred_host|tensors|data_graph|descriptor_heap|"
    "push_constant_bank|QCOM|VK_EXT_buffer_device_address"
)
"""Extensions for resources that this runtime does not bind. Some slow a driver's start, and the
last cannot be enabled beside its successor."""

_RECENT = re.compile(
    "64bit_indexing|float8|long_vector|EXT_shader_subgroup_partitioned|unsized_array|shader_fma|"
    "untyped_pointers"
)
_RECENT_LAYER = 341
"""An older validation layer than this reports the recent extensions as errors, even unused."""

_HEADER_WORDS = 4
"""A struct starts with sType, padding and pNext."""
_FEATURES_2 = 1000059000
_COMPUTE_STAGE = 0x20
_MATRIX_WORDS = _HEADER_WORDS + 10


class DeviceFeatures:
    """All that a device offers to kernels, in the form that vkCreateDevice takes to enable it.

    The structs are arrays of words, because several are newer than the `vulkan` package's header.
    """

    def __init__(self, device: PhysicalDevice) -> None:
        tables, listed = vulkan_tables(), device.extensions()
        self._device = device
        if any(version < _RECENT_LAYER for version in device.validation_layers()):
            listed = {name for name in listed if not _RECENT.search(name)}
        self.extensions = [
            name
            for name in (*tables.extensions, "VK_KHR_portability_subset")
            if name in listed
            and not _LEFT_OFF.search(name)
            and not tables.is_core(name, device.version)
        ]
        places = dict(self._places())
        self._structs = {
            type: _blank(type, tables.structs[type].bytes) for type, _ in places.values()
        }
        self.features = self._structs[_FEATURES_2]
        properties = vk.struct("PhysicalDeviceProperties2")
        for type, words in self._structs.items():
            if type != _FEATURES_2:
                _chain(words, self.features if tables.structs[type].has_features else properties)
        vk.GetPhysicalDeviceProperties2(device.handle, properties)
        vk.GetPhysicalDeviceFeatures2(
            device.handle, vk.ffi.cast("VkPhysicalDeviceFeatures2 *", self.features)
        )
        # With the memory model on, every ordinary atomic would need the device scope too.
        if "vulkanMemoryModelDeviceScope" not in self._offered():
            places = {k: place for k, place in places.items() if "vulkanMemoryModel" not in k}
        self._switch_off_all_but(set(places.values()))
        self.offered = self._offered()
        """Each extension, feature, property and capability -> its value."""

    def _places(self) -> Iterator[tuple[str, tuple[int, int]]]:
        """Each member that the device has a struct for, with that sType and its index there."""
        tables = vulkan_tables()
        for name, member in tables.members.items():
            for type, offset in member.offsets.items():
                struct = tables.structs[type]
                is_core = struct.core is not None and struct.core <= self._device.version
                if is_core or struct.extension in self.extensions:
                    yield name, (type, _HEADER_WORDS + offset // 4)
                    break

    def _switch_off_all_but(self, places: set[tuple[int, int]]) -> None:
        """Some features cost time whether or not they are used, as robust buffer access does."""
        for type, words in self._structs.items():
            if vulkan_tables().structs[type].has_features:
                for index in range(_HEADER_WORDS, len(words)):
                    words[index] *= (type, index) in places

    def _offered(self) -> dict[str, int]:
        structs = {type: list(words)[_HEADER_WORDS:] for type, words in self._structs.items()}
        return vulkan_tables().offered(self._device.version, self.extensions, structs)

    def matrix_shapes(self) -> list[OfferedShape]:
        shapes: list[OfferedShape] = []
        if "cooperativeMatrix" in self.offered:
            shapes += map(OfferedShape, self._shapes("PropertiesKHR", 1000506001))
        if "cooperativeMatrixFlexibleDimensions" in self.offered:
            flexible = self._shapes("FlexibleDimensionsPropertiesNV", 1000593001)
            shapes += (OfferedShape(shape, flexible=True) for shape in flexible)
        return shapes

    def _shapes(self, suffix: str, type: int) -> Iterator[MatrixShape]:
        """The structs of the two lists start with the same nine members, and are of one size."""
        query = self._device.function(f"GetPhysicalDeviceCooperativeMatrix{suffix}")
        count = vk.ffi.new("uint32_t *")
        query(count, vk.ffi.NULL)
        rows = vk.ffi.new(f"uint32_t[][{_MATRIX_WORDS}]", [[type]] * count[0])
        query(count, rows)
        names = {number: name for name, number in vulkan_tables().component_types.items()}
        for row in rows:
            m, n, k, *types, saturating, scope, _ = list(row)[_HEADER_WORDS:]
            a, b, c, result = (names.get(each, str(each)) for each in types)
            yield MatrixShape(m, n, k, a, b, c, result, bool(saturating), scope)


def subgroup_range(offered: dict[str, int]) -> SubgroupRange:
    in_compute = offered.get("requiredSubgroupSizeStages", 0) & _COMPUTE_STAGE
    has_control = SIZE_CONTROL in offered
    return SubgroupRange(
        offered.get("minSubgroupSize", 0),
        offered.get("maxSubgroupSize", 0),
        offered.get("maxComputeWorkgroupSubgroups", 0) if has_control and in_compute else 0,
    )


def _blank(type: int, nbytes: int) -> Any:
    words = vk.ffi.new("uint32_t[]", _HEADER_WORDS + nbytes // 4 + 1)
    words[0] = type
    return words


def _chain(struct: Any, head: Any) -> None:
    struct, head = (vk.ffi.cast("VkBaseOutStructure *", each) for each in (struct, head))
    struct.pNext, head.pNext = head.pNext, struct
