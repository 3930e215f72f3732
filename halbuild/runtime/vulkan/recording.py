"""Waves as a command buffer."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

from halbuild.runtime.commands import (
    Argument,
    HostArray,
    Launch,
    Recording,
    Region,
    Waves,
    Zero,
    resolve,
)
from halbuild.runtime.image_driver import ImageRegion
from halbuild.runtime.vulkan.api import OwnedObjects, vk
from halbuild.runtime.vulkan.context import CommandBuffer, VulkanContext, buffer_of
from halbuild.runtime.vulkan.images import ImageHandles, VulkanImage
from halbuild.runtime.vulkan.pipeline import PipelineLayout, VulkanKernel
from halbuild.runtime.vulkan.timestamps import Timestamps


def _identity(region: Region) -> object:
    handles = region.descriptor if isinstance(region, ImageRegion) else None
    return region.memory.serial, region.offset, region.nbytes, handles


class _VulkanLaunch:
    """A launch with its own descriptor sets."""

    def __init__(self, launch: Launch, sets: Any) -> None:
        """`sets` points at the first of this launch's descriptor sets."""
        assert isinstance(launch.kernel, VulkanKernel)
        self.launch, self.kernel, self.layout = launch, launch.kernel, launch.kernel.layout
        self.indirect = [(n, b) for n, b in enumerate(launch.bindings) if isinstance(b, int)]
        """Each descriptor that takes one of a run's arguments, and that argument, by index."""
        self._written: list[object] | None = None
        self.binds_pipeline = True
        self._sets = sets
        kind, null = vk.STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET, vk.ffi.NULL
        # Vulkan reads only that one of the three which a descriptor's type calls for.
        self._images, self._buffers, self._views = infos = [
            vk.ffi.new(f"Vk{name}[]", len(self.layout.descriptors))
            for name in ("DescriptorImageInfo", "DescriptorBufferInfo", "BufferView")
        ]
        writes = [
            (kind, null, sets[d.set], d.ordinal, d.element, 1, d.type, *(i + index for i in infos))
            for index, d in enumerate(self.layout.descriptors)
        ]
        self._writes = vk.ffi.new("VkWriteDescriptorSet[]", writes)

    def bind(self, device: Any, regions: Sequence[Region]) -> None:
        """The first call writes every descriptor, and a later one those that have changed."""
        keys = [_identity(regions[argument]) for _, argument in self.indirect]
        before, self._written = self._written, None  # The writes may be interrupted.
        if before is None:
            for index, binding in enumerate(self.launch.bindings):
                self._describe(index, resolve(binding, regions))
            vk.UpdateDescriptorSets(device, len(self._writes), self._writes, 0, vk.ffi.NULL)
        elif keys != before:
            for (index, argument), new, old in zip(self.indirect, keys, before, strict=True):
                if new != old:
                    self._describe(index, regions[argument])
                    vk.UpdateDescriptorSets(device, 1, self._writes + index, 0, vk.ffi.NULL)
        self._written = keys

    def _describe(self, index: int, region: Region) -> None:
        if not isinstance(region, ImageRegion):
            # A range cannot be empty. One byte is less than any element, so lengths are still 0.
            self._buffers[index] = buffer_of(region), region.offset, region.nbytes or 1
            return
        assert isinstance(region.descriptor, ImageHandles)
        view, sampler, _ = region.descriptor
        if view and vk.ffi.typeof(view) is vk.ffi.typeof("VkBufferView"):
            self._views[index] = view
        else:
            self._images[index] = sampler, view, vk.IMAGE_LAYOUT_GENERAL

    def record(self, commands: Any, constants: Sequence[bytes]) -> None:
        compute, layout = vk.PIPELINE_BIND_POINT_COMPUTE, self.layout.handle
        if self.binds_pipeline:
            vk.CmdBindPipeline(commands, compute, self.kernel.pipeline)
        if count := len(self.layout.sets):
            vk.CmdBindDescriptorSets(
                commands, compute, layout, 0, count, self._sets, 0, vk.ffi.NULL
            )
        if words := resolve(self.launch.constants, constants):
            vk.CmdPushConstants(commands, layout, vk.SHADER_STAGE_COMPUTE_BIT, 0, len(words), words)
        vk.CmdDispatch(commands, *self.launch.workgroups)


class VulkanRecording(Recording):
    """A command buffer that is recorded again only if an argument or a push constant changes.

    Host arrays always get the same places in scratch memory, so they never cause that.
    """

    def __init__(self, context: VulkanContext, waves: Waves) -> None:
        self._context, self._owned = context, OwnedObjects(context.device)
        kernels = (c.kernel for wave in waves for c in wave if isinstance(c, Launch))
        layouts = [kernel.layout for kernel in kernels if isinstance(kernel, VulkanKernel)]
        self._sets = self._descriptor_sets(layouts)
        starts = accumulate((len(layout.sets) for layout in layouts), initial=0)
        self._waves = [
            [
                c if isinstance(c, Zero) else _VulkanLaunch(c, self._sets + next(starts))
                for c in wave
            ]
            for wave in waves
        ]
        steps = [step for wave in self._waves for step in wave if isinstance(step, _VulkanLaunch)]
        self._indirect = [step for step in steps if step.indirect]
        for earlier, step in pairwise(steps):
            step.binds_pipeline = step.kernel is not earlier.kernel
        for step in steps:
            if not step.indirect:
                step.bind(context.device, ())
        self._commands = context.commands()
        context.releases.when_collected(self, partial(context.idle.append, self._commands))
        self._recorded: object = None
        self._timestamps: Timestamps | None = None

    def _descriptor_sets(self, layouts: Sequence[PipelineLayout]) -> Any:
        set_layouts = [each for layout in layouts for each in layout.sets]
        sets = vk.ffi.new("VkDescriptorSet[]", len(set_layouts))
        if sizes := Counter(d.type for layout in layouts for d in layout.descriptors):
            pool = self._owned.create(
                "DescriptorPool",
                maxSets=len(sets),
                poolSizeCount=len(sizes),
                pPoolSizes=vk.ffi.new("VkDescriptorPoolSize[]", list(sizes.items())),
            )
            info = vk.struct(
                "DescriptorSetAllocateInfo",
                descriptorPool=pool,
                descriptorSetCount=len(sets),
                pSetLayouts=vk.ffi.new("VkDescriptorSetLayout[]", set_layouts),
            )
            vk.AllocateDescriptorSets(self._context.device, info, sets)
        return sets

    def run(self, arguments: Sequence[Argument], constants: Sequence[bytes] = ()) -> None:
        context = self._context
        context.finish()
        regions = context.scratch.place(arguments)
        mapped = context.staging.place(arguments) if context.staged else regions
        arrays = [
            (array, on_host, on_device)
            for array, on_host, on_device in zip(arguments, mapped, regions, strict=True)
            if isinstance(array, HostArray) and array.data.size
        ]
        self.commands_for(regions, constants, arrays)
        for array, on_host, _ in arrays:
            if array.upload:
                on_host.memory.write(on_host.offset, array.data)
        context.submit(self._commands)
        for array, on_host, _ in arrays:
            if array.download:
                on_host.memory.read(on_host.offset, array.data)

    def commands_for(
        self,
        regions: Sequence[Region],
        constants: Sequence[bytes],
        arrays: Sequence[tuple[HostArray, Region, Region]] = (),
    ) -> CommandBuffer:
        """The command buffer, which the device must not be running."""
        key = (
            [(region.memory.serial, region.offset, region.nbytes) for region in regions],
            [(array.upload, array.download, on_host.memory.serial) for array, on_host, _ in arrays],
            list(constants),
            [region.descriptor for region in regions if isinstance(region, ImageRegion)],
        )
        if key != self._recorded:
            self._recorded = None
            self._record(regions, constants, arrays if self._context.staged else [])
            self._recorded = key
        return self._commands

    def time(self, arguments: Sequence[Argument], constants: Sequence[bytes] = ()) -> float:
        if not self._context.timestamp_bits:
            return super().time(arguments, constants)
        if not self._timestamps:
            self._recorded, self._timestamps = None, Timestamps(self._context)
        self.run(arguments, constants)
        return self._timestamps.seconds()

    def _record(
        self,
        regions: Sequence[Region],
        constants: Sequence[bytes],
        copies: Sequence[tuple[HostArray, Region, Region]],
    ) -> None:
        commands = self._commands
        for step in self._indirect:
            step.bind(self._context.device, regions)
        uploads = [(on_host, on_device) for array, on_host, on_device in copies if array.upload]
        downloads = [(on_device, on_host) for array, on_host, on_device in copies if array.download]
        commands.begin()
        for source, target in uploads:
            commands.copy(source, target)
        if self._timestamps:
            self._timestamps.start(commands.handle)
        for index, wave in enumerate(self._waves):
            # Zeros never go where an upload does, so a first wave of nothing else need not wait.
            if index or (uploads and any(isinstance(step, _VulkanLaunch) for step in wave)):
                commands.barrier()
            for command in wave:
                if isinstance(command, Zero):
                    self._zero(commands, resolve(command.binding, regions))
                else:
                    command.record(commands.handle, constants)
        if self._timestamps:
            self._timestamps.end(commands.handle)
        if downloads:
            commands.barrier()
        for source, target in downloads:
            commands.copy(source, target)
        commands.end()

    def _zero(self, commands: CommandBuffer, region: Region) -> None:
        if isinstance(region.memory, VulkanImage):
            region.memory.clear(commands.handle, region.offset)
            return
        odd = region.nbytes % 4
        if words := region.nbytes - odd:
            vk.CmdFillBuffer(commands.handle, buffer_of(region), region.offset, words, 0)
        if odd:
            tail = Region(region.memory, region.offset + words, odd)
            commands.copy(self._context.zeros._replace(nbytes=odd), tail)
