"""Seeded SPIR-V programs that choose, store, pass, compare and step pointers.

Each invocation has rows of eight words to itself. A pointer is always at one of the first four
words of a row, and an access steps it by three words at most, so it is in bounds and in no race.
"""

import itertools
import random

from lowering.assembly import COUNT, INVOCATIONS, assembly
from lowering.differential import Kernel

# A kind of pointer -> its type, and the access chains to its rows, without their last index.
KINDS = {
    "read": ("BufferWord", ["%words %u0 {id}", "%scratch %u0 {id}", "%scratch %u0 {far}"]),
    "write": ("BufferWord", ["%scratch %u0 {id}", "%scratch %u0 {far}"]),
    "shared": ("SharedWord", ["%tile {local}", "%pair %u0 {local}", "%pair %u1 {local}"]),
}
ROWS = {"id": "%own_row", "far": "%far_row", "local": "%local_row"}
LIST_LENGTH = 6  # So long an array is in memory, and not in registers.

DECLARATIONS = f"""\
%Tile = OpTypeArray %uint %u{8 * INVOCATIONS}
%Pair = OpTypeStruct %Tile %Tile
%SharedTile = OpTypePointer Workgroup %Tile
%SharedPair = OpTypePointer Workgroup %Pair
%tile = OpVariable %SharedTile Workgroup
%pair = OpVariable %SharedPair Workgroup
"""
FOR_EACH_TYPE = f"""\
%Own@ = OpTypePointer Function %@
%List@ = OpTypeArray %@ %u{LIST_LENGTH}
%OwnList@ = OpTypePointer Function %List@
%null@ = OpConstantNull %@
%Pick@ = OpTypeFunction %@ %bool %@ %@
"""
PICK = """\
%pick@ = OpFunction %@ None %Pick@
%which@ = OpFunctionParameter %bool
%first@ = OpFunctionParameter %@
%second@ = OpFunctionParameter %@
%begin@ = OpLabel
OpSelectionMerge %late@ None
OpBranchConditional %which@ %early@ %late@
%early@ = OpLabel
OpReturnValue %first@
%late@ = OpLabel
OpReturnValue %second@
OpFunctionEnd
"""


class PointerGenerator:
    def __init__(self, seed, kinds):
        self.random, self.kinds = random.Random(seed), kinds
        self.pick = self.random.choice
        self.lines, self.label = [], "%entry"
        self.ids = (f"%{n}" for n in itertools.count(1000))

    def emit(self, instruction):
        self.lines.append(f"{(id := next(self.ids))} = {instruction}")
        return id

    def start(self, label):
        self.lines.append(f"{label} = OpLabel")
        self.label = label

    def below(self, limit):
        """A number that is a constant, the same for a workgroup, or different for everyone."""
        source = self.pick(["constant", "%group", "%input", "sum", "sum"])
        if source == "constant":
            return f"%u{self.random.randrange(limit)}"
        source = self.emit("OpLoad %uint %sum") if source == "sum" else source
        bits = self.emit(f"OpShiftRightLogical %uint {source} %u{self.random.randrange(4)}")
        return self.emit(f"OpUMod %uint {bits} %u{limit}")

    def condition(self):
        return self.emit(f"OpIEqual %bool {self.below(2)} %u0")

    def row(self, kind, chain, offset):
        path, _, row = chain.rpartition(" ")
        index = self.emit(f"OpIAdd %uint {row.format(**ROWS)} {offset}")
        return self.emit(f"OpAccessChain %{KINDS[kind][0]} {path} {index}")

    def listed(self, kind, index):
        return self.emit(f"OpAccessChain %Own{KINDS[kind][0]} %list_{kind} {index}")

    def pointer(self, kind, depth=2):
        type, chains = KINDS[kind]
        ways = ["row", "variable", "list", *["select", "call", "phi"] * bool(depth)]
        match self.pick(ways):
            case "row":
                return self.row(kind, self.pick(chains), self.below(4))
            case "variable":
                return self.emit(f"OpLoad %{type} %held_{kind}")
            case "list":
                return self.emit(f"OpLoad %{type} {self.listed(kind, self.below(LIST_LENGTH))}")
            case "phi":
                arms = self.branch(self.condition(), *[lambda: self.pointer(kind, depth - 1)] * 2)
                return self.emit(f"OpPhi %{type} {' '.join(arms)}")
            case way:
                how = (
                    f"OpSelect %{type}"
                    if way == "select"
                    else f"OpFunctionCall %{type} %pick{type}"
                )
                sides = " ".join(self.pointer(kind, depth - 1) for _ in range(2))
                return self.emit(f"{how} {self.condition()} {sides}")

    def branch(self, condition, *arms):
        """The operands of a phi of what the arms give."""
        merge, *labels = itertools.islice(self.ids, 3)
        self.lines += (
            f"OpSelectionMerge {merge} None",
            f"OpBranchConditional {condition} {' '.join(labels)}",
        )
        incoming = []
        for label, arm in zip(labels, arms, strict=True):
            self.start(label)
            incoming.append(f"{arm()} {self.label}")
            self.lines.append(f"OpBranch {merge}")
        self.start(merge)
        return incoming

    def mix(self, value):
        scaled = self.emit(f"OpIMul %uint {self.emit('OpLoad %uint %sum')} %u31")
        self.lines.append(f"OpStore %sum {self.emit(f'OpIAdd %uint {scaled} {value}')}")

    def access(self, kind, pointer):
        pointer = self.emit(f"OpPtrAccessChain %{KINDS[kind][0]} {pointer} {self.below(4)}")
        total = self.emit("OpLoad %uint %sum")
        way = "load" if kind == "read" else self.pick(["load", "store", "atomic", "copy"])
        if way == "load":
            self.mix(self.emit(f"OpLoad %uint {pointer}"))
        elif way == "atomic":
            self.mix(self.emit(f"OpAtomicIAdd %uint {pointer} %u2 %u0 {total}"))
        elif way == "store":
            self.lines.append(f"OpStore {pointer} {total}")
        else:
            self.lines.append(f"OpCopyMemory {pointer} {self.pointer('read', 1)}")

    def use(self, kind, _depth):
        self.access(kind, self.pointer(kind))

    def keep(self, kind, _depth):
        place = self.pick([f"%held_{kind}", self.listed(kind, self.below(LIST_LENGTH))])
        self.lines.append(f"OpStore {place} {self.pointer(kind)}")

    def compare(self, kind, _depth):
        opcode = self.pick(["OpPtrEqual", "OpPtrNotEqual"])
        result = self.emit(f"{opcode} %bool {self.pointer(kind)} {self.pointer(kind, 0)}")
        self.mix(self.emit(f"OpSelect %uint {result} %u5 %u9"))

    def subtract(self, kind, _depth):
        pointer, type = self.pointer(kind), KINDS[kind][0]
        ends = [self.emit(f"OpPtrAccessChain %{type} {pointer} {self.below(4)}") for _ in range(2)]
        self.mix(self.emit(f"OpPtrDiff %uint {' '.join(ends)}"))

    def unless_null(self, kind, _depth):
        type, other = KINDS[kind][0], self.pointer(kind)
        pointer = self.emit(f"OpSelect %{type} {self.condition()} {other} %null{type}")
        is_set = self.emit(f"OpPtrNotEqual %bool {pointer} %null{type}")
        self.branch(is_set, lambda: self.access(kind, pointer), lambda: self.mix("%u3"))

    def selection(self, _kind, depth):
        self.branch(self.condition(), *[lambda: self.block(depth - 1, 2)] * 2)

    def loop(self, kind, depth):
        """A phi carries a pointer, which each iteration may move to another variable."""
        first, count = self.pointer(kind), self.below(4)
        header, body, latch, merge, following, increased = itertools.islice(self.ids, 6)
        before = self.label
        self.lines.append(f"OpBranch {header}")
        self.start(header)
        pointer = self.emit(f"OpPhi %{KINDS[kind][0]} {first} {before} {following} {latch}")
        i = self.emit(f"OpPhi %uint %u0 {before} {increased} {latch}")
        more = self.emit(f"OpULessThan %bool {i} {count}")
        self.lines += (
            f"OpLoopMerge {merge} {latch} None",
            f"OpBranchConditional {more} {body} {merge}",
        )
        self.start(body)
        self.access(kind, pointer)
        self.block(depth - 1, 2)
        sides = f"{self.pointer(kind, 1)} {pointer}"
        self.lines.append(f"{following} = OpSelect %{KINDS[kind][0]} {self.condition()} {sides}")
        self.lines.append(f"OpBranch {latch}")
        self.start(latch)
        self.lines += f"{increased} = OpIAdd %uint {i} %u1", f"OpBranch {header}"
        self.start(merge)
        self.access(kind, pointer)

    def block(self, depth, length):
        kinds = [self.use, self.use, self.keep, self.compare, self.subtract, self.unless_null]
        for _ in range(length):
            statement = self.pick(kinds + [self.selection, self.loop] * depth)
            statement(self.pick(self.kinds), depth)

    def program(self):
        self.lines += (
            "%sum = OpVariable %OwnWord Function",
            "OpStore %sum %input",
            f"%group = OpUDiv %uint %id %u{INVOCATIONS}",
            "%own_row = OpIMul %uint %id %u8",
            f"%far_row = OpIAdd %uint %own_row %u{8 * COUNT}",
            "%local_row = OpIMul %uint %local %u8",
        )
        cells = list(itertools.product(KINDS["shared"][1], range(8))) * ("shared" in self.kinds)
        for chain, n in cells:
            self.lines.append(f"OpStore {self.row('shared', chain, f'%u{n}')} %id")
        for kind in self.kinds:
            type, chains = KINDS[kind]
            self.lines.append(f"%held_{kind} = OpVariable %Own{type} Function")
            self.lines.append(f"%list_{kind} = OpVariable %OwnList{type} Function")
            listed = [self.listed(kind, f"%u{n}") for n in range(LIST_LENGTH)]
            for place in (f"%held_{kind}", *listed):
                self.lines.append(f"OpStore {place} {self.row(kind, self.pick(chains), '%u0')}")
        for _ in range(4):
            self.block(2, 2)
            self.lines.append("OpControlBarrier %u2 %u2 %u264")
            self.lines.append(f"same({self.emit('OpLoad %uint %sum')})")
        for chain, n in cells:
            self.mix(self.emit(f"OpLoad %uint {self.row('shared', chain, f'%u{n}')}"))
        self.lines.append(f"same({self.emit('OpLoad %uint %sum')})")
        types, functions = (
            "".join(text.replace("@", type) for type in ("BufferWord", "SharedWord"))
            for text in (FOR_EACH_TYPE, PICK)
        )
        return f"{DECLARATIONS}{types}; functions\n{functions}---\n" + "\n".join(self.lines)


def random_pointer_kernel(seed, *, shared=True):
    """Without `shared`, all its pointers are into buffers."""
    name = f"pointers_{seed}" if shared else f"buffer_pointers_{seed}"
    kinds = [kind for kind in KINDS if shared or kind != "shared"]
    return Kernel(name, f"{name}.spvasm", assembly(PointerGenerator(seed, kinds).program()))
