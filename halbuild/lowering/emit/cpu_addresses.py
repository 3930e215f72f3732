"""Where each lane of a gang reads or writes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

from halbuild.lowering.analysis.guesses import Guesses, Lanes
from halbuild.lowering.emit.operations import operation
from halbuild.lowering.emit.registers import Registers, ValueForms
from halbuild.lowering.emit.text import FunctionBuilder, Operand, constant, numbers
from halbuild.lowering.ir import Access, Instruction, MemoryObject, Value, bytes_of, ops

LONGEST_SPAN = 4
"""The largest number of vectors that one load reads."""
_CHEAP = (ops.ADD, ops.AND, ops.LSHR, ops.ZEXT)


@dataclass(frozen=True)
class Term:
    """An index that is held as a vector."""

    index: Operand
    stride: int
    guess: Lanes | None
    value: Value


@dataclass(frozen=True)
class Address:
    """A lane's address is `base`, plus the lane's constant offset in bytes, plus the terms."""

    access: Access
    count: int
    base: Operand
    offsets: Lanes
    terms: tuple[Term, ...] = ()
    misalignment: int = 0
    """In shared memory, how many bytes `base` is past the start of a vector, if that is known."""

    @property
    def size(self) -> int:
        return bytes_of(self.access.type)

    @property
    def has_pattern(self) -> bool:
        return self.base.lanes == 1 and not self.terms

    @property
    def is_single(self) -> bool:
        return self.has_pattern and not any(self.offsets)

    @property
    def is_contiguous(self) -> bool:
        run = range(0, len(self.offsets) * self.size, self.size)
        return self.has_pattern and self.count == 1 and self.offsets == tuple(run)

    @property
    def is_volatile(self) -> bool:
        """A workgroup is one thread, so no other thread can change its shared memory."""
        return self.access.volatile and self.access.memory.kind != "shared"

    @property
    def has_margins(self) -> bool:
        """Whether the whole span of the lanes is safe to read and write back under any mask."""
        if self.access.memory.kind != "shared":
            return self.access.memory.kind == "private" and self.is_contiguous
        return self.has_pattern and max(self.cells()) < LONGEST_SPAN * len(self.offsets)

    def cells(self) -> Lanes:
        """Each scalar's element index from the lowest address, lane by lane, ignoring terms."""
        lowest = min(self.offsets)
        return tuple((n - lowest) // self.size + k for k in range(self.count) for n in self.offsets)

    def lowest(self, f: FunctionBuilder) -> Operand:
        return f.offset_by(self.base, min(self.offsets))

    def pointers(self, f: FunctionBuilder) -> Operand:
        terms, lanes = [(term.index, term.stride) for term in self.terms], len(self.offsets)
        is_small = self.access.memory.kind not in ("buffer", "address")
        if is_small and all(index.element == "i32" for index, _ in terms):
            total = numbers("i32", self.offsets)  # a gather by 64-bit offsets takes twice as long
            for index, stride in terms:
                scaled = operation(f, ops.MUL, index, constant("i32", stride, lanes))
                total = operation(f, ops.ADD, total, scaled)
            terms = [(total, 1)]
        elif any(self.offsets) or not terms:
            terms.append((numbers("i64", self.offsets), 1))
        pointers = self.base
        for index, stride in terms:
            pointers = f.step(pointers, index, stride)
        return pointers

    def guessed(self) -> Self | None:
        """The address with each term's guessed offsets. `verified` adds the terms to the base."""
        offsets = self.offsets
        for term in self.terms:
            if term.guess is None:
                return None
            offsets = _added(offsets, term.guess, term.stride)
        return replace(self, offsets=offsets, terms=()) if self.base.lanes == 1 else None

    def verified(self, f: FunctionBuilder, agree: Operand) -> tuple[Operand, Operand]:
        """The base for `guessed`, and the lanes of `agree` in which the guess holds."""
        base, no_lanes = self.base, constant("i1", 0, agree.lanes)
        for term in self.terms:
            assert term.guess
            first = f.element(term.index, constant("i32", 0))
            offsets = numbers(first.element, term.guess)
            expected = operation(f, ops.ADD, f.splat(first, agree.lanes), offsets)
            agree = f.select(agree, operation(f, ops.ICMP_EQ, term.index, expected), no_lanes)
            base = f.step(base, first, term.stride)
        return base, agree


def _added(offsets: Lanes, indices: Sequence[int], stride: int) -> Lanes:
    if not indices:
        return offsets
    return tuple(offset + index * stride for offset, index in zip(offsets, indices, strict=True))


@dataclass(frozen=True)
class Windows:
    """Loads of one width that cover some cells without reading outside their span."""

    width: int
    starts: Lanes
    picks: Lanes
    """The position of each cell once the loads are concatenated."""


@lru_cache
def windows_over(cells: Lanes, lanes: int) -> Windows:
    span = max(cells) + 1

    def cover(width: int) -> Windows:
        starts, places = list[int](), dict[int, int]()
        for cell in sorted(set(cells)):
            if not starts or cell >= starts[-1] + width:
                starts.append(min(cell, span - width))
            places[cell] = (len(starts) - 1) * width + cell - starts[-1]
        return Windows(width, tuple(starts), tuple(places[cell] for cell in cells))

    def cost(windows: Windows) -> float:
        vectors = len(windows.starts) * windows.width / lanes
        return max(len(windows.starts), vectors) + vectors * len(cells) / lanes

    widths = (span, *(1 << bit for bit in range(lanes.bit_length())))
    return min((cover(n) for n in widths if n <= min(span, LONGEST_SPAN * lanes)), key=cost)


@dataclass(frozen=True)
class Addresses:
    f: FunctionBuilder
    forms: ValueForms
    registers: Registers
    guesses: Guesses
    bases: Mapping[MemoryObject, Operand]
    private_per_gang: bool

    def of(self, instruction: Instruction, count: int) -> list[Address]:
        """One address, or one for each scalar of a private variable, which is stored by lane."""
        f, access, lanes = self.f, instruction.access, self.forms.lanes
        indices = list(zip(instruction.indices, access.strides, strict=True))
        offsets, scale, size = (0,) * lanes, 1, bytes_of(access.type)
        if access.memory.kind == "address":
            first, _ = indices.pop(0)
            base = f.cast("inttoptr", self.registers[first], "ptr")
            offsets = self.forms.offsets(first) or offsets
        else:
            base = self.bases[access.memory]
        if is_private := access.memory.kind == "private":
            offsets, scale = _added(offsets, range(lanes), size), lanes
            if self.private_per_gang:
                base = f.step(base, self.registers.gang, access.memory.size * lanes)
        base, terms = f.offset_by(base, access.offset * scale), []
        for index, stride in indices:
            held, own = self.registers[index], self.forms.offsets(index)
            if own is None:
                terms.append(Term(held, stride * scale, self.guesses.offsets(index), index))
            else:
                base = f.step(base, held, stride * scale)
                offsets = _added(offsets, own, stride * scale)
        if any(offset % size for offset in offsets):  # only device addresses can be misaligned
            base, offsets = f.step(base, numbers("i64", offsets), 1), (0,) * lanes
        if not is_private:
            misalignment = self._misalignment(instruction) if access.memory.kind == "shared" else 0
            return [Address(access, count, base, offsets, tuple(terms), misalignment)]
        bases = (f.offset_by(base, k * size * lanes) for k in range(count))
        return [Address(access, 1, each, offsets, tuple(terms)) for each in bases]

    def each_pointer(self, address: Address) -> Iterator[Operand]:
        """`address.pointers` as scalars, which a CPU computes as part of each access."""
        f = self.f
        for lane, offset in enumerate(address.offsets):
            pointer = f.offset_by(f.element(address.base, constant("i32", lane)), offset)
            for term in address.terms:
                pointer = f.step(pointer, self._in_lane(term.value, lane), term.stride)
            yield pointer

    def _in_lane(self, value: Value, lane: int, depth: int = 3) -> Operand:
        """Repeat the last few operations on scalars. If that reaches a load, LLVM makes it scalar
        too, which is quicker than moving each lane out of a vector."""
        if depth and (source := value.source) and source.op in _CHEAP:
            x, *rest = source.operands
            if all(self.forms.offsets(y) == () for y in rest):
                operands = self._in_lane(x, lane, depth - 1), *(self.registers[y] for y in rest)
                return operation(self.f, source.op, *operands, to=value.type)
        return self.f.element(self.registers.vector(value), constant("i32", lane))

    def _misalignment(self, instruction: Instruction) -> int:
        access, shapes = instruction.access, self.forms.shapes
        total, vector = access.offset, self.forms.lanes * bytes_of(access.type)
        for index, stride in zip(instruction.indices, access.strides, strict=True):
            if not (shape := shapes and shapes[index]) or (stride << shape.known) % vector:
                return 0
            total += shape.residue * stride
        return total % vector
