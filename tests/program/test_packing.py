"""Barriers and the arena, on random functions."""

import itertools
import random

import pytest

from halbuild.model.program import (
    ALIGNMENT,
    Dispatch,
    FunctionSpec,
    Signature,
    Tensor,
    aligned,
    byte_sizes,
)
from halbuild.package import manifest
from halbuild.program.check import Checked
from halbuild.program.first_fit import first_fit
from halbuild.program.schedule import lifetimes, pack, schedule

SHAPES = [("1",), ("1000",), ("n",), ("n", "m"), ("m", "3"), ("n / 2 + 1", "64"), ("m % n",)]


def checked(transients, steps):
    """Each step is what it reads and what it writes. Its export is named after its index."""
    dispatches = (Dispatch(str(i), (*r, *w), {}, ("1",)) for i, (r, w) in enumerate(steps))
    writes = tuple((False,) * len(r) + (True,) * len(w) for r, w in steps)
    return Checked(FunctionSpec("f", Signature(), tuple(transients), tuple(dispatches)), writes)


def packed(function):
    waves = schedule(function)
    return waves, pack(function.function.transients, lifetimes(waves))


def place(arena, numbers):
    return manifest.place(arena, byte_sizes((each.tensor for each in arena), numbers))


def random_function(generator):
    transients = [
        Tensor(f"t{i}", "f32", generator.choice(SHAPES), zeroed=generator.random() < 0.2)
        for i in range(generator.randint(1, 14))
    ]
    steps, readable = [], ["input", *(t.name for t in transients if t.zeroed)]
    for _ in range(generator.randint(1, 20)):
        written = [t.name for t in generator.choices(transients, k=generator.randint(1, 2))]
        steps.append((generator.choices(readable[-4:], k=generator.randint(0, 2)), written))
        readable += written
    return transients, steps


def depends(first, second):
    return bool({*first[1]} & {*second[0], *second[1]} or {*first[0]} & {*second[1]})


@pytest.mark.parametrize("seed", range(4))
def test_live_transients_never_overlap(seed):
    generator, shared = random.Random(seed), 0
    for _ in range(100):
        transients, steps = random_function(generator)
        waves, arena = packed(checked(transients, steps))
        uses = [{*w.zero, *(name for d in w.dispatches for name in d.bindings)} for w in waves]
        for _ in range(5):
            numbers = {"n": generator.randint(1, 3000), "m": generator.choice([0, 1, 77, 5000])}
            offsets, total = place(arena, numbers)
            spans = {
                t.name: (offsets[t.name], offsets[t.name] + t.nbytes(numbers))
                for t in transients
                if t.name in offsets
            }
            assert offsets.keys() == set().union(*uses) - {"input"}
            assert all(start % ALIGNMENT == 0 and end <= total for start, end in spans.values())
            assert all(each.offset in (None, offsets[each.tensor.name]) for each in arena)
            for now in range(len(waves)):
                live = set().union(*uses[: now + 1]) & set().union(*uses[now:]) - {"input"}
                for a, b in itertools.combinations(live, 2):
                    assert min(spans[a][1], spans[b][1]) <= max(spans[a][0], spans[b][0])
            shared += total < sum(aligned(end - start) for start, end in spans.values())
    assert shared > 100  # or giving each its own place would pass


@pytest.mark.parametrize("seed", range(4))
def test_a_barrier_stands_between_all_dependent_dispatches_and_nowhere_else(seed):
    generator = random.Random(seed)
    for _ in range(100):
        transients, steps = random_function(generator)
        waves = schedule(checked(transients, steps))
        groups = [[steps[int(d.export)] for d in wave.dispatches] for wave in waves]
        assert [step for group in groups for step in group] == steps
        for group in groups:
            assert not any(depends(a, b) for a, b in itertools.combinations(group, 2))
        for before, after in itertools.pairwise(filter(None, groups)):
            assert any(depends(step, after[0]) for step in before)
        for tensor in transients:
            zeroed = [i for i, wave in enumerate(waves) if tensor.name in wave.zero]
            used = [
                i
                for i, group in enumerate(groups)
                if any(tensor.name in [*r, *w] for r, w in group)
            ]
            assert zeroed == [first - 1 for first in used[:1] if tensor.zeroed]


def chain(shapes):
    transients = [Tensor(f"t{i}", "f32", shape) for i, shape in enumerate(shapes)]
    names = ["input", *(t.name for t in transients), "output"]
    return packed(checked(transients, [([a], [b]) for a, b in itertools.pairwise(names)]))[1]


@pytest.mark.parametrize("shape", [("4096",), ("n",), ("64", "n / 64")])
def test_a_chain_of_equal_steps_uses_two_slots(shape):
    offsets, total = place(chain([shape] * 50), {"n": 4096})
    assert (set(offsets.values()), total) == ({0, 16384}, 2 * 16384)


def test_small_transients_reuse_the_memory_of_a_large_one():
    transients = [
        Tensor(name, "u8", (size,))
        for name, size in [("large", "4 * n"), ("hinge", "n"), ("a", "2 * n"), ("b", "2 * n")]
    ]
    steps = [
        ([], ["large"]),
        (["large"], ["hinge"]),
        (["hinge"], ["a", "b"]),
        (["a", "b"], ["out"]),
    ]
    assert place(packed(checked(transients, steps))[1], {"n": 512})[1] == 5 * 512


@pytest.mark.parametrize("order", [list, reversed])
def test_the_plan_is_linear_in_the_transients_that_live_at_once(order):
    generator = random.Random(0)
    transients = [Tensor(f"t{i}", "f32", generator.choice(SHAPES)) for i in range(400)]
    names = [tensor.name for tensor in transients]
    steps = [([a], [b]) for a, b in itertools.pairwise(["input", *names])]
    steps += [([name], ["output"]) for name in order(names)]
    arena, numbers = packed(checked(transients, steps))[1], {"n": 100, "m": 7}
    assert sum(len(each.above) for each in arena) < 3 * len(transients)
    assert place(arena, numbers)[1] == sum(aligned(each.nbytes(numbers)) for each in transients)


def test_a_size_that_has_no_typical_value_is_still_packed():
    assert place(chain([("64 / (n - m)",)] * 3), {"n": 2, "m": 1})[1] == 2 * 256


def test_first_fit_takes_the_lowest_free_offset():
    generator = random.Random(0)
    for _ in range(100):
        sizes = {f"t{i}": generator.randint(1, 9) for i in range(25)}
        lives = {name: tuple(sorted(generator.choices(range(20), k=2))) for name in sizes}
        offsets, placed = first_fit(sizes, lives), []
        for name in sorted(sizes, key=lambda name: (-sizes[name], lives[name])):
            first, last = lives[name]
            beside = [n for n in placed if lives[n][0] <= last and first <= lives[n][1]]
            taken = {byte for n in beside for byte in range(offsets[n], offsets[n] + sizes[n])}
            free = (at for at in itertools.count() if taken.isdisjoint(range(at, at + sizes[name])))
            assert offsets[name] == next(free)
            placed.append(name)
