"""Seeded functions that call one another on overlapping slices, held against NumPy.

Every function uses the same few names, each with another meaning, so inlining must keep them apart.
"""

import json
import random
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

from halbuild import runtime
from halbuild.runtime.bindings import overlap
from halbuild.runtime.commands import Zero, resolve

ROW = 64
COUNT, LEVELS = 12, 3
KERNELS = {"set": "=", "add": "+="}


def tensor(*shape, **keys):
    return {"dtype": "f32", "shape": list(shape), **keys}


def random_function(rng, callees):
    """It takes a scalar from 0 to 3, and an input, an inout and an output of four rows or more."""
    source, state, result, scratch = rng.sample("abcd", 4)
    k, rows, width, turn = rng.sample("ijkl", 4)

    def row(name):
        return f"{name}[{rng.choice(['0', '1', '3', k, f'3 - {k}', f'{rows} - 1'])}]"

    def some_rows(name):
        return name + rng.choice(["", "[:4]", f"[{rows} - 4:]"])

    def step():
        written = rng.sample([state, result, scratch], 3)
        read = rng.choice([source, written[2]])
        if callees and rng.random() < 0.5:
            scalar = rng.choice([k, f"3 - {k}", f"{rows} % 4", "2"])
            form = some_rows("{}").format
            arguments = [form(read), scalar, form(written[0]), form(written[1])]
            return {"call": rng.choice(callees), "arguments": arguments}
        bindings = [rng.choice([row, some_rows])(name) for name in (read, written[0])]
        push = {"a": rng.choice(["1", "-1", f"{k} - 1", f"{rows} - 5"])}
        export = rng.choice([*KERNELS])
        return {"export": export, "bindings": bindings, "push": push, "workload": [f"6 * {width}"]}

    last = {"export": "add", "bindings": [f"{scratch}[{turn}]", f"{result}[3 - {turn}]"]}
    last |= {"push": {"a": turn}, "workload": [width]}
    return {
        "inputs": {source: tensor(rows, width), k: "u32"},
        "inouts": {state: tensor(rows, width)},
        "outputs": {result: tensor(rows, width)},
        "transients": {scratch: tensor(rows, width, zeroed=True)},
        "dispatches": [*(step() for _ in range(4)), {"for": {turn: "1..2"}, "dispatches": [last]}],
    }


def random_functions():
    rng, functions = random.Random(0), {}
    for n in range(COUNT):
        level = n * LEVELS // COUNT
        functions[f"f{n}"] = random_function(rng, [*functions][: level * COUNT // LEVELS])
    return functions


FUNCTIONS = random_functions()


def interpret(name, source, k, state, result):
    """Slices and expressions are Python's too, so `eval` gives their meaning."""
    keys = FUNCTIONS[name]
    tensors = [*keys["inputs"], *keys["inouts"], *keys["outputs"], *keys["transients"]]
    names = dict(zip(tensors, (source, k, state, result, np.zeros_like(source)), strict=True))
    names.update(zip(keys["inputs"][tensors[0]]["shape"], source.shape, strict=True))
    result[...] = 0

    def run(step):
        if "for" in step:
            for value in (1, 2):
                names.update(dict.fromkeys(step["for"], value))
                run(*step["dispatches"])
        elif "call" in step:
            interpret(step["call"], *(eval(text, {}, names) for text in step["arguments"]))
        else:
            x, y = (eval(text, {}, names).reshape(-1) for text in step["bindings"])
            n = min(x.size, y.size)
            y[:n] = y[:n] * (step["export"] == "add") + eval(step["push"]["a"], {}, names) * x[:n]

    for step in keys["dispatches"]:
        run(step)


@pytest.fixture(scope="module")
def package(build_package):
    executables = {
        name: {"source": "map.comp", "defines": {"IN": "float", "OP": operator}}
        for name, operator in KERNELS.items()
    }
    targets = ["cuda", "vulkan-spirv", "llvm-cpu"]
    spec = json.dumps({"targets": targets, "executables": executables, "functions": FUNCTIONS})
    return build_package({"calls.yaml": spec, "map.comp": Path(__file__).with_name("map.comp")})


def cases():
    rng = np.random.default_rng(0)
    for name in FUNCTIONS:
        for rows, k in ((4, 3), (6, 0), (6, 2)):
            source, state = rng.integers(-3, 4, (2, rows, ROW)).astype("f4")
            yield name, source, k, state


def test_inlined_calls_give_numpys_results(package, device):
    with runtime.load(package, device) as module:
        for name, source, k, state in cases():
            after, expected = state.copy(), np.empty_like(state)
            interpret(name, source, k, after, expected)
            result = module.functions[name](source, k, state)
            np.testing.assert_array_equal([state, result], [after, expected], name)


def test_nothing_that_a_wave_writes_is_used_by_another_of_its_commands(package, local):
    """A missing barrier need not change a result here, so this compares the bound bytes."""
    module, pairs = runtime.load(package, local), 0
    for name, source, k, state in cases():
        function = module.functions[name]
        call = function.abi.call(local.upload(source), k, local.upload(state))
        plan = function.plan(call, function.arguments(call))
        arguments = plan.slices.after(call.arguments, call.numbers)
        for wave in plan.waves:
            # Each command writes the last of its places.
            places = [[c.binding] if isinstance(c, Zero) else c.bindings for c in wave]
            regions = [[resolve(place, arguments) for place in each] for each in places]
            for a, b in combinations(regions, 2):
                assert not any(overlap(a[-1], r) for r in b), name
                assert not any(overlap(b[-1], r) for r in a), name
                pairs += 1
    assert pairs > 300
