"""A gang's loads, stores and atomics, by the cheapest means that the address's shape allows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from halbuild.lowering.emit.operations import atomic, operation
from halbuild.lowering.emit.registers import Forms, Registers
from halbuild.lowering.emit.simd import Gang, Simd
from halbuild.lowering.emit.text import Function, Operand, constant, numbers, type_name
from halbuild.lowering.ir import Access, Instruction, Memory, bytes_of

LONGEST_SPAN = 4
"""In vectors. Lanes that lie within it are read all at once, and shuffled into place."""
_CACHE_LINE = 64
_UPDATES = {"min": "smin", "max": "smax", "fmin": "minnum", "fmax": "maxnum"}


@dataclass(frozen=True)
class _Address:
    """For each lane: `base`, plus its constant offset, plus its `scattered` indices in strides."""

    access: Access
    base: Operand
    offsets: tuple[int, ...]
    scattered: tuple[tuple[Operand, int], ...]

    @property
    def size(self) -> int:
        return bytes_of(self.access.type)

    @property
    def has_pattern(self) -> bool:
        return self.base.lanes == 1 and not self.scattered

    @property
    def is_single(self) -> bool:
        return self.has_pattern and not any(self.offsets)

    @property
    def is_racing(self) -> bool:
        """A workgroup is one thread, so only buffers can change behind its back."""
        return self.access.volatile and self.access.memory.kind != "shared"

    @property
    def is_own(self) -> bool:
        """Whether the bytes around it can be read, and written back, whatever the mask."""
        return self.access.memory.kind in ("shared", "private")

    def cells(self, count: int) -> list[list[int]] | None:
        """For each scalar and lane, its place among the elements from the lowest offset on."""
        if not self.has_pattern or self.is_racing or any(n % self.size for n in self.offsets):
            return None
        lowest = min(self.offsets)
        cells = [[(n - lowest) // self.size + k for n in self.offsets] for k in range(count)]
        return cells if max(cells[-1]) < LONGEST_SPAN * len(self.offsets) else None


class Accesses:
    """A mask of None is full. `notes` says how each access was made."""

    def __init__(
        self,
        gang: Gang,
        simd: Simd,
        forms: Forms,
        registers: Registers,
        bases: Mapping[Memory, Operand],
        per_gang: bool,
    ) -> None:
        self._f: Function = gang.f
        self._gang, self._lanes, self._simd = gang, gang.lanes, simd
        self._forms, self._registers, self._bases = forms, registers, bases
        self._per_gang = per_gang
        self._nowhere = self._f.alloca("[128 x i8]", 16)
        self.prefetching = False
        self.notes: dict[Instruction, str] = {}

    def load(self, instruction: Instruction, mask: Operand | None) -> list[Operand]:
        pieces = self._pieces(instruction, len(instruction.results))
        loaded = [self._load(address, count, mask) for address, count in pieces]
        if instruction.access.memory.kind != "push":
            self.notes[instruction] = loaded[0][1]
        return [value for values, _ in loaded for value in values]

    def store(self, instruction: Instruction, mask: Operand | None) -> None:
        values = list(instruction.data)
        for address, count in self._pieces(instruction, len(values)):
            if address.is_single:
                scalars = [
                    self._registers[x]
                    if self._forms.offsets(x) == ()
                    else self._of_last(self._registers.vector(x), mask)
                    for x in values
                ]
                self._store_scalars(address, address.base, scalars)
                self.notes[instruction] = "single"
            else:
                vectors = [self._registers.vector(values.pop(0)) for _ in range(count)]
                self.notes[instruction] = self._store(address, vectors, mask)

    def atomic(self, instruction: Instruction, mask: Operand | None) -> Operand:
        address, access = self._address(instruction), instruction.access
        operands = [self._registers.vector(x) for x in instruction.data]
        update = (
            partial(atomic, self._f, access.update)
            if address.is_racing
            else partial(self._update, access)
        )
        self.notes[instruction] = "atomic"
        return self._lane_by_lane(address, operands, mask, 1, lambda at, own: [update(at, *own)])[0]

    def _update(self, access: Access, pointer: Operand, *operands: Operand) -> Operand:
        f = self._f
        old, new = f.let(access.type, 1, f"load {access.type}, {pointer}"), operands[-1]
        if access.update == "cmpxchg":
            new = f.select(operation(f, "icmp eq", old, operands[0]), new, old)
        elif access.update != "xchg":
            new = operation(f, _UPDATES.get(access.update, access.update), old, new)
        f.do(f"store {new}, {pointer}")
        return old

    def _address(self, instruction: Instruction) -> _Address:
        f, access, lanes = self._f, instruction.access, self._lanes
        terms = list(zip(instruction.indices, access.strides, strict=True))
        offsets, scale = (0,) * lanes, 1
        if access.memory.kind == "address":
            first, _ = terms.pop(0)
            base = f.cast("inttoptr", self._registers[first], "ptr")
            offsets = self._forms.offsets(first) or offsets
        else:
            base = self._bases[access.memory]
        if access.memory.kind == "private":  # each scalar of it is a vector
            offsets, scale = tuple(lane * bytes_of(access.type) for lane in range(lanes)), lanes
            if self._per_gang:
                base = f.step(base, self._registers.gang, access.memory.size * lanes)
        base = f.moved(base, access.offset * scale)
        scattered = []
        for index, stride in terms:
            if (own := self._forms.offsets(index)) is None:
                scattered.append((self._registers[index], stride * scale))
            else:
                base = f.step(base, self._registers[index], stride * scale)
                offsets = tuple(
                    a + b * stride * scale
                    for a, b in zip(offsets, own or (0,) * lanes, strict=True)
                )
        return _Address(access, base, offsets, tuple(scattered))

    def _pieces(self, instruction: Instruction, count: int) -> list[tuple[_Address, int]]:
        address = self._address(instruction)
        if address.access.memory.kind != "private":
            return [(address, count)]
        apart = address.size * self._lanes
        return [
            (replace(address, base=self._f.moved(address.base, k * apart)), 1) for k in range(count)
        ]

    def _pointers(self, address: _Address, extra: int = 0) -> Operand:
        f, terms = self._f, list(address.scattered)
        pointers = f.moved(address.base, extra)
        if address.access.memory.kind in ("buffer", "address") or any(
            x.element != "i32" for x, _ in terms
        ):
            if any(address.offsets) or not terms:
                terms.append((numbers("i64", address.offsets), 1))
        else:  # small enough for 32-bit offsets, which halve the cost of a gather
            total = numbers("i32", address.offsets)
            for index, stride in terms:
                scaled = operation(f, "mul", index, constant("i32", stride, self._lanes))
                total = operation(f, "add", total, scaled)
            terms = (
                terms
                if len(terms) == 1 and not any(address.offsets) and terms[0][1] == address.size
                else [(total, 1)]
            )
        for index, stride in terms:
            pointers = f.step(pointers, index, stride)
        return pointers

    def _load(
        self, address: _Address, count: int, mask: Operand | None
    ) -> tuple[list[Operand], str]:
        if address.is_single:
            return self._load_scalars(address, address.base, count), "single"
        if address.is_racing:
            return self._load_each(address, count, mask), "volatile"
        if (cells := address.cells(count)) is None:
            return self._gather(address, count, mask), "scattered"
        f, type, lanes = self._f, address.access.type, self._lanes
        start, span = f.moved(address.base, min(address.offsets)), max(cells[-1]) + 1
        contiguous = cells == [list(range(lanes))]

        def whole() -> list[Operand]:
            run = f.let(type, span, f"load {type_name(type, span)}, {start}, align {address.size}")
            return [run] if contiguous else [f.shuffle(run, picks) for picks in cells]

        def partly(mask: Operand) -> list[Operand]:
            if not contiguous or address.size not in self._simd.masked:
                return self._load_each(address, count, mask)
            pointer, zero = f"ptr align {address.size} {start.text}", constant(type, 0, lanes)
            return [f.call(type, lanes, "llvm.masked.load", pointer, mask, zero)]

        self._prefetch(address, start, span)
        values = whole() if address.is_own else self._by_mask(mask, whole, partly)
        return values, "contiguous" if contiguous else "shuffled"

    def _store(self, address: _Address, vectors: Sequence[Operand], mask: Operand | None) -> str:
        f, lanes, cells = self._f, self._lanes, address.cells(len(vectors))
        order = [cell for picks in cells or () for cell in picks]
        if address.is_racing or len(set(order)) < len(
            order
        ):  # of lanes that collide, few are active
            self._store_each(address, vectors, mask)
            return "volatile" if address.is_racing else "scattered"
        if not order or sorted(order) != list(range(len(order))):
            self._scatter(address, vectors, mask)
            return "scattered"
        start, align = f.moved(address.base, min(address.offsets)), f"align {address.size}"
        contiguous = order == list(range(lanes))

        def arranged(parts: Sequence[Operand]) -> Operand:
            sources = sorted(range(len(order)), key=order.__getitem__)
            return parts[0] if contiguous else f.shuffle(f.concatenated(parts), sources)

        def whole() -> list[Operand]:
            f.do(f"store {arranged(vectors)}, {start}, {align}")
            return []

        def partly(mask: Operand) -> list[Operand]:
            if contiguous and address.size in self._simd.masked:
                f.do(
                    f"call void @llvm.masked.store({vectors[0]}, ptr {align} {start.text}, {mask})"
                )
            else:
                self._store_each(address, vectors, mask)
            return []

        self._prefetch(address, start, len(order))
        if mask and address.is_own:
            new = arranged(vectors)
            old = f.like(new, f"load {new.type}, {start}, {align}")
            f.do(f"store {f.select(arranged([mask] * len(vectors)), new, old)}, {start}, {align}")
        else:
            self._by_mask(mask, whole, partly)
        return "contiguous" if contiguous else "shuffled"

    def _by_mask(
        self,
        mask: Operand | None,
        whole: Callable[[], list[Operand]],
        partly: Callable[[Operand], list[Operand]],
    ) -> list[Operand]:
        """Most masks are full, and masked accesses stream at half the speed on AMD's Zen."""
        return (
            self._f.either(self._gang.all(mask), whole, partial(partly, mask)) if mask else whole()
        )

    def _prefetch(self, address: _Address, start: Operand, span: int) -> None:
        """What the next workgroup will want, in a loop that leaps too far for the hardware."""
        if self.prefetching and address.access.memory.kind == "buffer":
            length = span * address.size
            for line in range(0, length, _CACHE_LINE):
                ahead = self._f.moved(start, self._forms.gangs * length + line)
                self._f.do(f"call void @llvm.prefetch({ahead}, i32 0, i32 3, i32 1)")

    def _aimed(
        self, address: _Address, count: int, mask: Operand | None
    ) -> tuple[list[str], Operand]:
        """Each scalar's pointers, and the mask to use them under.

        Without the instruction, a mask would be a branch for each lane. So idle lanes go nowhere.
        """
        f, everyone = self._f, constant("i1", 1, self._lanes)
        steps = range(0, count * address.size, address.size)
        if address.size in self._simd.gathers:
            each = [self._pointers(address, step) for step in steps]
        else:
            first = self._pointers(address)
            first = f.select(mask, first, f.splat(self._nowhere, self._lanes)) if mask else first
            each, mask = [f.moved(first, step) for step in steps], None
        return [f"{p.type} align {address.size} {p.text}" for p in each], mask or everyone

    def _gather(self, address: _Address, count: int, mask: Operand | None) -> list[Operand]:
        each, mask = self._aimed(address, count, mask)
        zero = constant(address.access.type, 0, self._lanes)
        return [
            self._f.call(zero.element, zero.lanes, "llvm.masked.gather", p, mask, zero)
            for p in each
        ]

    def _scatter(self, address: _Address, vectors: Sequence[Operand], mask: Operand | None) -> None:
        each, mask = self._aimed(address, len(vectors), mask)
        for vector, pointers in zip(vectors, each, strict=True):
            self._f.do(f"call void @llvm.masked.scatter({vector}, {pointers}, {mask})")

    def _load_scalars(self, address: _Address, pointer: Operand, count: int) -> list[Operand]:
        f, type = self._f, address.access.type
        load = "load volatile" if address.is_racing else "load"
        invariant = ", !invariant.load !{}" if address.access.memory.constant else ""
        each = (f.moved(pointer, k * address.size) for k in range(count))
        return [f.let(type, 1, f"{load} {type}, {p}{invariant}") for p in each]

    def _store_scalars(
        self, address: _Address, pointer: Operand, scalars: Sequence[Operand]
    ) -> list[Operand]:
        store = "store volatile" if address.is_racing else "store"
        for k, scalar in enumerate(scalars):
            self._f.do(f"{store} {scalar}, {self._f.moved(pointer, k * address.size)}")
        return []

    def _of_last(self, vector: Operand, mask: Operand | None) -> Operand:
        lane = self._gang.last_active(mask) if mask else constant("i32", self._lanes - 1)
        return self._f.element(vector, lane)

    def _load_each(self, address: _Address, count: int, mask: Operand | None) -> list[Operand]:
        return self._lane_by_lane(
            address, (), mask, count, lambda at, _: self._load_scalars(address, at, count)
        )

    def _store_each(
        self, address: _Address, vectors: Sequence[Operand], mask: Operand | None
    ) -> None:
        self._lane_by_lane(address, vectors, mask, 0, partial(self._store_scalars, address))

    def _lane_by_lane(
        self,
        address: _Address,
        vectors: Sequence[Operand],
        mask: Operand | None,
        count: int,
        act: Callable[[Operand, list[Operand]], list[Operand]],
    ) -> list[Operand]:
        """`act` on each active lane's pointer and its part of `vectors`, giving `count` scalars."""
        f, zero = self._f, constant(address.access.type, 0, self._lanes)
        inputs = [self._pointers(address), *vectors]
        arrays = [f.stored(vector) for vector in (*inputs, *[zero] * count)]
        with self._gang.each_active(mask or constant("i1", 1, self._lanes)) as lane:
            elements = (vector.element for vector in (*inputs, *[zero] * count))
            places = [
                f.let("ptr", 1, f"getelementptr {type}, {array}, {lane}")
                for type, array in zip(elements, arrays, strict=True)
            ]
            pointer, *own = (
                f.let(v.element, 1, f"load {v.element}, {p}")
                for v, p in zip(inputs, places, strict=False)
            )
            for result, place in zip(act(pointer, own), places[len(inputs) :], strict=True):
                f.do(f"store {result}, {place}")
        return [f.like(zero, f"load {zero.type}, {array}") for array in arrays[len(inputs) :]]
