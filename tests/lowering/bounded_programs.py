"""Seeded programs that are small enough for the CPU's rewrites for full workgroups.

They are made of bounds checks, strided loops and trees around barriers. Their bounds cut through
the grid, so that some workgroups pass the guard and others fail it, and some indices wrap.
"""

import random

from lowering.differential import Kernel

SIZES = [(64, 1), (128, 1), (256, 1), (40, 1), (16, 4), (8, 8), (100, 1)]
IDS = ["ID", "LOCAL", "gl_GlobalInvocationID.x", "gl_GlobalInvocationID.y"]
INDICES = ["{}", "{}", "{} + 3u", "2u * {}", "{} - 70u", "300u - {}", "{} + 0x7FFFFF80u"]
BOUNDS = ["COUNT", "COUNT - 5u", "n % COUNT", "n % 64u * 64u", "n", "0u", "37u", "LOCAL_COUNT"]


class BoundedGenerator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.size = self.pick(SIZES)

    def bounds_check(self):
        sides = [self.pick(INDICES).format(self.pick(IDS)), self.pick(BOUNDS)]
        self.random.shuffle(sides)
        left, right = (f"int({side})" for side in sides) if self.pick([0, 0, 1]) else sides
        action = self.pick(["a += word(1);", "a ^= 5u; else a *= 3u;", "a = words[ID + 7u];"])
        return f"if ({left} {self.pick(['<', '<=', '>', '>='])} {right}) {action}"

    def strided_loop(self):
        start, step = self.pick([("ID", "COUNT"), ("LOCAL", "LOCAL_COUNT"), ("LOCAL", "33u")])
        end = self.pick([f"3u * {step}", f"n % (5u * {step})", f"{step} * GROUP + GROUP / 2u"])
        test = self.pick(["i < {}", "i <= {}", "{} > i + 2u", "int(i) < int({}) - 50"]).format(end)
        body = self.pick(
            ["a = 3u * a + words[i];", "{ if (words[i] % 3u == 0u) continue; a += i; }"]
        )
        loop = f"{{ uint i = {start}; for (; {test}; i += {step}) {body} a ^= i; }}"
        return self.pick(["", "", "if (a % 4u != 0u) "]) + loop

    def tree(self):
        steps = self.pick(["s = 16u; s > 0u; s >>= 1", "s = 1u; s < 20u; s *= 3u"])
        read = self.pick(["LOCAL < s ? cells[LOCAL + s]", "LOCAL >= s ? cells[LOCAL - s]"])
        step = f"uint x = {read} : 0u; barrier(); cells[LOCAL] += x; barrier();"
        if self.pick([0, 1]):
            step = "if (LOCAL < s) cells[LOCAL] += cells[LOCAL + s]; barrier();"
        return f"cells[LOCAL] = a; barrier(); for (uint {steps}) {{ {step} }} a += cells[LOCAL];"

    def few(self):
        """Only some gangs have a lane here."""
        test = self.pick(["LOCAL == 0u", "LOCAL / 8u == 4u", "LOCAL > 30u && LOCAL < 34u"])
        return f"barrier(); if ({test}) scratch[4096u + ID] += a;"

    def count(self):
        """The index may be overwritten in memory before it is used."""
        key = f"uint key = scratch[ID]; {self.pick(['', 'scratch[ID] = a;'])}"
        add = f"{{ {key} atomicAdd(cells[key % 32u], a); }}"
        return f"cells[LOCAL] = 0u; barrier(); {add} barrier(); a += cells[LOCAL];"

    def program(self):
        kinds = [self.bounds_check, self.strided_loop, self.tree, self.few, self.count]
        lines = [
            "#version 460",
            "#extension GL_GOOGLE_include_directive : require",
            "layout(local_size_x = {}, local_size_y = {}) in;".format(*self.size),
            '#include "harness.glsl"',
            "layout(binding = SCRATCH) buffer Scratch { uint scratch[]; };",
            "layout(push_constant) uniform Push { uint n; };",
            "shared uint cells[LOCAL_COUNT];",
            "void main() {",
            "    uint a = word(0);",
            f"    {self.bounds_check()}",
            *(f"    {kind()}" for kind in self.random.choices(kinds, [1, 4, 2, 1, 2], k=2)),
            "    scratch[ID] = a;",
            "}",
        ]
        return "\n".join(lines) + "\n"


def bounded_kernel(seed):
    name = f"bounded_seed_{seed}"
    return Kernel(name, f"{name}.comp", BoundedGenerator(seed).program(), workgroups=(5, 2, 1))
