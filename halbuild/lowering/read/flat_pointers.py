"""Pointers as numbers.

A pointer is symbolic, a root and a path, for as long as its variable is known. Once it is chosen,
stored, returned or compared, it becomes an i64, in which null is 0:

    a physical pointer    the address
    into a buffer         the address; in a checked kernel, plus (the buffer's slot + 1) << 48
    into shared memory    the offset + 2³², plus (the variable's number + 1) << 48

The number in the top bits is the pointer's *tag*. It says whose bounds a checked kernel checks.
The elements of arrays of buffers with no size take the numbers after the last slot, in turns.
"""

from collections.abc import Iterator
from itertools import accumulate

from halbuild.lowering.ir import Access, MemoryObject, Operation, Value, ops
from halbuild.lowering.ir.builder import Builder
from halbuild.lowering.read.checks import check_index
from halbuild.lowering.read.shared_memory import SharedMemory
from halbuild.lowering.read.types import MemoryLocation
from halbuild.model.layout import TABLE_ROW_BYTES, Layout
from halbuild.spirv.declarations import Declarations
from halbuild.spirv.enums import StorageClass

# In these memories, a location's first index is a flat pointer. Only the first reaches the IR.
ANY_ADDRESS, ANY_BUFFER, ANY_SHARED = (MemoryObject("address") for _ in range(3))
BY_STORAGE: dict[int, MemoryObject] = {
    StorageClass.PhysicalStorageBuffer: ANY_ADDRESS,
    StorageClass.StorageBuffer: ANY_BUFFER,
    StorageClass.Uniform: ANY_BUFFER,
    StorageClass.Workgroup: ANY_SHARED,
}

_TAG_SHIFT = 48
_TAGS = 1 << 64 - _TAG_SHIFT
_TABLE_ROW = {ops.BUFFER_ADDRESS: 0, ops.BUFFER_BYTES: 8}
"""The fields of kernel.h's `halbuild_buffer`."""
_SHARED_BIAS = 1 << 32
"""With this, a pointer can step below its variable without borrowing from its tag."""

_Owner = tuple[Value, str, Value, Value]
"""Whether a pointer came from a variable, and that variable's name, start and length."""


def offset_of(b: Builder, place: MemoryLocation) -> Value:
    offset = b.bits("i64", place.offset)
    for index, stride in zip(place.indices, place.strides, strict=True):
        offset = b(ops.ADD, b(ops.MUL, b.resize(index, "i64", ops.SEXT), stride), offset)
    return offset


class FlatPointers:
    def __init__(
        self,
        b: Builder,
        module: Declarations,
        layout: Layout,
        shared: SharedMemory,
        is_checked: bool,
    ) -> None:
        self._b, self._module, self._layout, self._shared = b, module, layout, shared
        self._is_checked = is_checked
        # A layout may be too large to list its descriptors. `Variables` refuses it.
        *slots, self._slot_count = accumulate((b.count or 1 for b in layout.bindings), initial=0)
        self.tables = {
            slot: MemoryObject("buffer", binding.name or str(binding), slot, constant=True)
            for slot, binding in zip(slots, layout.bindings, strict=True)
            if binding.is_open and binding.is_buffer
        }
        """The table of each array of buffers with no size, by its slot."""

    def in_table(self, op: Operation, slot: int, element: Value) -> Value:
        """`buffer_address` or `buffer_bytes`, of an element of an array with no size."""
        row = Access(self.tables[slot], "i64", _TABLE_ROW[op], (TABLE_ROW_BYTES,))
        return self._b.append(ops.LOAD, (element,), ("i64",), row)[0]

    def number_of(self, slot: int, element: Value) -> Value:
        """What `tagged` takes for an element of an array of buffers.

        If the tags run out, it is the slot of the table, and the checker looks the address up.
        """
        b, element = self._b, self._b.resize(element, "i64")
        if slot not in self.tables:
            return b(ops.ADD, element, slot)
        number = b(ops.ADD, b(ops.MUL, element, len(self.tables)), self._first_number(slot))
        return b.select(b(ops.ICMP_ULT, number, _TAGS - 1), number, slot)

    def _first_number(self, slot: int) -> int:
        return self._slot_count + [*self.tables].index(slot)

    def tagged(self, address: Value, number: Value) -> Value:
        """The pointer for an address in a buffer, whose number is its slot or a `number_of`."""
        b = self._b
        if not self._is_checked:
            return address
        tag = b(ops.ADD, b.resize(number, "i64"), 1)
        return b(ops.OR, address, b(ops.SHL, tag, _TAG_SHIFT))

    def untagged(self, pointer: Value) -> Value:
        return self._b(ops.AND, pointer, (1 << _TAG_SHIFT) - 1) if self._is_checked else pointer

    def of(self, memory: MemoryObject, place: MemoryLocation, variable: int) -> Value:
        b, offset = self._b, offset_of(self._b, place)
        if memory.kind == "buffer":
            slot = b.i32(memory.slot)
            return b(ops.ADD, self.tagged(b(ops.BUFFER_ADDRESS, slot), slot), offset)
        if memory.kind == "shared":
            tag = [*self._shared.spans].index(variable) + 1 if self._is_checked else 0
            return b(ops.ADD, offset, (tag << _TAG_SHIFT) + _SHARED_BIAS)
        return offset

    def resolved(self, memory: MemoryObject, pointer: Value) -> tuple[MemoryObject, Value]:
        """The memory and the first index for an access through a flat pointer."""
        if memory is ANY_SHARED:
            return self._shared.whole, self._b.resize(pointer, "i32")
        return ANY_ADDRESS, self.untagged(pointer) if memory is ANY_BUFFER else pointer

    def check(self, memory: MemoryObject, place: MemoryLocation, variable: int, size: int) -> None:
        """Check that `size` bytes at a place are inside the variable that the pointer came from."""
        b = self._b
        if memory is ANY_ADDRESS:
            return None  # The checker looks the address up.
        if memory.kind == "push":
            length = b.bits("i64", 4 * self._layout.constant_count)
            return self._check_range(
                b.bits("i1", 1), offset_of(b, place), size, length, memory.name
            )
        pointer = self.of(memory, place, variable)
        tag, at = b(ops.LSHR, pointer, _TAG_SHIFT), self.untagged(pointer)
        is_set = b.resize(b(ops.ICMP_NE, tag, 0), "i64")
        check_index(b, b.bits("i64", 0), is_set, "a null pointer")
        is_shared = memory is ANY_SHARED or memory.kind == "shared"
        owners = self._variables if is_shared else self._buffers
        for is_own, name, start, length in owners(b(ops.SUB, tag, 1)):
            self._check_range(is_own, b(ops.SUB, at, start), size, length, name)
        return None

    def _check_range(self, applies: Value, at: Value, size: int, length: Value, name: str) -> None:
        b = self._b
        for byte in (at, b(ops.ADD, at, size - 1)):
            index, limit = b.select(applies, byte, 0), b.select(applies, length, 1)
            check_index(b, index, limit, f"the bytes of {name}")

    def _variables(self, number: Value) -> Iterator[_Owner]:
        b = self._b
        for n, (id, span) in enumerate(self._shared.spans.items()):
            start, length = b.bits("i64", _SHARED_BIAS + span.start), b.bits("i64", len(span))
            name = self._module.name(id) or "a shared variable"
            yield b(ops.ICMP_EQ, number, n), name, start, length

    def _buffers(self, number: Value) -> Iterator[_Owner]:
        b = self._b
        for slot, binding in enumerate(self._layout.descriptors):
            if table := self.tables.get(slot):
                place = b(ops.SUB, number, self._first_number(slot))
                has_turn = b(ops.ICMP_EQ, b(ops.UREM, place, len(self.tables)), 0)
                is_own = b(ops.AND, b(ops.ICMP_SGE, place, 0), has_turn)
                element = b.select(is_own, b(ops.UDIV, place, len(self.tables)), 0)
                start, length = (self.in_table(op, slot, element) for op in _TABLE_ROW)
                yield is_own, f"{table.name}[]", start, length
            elif binding.is_buffer:
                start, length = (b(op, b.i32(slot)) for op in _TABLE_ROW)
                yield b(ops.ICMP_EQ, number, slot), binding.name or str(binding), start, length
