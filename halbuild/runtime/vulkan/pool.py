"""Launching the same waves again before the device has finished them."""

from collections.abc import Callable, Sequence
from functools import partial

from halbuild.runtime.commands import Argument, Recording, Region, Waves
from halbuild.runtime.vulkan.api import Handle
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
        recording = self._take()
        commands = recording.commands_for(regions, constants)
        context.queue.start(commands.handle, partial(self._idle.append, recording))

    def launcher(self, arguments: Sequence[Argument]) -> Callable[[bytes], None]:
        """All the recordings get the same regions, so only their constants need comparing."""
        if (regions := _on_device(arguments)) is None:
            return super().launcher(arguments)
        self._context.catch_up()
        queue, recorded = self._context.queue, dict[VulkanRecording, tuple[bytes, Handle]]()

        def launch(block: bytes) -> None:
            recording = self._take()
            # It is left out meanwhile, in case recording is interrupted.
            last = recorded.pop(recording, None)
            if last is None or last[0] != block:
                last = block, recording.commands_for(regions, (block,)).handle
            recorded[recording] = last
            queue.start(last[1], partial(self._idle.append, recording))

        return launch

    def _take(self) -> VulkanRecording:
        return self._idle.pop() if self._idle else VulkanRecording(self._context, self._waves)


def _on_device(arguments: Sequence[Argument]) -> list[Region] | None:
    regions = [each for each in arguments if isinstance(each, Region)]
    return regions if len(regions) == len(arguments) else None
