"""Running waves that have checked kernels, one command at a time."""

import ctypes
import sys
from collections.abc import Sequence
from dataclasses import dataclass

from halbuild.errors import counted
from halbuild.host.thread_pool import NativeThreadPool
from halbuild.model.checks import Checks
from halbuild.runtime.commands import (
    Argument,
    CheckedLaunch,
    Launch,
    Recording,
    Region,
    Waves,
    Zero,
    resolve,
)
from halbuild.runtime.linear_images import descriptor_of
from halbuild.runtime.local.checker import AddressRange, Checker, Unwritten
from halbuild.runtime.local.faults import Images, kernel_error
from halbuild.runtime.local.memory import HostMemory, addressed_memories
from halbuild.runtime.local.printf import messages
from halbuild.runtime.local.recording import LocalKernel, LocalRecording, copy_back, placed
from halbuild.runtime.tables import DescriptorTables


@dataclass(frozen=True, eq=False)
class CheckedKernel(LocalKernel):
    checks: Checks


class CheckedRecording(Recording):
    def __init__(self, pool: NativeThreadPool, waves: Waves) -> None:
        self._pool = pool
        self._commands = [command for wave in waves for command in wave]
        self._tables = DescriptorTables([self._commands], HostMemory.allocate)

    def run(self, arguments: Sequence[Argument], constants: Sequence[bytes] = ()) -> None:
        places, copies = placed(arguments)
        self._tables.fill(arguments, places)
        unwritten = Unwritten()

        def span_of(binding: Region | int) -> AddressRange:
            if isinstance(binding, int):
                return AddressRange(*places[binding])
            return AddressRange(binding.memory.address + binding.offset, binding.nbytes)

        try:
            for command, tabled in zip(self._commands, *self._tables.waves, strict=True):
                if isinstance(command, Zero):
                    written = [span_of(command.binding)]
                else:
                    spans = [*map(span_of, command.bindings)]
                    for whole in command.unwritten if isinstance(command, CheckedLaunch) else ():
                        unwritten.add(span_of(whole))
                    pairs = zip(spans, command.kernel.export.layout.descriptors, strict=True)
                    if isinstance(tabled, Launch) and isinstance(tabled.kernel, CheckedKernel):
                        images = [descriptor_of(resolve(b, arguments)) for b in tabled.bindings]
                        listed = [span for span, binding in pairs if binding.is_open]
                        spans = [*map(span_of, tabled.bindings)]
                        self._check(tabled, spans, listed, images, constants, unwritten)
                        continue
                    # Native code may have written all that it can.
                    written = [span for span, binding in pairs if not binding.read_only]
                for span in written:
                    unwritten.remove(span)
                LocalRecording(self._pool, [[tabled]]).run_at(places, constants)
        finally:
            copy_back(copies)

    def _check(
        self,
        launch: Launch,
        spans: list[AddressRange],
        listed: list[AddressRange],
        images: Images,
        constants: Sequence[bytes],
        unwritten: Unwritten,
    ) -> None:
        """`listed` are the elements of arrays with no size, which are reached by address."""
        assert isinstance(launch.kernel, CheckedKernel)
        checks = launch.kernel.checks
        addressed = addressed_memories() if checks.by_address.modes else []
        others = [*listed, *(AddressRange(memory.address, memory.nbytes) for memory in addressed)]
        checker = Checker(checks, launch.workgroups, spans, others, unwritten)
        places = [
            *spans,
            AddressRange(ctypes.addressof(checker.state), ctypes.sizeof(checker.state)),
        ]
        launch = launch._replace(bindings=tuple(range(len(places))))
        try:
            LocalRecording(self._pool, [[launch]], is_serial=True).run_at(places, constants)
        finally:  # What a kernel printed before Ctrl-C may say why it never ended.
            print(*messages(checks.sites, checker.printed()), sep="", end="")
            if lost := checker.state.prints_lost:
                print(f"halbuild: no room for {counted(lost, 'more message')}", file=sys.stderr)
        if checker.state.fault.kind:
            raise kernel_error(checker, checks, launch.kernel.export, images)
