"""Seeded GLSL programs on cooperative matrices, each with its results by NumPy.

A program does a few tasks, each in one subgroup, whatever the subgroups' size. All its numbers are
small and whole, so every device must give exactly the same results.
"""

import random
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

TASKS, SUMS, INPUTS = 3, 5, 8192
# GLSL's name -> the bytes, and the largest number that the programs let it hold.
TYPES = {
    "float16_t": (2, 2048),
    "bfloat16_t": (2, 256),
    "floate4m3_t": (1, 16),
    "float": (4, 1 << 20),
    "int8_t": (1, 127),
    "uint8_t": (1, 255),
    "int16_t": (2, 32767),
    "int": (4, 1 << 20),
    "uint": (4, 1 << 20),
}
_DTYPES = {"float16_t": "f2", "float": "f4", "int8_t": "i1", "uint8_t": "u1"}
_DTYPES |= {"int16_t": "i2", "int": "i4", "uint": "u4"}
_E4M3 = np.array([0xC4, 0xC0, 0xB8, 0, 0x38, 0x40, 0x44], "u1")
"""The whole numbers from -3 to 3."""
_VIEWS = {"uint": 4, "uvec2": 8, "uvec4": 16}


@dataclass(frozen=True)
class Shape:
    m: int
    n: int
    k: int
    factor: str
    accumulator: str
    others: tuple[str, ...] = ()
    """Further types through which a matrix may be converted."""

    def __str__(self):
        return f"{self.m}x{self.n}x{self.k}_{self.factor}_{self.accumulator}".replace("_t", "")

    def extents(self, use):
        return {"A": (self.m, self.k), "B": (self.k, self.n), "C": (self.m, self.n)}[use]

    def type(self, use):
        return self.accumulator if use == "C" else self.factor

    def spelt(self, use, type=None):
        rows, columns = self.extents(use)
        name = "Accumulator" if use == "C" else use
        return (
            f"coopmat<{type or self.type(use)}, gl_ScopeSubgroup, {rows}, {columns}, "
            f"gl_MatrixUse{name}>"
        )


def numbers(type):
    """The inputs of a type, as NumPy's integers."""
    return np.random.default_rng(1).integers(0 if type[0] == "u" else -3, 4, INPUTS)


def encoded(values, type):
    if type == "bfloat16_t":
        return (values.astype("f4").view("u4") >> 16).astype("u2")
    return _E4M3[values + 3] if type == "floate4m3_t" else values.astype(_DTYPES[type])


@dataclass(frozen=True)
class Program:
    name: str
    shape: Shape
    text: str = field(repr=False)
    expected: np.ndarray = field(repr=False, compare=False)
    """By task, accumulator, row and column."""

    def __str__(self):
        return self.name

    def bindings(self):
        types = self.shape.factor, self.shape.accumulator
        results = encoded(np.full(self.expected.shape, 99), self.shape.accumulator)
        return [*(encoded(numbers(type), type) for type in types), results]


class _OutOfRange(Exception):
    """A statement would make a number that its type does not hold exactly."""


class _Generator:
    def __init__(self, shape, seed):
        self.shape, self.random = shape, random.Random(f"{shape} {seed}")
        self.pick = self.random.choice
        self.names = {
            "A": ["a", "a2"],
            "B": ["b"],
            "C": ["c", *(f"sums[{n}]" for n in range(SUMS))],
        }
        self.values = {
            name: np.ones((TASKS, *shape.extents(use)), int)
            for use, names in self.names.items()
            for name in names
        }
        self.active = np.ones(TASKS, bool)

    def variable(self, use):
        """Its text, and for each task the variable that it means."""
        if use == "C" and self.random.random() < 0.4:
            step = self.random.randrange(SUMS)
            names = [f"sums[{(task + step) % SUMS}]" for task in range(TASKS)]
            return f"sums[(task + {step}) % {SUMS}]", names
        name = self.pick(self.names[use])
        return name, [name] * TASKS

    def read(self, use):
        text, names = self.variable(use)
        return text, np.stack([self.values[name][task] for task, name in enumerate(names)])

    def assign(self, use, value):
        self.check(value, self.shape.type(use))
        text, names = self.variable(use)
        for task in np.flatnonzero(self.active):
            self.values[names[task]][task] = value[task]
        return text

    def check(self, value, type):
        if abs(value).max() > TYPES[type][1] or (type[0] == "u" and value.min() < 0):
            raise _OutOfRange

    def order(self, use):
        """Its text, whether it is by columns, and the count and the bytes of the lines."""
        by_columns = self.random.random() < 0.5
        lines, along = self.shape.extents(use)[:: -1 if by_columns else 1]
        name = f"gl_CooperativeMatrixLayout{'Column' if by_columns else 'Row'}Major"
        return name, by_columns, lines, along * TYPES[self.shape.type(use)][0]

    def load(self, use=None):
        use = use or self.pick("ABC")
        type = self.shape.type(use)
        size, (order, by_columns, lines, line_bytes) = TYPES[type][0], self.order(use)
        view, unit = self.pick([("own", size), ("own", size), *_VIEWS.items()])
        start = 16 * self.random.randrange(8)
        stride = 16 * (-(-line_bytes // 16) + self.pick([0, 0, 1, 3]))
        stride *= self.random.random() < 0.9
        firsts = start + 48 * np.arange(TASKS)[:, None, None] + stride * np.arange(lines)[:, None]
        value = numbers(type)[firsts // size + np.arange(line_bytes // size)]
        target = self.assign(use, value.swapaxes(1, 2) if by_columns else value)
        array = f"{'addends' if use == 'C' else 'factors'}_{view}"
        place = (
            f"{start // unit} + {48 // unit} * task, {stride // unit}{self.pick(['', ' * one'])}"
        )
        return [f"coopMatLoad({target}, {array}, {place}, {order});"]

    def through_shared_memory(self):
        use = self.pick("ABC")
        (source, value), (rows, columns) = self.read(use), self.shape.extents(use)
        first = self.order(use)
        second = self.order(use) if rows == columns else first
        target = self.assign(use, value if first == second else value.swapaxes(1, 2))
        stride = -(-first[3] // 16) + self.pick([0, 1])
        place = f"stage, task * SLOT, {stride}{self.pick(['', '', ' * one'])}"
        return [
            f"coopMatStore({source}, {place}, {first[0]}); MEET();",
            f"coopMatLoad({target}, {place}, {second[0]}); MEET();",
        ]

    def product(self):
        (a, x), (b, y), (c, z) = map(self.read, "ABC")
        self.check(abs(x) @ abs(y) + abs(z), self.shape.accumulator)
        call = self.pick(["coopMatMulAdd", "product"])
        return [f"{self.assign('C', x @ y + z)} = {call}({a}, {b}, {c});"]

    def use_with_arithmetic(self):
        return "C" if self.shape.factor not in _DTYPES else self.pick("ABCC")

    def arithmetic(self):
        use = self.use_with_arithmetic()
        (p, x), (q, y), type = self.read(use), self.read(use), self.shape.type(use)
        three = f"{self.shape.spelt(use)}({type}(3))"
        self.check(x * 3, type)
        text, value = self.pick(
            [
                *((f"{p} + {q}", x + y), (f"{p} - {q}", x - y), (f"{p} * {q}", x * y)),
                *((f"-{p}", -x), (f"{p} * {type}(2)", x * 2), (f"{p} + {three}", x + 3)),
                (f"{self.shape.spelt(use)}({type}(task))", 0 * x + np.arange(TASKS)[:, None, None]),
                (f"({p} + {p}) / {self.shape.spelt(use)}({type}(2))", x),
            ]
        )
        return [f"{self.assign(use, value)} = {text};"]

    def each_element(self):
        use = self.use_with_arithmetic()
        (source, value), type = self.read(use), self.shape.type(use)
        target = self.assign(use, np.minimum(value, 2))
        if use == "C" and self.random.random() < 0.5:
            return [f"{target} = {source}; limit({target});"]
        loop = f"for (int i = 0; i < {source}.length(); i++)"
        return [f"{loop} {target}[i] = min({source}[i], {type}(2));"]

    def conversion(self):
        use = self.pick("ABC") if len(self.shape.others) > 1 else "C"
        (source, value), other = self.read(use), self.pick(self.shape.others)
        self.check(value, other)
        spelt = self.shape.spelt
        return [f"{self.assign(use, value)} = {spelt(use)}({spelt(use, other)}({source}));"]

    def branch(self):
        left_out, outer = self.random.randrange(TASKS), self.active
        self.active = outer & (np.arange(TASKS) != left_out)
        lines = [f"if (task != {left_out}) {{", *self.statements(2, nested=True)]
        self.active = outer & (np.arange(TASKS) == left_out)
        lines += ["} else {", *self.statements(1, nested=True), "}"]
        self.active = outer
        return lines

    def loop(self):
        (a, x), (b, y), z = self.read("A"), self.read("B"), self.values["c"]
        trips = (np.arange(TASKS) * self.active)[:, None, None]
        self.check(trips * (abs(x) @ abs(y)) + abs(z), self.shape.accumulator)
        self.values["c"] = trips * (x @ y) + z
        return [f"for (uint i = 0; i < task; i++) c = coopMatMulAdd({a}, {b}, c);"]

    def statements(self, count, nested=False):
        kinds = {self.load: 2, self.through_shared_memory: 3, self.product: 4, self.arithmetic: 3}
        kinds |= {self.each_element: 1, self.loop: 1, self.branch: 0 if nested else 1}
        kinds[self.conversion] = len(self.shape.others)
        made = []
        while len(made) < count:
            with suppress(_OutOfRange):
                made.append(self.random.choices(list(kinds), list(kinds.values()))[0]())
        return [f"    {line}" for lines in made for line in lines]

    def text(self):
        shape, (m, n) = self.shape, self.shape.extents("C")
        a, b, c = map(shape.spelt, "ABC")
        body = [line for use in "AABCC" for line in self.load(use)] + self.statements(10)
        # Whatever the factors have become shows in the results.
        (x, y), name = (self.values[name] for name in ("a", "b")), "sums[0]"
        with suppress(_OutOfRange):
            self.check(abs(x) @ abs(y), shape.accumulator)
            self.values[name] = x @ y
            body.append(f"{name} = coopMatMulAdd(a, b, {c}(0));")
        longest = max(m, n, shape.k)
        small = {"bfloat16_t": "bfloat16", "floate4m3_t": "float_e4m3"}
        extensions = [
            *("KHR_cooperative_matrix", "KHR_memory_scope_semantics", "KHR_shader_subgroup_basic"),
            "EXT_shader_explicit_arithmetic_types",
            *(f"EXT_{small[type]}" for type in (shape.factor, *shape.others) if type in small),
        ]
        store = f"{m * n}, {n}, gl_CooperativeMatrixLayoutRowMajor"
        lines = [
            "#version 460",
            *(f"#extension GL_{name} : require" for name in extensions),
            "#ifndef MEET\n#define MEET subgroupBarrier\n#endif",
            "layout(local_size_x = 64) in;",
            "layout(push_constant) uniform Push { uint one; };",
            *(
                f"layout(binding = {binding}) readonly buffer {name.title()}_{view} "
                f"{{ {shape.type(use) if view == 'own' else view} {name}_{view}[]; }};"
                for binding, (name, use) in enumerate([("factors", "A"), ("addends", "C")])
                for view in ("own", *_VIEWS)
            ),
            f"layout(binding = 2) buffer Results {{ {shape.accumulator} results[]; }};",
            f"const uint SLOT = {longest * (longest * TYPES[shape.accumulator][0] // 16 + 2)};",
            f"shared uvec4 stage[{TASKS} * SLOT];",
            f"{c} product({a} a, {b} b, {c} c) {{ return coopMatMulAdd(a, b, c); }}",
            f"void limit(inout {c} c) {{",
            f"    for (int i = 0; i < c.length(); i++) c[i] = min(c[i], {shape.accumulator}(2));",
            "}",
            "void main() {",
            f"for (uint task = gl_SubgroupID; task < {TASKS}; task += gl_NumSubgroups) {{",
            f"{a} a = {a}(1), a2 = a; {b} b = {b}(1); {c} c = {c}(1), sums[{SUMS}];",
            f"for (uint i = 0; i < {SUMS}; i++) sums[i] = c;",
            *body,
            f"coopMatStore(c, results, task * {SUMS + 1} * {store});",
            f"for (uint i = 0; i < {SUMS}; i++)",
            f"    coopMatStore(sums[i], results, (task * {SUMS + 1} + 1 + i) * {store});",
            "}",
            "}",
        ]
        return "\n".join(lines) + "\n"


def random_program(shape, seed):
    generator = _Generator(shape, seed)
    text = generator.text()
    expected = np.stack([generator.values[name] for name in generator.names["C"]], axis=1)
    return Program(f"matrices_{shape}_{seed}", shape, text, expected)
