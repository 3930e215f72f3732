"""Timing commands by the device's own clock."""

from halbuild.runtime.vulkan.api import Handle, OwnedObjects, vk
from halbuild.runtime.vulkan.context import VulkanContext


class Timestamps:
    """A start and an end. The context's queue must have `timestamp_bits`."""

    def __init__(self, context: VulkanContext) -> None:
        self._context, self._owned = context, OwnedObjects(context.device)
        self._pool = self._owned.create(
            "QueryPool", queryType=vk.QUERY_TYPE_TIMESTAMP, queryCount=2
        )

    def start(self, commands: Handle) -> None:
        vk.CmdResetQueryPool(commands, self._pool, 0, 2)
        self._write(commands, 0)

    def end(self, commands: Handle) -> None:
        self._write(commands, 1)

    def _write(self, commands: Handle, index: int) -> None:
        """At this stage, the time is taken once all earlier commands have ended."""
        vk.CmdWriteTimestamp(commands, vk.PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, self._pool, index)

    def seconds(self) -> float:
        context, ticks = self._context, vk.ffi.new("uint64_t[2]")
        flags = vk.QUERY_RESULT_64_BIT | vk.QUERY_RESULT_WAIT_BIT
        vk.GetQueryPoolResults(context.device, self._pool, 0, 2, 16, ticks, 8, flags)
        elapsed: int = (ticks[1] - ticks[0]) % (1 << context.timestamp_bits)  # The counter wraps.
        return elapsed * context.timestamp_seconds
