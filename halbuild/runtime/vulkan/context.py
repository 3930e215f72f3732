"""A logical device, its queue and its memory."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property, partial
from typing import Any, Generic, TypeVar

import numpy as np

from halbuild.errors import DeviceError
from halbuild.runtime import dlpack
from halbuild.runtime.commands import Bytes, Memory, Region, Scratch
from halbuild.runtime.vulkan.api import Handle, OwnedObjects, releases_of, vk
from halbuild.runtime.vulkan.features import DeviceFeatures
from halbuild.runtime.vulkan.physical import PhysicalDevice
from halbuild.runtime.vulkan.queue import Queue

_TRANSFER_BYTES = 64 << 20
"""Uploads go in pieces, so that staging memory stays small however large a buffer is."""

T = TypeVar("T")


class _Spares(Generic[T]):
    """Objects that serve one call at a time. A signal handler may start a second call in the middle
    of the first, and after an exception the device may still be using what the call had."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._make, self._spares = make, list[T]()

    @contextmanager
    def borrowed(self) -> Iterator[T]:
        yield (spare := self._spares.pop() if self._spares else self._make())
        self._spares.append(spare)


class VulkanContext:
    def __init__(
        self,
        physical: PhysicalDevice,
        supported: DeviceFeatures,
        staged: bool,
        lock: Callable[[], AbstractContextManager[object]],
    ) -> None:
        self.staged = staged
        """Whether buffers are out of the host's reach, and so are filled by copies."""
        self.addressable = "bufferDeviceAddress" in supported.offered
        self._memory_types = physical.memory_types()
        assert physical.queue_family is not None
        self._family = physical.queue_family
        self.timestamp_bits = physical.timestamp_bits
        self.timestamp_seconds = physical.timestamp_seconds
        queue = vk.struct(
            "DeviceQueueCreateInfo",
            queueFamilyIndex=self._family,
            queueCount=1,
            pQueuePriorities=vk.ffi.new("float *", 1),
        )
        self.device = vk.create(
            "Device",
            physical.handle,
            pNext=supported.features,
            queueCreateInfoCount=1,
            pQueueCreateInfos=queue,
            enabledExtensionCount=len(supported.extensions),
            ppEnabledExtensionNames=vk.strings(supported.extensions),
        )
        spins = physical.type != vk.PHYSICAL_DEVICE_TYPE_CPU
        self.queue = Queue(self.device, self._family, lock, spins=spins)
        self._command_pool = vk.create(
            "CommandPool",
            self.device,
            flags=vk.COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
            queueFamilyIndex=self._family,
        )
        self.idle: list[CommandBuffer] = []
        """Command buffers that nothing owns. A finaliser cannot free one: it may run on any
        thread, and their pool is not thread-safe."""
        alignment = physical.limits().alignment
        staging = partial(Scratch, partial(VulkanMemory, self, mapped=True), alignment)
        self.scratch, self.staging = Scratch(self.allocate, alignment), staging()
        self.transfers = _Spares(staging)
        """Staging memory for reading and writing buffers."""
        self.releases = releases_of(self.device)

    def allocate(self, nbytes: int) -> "VulkanMemory":
        return VulkanMemory(self, nbytes, mapped=not self.staged)

    @cached_property
    def zeros(self) -> Region:
        """Four zero bytes to copy from, because vkCmdFillBuffer fills only whole words."""
        memory = VulkanMemory(self, 4, mapped=True)
        memory.write(0, np.zeros(4, np.uint8))
        return Region(memory, 0, 4)

    def memory_type(self, allowed: int, *, mapped: bool) -> int:
        """The host reads uncached memory slowly, and a discrete GPU reads host memory slowly."""
        local, cached = vk.MEMORY_PROPERTY_DEVICE_LOCAL_BIT, vk.MEMORY_PROPERTY_HOST_CACHED_BIT
        visible = vk.MEMORY_PROPERTY_HOST_VISIBLE_BIT | vk.MEMORY_PROPERTY_HOST_COHERENT_BIT
        preferred = [visible | cached, visible] if mapped else [local]
        if mapped and not self.staged:
            preferred.insert(0, local | visible | cached)
        for wanted in preferred:
            for index, flags in enumerate(self._memory_types):
                if allowed >> index & 1 and flags & wanted == wanted:
                    return index
        raise DeviceError("the device has no memory for storage buffers")

    def device_memory(self, needs: Any, *, mapped: bool) -> Handle:
        """An allocation that meets a VkMemoryRequirements."""
        flags = vk.MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT * self.addressable
        info = vk.struct(
            "MemoryAllocateInfo",
            pNext=vk.struct("MemoryAllocateFlagsInfo", flags=flags),
            allocationSize=needs.size,
            memoryTypeIndex=self.memory_type(needs.memoryTypeBits, mapped=mapped),
        )
        memory = vk.ffi.new("VkDeviceMemory *")
        vk.AllocateMemory(self.device, info, vk.ffi.NULL, memory)
        return memory[0]

    def commands(self) -> "CommandBuffer":
        """A command buffer. Put it in `idle` when it is no longer needed."""
        if self.idle:
            return self.idle.pop()
        handle = vk.ffi.new("VkCommandBuffer *")
        info = vk.struct(
            "CommandBufferAllocateInfo", commandPool=self._command_pool, commandBufferCount=1
        )
        vk.AllocateCommandBuffers(self.device, info, handle)
        return CommandBuffer(handle)

    def submit(self, commands: "CommandBuffer") -> None:
        """Run commands, and wait for them and all earlier work."""
        self.queue.run(commands.handle)

    def finish(self) -> None:
        """Wait for launches, and for any work whose own wait was interrupted."""
        if self.releases.busy:
            self.queue.run(None)

    def catch_up(self) -> None:
        """Wait only if much that has been dropped cannot be freed before."""
        if self.releases.is_overdue:
            self.finish()

    @contextmanager
    def submitted(self) -> Iterator["CommandBuffer"]:
        """Record some commands, which then run."""
        commands = self.commands()
        commands.begin()
        yield commands
        commands.end()
        self.submit(commands)
        self.idle.append(commands)

    def copy(self, source: Region, target: Region) -> None:
        with self.submitted() as commands:
            commands.copy(source, target)


class CommandBuffer:
    """A command buffer whose effects every later submission, and the host, can see."""

    def __init__(self, pointer: Any) -> None:
        self.handle = pointer[0]
        self._begin = vk.struct("CommandBufferBeginInfo")
        self._stages = vk.PIPELINE_STAGE_COMPUTE_SHADER_BIT | vk.PIPELINE_STAGE_TRANSFER_BIT
        writes = vk.ACCESS_SHADER_WRITE_BIT | vk.ACCESS_TRANSFER_WRITE_BIT
        reads = vk.ACCESS_SHADER_READ_BIT | vk.ACCESS_UNIFORM_READ_BIT | vk.ACCESS_TRANSFER_READ_BIT
        self._between, self._last = (
            vk.struct("MemoryBarrier", srcAccessMask=writes, dstAccessMask=writes | reads | host)
            for host in (0, vk.ACCESS_HOST_READ_BIT | vk.ACCESS_HOST_WRITE_BIT)
        )

    def begin(self) -> None:
        vk.BeginCommandBuffer(self.handle, self._begin)

    def barrier(self) -> None:
        self._barrier(self._stages, self._between)

    def copy(self, source: Region, target: Region) -> None:
        region = vk.ffi.new("VkBufferCopy *", (source.offset, target.offset, source.nbytes))
        vk.CmdCopyBuffer(self.handle, buffer_of(source), buffer_of(target), 1, region)

    def end(self) -> None:
        self._barrier(self._stages | vk.PIPELINE_STAGE_HOST_BIT, self._last)
        vk.EndCommandBuffer(self.handle)

    def _barrier(self, stages: int, barrier: Any) -> None:
        null = vk.ffi.NULL
        vk.CmdPipelineBarrier(self.handle, self._stages, stages, 0, 1, barrier, 0, null, 0, null)


class VulkanMemory(Memory):
    """A buffer with an allocation of its own."""

    def __init__(self, context: VulkanContext, nbytes: int, *, mapped: bool) -> None:
        super().__init__(nbytes)
        context.catch_up()
        self._context, self._owned = context, OwnedObjects(context.device, nbytes)
        usage = vk.BUFFER_USAGE_STORAGE_BUFFER_BIT | vk.BUFFER_USAGE_UNIFORM_BUFFER_BIT
        usage |= vk.BUFFER_USAGE_TRANSFER_SRC_BIT | vk.BUFFER_USAGE_TRANSFER_DST_BIT
        usage |= vk.BUFFER_USAGE_STORAGE_TEXEL_BUFFER_BIT | vk.BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT
        usage |= vk.BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT * context.addressable
        try:
            self.buffer = self._owned.create("Buffer", size=nbytes, usage=usage)
            memory = self._owned.adopt("DeviceMemory", self._allocate(mapped))
        except DeviceError as error:
            message = f"cannot allocate {nbytes} bytes: {error.message}"
            raise DeviceError(message) from None
        vk.BindBufferMemory(context.device, self.buffer, memory, 0)
        self._mapping: Bytes | None = None
        self.place = dlpack.CPU if mapped else dlpack.VULKAN, 0
        if mapped:
            pointer = vk.ffi.new("void **")
            vk.MapMemory(context.device, memory, 0, nbytes, 0, pointer)
            self._mapping = np.frombuffer(vk.ffi.buffer(pointer[0], nbytes), np.uint8)
            self.shared_address = self._mapping.ctypes.data

    def _allocate(self, mapped: bool) -> Handle:
        context, needs = self._context, vk.struct("MemoryRequirements")
        vk.GetBufferMemoryRequirements(context.device, self.buffer, needs)
        try:
            return context.device_memory(needs, mapped=mapped)
        except DeviceError:
            context.finish()  # This frees what unfinished work was holding.
            return context.device_memory(needs, mapped=mapped)

    @cached_property
    def address(self) -> int:
        if not self._context.addressable:
            raise DeviceError("this Vulkan device has no buffer addresses")
        info = vk.struct("BufferDeviceAddressInfo", buffer=self.buffer)
        return int(vk.GetBufferDeviceAddress(self._context.device, info))

    def write(self, offset: int, data: Bytes) -> None:
        self._context.finish()
        if self._mapping is not None:
            self._mapping[offset : offset + data.size] = data
            return
        for start in range(0, data.size, _TRANSFER_BYTES):
            piece = data[start : start + _TRANSFER_BYTES]
            with self._context.transfers.borrowed() as scratch:
                staging = scratch.reserve(piece.size)
                staging.write(0, piece)
                on_device = Region(self, offset + start, piece.size)
                self._context.copy(Region(staging, 0, piece.size), on_device)

    def read(self, offset: int, into: Bytes) -> None:
        self._context.finish()
        if self._mapping is not None:
            into[:] = self._mapping[offset : offset + into.size]
            return
        for start in range(0, into.size, _TRANSFER_BYTES):
            piece = into[start : start + _TRANSFER_BYTES]
            with self._context.transfers.borrowed() as scratch:
                staging = scratch.reserve(piece.size)
                on_device = Region(self, offset + start, piece.size)
                self._context.copy(on_device, Region(staging, 0, piece.size))
                staging.read(0, piece)


def buffer_of(region: Region) -> Handle:
    assert isinstance(region.memory, VulkanMemory)
    return region.memory.buffer
