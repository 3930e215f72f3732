"""Loads and stores. A variable without long arrays becomes SSA values; any other is in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import cast

from halbuild.lowering.ir import Access, MemoryObject, Operation, Type, Value, bytes_of, ops
from halbuild.lowering.read import unsupported
from halbuild.lowering.read.annotations import is_volatile_access
from halbuild.lowering.read.checks import check_index, check_path
from halbuild.lowering.read.constructs import counted_loop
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
from halbuild.lowering.read.flat_pointers import ANY_BUFFER, BY_STORAGE, FlatPointers
from halbuild.lowering.read.flow import ControlFlowReader
from halbuild.lowering.read.image_descriptors import check_descriptor_count
from halbuild.lowering.read.shared_memory import SharedMemory
from halbuild.lowering.read.types import MemoryLocation, Types, is_volatile
from halbuild.model.layout import TABLE_ROW_BYTES, Layout
from halbuild.spirv.binary import Words
from halbuild.spirv.declarations import Variable
from halbuild.spirv.enums import Decoration, Op, StorageClass
from halbuild.spirv.grammar import name_of
from halbuild.spirv.reflect import Reflection

_LONGEST_IN_REGISTERS = 4
"""A computed index into a variable that is not in memory costs a `select` for each element."""


@dataclass(frozen=True)
class _Stored:
    memories: tuple[MemoryObject, ...]
    """An array of descriptors has one memory for each element."""
    is_array: bool = False
    volatile: bool = False
    laid_out: bool = False
    fixed: Data | None = None
    """The contents, if they never change."""
    is_table: bool = False
    """Whether the one memory lists the buffers of an array of descriptors with no size."""
    offset: int = 0
    strides: tuple[int, ...] = ()
    """A path begins with an index for each of these, which together give the root's place."""
    is_view: bool = False
    """Whether the root's place was computed, so that no array's length vouches for it."""


class Variables:
    def __init__(
        self,
        flow: ControlFlowReader,
        reflection: Reflection,
        types: Types,
        layout: Layout,
        entry_function: int,
        is_checked: bool,
    ) -> None:
        self._is_checked = is_checked
        self._flow, self._b, self._types = flow, flow.b, types
        self._reflection, self._module, self._layout = reflection, reflection.module, layout
        self._stored: dict[PointerRoot, _Stored] = {}
        self._by_slot: dict[int, MemoryObject] = {}
        self._tables: dict[int, MemoryObject] = {}
        self._addressed: dict[tuple[int, int], PointerRoot] = {}
        self._shared = SharedMemory(reflection, types, entry_function)
        self._flat = FlatPointers(self._b, self._module, layout, self._shared, is_checked)
        self._parameters: dict[int, int] = {}
        """The parameter that each of glslang's copies of an argument was made for."""

    def private(self, id: int, type_id: int, initializer: int | None) -> Pointer:
        """Declare a variable of which each invocation has its own copy."""
        pointer, name = Pointer(PointerRoot(type_id, id)), self._module.name(id)
        is_indexed = id in self._flow.functions.indexed
        if self._types.longest_array(type_id, with_fragments=is_indexed) <= _LONGEST_IN_REGISTERS:
            self._flow.state[pointer.root] = self._types.zero(type_id)
        elif (constant := self._only_contents(id, initializer)) and self._is_known(constant):
            table = self._table(constant, type_id, name)
            self._stored[pointer.root] = _Stored((table,), fixed=self._flow[constant])
        else:
            memory = MemoryObject("private", name, size=self._types.extent(type_id))
            self._stored[pointer.root] = _Stored((memory,))
        if initializer is not None:
            self.store(pointer, self._flow.value(initializer))
        return pointer

    def _only_contents(self, variable: int, initializer: int | None) -> int | None:
        """The id of a constant, if the variable never holds anything else."""
        functions = self._flow.functions
        if initializer is None:
            return functions.constant_values.get(variable)
        is_fixed = variable not in functions.assigned and initializer in self._module.constants
        return initializer if is_fixed else None

    def _is_known(self, constant: int) -> bool:
        """A constant that is converted under a rounding mode is computed by the kernel."""
        return all(scalar.bits is not None for scalar in leaves(self._flow[constant]))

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
        root = PointerRoot(variable.pointee, variable.id)
        if variable.storage == StorageClass.PushConstant:
            memory = MemoryObject("push", "the push constants", constant=True)
            stored = _Stored((memory,), laid_out=True)
        elif variable.storage == StorageClass.Workgroup:
            memory, offset = self._shared.place(variable)
            stored = _Stored((memory,), laid_out=self._shared.has_blocks, offset=offset)
        elif variable.storage in (StorageClass.Uniform, StorageClass.StorageBuffer):
            stored = self._buffers(variable)
        else:
            self._types.zero(variable.pointee)  # raises first if the type is unsupported
            raise unsupported.variable(self._module, variable)
        volatile = is_volatile(self._module.decorations(variable.id))
        self._stored[root] = replace(stored, volatile=volatile)
        return Pointer(root)

    def _buffers(self, variable: Variable) -> _Stored:
        slot, first = self._reflection.slot(variable.id), 0
        check_descriptor_count(self._layout)
        for binding in self._layout.bindings:
            if binding.slot == slot:
                break
            first += binding.count or 1
        aliases = [
            v for v in self._module.variables.values() if self._reflection.slot(v.id) == slot
        ]
        restrict = all(
            self._module.is_qualified(v.id, v.pointee, Decoration.Restrict) for v in aliases
        )
        constant = binding.type == "uniform" or (restrict and binding.read_only)
        name = binding.name or str(binding)
        is_array = self._types.opcode(variable.pointee) != Op.TypeStruct
        if not binding.count:
            return _Stored((self._flat.tables[first],), is_array, laid_out=True, is_table=True)
        memories = []
        for n in range(first, first + binding.count):
            memory = MemoryObject("buffer", name, n, constant=constant, restrict=restrict)
            memories.append(self._by_slot.setdefault(n, memory))
        return _Stored(tuple(memories), is_array, laid_out=True)

    def memory_of(self, pointer: Pointer) -> MemoryObject:
        return self._stored[pointer.root].memories[0]

    def at_address(self, address: Value, pointer_type: int) -> Pointer:
        """The inverse of `flattened`."""
        storage, pointee = self._types.storage(pointer_type), self._types.pointee(pointer_type)
        if storage not in BY_STORAGE:
            raise Unsupported(f"null or variable pointers into {name_of('StorageClass', storage)}")
        if (storage, pointee) not in self._addressed:
            self._addressed[storage, pointee] = root = PointerRoot(pointee)
            # The pointer may be into any variable, so one that is coherent decides for all.
            volatile = storage != StorageClass.PhysicalStorageBuffer and any(
                map(self._module.has_decoration, (Decoration.Volatile, Decoration.Coherent))
            )
            self._stored[root] = _Stored(
                (BY_STORAGE[storage],),
                volatile=volatile,
                laid_out=self._is_laid_out(storage),
                strides=(1,),
                is_view=True,
            )
        return Pointer(self._addressed[storage, pointee], (address,))

    def _is_laid_out(self, storage: int) -> bool:
        return storage != StorageClass.Workgroup or self._shared.has_blocks

    def make_volatile(self, root: PointerRoot) -> None:
        """It holds for all later accesses, through any pointer."""
        if root in self._stored:
            self._stored[root] = replace(self._stored[root], volatile=True)

    def flattened(self, pointer: Pointer) -> Data:
        """A pointer as a number, if it is of a kind that can vary. See `flat_pointers`."""
        stored = self._stored.get(pointer.root)
        if not stored or stored.memories[0].kind not in ("buffer", "address", "shared"):
            return pointer
        self._check_descriptor(pointer)
        return self._flat.of(*self._place(pointer), pointer.root.variable)

    def comparable(self, flat: Value) -> Value:
        """Two bindings may be the same memory, and then a tag must not tell them apart."""
        return self._flat.untagged(flat)

    def pointer_stride(self, pointer_type: int, pointee: int = 0) -> int:
        """The distance between the elements that a pointer steps over."""
        declared = self._module.decorations(pointer_type).get(Decoration.ArrayStride)
        if declared and self._is_laid_out(self._types.storage(pointer_type)):
            return declared[0]
        pointee = pointee or self._types.pointee(pointer_type)
        return self._types.packed_bytes(pointee) if pointee else 1

    def stepped(self, pointer: Pointer, element: Value, stride: int) -> Pointer:
        self._check_descriptor(pointer)
        memory, place = self._place(pointer)
        return self._view(pointer, memory, place.plus(element, stride))

    def reinterpreted(self, pointer: Pointer, type_id: int) -> Pointer:
        root, stored = pointer.root, self._stored[pointer.root]
        if stored.is_array and not pointer.path:
            self._stored[alias := PointerRoot(type_id, root.variable)] = stored
            return Pointer(alias)
        self._check_descriptor(pointer)
        memory, place = self._place(pointer)
        if place.type == type_id:
            return pointer
        return self._view(pointer, memory, replace(place, type=type_id))

    def _view(self, source: Pointer, memory: MemoryObject, place: MemoryLocation) -> Pointer:
        self._stored[root := PointerRoot(place.type, source.root.variable)] = _Stored(
            (memory,),
            volatile=place.volatile,
            laid_out=place.laid_out,
            offset=place.offset,
            strides=place.strides,
            is_view=True,
        )
        return Pointer(root, place.indices)

    def _locate(self, pointer: Pointer) -> tuple[MemoryObject, MemoryLocation]:
        return self._resolved(*self._place(pointer))

    def _resolved(
        self, memory: MemoryObject, place: MemoryLocation
    ) -> tuple[MemoryObject, MemoryLocation]:
        if memory.kind != "address":
            return memory, place
        memory, first = self._flat.resolved(memory, place.indices[0])
        return memory, replace(place, indices=(first, *place.indices[1:]))

    def _place(self, pointer: Pointer) -> tuple[MemoryObject, MemoryLocation]:
        """Where a pointer points, with any flat pointer still as it is."""
        root, stored, path = pointer.root, self._stored[pointer.root], pointer.path
        memory, strides = stored.memories[0], stored.strides
        # Memory at an address has no variable, so it goes by the name of its block.
        name = self._module.name(root.variable or root.type)
        place = MemoryLocation(
            root.type, stored.offset, volatile=stored.volatile, laid_out=stored.laid_out, name=name
        )
        if stored.is_array or stored.is_table:
            element = self._element(pointer)
            if stored.is_array:
                place, path = self._descriptor(place, element), path[1:]
            if element.bits is not None and not stored.is_table:
                memory = stored.memories[min(element.bits, len(stored.memories) - 1)]
            else:
                number = self._flat.number_of(memory.slot, element)
                address = self._flat.tagged(self._of_buffer(ops.BUFFER_ADDRESS, pointer), number)
                memory, strides, path = ANY_BUFFER, (1,), (address, *path)
        place = replace(place, indices=path[: len(strides)], strides=strides)
        for index in path[len(strides) :]:
            place = self._types.step(place, index)
        return memory, place

    def _element(self, pointer: Pointer) -> Value:
        """Which of its binding's descriptors a pointer is into."""
        if not self._stored[pointer.root].is_array:
            return self._b.i32(0)
        if not pointer.path:
            raise Unsupported("arrays of descriptors as values")
        return pointer.path[0]

    def _descriptor(self, array: MemoryLocation, index: Value) -> MemoryLocation:
        name = array.name and f"{array.name}[{'' if index.bits is None else index.bits}]"
        return replace(array, type=self._types.element(array.type), name=name)

    def _of_buffer(self, op: Operation, pointer: Pointer) -> Value:
        b, stored, element = self._b, self._stored[pointer.root], self._element(pointer)
        if stored.is_table:
            return self._flat.in_table(op, stored.memories[0].slot, element)
        each = tuple(b(op, b.i32(memory.slot)) for memory in stored.memories)
        return cast(Value, extract(b, each, [element]))

    def array_length(self, block: Pointer, struct: int, member: int) -> Value:
        if self._stored[block.root].is_view:
            raise Unsupported(
                "the length of an array behind a buffer reference or a variable pointer"
            )
        self._check_descriptor(block)
        b, place = self._b, MemoryLocation(struct, laid_out=True)
        place = self._types.step(place, b.i32(member))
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
        if stored and stored.is_view:
            path = path[len(stored.strides) :]
        elif stored and stored.memories[0].kind == "buffer":
            buffer_bytes = partial(self._of_buffer, ops.BUFFER_BYTES, pointer)
            self._check_descriptor(pointer)
            if stored.is_array:
                place, path = self._descriptor(place, path[0]), path[1:]
        check_path(self._b, self._types, place, path, buffer_bytes)
        if stored and stored.is_view:
            memory, place = self._place(pointer)
            size = self._types.extent(place.type, laid_out=place.laid_out)
            self._flat.check(memory, place, root.variable, size)

    def _check_descriptor(self, pointer: Pointer) -> None:
        b, stored = self._b, self._stored[pointer.root]
        if self._is_checked and (stored.is_array or stored.is_table):
            length = b.bits("i64", len(stored.memories))
            if stored.is_table:
                nbytes = b(ops.BUFFER_BYTES, b.i32(stored.memories[0].slot))
                length = b(ops.UDIV, nbytes, TABLE_ROW_BYTES)
            name = self._module.name(pointer.root.variable)
            check_index(b, self._element(pointer), length, name)

    def copy_bytes(self, target: Pointer, source: Pointer, count: Value, volatile: bool) -> None:
        if not self._stored.keys() >= {target.root, source.root}:
            raise Unsupported("copies by size of variables that have no layout")

        def byte_of(pointer: Pointer, n: Value) -> tuple[tuple[Value, ...], Access]:
            self._check_descriptor(pointer)
            memory, place = self._place(pointer)
            if self._is_checked:
                self._flat.check(memory, place.plus(n, 1), pointer.root.variable, 1)
            memory, place = self._resolved(memory, place.plus(n, 1))
            return place.indices, self._access(memory, place, volatile, False, "i8")

        with counted_loop(self._b, self._b.bits("i64", 0), count) as n:
            indices, access = byte_of(source, n)
            byte = self._b.append(ops.LOAD, indices, ("i8",), access)
            indices, access = byte_of(target, n)
            self._b.append(ops.STORE, (*indices, *byte), (), access)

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
            raise Unsupported("pointers to private variables in memory")
        elif stored.fixed is None:
            memory, whole = self._locate(pointer)
            scalars = leaves(data)
            for place, count in self._types.runs(whole):
                access = self._access(memory, place, volatile, is_atomic)
                values = [self._b.resize(value, access.type) for value in islice(scalars, count)]
                self._b.append(ops.STORE, (*place.indices, *values), (), access)

    def is_volatile(self, pointer: Pointer, operands: Words) -> bool:
        """Whether an access with these memory operands is."""
        is_shared = pointer.root in self._stored and self.memory_of(pointer).kind == "shared"
        return is_volatile_access(operands, is_shared=is_shared)

    def first_of(
        self, pointer: Pointer, type: Type, volatile: bool
    ) -> tuple[Access, MemoryLocation]:
        """The first scalar of a matrix that lies at a pointer, whatever the pointer's own type."""
        self._check(pointer)
        memory, place = self._locate(pointer)
        return self._access(memory, place, volatile, False, type), place

    def check_reach(self, pointer: Pointer, last_byte: Value) -> None:
        """In a checked kernel, check that a pointer's array has a later byte too."""
        if not self._is_checked:
            return
        stored = self._stored[pointer.root]
        if stored.is_view:
            memory, place = self._place(pointer)
            self._flat.check(memory, place.plus(last_byte, 1), pointer.root.variable, 1)
        if len(pointer.path) > len(stored.strides):
            b, (*outer, index) = self._b, pointer.path
            _, array = self._place(replace(pointer, path=tuple(outer)))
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
        self,
        memory: MemoryObject,
        place: MemoryLocation,
        volatile: bool,
        is_atomic: bool,
        type: Type = "",
    ) -> Access:
        type = type or self._types.in_memory(place.type)
        volatile = volatile or is_atomic or place.volatile
        volatile &= memory.kind in ("buffer", "address", "shared")
        fields = memory, type, place.offset, place.strides, volatile, None, place.name, is_atomic
        return Access(*fields, alignment=self._types.promised_alignment(place.type))
