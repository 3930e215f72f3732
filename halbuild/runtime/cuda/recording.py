"""Waves as a CUDA graph."""

from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from halbuild.model.image_descriptors import kernel_words
from halbuild.model.layout import CUDA_STATIC_SHARED_BYTES
from halbuild.runtime.commands import (
    Argument,
    HostArray,
    Kernel,
    Launch,
    Recording,
    Region,
    Waves,
    Zero,
    resolve,
)
from halbuild.runtime.cuda.api import Handle, cu
from halbuild.runtime.cuda.context import BorrowedMemory, CudaContext, CudaMemory
from halbuild.runtime.tables import DescriptorTables


@dataclass(frozen=True, eq=False)
class CudaKernel(Kernel):
    function: Handle
    module: object

    @property
    def dynamic_shared_bytes(self) -> int:
        needed = self.export.shared_bytes
        return needed if needed > CUDA_STATIC_SHARED_BYTES else 0


class _CudaLaunch:
    """A launch and its parameters: a pointer and a size for each binding, then each push word."""

    def __init__(self, launch: Launch) -> None:
        assert isinstance(launch.kernel, CudaKernel)
        self._launch, self._function = launch, launch.kernel.function
        self._shared_bytes = launch.kernel.dynamic_shared_bytes
        self._bindings = array("Q", bytes(16 * len(launch.bindings)))
        self._words = array("I", bytes(4 * kernel_words(launch.kernel.export.layout)))
        self._parameters = array("Q", [*_addresses(self._bindings), *_addresses(self._words)])
        self._places, self._block = memoryview(self._bindings), memoryview(self._words).cast("B")
        self.nbytes = self._block.nbytes
        shape = *launch.workgroups, *launch.kernel.export.workgroup_size
        self._head = self._function, *shape, self._shared_bytes
        self._tail = self._parameters.buffer_info()[0], 0
        self.indirect = any(
            isinstance(given, int) for given in (*launch.bindings, launch.constants)
        )
        self.node: Handle = None

    def bind(self, regions: Sequence[Region], constants: Sequence[bytes]) -> bool:
        """Returns whether anything changed."""
        places = array("Q")
        for binding in self._launch.bindings:
            memory, offset, nbytes = regions[binding] if isinstance(binding, int) else binding
            places.append(memory.address + offset)
            places.append(nbytes)
        block = resolve(self._launch.constants, constants)
        if places == self._bindings and block == self._block.tobytes():
            return False
        self._places[:], self._block[:] = places, block
        return True

    def launch(self, stream: Handle) -> None:
        cu.LaunchKernel(*self._head, stream, *self._tail)

    def launch_with(self, block: bytes, stream: Handle) -> None:
        self._block[:] = block
        cu.LaunchKernel(*self._head, stream, *self._tail)

    def add(self, template: Handle, after: list[Handle]) -> None:
        self._described = self._describe()  # It holds pointers, so it never goes stale.
        self.node = cu.GraphAddKernelNode(template, after, len(after), self._described)

    def update(self, graph: Handle) -> None:
        cu.GraphExecKernelNodeSetParams(graph, self.node, self._described)

    def _describe(self) -> Any:
        node = cu.CUDA_KERNEL_NODE_PARAMS()
        node.func, node.kernelParams = self._function, self._parameters.buffer_info()[0]
        node.gridDimX, node.gridDimY, node.gridDimZ = self._launch.workgroups
        node.blockDimX, node.blockDimY, node.blockDimZ = self._launch.kernel.export.workgroup_size
        node.sharedMemBytes = self._shared_bytes
        return node


class _CudaZero:
    def __init__(self, zero: Zero, context: CudaContext) -> None:
        self._binding, self._context = zero.binding, context.handle
        self._fill = cu.CUDA_MEMSET_NODE_PARAMS()
        self._fill.elementSize, self._fill.width, self._fill.height = 1, zero.nbytes, 1
        self._address = 0
        self.indirect = isinstance(zero.binding, int)
        self.node: Handle = None

    def bind(self, regions: Sequence[Region], constants: Sequence[bytes]) -> bool:
        before, region = self._address, resolve(self._binding, regions)
        self._fill.dst = self._address = region.memory.address + region.offset
        return self._address != before

    def launch(self, stream: Handle) -> None:
        cu.MemsetD8Async(self._address, 0, self._fill.width, stream)

    def add(self, template: Handle, after: list[Handle]) -> None:
        self.node = cu.GraphAddMemsetNode(template, after, len(after), self._fill, self._context)

    def update(self, graph: Handle) -> None:
        cu.GraphExecMemsetNodeSetParams(graph, self.node, self._fill, self._context)


def _addresses(table: "array[int]") -> range:
    start, count = table.buffer_info()
    return range(start, start + count * table.itemsize, table.itemsize)


def _borrowed(regions: Sequence[Region]) -> list[BorrowedMemory]:
    return [each.memory for each in regions if isinstance(each.memory, BorrowedMemory)]


class CudaRecording(Recording):
    """The graph is built in the first run. Later runs update the nodes whose parameters changed."""

    def __init__(self, context: CudaContext, waves: Waves) -> None:
        self._context = context
        self._tables = DescriptorTables(waves, lambda nbytes: CudaMemory(context, nbytes))
        self._waves = [
            [_CudaZero(c, context) if isinstance(c, Zero) else _CudaLaunch(c) for c in wave]
            for wave in self._tables.waves
        ]
        self._steps = [step for wave in self._waves for step in wave]
        self._indirect = [step for step in self._steps if step.indirect]
        self._graph: Handle = None
        self._updating = False
        self._events: list[Handle] = []
        """A start and an end, once the recording has been timed. They are nodes of the graph, so
        that the time between them has none of the host's."""

    def time(self, arguments: Sequence[Argument], constants: Sequence[bytes] = ()) -> float:
        with self._context:
            while len(self._events) < 2:
                self._graph = None
                self._events.append(event := cu.EventCreate(0))
                self._context.release_with(self, cu.EventDestroy, event)
            self.run(arguments, constants)
            return float(cu.EventElapsedTime(*self._events)) / 1000

    def run(self, arguments: Sequence[Argument], constants: Sequence[bytes] = ()) -> None:
        self.start(arguments, constants)
        self._context.finish()

    def start(self, arguments: Sequence[Argument], constants: Sequence[bytes] = ()) -> None:
        context = self._context
        context.catch_up()
        regions = [each for each in arguments if isinstance(each, Region)]
        arrays = []
        if len(regions) < len(arguments):
            regions = context.scratch.place(arguments)
            pairs = zip(arguments, regions, strict=True)
            arrays = [
                (a, region) for a, region in pairs if isinstance(a, HostArray) and a.data.size
            ]
        for host, region in arrays:
            if host.upload:
                region.memory.write(region.offset, host.data)
        if self._tables:
            places = [(each.memory.address + each.offset, each.nbytes) for each in regions]
            self._tables.fill(arguments, places)
        with context:
            self._submit(regions, constants, context.stream())
            if borrowed := _borrowed(regions):
                context.hold(borrowed)
        for host, region in arrays:
            if host.download:
                region.memory.read(region.offset, host.data)

    def launcher(self, arguments: Sequence[Argument]) -> Callable[[bytes], None]:
        """A launch's parameters are written once. The driver copies them in each call."""
        regions = [each for each in arguments if isinstance(each, Region)]
        (step, *others), context = self._steps, self._context
        if others or self._tables or len(regions) < len(arguments) or isinstance(step, _CudaZero):
            return super().launcher(arguments)
        context.catch_up()
        step.bind(regions, [bytes(step.nbytes)])

        def launch(block: bytes) -> None:
            with context:
                step.launch_with(block, context.stream())

        nbytes = sum(memory.nbytes for memory in _borrowed(regions))
        context.releases.when_collected(launch, lambda: regions, nbytes)
        return launch

    def _submit(
        self, regions: Sequence[Region], constants: Sequence[bytes], stream: Handle
    ) -> None:
        if len(self._steps) < 2 and not self._events:  # A graph would be slower.
            for step in self._steps:
                step.bind(regions, constants)
                step.launch(stream)
            return
        if self._graph is None:
            self._graph = self._build(regions, constants)
        # If an update was interrupted, the graph may be behind what a step has bound.
        was_interrupted, self._updating = self._updating, True
        for step in self._indirect:
            if step.bind(regions, constants) or was_interrupted:
                step.update(self._graph)
        self._updating = False
        cu.GraphLaunch(self._graph, stream)

    def _build(self, regions: Sequence[Region], constants: Sequence[bytes]) -> Handle:
        template = cu.GraphCreate(0)
        # The template must outlive the graph, because updates name its nodes.
        self._context.release_with(self, cu.GraphDestroy, template)
        before = [cu.GraphAddEventRecordNode(template, [], 0, e) for e in self._events[:1]]
        for wave in self._waves:
            if len(before) > 1 and len(wave) > 1:  # An empty node saves an edge for each pair.
                before = [cu.GraphAddEmptyNode(template, before, len(before))]
            for step in wave:
                step.bind(regions, constants)
                step.add(template, before)
            before = [step.node for step in wave]
        for end in self._events[1:]:
            cu.GraphAddEventRecordNode(template, before, len(before), end)
        graph = cu.GraphInstantiate(template, 0)
        self._context.release_with(self, cu.GraphExecDestroy, graph)
        return graph
