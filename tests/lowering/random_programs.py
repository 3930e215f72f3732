"""Seeded GLSL programs that are free of races and undefined behaviour.

Every operation is made total (divisors are odd, shifts are masked, floats are small whole numbers),
every loop is counted, and barriers stand only where all invocations arrive together. So every
device must log exactly the same values.
"""

import random
from dataclasses import dataclass, replace

from lowering.differential import Kernel

SIZES = [
    *((64, 1, 1), (96, 1, 1), (37, 1, 1), (5, 1, 1), (8, 8, 1), (16, 3, 1)),
    *((32, 2, 1), (12, 4, 1), (4, 4, 4), (5, 3, 2), (1, 9, 2)),
]

# Each {} is an operand. All values are uint.
OPERATIONS = [
    *("({} + {})", "({} - {})", "({} * {})", "({} ^ {})", "({} & {})", "({} | {})", "(~{})"),
    *("({} << ({} & 31u))", "({} >> ({} & 31u))", "uint(int({}) >> ({} & 31u))"),
    *("({} / ({} | 1u))", "({} % ({} | 1u))", "({} / 5u)", "({} % 12u)", "({} >> 3)"),
    "uint(int({}) / int({} & 0xFFu | 1u))",
    *("min({}, {})", "uint(max(int({}), int({})))", "uint(bitCount({}))", "uint(findMSB({}))"),
    *("uint(int8_t({}) * int8_t({}))", "uint(uint16_t({}) + uint16_t({}))"),
    "uint((uint64_t({}) * uint64_t({})) >> 29)",
    "uint(int(float({} & 255u) * float(int({}) >> 24) - float({} & 7u)))",
    "uint(floor(float({} & 0xFFFu) * 0.375))",
    "(uvec3({}, {}, 7u) * uvec2({}, 3u).xyx)[{} % 3u]",
    "words[{} % 4096u]",
]
COMPARISONS = ["{} < {}", "int({}) >= int({})", "({} & 3u) == ({} & 3u)", "{} % 3u != 0u"]
SUBGROUP_OPERATIONS = [
    *("subgroupAdd({})", "subgroupExclusiveAdd({})", "subgroupInclusiveMax({})", "subgroupXor({})"),
    *(
        "subgroupBroadcastFirst({})",
        "folded(subgroupBallot({} % 2u == 0u))",
        "uint(subgroupElect())",
    ),
    *("uint(subgroupAny({} % 8u == 0u))", "subgroupClusteredAdd({}, 4)"),
]
IDS = ["LOCAL", "ID", "gl_LocalInvocationID.x", "gl_LocalInvocationID.y", "gl_GlobalInvocationID.x"]

# Arithmetic on ids, in which a vectoriser sees regular steps. @ is a small constant.
PATTERNS = [
    *("({} + {})", "({} - {})", "({} + @u)", "({} - @u)", "(@u - {})", "({} * @u)", "(-{})"),
    *("({} & @u)", "({} & ~@u)", "({} | @u)", "({} ^ @u)", "({} / @u)", "({} % @u)"),
    *("({} << @ % 32)", "({} >> @ % 7)", "uint(int({}) >> @ % 7)", "uint(int({}) / @)"),
    *("({} / (u % 4u * 16u + 16u))", "({} % (v % 4u * 8u + 8u))", "({} + 0x7FFFFFF0u)"),
    *("({} < @u ? {} : {})", "(int({}) >= @ ? {} : {})", "({} <= @u ? 1u : 0u)", "min({}, @u)"),
    *("({} * (u % 2u + 1u))", "({} % (v % 100u + 1u))", "retiled({}, u % 40u + @u, v % 2u)"),
    *("uint({} < {})", "uint(uint8_t({}))", "uint(int16_t({}))", "uint(uint8_t({}) + uint8_t(@))"),
    *("uint((uint64_t({}) + @ul) >> 3)", "uint((int64_t(int({})) * @l) >> 30)"),
]
SMALL = [1, 2, 3, 4, 5, 7, 8, 12, 15, 16, 24, 31, 32, 48, 64]
# Views of the inputs and of the scratch buffer: the element's type, and its size.
VIEWS = {"uint8_t": 1, "uint16_t": 2, "uint": 4, "uvec2": 8, "uvec3": 12, "u8vec4": 4, "uvec4": 16}
ONE_TO_ONE = [
    *("ID", "ID + 3u", "2u * ID + 1u", "COUNT - ID", "ID ^ 5u", "ID / 4u * 8u + ID % 4u"),
    *("retiled(ID, gl_NumWorkGroups.x * 10u, 1u)", "ID * gl_NumWorkGroups.y"),
]
# The start of the scratch buffer is for words; each store through a view has a region after it.
REGION_BYTES, REGIONS = 12_336, 16

VARYING = ("a", "b", "c", "d")
UNIFORM = ("u", "v")
PATTERNED = ("p", "q")


@dataclass(frozen=True)
class Place:
    """What a statement may do where it stands."""

    depth: int
    together: bool
    """Whether the whole workgroup is here, and so may meet at a barrier or assign to u and v."""
    subgroups: bool
    jumps: tuple[str, ...] = ()
    """The jumps that any invocation may take alone, since no barrier depends on them."""
    joint_jumps: tuple[str, ...] = ()
    """The jumps that the workgroup may take as one."""
    uniform: tuple[str, ...] = (*UNIFORM, "GROUP")
    varying: tuple[str, ...] = VARYING

    def inside(self, *, uniform):
        inner = replace(self, depth=self.depth - 1)
        return inner if uniform else replace(inner, together=False, joint_jumps=())


@dataclass(frozen=True)
class Callee:
    name: str
    together: bool


class Generator:
    def __init__(self, seed, subgroups):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.subgroups = subgroups
        self.callees = []
        self.counters = 0
        self.regions = 0

    def chance(self, probability):
        return self.random.random() < probability

    def filled(self, template, place, uniform, depth):
        count = template.count("{}")
        return template.format(*(self.value(place, uniform, depth) for _ in range(count)))

    def value(self, place, uniform=False, depth=2):
        if depth == 0 or self.chance(0.25):
            return self.leaf(place, uniform)
        if self.chance(0.1):
            choice = self.filled("{} : {}", place, uniform, depth - 1)
            return f"({self.condition(place, uniform, depth - 1)} ? {choice})"
        return self.filled(self.pick(OPERATIONS), place, uniform, depth - 1)

    def leaf(self, place, uniform):
        if uniform or self.chance(0.2):
            constant = self.pick([1, 2, 7, 255, 2**31, 2**32 - 1, self.random.getrandbits(32)])
            return self.pick([*place.uniform, f"{constant}u"])
        if self.chance(0.7):
            return self.pick(place.varying)
        name = self.pick(place.varying)
        return self.pick([self.pattern(place), f"own[{name} % 4u]", self.load(place)])

    def pattern(self, place, depth=2):
        if depth and self.chance(0.8):
            template = self.pick(PATTERNS).replace("@", str(self.pick(SMALL)))
            return template.format(
                *(self.pattern(place, depth - 1) for _ in range(template.count("{}")))
            )
        if self.chance(0.2):
            return f"({self.pick(place.uniform)} % 8u * {self.pick(SMALL)}u)"
        return self.pick([*IDS, *PATTERNED, *PATTERNED])

    def load(self, place):
        """The guard, unlike a remainder, keeps the index's pattern."""
        view, index = self.pick(list(VIEWS)), self.pattern(place)
        return f"({index} < 4096u ? folded(in_{view}[{index}]) : 9u)"

    def condition(self, place, uniform=False, depth=1):
        if depth and self.chance(0.2):
            sides = (self.condition(place, uniform, depth - 1) for _ in range(2))
            return "(" + self.pick([" && ", " || "]).join(sides) + ")"
        if not uniform and self.chance(0.3):
            bound = self.pick([f"{self.pick(SMALL)}u", f"({self.pick(place.uniform)} & 31u)"])
            return f"{self.pattern(place, 1)} {self.pick(['<', '>=', '!='])} {bound}"
        return self.filled(self.pick(COMPARISONS), place, uniform, depth)

    def block(self, place, length=None):
        kinds = {self.assignment: 4, self.indexing: 3, self.store: 1, self.store_through_view: 1}
        if place.depth > 0:
            kinds |= {self.selection: 3, self.loop: 3, self.strided_loop: 2, self.switch: 1}
        if place.jumps or place.joint_jumps:
            kinds[self.jump] = 2
        if place.together:
            kinds |= {self.exchange: 3, self.uniform_assignment: 1, self.solo: 1}
        if place.subgroups:
            kinds[self.subgroup_operation] = 3
        if self.callable_at(place):
            kinds[self.call] = 1
        count = length or self.random.randint(1, 3)
        chosen = self.random.choices(list(kinds), list(kinds.values()), k=count)
        return [f"    {line}" for kind in chosen for line in kind(place)]

    def assignment(self, place):
        if self.chance(0.15):
            # Only the path taken makes this value differ between invocations.
            return [f"{self.pick(VARYING)} = {self.value(place, uniform=True)};"]
        target = self.pick([*VARYING, f"own[{self.leaf(place, False)} % 4u]"])
        return [f"{target} {self.pick(['+=', '^=', '-='])} {self.value(place)};"]

    def uniform_assignment(self, place):
        return [f"{self.pick(UNIFORM)} += {self.value(place, uniform=True)};"]

    def store(self, place):
        value, slot = self.value(place), self.value(place, self.chance(0.5), depth=1)
        return self.pick(
            [
                [f"scratch[16u + {slot} % 4u * COUNT + ID] ^= {value};"],
                [f"{self.pick(VARYING)} += scratch[16u + {slot} % 4u * COUNT + ID];"],
                [f"atomicAdd(scratch[{slot} % 16u], {value});"],
                [f"trail = trail * 31u + {value};"],
            ]
        )

    def indexing(self, place):
        name, step = self.pick(PATTERNED), self.pick([f"{self.pick(SMALL)}u", "COUNT"])
        update = self.pick([f"{name} = {self.pattern(place)}", f"{name} += {step}"])
        return [f"{update}; trail = trail * 31u + {self.pattern(place, 3)} + {self.load(place)};"]

    def store_through_view(self, place):
        if self.regions == REGIONS:
            return self.store(place)
        self.regions += 1
        view, size = self.pick(list(VIEWS.items()))
        index = f"{self.regions * REGION_BYTES // size}u + ({self.pick(ONE_TO_ONE)})"
        return [f"out_{view}[{index}] += {view}({self.value(place)} + uvec4(1, 2, 3, 4));"]

    def solo(self, place):
        """One invocation works on a shared cell at a uniform address, and keeps what it saw."""
        cell = f"cells[{self.leaf(place, True)} % LOCAL_COUNT]"
        work = f"{cell} += {self.value(place, self.chance(0.5))}; {self.pick(VARYING)} = {cell};"
        return [f"if (LOCAL == {self.leaf(place, True)} % LOCAL_COUNT) {{ {work} }}", "barrier();"]

    def exchange(self, place):
        """Write shared memory, meet, read it, and meet again before anyone can write."""
        target, value = self.pick(VARYING), self.value(place)
        writes = [f"cells[LOCAL] = {value};"]
        if self.chance(0.3):
            cell = self.value(place, depth=1)
            writes += [
                "barrier();",
                f"atomicXor(cells[{cell} % LOCAL_COUNT], {self.value(place)});",
            ]
        uniform = self.chance(0.3)
        source = (
            self.value(place, uniform, 1) if uniform or self.chance(0.5) else self.pattern(place)
        )
        read = f"{self.pick(UNIFORM) if uniform else target} ^= cells[{source} % LOCAL_COUNT];"
        return [*writes, "barrier();", read, "barrier();"]

    def subgroup_operation(self, place):
        operation = self.filled(self.pick(SUBGROUP_OPERATIONS), place, self.chance(0.15), 1)
        return [f"{self.pick(VARYING)} += {operation};"]

    def selection(self, place):
        uniform = self.chance(0.4)
        inner = place.inside(uniform=uniform)
        lines = [f"if ({self.condition(place, uniform)}) {{", *self.block(inner)]
        if self.chance(0.5):
            lines += ["} else {", *self.block(inner)]
        return [*lines, "}"]

    def jump(self, place):
        jump = self.pick([*place.jumps, *place.joint_jumps])
        uniform = jump not in place.jumps or self.chance(0.2)
        # Returns are rare, so that the rest of the program runs too.
        rare = f" && {self.leaf(place, uniform)} % 3u == 1u" if "return" in jump else ""
        last_words = self.assignment(place)[0] + " " if self.chance(0.5) else ""
        return [f"if ({self.condition(place, uniform)}{rare}) {{ {last_words}{jump}; }}"]

    def loop(self, place):
        self.counters += 1
        i, n = f"i{self.counters}", f"n{self.counters}"
        uniform = self.chance(0.6)
        together = place.together and uniform and self.chance(0.7)
        inner = place.inside(uniform=together)
        own_jumps = ("break", "continue")
        inner = replace(
            inner,
            jumps=() if together else (*own_jumps, *_returns(inner.jumps)),
            joint_jumps=(*own_jumps, *_returns(inner.joint_jumps)) if together else (),
            uniform=(*place.uniform, i) if together else place.uniform,
            varying=(*place.varying, i),
        )
        body = self.block(inner)
        shapes = [
            [f"for (; {i} < {n}; {i}++) {{", *body, "}"],
            [f"while ({i}++ < {n}) {{", *body, "}"],
            ["do {", *body, f"}} while (++{i} < {n});"],
        ]
        count = "3u" if uniform and self.chance(0.3) else f"{self.value(place, uniform, 1)} % 5u"
        return [
            f"uint {i} = 0u, {n} = {count};",
            *self.pick(shapes),
            f"{self.pick(VARYING)} += {i};",
        ]

    def strided_loop(self, place):
        """A pass over a buffer, which a CPU may reorder between the invocations."""
        self.counters += 1
        i, (start, step) = (
            f"i{self.counters}",
            self.pick([("ID", "COUNT"), ("LOCAL", "LOCAL_COUNT")]),
        )
        inner = place.inside(uniform=False)
        jumps = ("break", "continue", *_returns(inner.jumps))
        inner = replace(inner, depth=0, jumps=jumps, varying=(*place.varying, i))
        end = f"{self.leaf(place, self.chance(0.8))} % (4u * {step})"
        return [
            f"for (uint {i} = {start}; {i} < {end}; {i} += {step}) {{",
            f"    {self.pick(VARYING)} += folded(in_{self.pick(list(VIEWS))}[{i}]);",
            *self.block(inner, length=self.random.randint(1, 2)),
            "}",
        ]

    def switch(self, place):
        uniform = self.chance(0.3)
        inner = place.inside(uniform=uniform)
        # Vulkan does not say which invocations are together after a fall-through.
        inner = replace(inner, subgroups=False, joint_jumps=())
        labels = self.random.sample(["case 0u", "case 1u", "case 2u", "case 4u", "default"], 3)
        lines = [f"switch ({self.value(place, uniform, 1)} % 5u) {{"]
        for label in labels:
            lines += [f"{label}:", *self.block(inner), *["    break;"] * self.chance(0.6)]
        return [*lines, "}"]

    def callable_at(self, place):
        if self.subgroups and not place.subgroups:
            return []
        return [callee for callee in self.callees if place.together or not callee.together]

    def call(self, place):
        callee = self.pick(self.callable_at(place))
        result, changed = self.random.sample(VARYING, 2)
        arguments = f"{changed}, {self.value(place)}, {self.value(place, callee.together)}"
        return [f"{result} ^= {callee.name}({arguments});"]

    def function(self, name):
        together = self.chance(0.5)
        leave = (f"return {self.pick(VARYING)}",)
        jumps = {"joint_jumps" if together else "jumps": leave}
        body = self.block(Place(2, together, self.subgroups, **jumps), length=3)
        self.callees.append(Callee(name, together))
        return [
            f"uint {name}(inout uint a, uint b, uint u) {{",
            "    uint c = word(4), d = a + b, v = group_word(2), p = ID, q = 2u * LOCAL;",
            *body,
            "    return b ^ c + d + p;",
            "}",
        ]

    def program(self):
        x, y, z = self.pick(SIZES)
        functions = [line for name in ("f", "g") for line in self.function(name)]
        together = Place(3, True, self.subgroups)
        apart = Place(2, False, self.subgroups, jumps=("return",))
        show = "    same(uvec4(a, b, c, d)); same(uvec4(u ^ v, p ^ q, trail, own[a % 4u]));"
        lines = [
            "#version 460",
            "#extension GL_GOOGLE_include_directive : require",
            *(
                f"#extension GL_KHR_shader_subgroup_{family} : require"
                for family in ("vote", "ballot", "arithmetic", "clustered")
                if self.subgroups
            ),
            f"layout(local_size_x = {x}, local_size_y = {y}, local_size_z = {z}) in;",
            '#include "harness.glsl"',
            "layout(binding = SCRATCH) buffer Scratch { uint scratch[]; };",
            *(line for view in VIEWS for line in _view(view)),
            f"shared uint cells[{x * y * z}];",
            "uint own[4] = uint[](1u, 2u, 3u, 4u), trail = 0u;",
            "uint retiled(uint i, uint row, uint pad) { return i / row * (row + pad) + i % row; }",
            *functions,
            "void main() {",
            "    uint a = word(0), b = word(1), c = word(2), d = word(3);",
            "    uint u = group_word(0), v = group_word(1), p = LOCAL, q = ID;",
            "    cells[LOCAL] = a;",
            "    barrier();",
            *self.block(together, length=6),
            show,
            *self.block(apart, length=2),
            "    scratch[16u + ID] += a ^ b + c ^ d + trail;",
            "}",
        ]
        return "\n".join(lines) + "\n"


def _view(element):
    total = "uvec4 v = " + {"uvec2": "x.xyxy", "uvec3": "x.xyzz"}.get(element, "uvec4(x)")
    return [
        f"layout(binding = WORDS, scalar) readonly buffer I{element}",
        f"    {{ {element} in_{element}[]; }};",
        f"layout(binding = SCRATCH, scalar) buffer O{element} {{ {element} out_{element}[]; }};",
        f"uint folded({element} x) {{ {total}; return v.x + 2u * v.y + 3u * v.z + 5u * v.w; }}",
    ]


def _returns(jumps):
    return tuple(jump for jump in jumps if jump.startswith("return"))


def random_kernel(seed):
    """Every third has subgroup operations, and every fifth is built without optimisation."""
    text = Generator(seed, subgroups=seed % 3 == 0).program()
    optimize = "none" if seed % 5 == 4 else "performance"
    return Kernel(
        f"seed_{seed}", f"seed_{seed}.comp", text, workgroups=(2, 2, 1), optimize=optimize
    )
