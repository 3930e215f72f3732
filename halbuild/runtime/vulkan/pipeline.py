"""Compute pipelines and their layouts."""

from dataclasses import dataclass

from halbuild.errors import DeviceError
from halbuild.model.layout import Layout
from halbuild.package.manifest import Export
from halbuild.runtime.commands import Kernel
from halbuild.runtime.vulkan.api import Handle, OwnedObjects, vk


@dataclass(frozen=True)
class Descriptor:
    set: int
    ordinal: int
    element: int
    type: int


@dataclass(frozen=True)
class PipelineLayout:
    handle: Handle
    sets: tuple[Handle, ...]
    descriptors: tuple[Descriptor, ...]
    """In the order of a launch's bindings."""


@dataclass(frozen=True, eq=False)
class VulkanKernel(Kernel):
    pipeline: Handle
    layout: PipelineLayout
    owned: OwnedObjects


class Pipelines:
    """Makes pipelines. Those with the same bindings share a layout, which lasts with the device."""

    def __init__(self, device: Handle) -> None:
        self._device = device
        self._layouts: dict[tuple[int, tuple[Descriptor, ...]], PipelineLayout] = {}

    def create(
        self, code: bytes, export: Export, subgroup_size: int, *, full_subgroups: bool
    ) -> VulkanKernel:
        """A `subgroup_size` of 0 leaves the size to the driver."""
        layout, owned = self._layout(export.layout), OwnedObjects(self._device)
        words = vk.ffi.from_buffer("uint32_t[]", code)
        shader = vk.create("ShaderModule", self._device, codeSize=len(code), pCode=words)
        size = vk.struct(
            "PipelineShaderStageRequiredSubgroupSizeCreateInfo", requiredSubgroupSize=subgroup_size
        )
        stage = vk.struct(
            "PipelineShaderStageCreateInfo",
            pNext=size if subgroup_size else vk.ffi.NULL,
            flags=vk.PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT * full_subgroups,
            stage=vk.SHADER_STAGE_COMPUTE_BIT,
            module=shader,
            pName=vk.ffi.new("char[]", export.entry_point.encode()),
        )
        info = vk.struct("ComputePipelineCreateInfo", stage=stage[0], layout=layout.handle)
        pipeline = vk.ffi.new("VkPipeline *")
        try:
            vk.CreateComputePipelines(self._device, vk.ffi.NULL, 1, info, vk.ffi.NULL, pipeline)
        except DeviceError as error:
            message = f"the driver cannot compile '{export.name}': {error.message}"
            raise DeviceError(message) from None
        finally:
            vk.destroy("ShaderModule", self._device, shader)
        return VulkanKernel(export, owned.adopt("Pipeline", pipeline[0]), layout, owned)

    def _layout(self, layout: Layout) -> PipelineLayout:
        descriptors = tuple(
            Descriptor(binding.set, binding.ordinal, element, descriptor_type(binding.type))
            for binding in layout.bindings
            for element in range(binding.count)
        )
        key = layout.constant_count, descriptors
        if key not in self._layouts:
            set_count = descriptors[-1].set + 1 if descriptors else 0
            sets = tuple(self._set_layout(layout, index) for index in range(set_count))
            push = (vk.SHADER_STAGE_COMPUTE_BIT, 0, 4 * layout.constant_count)
            handle = vk.create(
                "PipelineLayout",
                self._device,
                setLayoutCount=len(sets),
                pSetLayouts=vk.ffi.new("VkDescriptorSetLayout[]", sets),
                pushConstantRangeCount=int(layout.constant_count > 0),
                pPushConstantRanges=vk.ffi.new("VkPushConstantRange *", push),
            )
            self._layouts[key] = PipelineLayout(handle, sets, descriptors)
        return self._layouts[key]

    def _set_layout(self, layout: Layout, index: int) -> Handle:
        bindings = [
            (b.ordinal, descriptor_type(b.type), b.count, vk.SHADER_STAGE_COMPUTE_BIT)
            for b in layout.bindings
            if b.set == index
        ]
        return vk.create(
            "DescriptorSetLayout",
            self._device,
            bindingCount=len(bindings),
            pBindings=vk.ffi.new("VkDescriptorSetLayoutBinding[]", bindings),
        )


def descriptor_type(binding_type: str) -> int:
    suffix = "_BUFFER" if binding_type in ("storage", "uniform") else ""
    return int(getattr(vk, f"DESCRIPTOR_TYPE_{binding_type.upper().replace('-', '_')}{suffix}"))
