"""Launching the same waves again before the device has finished them."""

from collections.abc import Sequence
from functools import partial

from halbuild.runtime.commands import Argument, Recording, Region, Waves
from halbuild.runtime.vulkan.context import VulkanContext
from halbuild.runtime.vulkan.recording import VulkanRecording


class RecordingPool(Recording):
    """A command buffer and its descriptor sets must not change while the device has them. So each
    launch in flight has a recording of its own, which comes back here when it is over."""

    def __init__(self, context: VulkanContext, waves: Waves) -> None:
        self._context, self._waves = context, waves
        self._idle = [VulkanRecording(context, waves)]

    def run(self, arguments: Sequence[Argument], constants: Sequence[bytes] = ()) -> None:
        context = self._context
        context.finish()
        recording = self._take()
        if (regions := _on_device(arguments)) is None:
            recording.run(arguments, constants)
        else:
            context.submit(recording.commands_for(regions, constants))
        self._idle.append(recording)

    def time(self, arguments: Sequence[Argument], constants: Sequence[bytes] = ()) -> float:
        self._context.finish()
        recording = self._take()
        seconds = recording.time(arguments, constants)
        self._idle.append(recording)
        return seconds

    def start(self, arguments: Sequence[Argument], constants: Sequence[bytes] = ()) -> None:
        if (regions := _on_device(arguments)) is None:
            self.run(arguments, constants)
            return
        context = self._context
        context.catch_up()
        context.in_flight.retire()
        recording = self._take()
        commands = recording.commands_for(regions, constants)
        context.start(commands, partial(self._idle.append, recording))

    def _take(self) -> VulkanRecording:
        return self._idle.pop() if self._idle else VulkanRecording(self._context, self._waves)


def _on_device(arguments: Sequence[Argument]) -> list[Region] | None:
    regions = [each for each in arguments if isinstance(each, Region)]
    return regions if len(regions) == len(arguments) else None
