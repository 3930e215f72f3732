"""Loads and stores. A variable without long arrays becomes SSA values; any other is in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import cast

from halbuild.lowering.ir import Access, MemoryObject, Operation, Type, Value, bytes_of, ops
from halbuild.lowering.read import unsupported
from halbuild.lowering.read.checks import check_index, check_path
from halbuild.lowering.read.data import (
    Data,
    Pointer,
    PointerRoot,
    Unsupported,
    extract,
    holds_pointer,
    insert,
    leaves,
)
from halbuild.lowering.read.flow import ControlFlowReader
from halbuild.lowering.read.types import MemoryLocation, Types, is_volatile
from halbuild.model.layout import Layout
from halbuild.spirv.declarations import Variable
from halbuild.spirv.enums import Decoration, Op, StorageClass
from halbuild.spirv.reflect import Reflection

_LONGEST_IN_REGISTERS = 4
"""A computed index into a variable that is not in memory costs a `select` for each element."""
_MOST_DESCRIPTORS = 1 << 16
_ANY_ADDRESS = MemoryObject("address")


@dataclass(frozen=True)
class _Stored:
    memories: tuple[MemoryObject, ...]
    """An array of descriptors has one memory for each element."""
    is_array: bool = False
    volatile: bool = False
    laid_out: bool = False
    fixed: Data | None = None
    """The contents, if they never change."""


class Variables:
    def __init__(
        self,
        flow: ControlFlowReader,
        reflection: Reflection,
        types: Types,
        layout: Layout,
        is_checked: bool,
    ) -> None:
        self._is_checked = is_checked
        self._flow, self._b, self._types = flow, flow.b, types
        self._reflection, self._module, self._layout = reflection, reflection.module, layout
        self._stored: dict[PointerRoot, _Stored] = {}
        self._by_slot: dict[int, MemoryObject] = {}
        self._tables: dict[int, MemoryObject] = {}
        self._addressed: dict[int, PointerRoot] = {}
        self._shared_blocks: MemoryObject | None = None
        self._parameters: dict[int, int] = {}
        """The parameter that each of glslang's copies of an argument was made for."""

    def private(self, id: int, type_id: int, initializer: int | None) -> Pointer:
        """Declare a variable of which each invocation has its own copy."""
        pointer, name = Pointer(PointerRoot(type_id, id)), self._module.name(id)
        is_indexed = id in self._flow.functions.indexed
        if self._types.longest_array(type_id, with_fragments=is_indexed) <= _LONGEST_IN_REGISTERS:
            self._flow.state[pointer.root] = self._types.zero(type_id)
        elif constant := self._only_contents(id, initializer):
            table = self._table(constant, type_id, name)
            self._stored[pointer.root] = _Stored((table,), fixed=self._flow[constant])
        else:
            memory = MemoryObject("private", name, size=self._types.extent(type_id))
            self._stored[pointer.root] = _Stored((memory,))
        if initializer is not None:
            self.store(pointer, self._flow[initializer])
        return pointer

    def _only_contents(self, variable: int, initializer: int | None) -> int | None:
        """The id of a constant, if the variable never holds anything else."""
        functions = self._flow.functions
        if initializer is None:
            return functions.constant_values.get(variable)
        is_fixed = variable not in functions.assigned and initializer in self._module.constants
        return initializer if is_fixed else None

    def _table(self, id: int, type_id: int, name: str) -> MemoryObject:
        if id not in self._tables:
            contents, scalars = bytearray(self._types.extent(type_id)), leaves(self._flow[id])
            for place, count in self._types.runs(MemoryLocation(type_id)):
                size = bytes_of(self._types.in_memory(place.type))
                for start in range(place.offset, place.offset + count * size, size):
                    bits = next(scalars).bits or 0
                    contents[start : start + size] = bits.to_bytes(size, "little")
            self._tables[id] = MemoryObject("table", name, contents=bytes(contents), constant=True)
        return self._tables[id]

    def external(self, variable: Variable) -> Pointer:
        """Declare a variable that invocations share."""
        name, root = self._module.name(variable.id), PointerRoot(variable.pointee, variable.id)
        if variable.storage == StorageClass.PushConstant:
            memory = MemoryObject("push", "the push constants", constant=True)
            stored = _Stored((memory,), laid_out=True)
        elif variable.storage == StorageClass.Workgroup:
            stored = self._shared(variable, name)
        elif variable.storage in (StorageClass.Uniform, StorageClass.StorageBuffer):
            stored = self._buffers(variable)
        else:
            self._types.zero(variable.pointee)  # raises first if the type is unsupported
            raise unsupported.variable(self._module, variable)
        volatile = is_volatile(self._module.decorations(variable.id))
        self._stored[root] = replace(stored, volatile=volatile)
        return Pointer(root)

    def _shared(self, variable: Variable, name: str) -> _Stored:
        if not self._is_shared_block(variable):
            size = self._types.extent(variable.pointee)
            return _Stored((MemoryObject("shared", name, size=size),))
        if not self._shared_blocks:  # they all overlay one another
            blocks = filter(self._is_shared_block, self._module.variables.values())
            size = max(self._types.extent(block.pointee, laid_out=True) for block in blocks)
            self._shared_blocks = MemoryObject("shared", name, size=size)
        return _Stored((self._shared_blocks,), laid_out=True)

    def _is_shared_block(self, variable: Variable) -> bool:
        is_block = Decoration.Block in self._module.decorations(variable.pointee)
        return is_block and variable.storage == StorageClass.Workgroup

    def _buffers(self, variable: Variable) -> _Stored:
        slot, first = self._reflection.slot(variable.id), 0
        for binding in self._layout.bindings:
            if not binding.count:
                raise Unsupported("arrays of descriptors with no size")
            if first + binding.count > _MOST_DESCRIPTORS:
                raise Unsupported(f"more than {_MOST_DESCRIPTORS:,} descriptors")
            if binding.slot == slot:
                break
            first += binding.count
        aliases = [
            v for v in self._module.variables.values() if self._reflection.slot(v.id) == slot
        ]
        restrict = all(
            self._module.is_qualified(v.id, v.pointee, Decoration.Restrict) for v in aliases
        )
        constant = binding.type == "uniform" or (restrict and binding.read_only)
        name = binding.name or str(binding)
        memories = []
        for n in range(first, first + binding.count):
            memory = MemoryObject("buffer", name, n, constant=constant, restrict=restrict)
            memories.append(self._by_slot.setdefault(n, memory))
        is_array = self._types.opcode(variable.pointee) != Op.TypeStruct
        return _Stored(tuple(memories), is_array, laid_out=True)

    def memory_of(self, pointer: Pointer) -> MemoryObject:
        return self._stored[pointer.root].memories[0]

    def at_address(self, address: Value, type_id: int) -> Pointer:
        root = self._addressed.setdefault(type_id, PointerRoot(type_id))
        self._stored.setdefault(root, _Stored((_ANY_ADDRESS,), laid_out=True))
        return Pointer(root, (address,))

    def make_volatile(self, root: PointerRoot) -> None:
        """It holds for all later accesses, through any pointer."""
        if root in self._stored:
            self._stored[root] = replace(self._stored[root], volatile=True)

    def address_of(self, pointer: Pointer) -> Value:
        b = self._b
        _, place = self._locate(pointer)
        address = b.bits("i64", place.offset)
        for index, stride in zip(place.indices, place.strides, strict=True):
            address = b(ops.ADD, b(ops.MUL, b.resize(index, "i64", ops.SEXT), stride), address)
        return address

    def _locate(self, pointer: Pointer) -> tuple[MemoryObject, MemoryLocation]:
        stored, path = self._stored[pointer.root], pointer.path
        memory = stored.memories[0]
        # Memory at an address has no variable, so it goes by the name of its block.
        name = self._module.name(pointer.root.variable or pointer.root.type)
        place = MemoryLocation(
            pointer.root.type, volatile=stored.volatile, laid_out=stored.laid_out, name=name
        )
        if stored.is_array:
            if not path:
                raise Unsupported("arrays of descriptors as values")
            place = self._descriptor(place, path[0])
            if path[0].bits is not None:
                last = len(stored.memories) - 1
                memory, path = stored.memories[min(path[0].bits, last)], path[1:]
            else:
                memory, path = (
                    _ANY_ADDRESS,
                    (self._of_buffer(ops.BUFFER_ADDRESS, pointer), *path[1:]),
                )
        if memory is _ANY_ADDRESS:
            place, path = replace(place, indices=path[:1], strides=(1,)), path[1:]
        for index in path:
            place = self._types.step(place, index)
        return memory, place

    def _descriptor(self, array: MemoryLocation, index: Value) -> MemoryLocation:
        name = array.name and f"{array.name}[{'' if index.bits is None else index.bits}]"
        return replace(array, type=self._types.element(array.type), name=name)

    def _of_buffer(self, op: Operation, pointer: Pointer) -> Value:
        stored = self._stored[pointer.root]
        each = tuple(self._b(op, self._b.i32(memory.slot)) for memory in stored.memories)
        return cast(Value, extract(self._b, each, pointer.path[:1])) if stored.is_array else each[0]

    def array_length(self, block: Pointer, member: int) -> Value:
        if not block.root.variable:
            raise Unsupported("the length of an array behind a buffer reference")
        b = self._b
        _, place = self._locate(Pointer(block.root, (*block.path, b.i32(member))))
        nbytes = self._of_buffer(ops.BUFFER_BYTES, block)
        after = b(ops.SUB, b(ops.UMAX, nbytes, place.offset), place.offset)
        return b(ops.UDIV, after, self._types.stride(place))

    def pass_as(self, argument: Data, parameter: int) -> None:
        if isinstance(argument, Pointer) and self._module.name(argument.root.variable) == "param":
            self._parameters[argument.root.variable] = parameter

    def _check(self, pointer: Pointer) -> None:
        """In a checked kernel, check the indices of a pointer that is about to be used."""
        if not self._is_checked:
            return
        root, path, stored = pointer.root, pointer.path, self._stored.get(pointer.root)
        name = self._module.name(self._parameters.get(root.variable, root.variable or root.type))
        if name == "indexable":  # glslang's copy of a constant, or of a call's result
            name = ""
        place = MemoryLocation(root.type, laid_out=bool(stored and stored.laid_out), name=name)
        buffer_bytes = None
        if not root.variable:
            path = path[1:]
        elif stored and stored.memories[0].kind == "buffer":
            buffer_bytes = partial(self._of_buffer, ops.BUFFER_BYTES, pointer)
            if stored.is_array and path:
                check_index(self._b, path[0], self._b.bits("i64", len(stored.memories)), name)
                place, path = self._descriptor(place, path[0]), path[1:]
        check_path(self._b, self._types, place, path, buffer_bytes)

    def load(self, pointer: Pointer, volatile: bool = False, *, is_atomic: bool = False) -> Data:
        self._check(pointer)
        if (stored := self._stored.get(pointer.root)) is None:
            return extract(self._b, self._flow.state[pointer.root], pointer.path)
        if stored.fixed is not None and all(index.bits is not None for index in pointer.path):
            return extract(self._b, stored.fixed, pointer.path)
        memory, whole = self._locate(pointer)
        scalars: list[Value] = []
        for place, count in self._types.runs(whole):
            access = self._access(memory, place, volatile, is_atomic)
            loaded = self._b.append(ops.LOAD, place.indices, (access.type,) * count, access)
            is_bool = self._types.scalar(place.type) == "i1"
            scalars += (self._b(ops.ICMP_NE, value, 0) if is_bool else value for value in loaded)
        return self._types.assembled(whole.type, iter(scalars))

    def store(
        self, pointer: Pointer, data: Data, volatile: bool = False, *, is_atomic: bool = False
    ) -> None:
        self._check(pointer)
        if (stored := self._stored.get(pointer.root)) is None:
            state = self._flow.state
            state[pointer.root] = insert(self._b, state[pointer.root], pointer.path, data)
        elif holds_pointer(data):
            raise Unsupported("pointers to variables in shared memory or long arrays")
        elif stored.fixed is None:
            memory, whole = self._locate(pointer)
            scalars = leaves(data)
            for place, count in self._types.runs(whole):
                access = self._access(memory, place, volatile, is_atomic)
                values = [self._b.resize(value, access.type) for value in islice(scalars, count)]
                self._b.append(ops.STORE, (*place.indices, *values), (), access)

    def is_shared(self, pointer: Pointer) -> bool:
        return pointer.root in self._stored and self.memory_of(pointer).kind == "shared"

    def first_of(self, pointer: Pointer, type: Type, volatile: bool) -> tuple[Access, MemoryLocation]:
        """The first scalar of a matrix that lies at a pointer, whatever the pointer's own type."""
        self._check(pointer)
        memory, place = self._locate(pointer)
        return replace(self._access(memory, place, volatile, False), type=type), place

    def check_reach(self, pointer: Pointer, last_byte: Value) -> None:
        """Check that the array which a pointer points into has a later byte too."""
        if len(pointer.path) > (0 if pointer.root.variable else 1):
            b, (*outer, index) = self._b, pointer.path
            _, array = self._locate(replace(pointer, path=tuple(outer)))
            if self._types.opcode(array.type) != Op.TypeStruct:
                more = b(ops.UDIV, last_byte, self._types.stride(array))
                last = b(ops.ADD, b.resize(index, "i64", ops.SEXT), more)
                self._check(replace(pointer, path=(*outer, last)))

    def atomic(self, pointer: Pointer, update: Operation, operands: Sequence[Value]) -> Value:
        self._check(pointer)
        memory, place = self._locate(pointer)
        access = replace(self._access(memory, place, True, is_atomic=True), update=update)
        return self._b.append(ops.ATOMIC, (*place.indices, *operands), (access.type,), access)[0]

    def _access(
        self, memory: MemoryObject, place: MemoryLocation, volatile: bool, is_atomic: bool
    ) -> Access:
        type = self._types.in_memory(place.type)
        volatile = volatile or is_atomic or place.volatile
        volatile &= memory.kind in ("buffer", "address", "shared")
        return Access(
            memory, type, place.offset, place.strides, volatile, None, place.name, is_atomic
        )
