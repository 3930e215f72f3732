"""A gang's loads, stores and atomics, by the cheapest means that the address's shape allows.

Most masks are full, and a masked access streams at half the speed on AMD's Zen. So an access has a
`whole` form, for when all lanes are active and in a pattern, and another for when they are not.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

from halbuild.lowering.emit.cpu_addresses import LONGEST_SPAN, Address, Addresses, windows_over
from halbuild.lowering.emit.operations import atomic, operation
from halbuild.lowering.emit.report import AccessKind
from halbuild.lowering.emit.simd import Gang, Simd
from halbuild.lowering.emit.text import INVARIANT, FunctionBuilder, Operand, constant, numbers
from halbuild.lowering.ir import Instruction, Operation, Value, ops

Vectors = list[Operand]

_CACHE_LINE = 64
_FEW_PLACES = 2


class Accesses:
    """Emits a gang's memory accesses. A mask of None means that every lane is active."""

    def __init__(self, gang: Gang, simd: Simd, addresses: Addresses) -> None:
        self._f, self._gang, self._lanes, self._simd = gang.f, gang, gang.lanes, simd
        self._addresses, self._registers = addresses, addresses.registers
        self._all_lanes = constant("i1", 1, gang.lanes)
        self._scratch = gang.f.alloca("[128 x i8]", 16)
        self.streaming: Collection[Instruction] = ()
        self.prefetch_distance = 0
        """How many invocations ahead the streaming accesses prefetch."""
        self.realigning = False
        """Whether to read shared memory in whole vectors, as it was probably just written. A load
        across two recent stores waits for both, and keeps LLVM from holding them in registers."""
        self.access_kinds: dict[Instruction, AccessKind] = {}

    def load(self, instruction: Instruction, mask: Operand | None) -> Vectors:
        loaded: Vectors = []
        for address in self._addresses.of(instruction, len(instruction.results)):
            self._prefetch(instruction, address)
            kind, values = self._load(address, mask)
            loaded += values
            if address.access.memory.kind != "push":
                self.access_kinds[instruction] = kind
        return loaded

    def _load(self, address: Address, mask: Operand | None) -> tuple[AccessKind, Vectors]:
        if address.is_single:
            return "single", self._load_scalars(address, address.base)
        if address.is_volatile:
            return "volatile", self._load_each(address, mask)
        if address.has_margins:
            return self._kind_of(address), self._load_whole(address)
        return self._choose(address, mask, self._load_whole, self._load_partial, self._is_compact)

    def store(self, instruction: Instruction, mask: Operand | None) -> None:
        values = iter(instruction.data)
        for address in self._addresses.of(instruction, len(instruction.data)):
            self._prefetch(instruction, address)
            own = list(islice(values, address.count))
            self.access_kinds[instruction] = self._store(address, own, mask)

    def _store(self, address: Address, values: list[Value], mask: Operand | None) -> AccessKind:
        if address.is_single:
            self._store_scalars(address, address.base, [self._last(x, mask) for x in values])
            return "single"
        vectors = [self._registers.vector(x) for x in values]
        if address.is_volatile:
            self._store_each(address, mask, vectors)
            return "volatile"
        if mask and address.has_margins and _is_dense(address):
            pairs = zip(vectors, self._load_whole(address), strict=True)
            vectors, mask = [self._f.select(mask, new, old) for new, old in pairs], None
        whole = partial(self._store_whole, vectors=vectors)
        partly = partial(self._store_partial, vectors=vectors)
        kind, _ = self._choose(address, mask, whole, partly, _is_dense)
        return kind

    def atomic(self, instruction: Instruction, mask: Operand | None) -> Operand:
        (address,), access = self._addresses.of(instruction, 1), instruction.access
        operands = [self._registers.vector(x) for x in instruction.data]
        assert access.update
        update = partial(atomic if address.is_volatile else _unlocked, self._f, access.update)
        self.access_kinds[instruction] = "atomic"
        f = self._f

        def each_lane() -> Vectors:
            return self._lane_by_lane(address, mask, operands, 1, lambda p, x: [update(p, *x)])

        if address.is_volatile and address.is_contiguous and address.size == 4:
            low_bits = operation(
                f, ops.AND, f.cast("ptrtoint", address.base, "i32"), constant("i32", 7)
            )
            is_aligned = operation(f, ops.ICMP_EQ, low_bits, constant("i32", 0))
            fits = operation(f, ops.AND, is_aligned, self._gang.all(mask or self._all_lanes))
            return f.if_likely(fits, partial(self._update_pairs, address, operands), each_lane)[0]
        if mask or address.is_volatile:
            return each_lane()[0]
        # Without a lock, an update costs less than a loop's own instructions.
        lanes = zip(self._addresses.each_pointer(address), *map(f.elements, operands), strict=True)
        return f.concatenated([update(*lane) for lane in lanes])

    def _update_pairs(self, address: Address, operands: Vectors) -> Vectors:
        """A locked instruction is the cost of an atomic, so one exchange serves two neighbours."""
        f, type, update = self._f, address.access.type, address.access.update
        assert update
        # It also waits for its cache line, so ask for a later gang's meanwhile.
        ahead = f.offset_by(address.base, 2 * _CACHE_LINE)
        f.call_void("llvm.prefetch", ahead, "i32 1", "i32 3", "i32 1")
        inputs, output = [*map(f.stored, operands)], f.alloca(operands[0].type)
        with self._gang.each_active(numbers("i1", (1 - n % 2 for n in range(self._lanes)))) as lane:
            own = [f.load(type, 2, f.step(array, lane, 4)) for array in inputs]
            pointer = f.step(address.base, lane, 4)
            f.fall_through_to(retry := f.name("retry"))
            old = f.let("i64", 1, f"load atomic i64, {pointer} monotonic, align 8")
            new = operation(f, update, f.like(own[0], f"bitcast {old} to {own[0].type}"), *own)
            found = atomic(
                f, ops.COMPARE_EXCHANGE, pointer, old, f.like(old, f"bitcast {new} to i64")
            )
            f.continue_if(operation(f, ops.ICMP_EQ, found, old), retry)
            f.store(old, f.step(output, lane, 4))
        return [f.load(type, self._lanes, output)]

    def _choose(
        self,
        address: Address,
        mask: Operand | None,
        whole: Callable[[Address], Vectors],
        partly: Callable[[Address, Operand | None], Vectors],
        is_worth_a_guess: Callable[[Address], bool],
    ) -> tuple[AccessKind, Vectors]:
        f, otherwise = self._f, partial(partly, address, mask)
        if address.has_pattern:
            usual = partial(whole, address)
            results = f.if_likely(self._gang.all(mask), usual, otherwise) if mask else usual()
            return self._kind_of(address), results
        guessed = address.guessed()
        if guessed is None or not is_worth_a_guess(guessed):
            return "scattered", otherwise()
        base, agree = address.verified(f, mask or self._all_lanes)
        usual = partial(whole, replace(guessed, base=base))
        return "guessed", f.if_likely(self._gang.all(agree), usual, otherwise)

    def _is_compact(self, address: Address) -> bool:
        return len(windows_over(address.cells(), self._lanes).starts) <= LONGEST_SPAN

    def _kind_of(self, address: Address) -> AccessKind:
        if address.is_contiguous:
            return "contiguous"
        return "shuffled" if self._is_compact(address) else "scattered"

    def _prefetch(self, instruction: Instruction, address: Address) -> None:
        if instruction in self.streaming and address.has_pattern and _is_dense(address):
            each = address.count * address.size
            for line in range(0, each * self._lanes, _CACHE_LINE):
                ahead = self._f.offset_by(address.base, self.prefetch_distance * each + line)
                self._f.call_void("llvm.prefetch", ahead, "i32 0", "i32 2", "i32 1")

    def _load_whole(self, address: Address) -> Vectors:
        if self.realigning and address.misalignment and _is_dense(address) and address.count <= 2:
            return self._load_realigned(address)
        if address.count > 1 and replace(address, count=1).is_contiguous:
            # The lanes' runs overlap, so each scalar is a vector load that needs no shuffle.
            f, type = self._f, address.access.type
            starts = (f.offset_by(address.base, k * address.size) for k in range(address.count))
            return [f.load(type, self._lanes, start, _alignment(address)) for start in starts]
        windows, lowest = windows_over(address.cells(), self._lanes), address.lowest(self._f)
        pointers = [self._f.offset_by(lowest, start * address.size) for start in windows.starts]
        return self._assemble(address, pointers, windows.width, windows.picks)

    def _load_realigned(self, address: Address) -> Vectors:
        f, size, lanes = self._f, address.size, self._lanes
        skipped = (address.misalignment + min(address.offsets)) // size % lanes
        picks, lowest = [skipped + cell for cell in address.cells()], address.lowest(f)
        starts = range(-skipped, max(picks) - skipped + 1, lanes)
        return self._assemble(
            address, [f.offset_by(lowest, n * size) for n in starts], lanes, picks
        )

    def _assemble(
        self, address: Address, pointers: Vectors, width: int, picks: Sequence[int]
    ) -> Vectors:
        f, type, lanes = self._f, address.access.type, self._lanes
        whole = f.concatenated([f.load(type, width, p, _alignment(address)) for p in pointers])
        if whole.lanes == 1:
            return [f.splat(whole, lanes)]
        return [f.shuffle(whole, picks[n : n + lanes]) for n in range(0, len(picks), lanes)]

    def _store_whole(self, address: Address, vectors: Vectors) -> Vectors:
        f, cells = self._f, address.cells()
        if _is_dense(address):
            order = sorted(range(len(cells)), key=cells.__getitem__)
            arranged = f.shuffle(f.concatenated(vectors), order)
            f.store(arranged, address.lowest(f), _alignment(address))
        else:
            self._scatter(address, [f.offset_by(address.base, n) for n in address.offsets], vectors)
        return []

    def _scatter(self, address: Address, pointers: Vectors, vectors: Vectors) -> None:
        f, whole = self._f, self._f.concatenated(vectors)
        for lane, pointer in enumerate(pointers):
            own = f.shuffle(whole, range(lane, address.count * self._lanes, self._lanes))
            f.store(own, pointer, _alignment(address))

    def _load_partial(self, address: Address, mask: Operand | None) -> Vectors:
        if address.is_contiguous and address.size in self._simd.masked:
            return [self._load_masked("llvm.masked.load", address, address.base, mask)]
        if address.has_pattern:
            return self._load_each(address, mask)
        pointers, mask = self._safe_pointers(address, mask)
        if (count := address.count) == 1:
            return [self._load_masked("llvm.masked.gather", address, pointers, mask)]
        picks = [lane * count + k for k in range(count) for lane in range(self._lanes)]
        return self._assemble(address, self._f.elements(pointers), count, picks)

    def _load_masked(
        self, intrinsic: str, address: Address, pointer: Operand, mask: Operand | None
    ) -> Operand:
        type, lanes = address.access.type, self._lanes
        zero = constant(type, 0, lanes)
        return self._f.call(type, lanes, intrinsic, _aligned(address, pointer), mask, zero)

    def _store_partial(self, address: Address, mask: Operand | None, vectors: Vectors) -> Vectors:
        f = self._f
        if address.is_contiguous and address.size in self._simd.masked:
            f.call_void("llvm.masked.store", vectors[0], _aligned(address, address.base), mask)
        elif address.has_pattern and len(set(address.offsets)) <= _FEW_PLACES:
            self._store_to_few(address, mask or self._all_lanes, vectors)
        elif address.has_pattern:
            self._store_each(address, mask, vectors)
        else:
            pointers, mask = self._safe_pointers(address, mask)
            if address.count == 1:
                f.call_void("llvm.masked.scatter", vectors[0], _aligned(address, pointers), mask)
            else:
                self._scatter(address, f.elements(pointers), vectors)
        return []

    def _store_to_few(self, address: Address, mask: Operand, vectors: Vectors) -> None:
        """For each place, such as a subgroup's, the last active lane that has it stores."""
        f = self._f
        for place in sorted(set(address.offsets)):
            own = operation(f, ops.AND, mask, numbers("i1", (n == place for n in address.offsets)))
            f.continue_if(self._gang.any(own), done := f.name("stored"))
            lane = self._gang.last_active(own)
            scalars = [f.element(vector, lane) for vector in vectors]
            self._store_scalars(address, f.offset_by(address.base, place), scalars)
            f.fall_through_to(done)

    def _safe_pointers(self, address: Address, mask: Operand | None) -> tuple[Operand, Operand]:
        """Each lane's pointer, and the mask under which to use them.

        Without a gather, a mask would be a branch for each lane. Idle lanes use scratch memory.
        """
        pointers = address.pointers(self._f)
        if mask and not (address.count == 1 and address.size in self._simd.gathers):
            scratch = self._f.splat(self._scratch, self._lanes)
            return self._f.select(mask, pointers, scratch), self._all_lanes
        return pointers, mask or self._all_lanes

    def _load_scalars(self, address: Address, pointer: Operand) -> Vectors:
        f, type = self._f, address.access.type
        load = "load volatile" if address.is_volatile else "load"
        invariant = INVARIANT if address.access.memory.constant else ""
        each = (f.offset_by(pointer, k * address.size) for k in range(address.count))
        return [f.let(type, 1, f"{load} {type}, {p}{invariant}") for p in each]

    def _store_scalars(self, address: Address, pointer: Operand, scalars: Vectors) -> Vectors:
        store = "store volatile" if address.is_volatile else "store"
        for k, scalar in enumerate(scalars):
            self._f.do(f"{store} {scalar}, {self._f.offset_by(pointer, k * address.size)}")
        return []

    def _last(self, value: Value, mask: Operand | None) -> Operand:
        """The last active lane's value, which wins when all lanes store to one address."""
        if self._addresses.forms.offsets(value) == ():
            return self._registers[value]
        lane = self._gang.last_active(mask) if mask else constant("i32", self._lanes - 1)
        return self._f.element(self._registers.vector(value), lane)

    def _load_each(self, address: Address, mask: Operand | None) -> Vectors:
        def load(pointer: Operand, _: Vectors) -> Vectors:
            return self._load_scalars(address, pointer)

        return self._lane_by_lane(address, mask, [], address.count, load)

    def _store_each(self, address: Address, mask: Operand | None, vectors: Vectors) -> None:
        self._lane_by_lane(address, mask, vectors, 0, partial(self._store_scalars, address))

    def _lane_by_lane(
        self,
        address: Address,
        mask: Operand | None,
        vectors: Vectors,
        count: int,
        act: Callable[[Operand, Vectors], Vectors],
    ) -> Vectors:
        """Call `act` with each active lane's pointer and operands. It returns `count` scalars."""
        f, zero = self._f, constant(address.access.type, 0, self._lanes)
        inputs = [(vector.element, f.stored(vector)) for vector in (address.pointers(f), *vectors)]
        outputs = [f.stored(zero) for _ in range(count)]
        with self._gang.each_active(mask or self._all_lanes) as lane:

            def place(type: str, array: Operand) -> Operand:
                return f.like(array, f"getelementptr {type}, {array}, {lane}")

            pointer, *own = (f.load(type, 1, place(type, array)) for type, array in inputs)
            for result, array in zip(act(pointer, own), outputs, strict=True):
                f.store(result, place(result.element, array))
        return [f.load(zero.element, zero.lanes, array) for array in outputs]


def _unlocked(
    f: FunctionBuilder, update: Operation, pointer: Operand, *operands: Operand
) -> Operand:
    """An atomic on memory that no other thread has."""
    old = f.load(operands[0].element, 1, pointer)
    f.store(operation(f, update, old, *operands), pointer)
    return old


def _is_dense(address: Address) -> bool:
    """Whether the lanes fill a run of memory, each element once."""
    cells = address.cells()
    return sorted(cells) == list(range(len(cells)))


def _alignment(address: Address) -> str:
    return f", align {address.size}"


def _aligned(address: Address, pointer: Operand) -> str:
    """A pointer as the argument of a masked intrinsic."""
    return f"{pointer.type} align {address.size} {pointer.text}"
