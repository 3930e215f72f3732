"""What the build makes of loops, calls, sizes and slices, and what it refuses."""

import random
import re
from pathlib import Path

import numpy as np
import pytest

import halbuild
from halbuild.errors import SpecError, UsageError
from halbuild.model.algebra import is_at_most, simplified
from halbuild.model.expression import parse
from halbuild.spec.library import read_library

HERE = Path(__file__).parent
SPEC = """\
executables: {set: {source: map.comp, defines: {IN: float, OP: "="}}}
options: {depth: 2}
constants: {table: table.npy}
sizes: {layers: "{depth}", width: "table.shape[1]"}
parameters:
  w.{i}: {dtype: f32, shape: [width], key: "h.{i}.w"}
functions:
  step:
    inputs: {x: {dtype: f32, shape: [width]}, pos: u32}
    inouts: {cache: {dtype: f32, shape: [layers, length, width]}}
    sizes: {half: width / 2}
    require: [pos < length]
    dispatches:
      - for: {layer: 0..layers - 1}
        dispatches:
          - {call: copy, arguments: [x, layer, "cache[layer, pos]"]}
      - {export: set, bindings: ["w.{half}", "cache[0]"], push: {a: 1.0 / half}, workload: [4]}
  copy:
    private: true
    inputs: {source: {dtype: f32, shape: [n]}, k: u8}
    outputs: {target: {dtype: f32, shape: [n], zeroed: false}}
    require: [n <= 64]
    dispatches:
      - {export: set, bindings: [source, target], push: {a: k}, workload: [n]}
"""
CALL = '[x, layer, "cache[layer, pos]"]'

# What to replace, with what; the text that the caret points at; and parts of the message.
MISTAKES = [
    ("{depth}", "{dept}", '"{dept}"', "no size, loop variable or option 'dept'", "mean 'depth'"),
    ("shape[1]", "shape[2]", '"table', "'table' is f32[3, 16], and has no axis 2"),
    ('"{depth}"', "width", "width", "there is no size 'width'", "sizes before it"),
    ('"{depth}"', "0x8000000000000000", "0x8", "below 2**63"),
    ("{half: ", "{width: ", "width", "declared on line 4 too"),
    ("w.{i}:", "table.{i}:", "table", "the name of a constant"),
    ("w.{i}:", "w-{i}:", "w-", "cannot be the name of a parameter"),
    ("h.{i}.w", "h.{j}.w", '"h.', "has no placeholder {j}"),
    ("f32, shape: [width], key", "q4_0, shape: [width], key", "dtype", "multiple of 32"),
    ("[width], key", "[0], key", "{dtype", "is empty"),
    ("[width], key", '["w.0.shape[0]"], key', '"w.0', "may use sizes and constants' shapes"),
    ("w.{half}", "w.{pos}", '"w.{pos}', "must know a placeholder", "depends on pos"),
    ("w.{half}", "w.x", '"w.x', "no tensor, constant or parameter 'w.x'"),
    ("1.0 / half", "1 / half", "a:", "`/` rounds whole numbers down"),
    ('"w.{half}", "cache[0]"', "x, w.0", "w.0", "may write the parameter 'w.0'"),
    (", shape: [layers, length, width]", "", "cache", "cannot be a scalar"),
    ("[pos < length]", "[width < 8]", "width < 8", "requires `width < 8`, which is false"),
    ("[pos < length]", "[0 < pos < 3]", "0 <", "chain of comparisons"),
    ('"cache[0]"', "cache[0]", "[0]", "must be put in quotes"),
    ("cache[0]", "cache[2]", '"cache[2]', "has the index 2 on an axis of length 2"),
    ("cache[0]", "cache[-1]", '"cache[-1]', "has the index -1"),
    ("cache[0]", "cache[0, length]", '"cache', "the index length on an axis of length length"),
    ("cache[0]", "cache[2:1]", '"cache', "has the range 2:1"),
    ("cache[0]", "cache[:, 0]", '"cache', "is not contiguous"),
    ("cache[0]", "cache[0:2:2]", '"cache', "is not contiguous"),
    ("cache[0]", "cache[0, 0, 0, 0]", '"cache', "cannot take 4 subscripts"),
    ("cache[0]", "cache[0", '"cache', "expected a slice"),
    ("cache[0]", "cache[]", '"cache', "expected a number or a name"),
    ("cache[0]", "cache[0.5]", '"cache', "must be a whole number"),
    ("cache[0]", "cache[0, 0, 1:]", '"cache', "starts 4 bytes into 'cache'", "multiple of 16"),
    ("0..layers - 1", "layers", "layers", "expected a range"),
    ("0..layers - 1", "0..pos", "0..pos", "must know a loop's values", "depends on pos"),
    ("0..layers - 1", "0..1 step 0", "0..1", "step cannot be 0"),
    ("0..layers - 1", "0..layers", '"cache[layer', "has the index 2"),
    ("0..layers - 1", "0..99999999999999999999999", "0..9", "more than 100,000 steps"),
    ("0..layers - 1", "0..1, a: 1..9999, b: 1..9999", "for", "more than 100,000 steps"),
    ("{layer: 0..layers - 1}", "{}", "for", "needs a variable"),
    ("{layer: 0", "{pos: 0", "pos", "declared on line 9 too"),
    ("call: copy", "call: cpy", "cpy", "there is no function 'cpy'", "mean 'copy'"),
    ("call: copy", "call: step", "step", "calls itself: step -> step"),
    (CALL, "[x]", "copy", "takes 3 arguments, not 1", "source, k, target"),
    (CALL, "{source: x, k: 1}", "copy", "needs an argument for 'target'"),
    (CALL, "{sauce: x}", "sauce", "no input, inout or output 'sauce'"),
    (CALL, "[x, 1, cache]", "cache", "'target' of 'copy' is f32[n], and `cache` is f32[2, length"),
    (CALL, '["x[4:]", 1, "cache[0, 0]"]', '"cache', "is f32[n], here f32[12]", "is f32[16]"),
    (CALL, '[x, 256, "cache[0, 0]"]', "256", "of type u8, and cannot be 256"),
    (CALL, "[w.0, 1, x]", "x]", "writes its 'target', and 'x' can only be read"),
    (CALL, '["cache[0, 0]", 1, "cache[0, 0]"]', '"cache[0, 0]"]', "share memory"),
    ("[n <= 64]", "[n <= 8]", "n <= 8", "which is false here", "in the call at halbuild.yaml:16"),
    ("[source, target]", "[source, cache]", "cache", "no tensor", "in the call at"),
    ("[source, target]", "[k, target]", "k,", "'k' is a number, and not a tensor"),
    ("[source, target]", "[target, source]", "source", "may write the input 'source'"),
]


@pytest.fixture
def read(project):
    def read(spec):
        project.write("halbuild.yaml", spec)
        return read_library("halbuild.yaml", ["vulkan-spirv"]).program

    project.write("map.comp", (HERE / "map.comp").read_text())
    np.save("table.npy", np.zeros((3, 16), "f4"))
    return read


@pytest.mark.parametrize("mistake", MISTAKES, ids=lambda mistake: mistake[3])
def test_a_mistake_is_reported_at_its_location(read, mistake):
    old, new, culprit, *parts = mistake
    assert SPEC.count(old) == 1
    spec = SPEC.replace(old, new)
    with pytest.raises(SpecError) as caught:
        read(spec)
        halbuild.build("halbuild.yaml", target_backends=["vulkan-spirv"], jobs=1)
    (diagnostic,) = caught.value.diagnostics
    where = diagnostic.where
    assert spec.splitlines()[where.line - 1][where.column - 1 :].startswith(culprit), diagnostic
    assert all(part in f"{diagnostic.message} {diagnostic.hint}" for part in parts), diagnostic


def test_a_function_becomes_a_flat_list_of_dispatches(read):
    (step,) = read(SPEC).functions
    assert list(map(str, step.dispatches)) == [
        "set(x, cache[0:1, pos:pos + 1], a=0) over [16] invocations",
        "set(x, cache[1:2, pos:pos + 1], a=1) over [16] invocations",
        "set(w.8, cache[0:1], a=1.0 / 8) over [4] invocations",
    ]
    assert step.dispatches[1].slices[1].offset == "64 * length + 64 * pos"
    assert [each.condition for each in step.require] == ["pos < length"]
    assert [(each.key, each.shape) for each in step.parameters] == [("h.8.w", ("16",))]


@pytest.mark.parametrize(
    ("loop", "values"),
    [
        ("i: 3..1", []),
        ("i: 6..1 step -2", [6, 4, 2]),
        ("i: [layers, 7]", [2, 7]),
        ("j: 0..2, i: j..1", [0, 1, 1]),
    ],
)
def test_a_loop_takes_ranges_and_lists(read, loop, values):
    spec = SPEC.replace("layer: 0..layers - 1", loop).replace(CALL, '[x, i, "cache[0, 0]"]')
    assert [int(str(d.push["a"])) for d in read(spec).functions[0].dispatches[:-1]] == values


@pytest.mark.parametrize("length", ["n", "source.shape[0]"])
def test_a_length_that_was_rounded_down_is_an_ordinary_number(read, length):
    spec = SPEC.replace("{a: k}", f'{{a: "1.0 / {length}"}}').replace(CALL, "[t, 1, u]")
    half = "{dtype: f32, shape: [length / 2], zeroed: true}"
    spec = spec.replace(
        "    sizes: {half", f"    transients: {{t: {half}, u: {half}}}\n    sizes: {{half"
    )
    assert str(read(spec).functions[0].dispatches[0].push["a"]) == "1.0 / (length // 2)"


def test_a_constant_whose_shape_changes_plans_the_function_again(read, project):
    read(f"{SPEC}targets: [vulkan-spirv]\nmodule: m\n")
    for width in (16, 32):
        np.save("table.npy", np.zeros((3, width), "f4"))
        project.build()
        assert project.manifest()["functions"][0]["inputs"][0]["shape"] == [str(width)]
    assert project.manifest()["format_version"] == 2


def test_an_archives_key_may_look_like_a_slice(read):
    np.savez("net.npz", **{"a[0]": np.zeros(4, "f4"), "b": np.zeros((2, 4), "f4")})
    spec = SPEC.replace("table.npy}", "table.npy, net: net.npz}")
    for binding, expected in [("net.a[0]", "net.a[0]"), ("net.b[0]", "net.b")]:
        (step,) = read(spec.replace("w.{half}", binding)).functions
        assert step.constants() == {expected}


def tower(height, calls):
    """Functions that each call the one before."""
    head = "inouts: {x: {dtype: f32, shape: [4]}}, private: true"
    lines = [f"  f0: {{{head}, dispatches: [{{export: set, bindings: [x, x], workload: [1]}}]}}"]
    for n in range(1, height + 1):
        body = ", ".join([f"{{call: f{n - 1}, arguments: [x]}}"] * calls)
        lines.append(f"  f{n}: {{{head}, dispatches: [{body}]}}")
    return SPEC + "\n".join([*lines[:-1], lines[-1].replace("true", "false")])


def test_calls_are_refused_before_they_are_inlined(read, monkeypatch):
    assert len(read(tower(32, 1)).functions[1].dispatches) == 1
    spec = tower(30, 2).replace("0..layers - 1", "[]")
    monkeypatch.delattr("halbuild.spec.functions.reader.Call")
    with pytest.raises(SpecError, match="more than 100,000 steps"):
        read(spec)
    with pytest.raises(SpecError, match="nested more than 32 deep"):
        read(tower(500, 1).replace("0..layers - 1", "[]"))
    with pytest.raises(SpecError, match="f29 -> f28"):
        read(
            spec.replace(
                "{export: set, bindings: [x, x], workload: [1]}", "{call: f29, arguments: x}"
            )
        )


def with_loop_in_copy(outer, inner):
    """`copy` repeats its dispatch, and has the size `twice`."""
    spec = SPEC.replace("layer: 0..layers - 1", outer).replace(CALL, '[x, i, "cache[0, 0]"]')
    head, _, dispatch = spec.rpartition("      - ")
    loop = f"{{for: {{{inner}}}, dispatches: [{dispatch.strip()}]}}"
    return f"{head}      - {loop}\n    sizes: {{twice: 2 * k}}\n"


@pytest.mark.parametrize(
    ("outer", "inner", "steps"),
    [
        ("a: 0..9, i: 0..a", "j: [0]", 10 + 55 * 4),
        ("i: 0..9", "j: 1..k", 10 * 2 + 45 * 2),
        ("i: [3, 5]", "j: 1..twice, m: 1..j", 2 * 2 + 16 + (21 + 55) * 2),
    ],
)
def test_loops_are_counted_exactly_before_they_are_unrolled(read, monkeypatch, outer, inner, steps):
    monkeypatch.setattr("halbuild.spec.limits.UNROLLED_STEPS", steps)
    read(with_loop_in_copy(outer, inner))
    monkeypatch.setattr("halbuild.spec.limits.UNROLLED_STEPS", steps - 1)
    monkeypatch.delattr("halbuild.spec.functions.reader.Call")
    with pytest.raises(SpecError, match=f"more than {steps - 1} steps"):
        read(with_loop_in_copy(outer, inner))


def test_a_loop_over_an_arguments_length_is_stopped_at_the_limit(read, monkeypatch):
    monkeypatch.setattr("halbuild.spec.limits.UNROLLED_STEPS", 500)
    with pytest.raises(SpecError, match="more than 500 steps"):
        read(with_loop_in_copy("i: 0..99", "j: 1..n"))


def random_expression(generator, depth):
    if not depth or generator.random() < 0.2:
        return generator.choice(["a", "b", "a", "b", "0", "1", "2", "6", "-3"])
    x, y = (random_expression(generator, depth - 1) for _ in range(2))
    symbol = generator.choice([*"++--***/%<", "//", "==", "or", "and", "min", "ceil_div"])
    return f"{symbol}({x}, {y})" if symbol in ("min", "ceil_div") else f"({x} {symbol} {y})"


def test_simplifying_keeps_every_value():
    generator, proved = random.Random(0), 0
    for _ in range(1500):
        text, other = random_expression(generator, 3), random_expression(generator, 1)
        numbers = {"a": generator.randint(0, 9), "b": generator.randint(-9, 9)}
        try:
            value, bound = (parse(each).evaluate(numbers) for each in (text, other))
        except UsageError:
            continue
        for floor in (True, False):
            assert parse(simplified(text, floor=floor)).evaluate(numbers) == value, text
        if is_at_most(text, other, ["a"]):
            assert value <= bound
            proved += 1
    assert proved > 50


def test_a_function_with_random_mistakes_is_read_or_refused_at_a_line(read):
    generator, words = random.Random(0), re.findall(r"\w+|.|\n", SPEC)
    start = words.index("sizes")
    places = [n for n, word in enumerate(words) if n > start and word[0].isalnum()]
    others = ["0", "-1", "1e999", "0.5", "1 / 0", "9" * 39, "", "null", "[]", "x.shape", "1 < 2"]
    others += '"x[1:]"', '"x.shape[0]"', '"{layer}"', "pos * pos", "sqrt(2)", "table", "true"
    refused = 0
    for _ in range(400):
        changed = words.copy()
        for place in generator.choices(places, k=generator.randint(1, 2)):
            changed[place] = generator.choice([*others, *generator.choices(words, k=20)])
        try:
            read("".join(changed))
        except SpecError as error:
            assert error.diagnostics[0].where.line
            refused += 1
    assert 100 < refused < 400
