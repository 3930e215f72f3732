"""The tables through which a lowered kernel reaches an array of descriptors with no size.

Such an array takes one binding of the kernel's ABI. That binding is a table, whose rows each have
an element's address and size, as `halbuild_buffer` in kernel.h, and then any descriptor's words.
"""

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from halbuild.model.image_descriptors import table_row_bytes
from halbuild.model.layout import ChosenArray
from halbuild.runtime.commands import Argument, Command, Launch, Memory, Region, Waves, resolve
from halbuild.runtime.linear_images import descriptor_of

_PLACE = struct.Struct("<2Q")


@dataclass
class _Table:
    region: Region
    elements: tuple[Region | int, ...]
    contents: bytes = b""


class DescriptorTables:
    def __init__(self, waves: Waves, allocate: Callable[[int], Memory]) -> None:
        self._allocate = allocate
        self._tables: list[_Table] = []
        self.waves = [[self._with_tables(command) for command in wave] for wave in waves]
        """The commands, with one binding in place of the elements of each such array."""

    def __bool__(self) -> bool:
        return bool(self._tables)

    def _with_tables(self, command: Command) -> Command:
        if not isinstance(command, Launch):
            return command
        export = command.kernel.export
        if ChosenArray not in map(type, export.layout.bindings):
            return command
        given, bindings = iter(command.bindings), list[Region | int]()
        for binding in export.layout.bindings:
            own = tuple(islice(given, binding.count))
            if isinstance(binding, ChosenArray):
                nbytes = len(own) * table_row_bytes(binding)
                self._tables.append(_Table(Region(self._allocate(nbytes), 0, nbytes), own))
                own = (self._tables[-1].region,)
            bindings += own
        export = replace(export, layout=export.layout.without_lengths())
        kernel = replace(command.kernel, export=export)
        return command._replace(kernel=kernel, bindings=tuple(bindings))

    def fill(self, arguments: Sequence[Argument], places: Sequence[tuple[int, int]]) -> None:
        """`places` has the address and the size of each argument of a run."""

        def row(element: Region | int) -> bytes:
            if isinstance(element, int):
                place = places[element]
            else:
                place = element.memory.address + element.offset, element.nbytes
            descriptor = descriptor_of(resolve(element, arguments))
            return _PLACE.pack(*place) + (descriptor.words if descriptor else b"")

        for table in self._tables:
            size = table.region.nbytes // len(table.elements)
            contents = b"".join(row(element).ljust(size, b"\0") for element in table.elements)
            if contents != table.contents:
                table.contents = b""  # The write may be interrupted.
                table.region.memory.write(0, np.frombuffer(contents, np.uint8))
                table.contents = contents
