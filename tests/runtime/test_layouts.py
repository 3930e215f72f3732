"""What a layout says of sizes and types is held against each dispatch."""

import struct
import warnings

import numpy as np
import pytest

from halbuild import runtime
from halbuild.errors import UsageError

SPEC = """
debug_level: 0
targets:
  vk: {backend: vulkan-spirv, env: vulkan1.2}
  cpu: {backend: llvm-cpu}
executables:
  blocks: {source: blocks.comp, targets: vk}
  declared:
    source: head.comp
    layout: {bindings: [{ordinal: 0}, {ordinal: 1, min_bytes: 64}]}
  head: head.comp
  open: {source: open.comp, targets: vk}
  nested: {source: nested.comp, targets: vk}
functions:
  first:
    inputs: {n: u32, count: {dtype: u32, default: 1}}
    outputs: {y: {dtype: f32, shape: [n]}}
    dispatches: [{export: head, bindings: [y], workgroups: [count]}]
  bits:
    inputs: {x: {dtype: bf16, shape: [n]}, z: {dtype: f16, shape: [n]}}
    outputs: {y: {dtype: f32, shape: [4]}}
    dispatches: [{export: head, bindings: [y], workgroups: 1}]
"""
BLOCKS = """#version 450
#extension GL_EXT_scalar_block_layout : require
struct Pair { vec3 a; float b[2]; };
layout(binding = 0) buffer Open { float open[]; };
layout(binding = 1) buffer Headed { uint count; vec4 items[]; };
layout(binding = 2) uniform Padded { float padded[3]; };
layout(binding = 3) buffer Columns { mat2x3 columns; };
layout(binding = 4, row_major) buffer Rows { mat2x3 rows[2]; };
layout(binding = 5, scalar) buffer Pairs { layout(offset = 8) Pair pairs[2]; };
layout(binding = 6) buffer Unused { float unused[100]; };
layout(binding = 7) buffer Short { float few[2]; };
layout(binding = 7) buffer Long { float many[5]; };
layout(binding = 7) buffer Longest { float most[9]; };
void main() {
    open[0] = count + padded[0] + columns[0].x + rows[0][0].x + pairs[0].a.x + few[0] + many[0];
}
"""
HEAD = """#version 450
layout(binding = 0) buffer Y { float y[4]; };
void main() { y[3] = 1; }
"""
OPEN = """#version 450
layout(constant_id = 0) const int PUSHED = 2;
layout(constant_id = 1) const int KEPT = 2;
layout(constant_id = 2) const int PARTS = 1;
layout(constant_id = 3) const float SCALE = 1;
layout(constant_id = 4) const bool NEGATE = false;
struct Tile { float width; float height; };
layout(push_constant) uniform Push { float base; Tile tiles[PUSHED]; };
layout(binding = 0) buffer Y { float y[KEPT]; };
layout(binding = 1) readonly buffer Part { float value; } parts[PARTS];
void main() {
    float sum = base + tiles[PUSHED - 1].height + parts[PARTS - 1].value;
    y[KEPT - 1] = SCALE * (NEGATE ? -sum : sum);
}
"""
NESTED = """#version 450
layout(constant_id = 0) const uint BINS = 4;
layout(constant_id = 1) const uint WIDTH = 2;
layout(constant_id = 2) const uint PUSHED = 1;
layout(push_constant) uniform Push { uint words[PUSHED]; };
struct Row { uint cells[WIDTH]; };
layout(binding = 0) buffer Y { uint bins[BINS]; uint total; Row rows[]; };
void main() { total = bins[0] + rows[0].cells[0] + words[PUSHED - 1]; }
"""


@pytest.fixture(scope="module")
def layouts(build_package):
    sources = {"blocks": BLOCKS, "head": HEAD, "open": OPEN, "nested": NESTED}
    return build_package({"m.yaml": SPEC} | {f"{n}.comp": text for n, text in sources.items()})


@pytest.fixture
def on_vulkan(layouts, lavapipe):
    return runtime.load(layouts, lavapipe)


@pytest.fixture(params=["local", "lavapipe"])
def module(layouts, request):
    return runtime.load(layouts, request.getfixturevalue(request.param))


def floats(count):
    return np.zeros(count, np.float32)


def test_a_binding_needs_the_bytes_up_to_the_last_fixed_scalar_that_is_in_use(on_vulkan):
    def needs(name):
        return [binding.min_bytes for binding in on_vulkan.export(name).layout.bindings]

    assert needs("blocks") == [0, 4, 2 * 16 + 4, 16 + 12, 2 * 3 * 8, 8 + 2 * 20, 0, 20]
    assert needs("declared") == [16, 64]


def test_a_buffer_smaller_than_its_block_is_refused(module):
    whole = floats(8)
    for short in (whole[:3], module.device.zeros(3)):
        with pytest.raises(UsageError, match=r"of 'head' has 12 bytes, .* needs at least 16"):
            module.dispatch("head", 1, [short])
    assert not whole.any()
    module.dispatch("head", 1, [whole[:4]])
    assert whole[3] == 1


def test_a_call_refuses_a_tensor_smaller_than_its_block_unless_nothing_runs(module):
    with pytest.raises(UsageError, match=r"in first, 'y' has 12 bytes, .* needs at least 16"):
        module.first(3)
    assert module.first(4).tolist() == [0, 0, 0, 1]
    assert module.first(0, count=0).size == 0


def test_one_float_type_at_a_binding_of_another_is_a_warning(module):
    with pytest.warns(
        RuntimeWarning, match="holds float16, and the kernel takes it as f32"
    ) as said:
        module.dispatch("head", 1, [np.zeros(8, np.float16)])
    assert said[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        for dtype in (np.float32, np.uint8, np.int32, np.complex64):
            module.dispatch("head", 1, [np.zeros(16, dtype)])


def test_the_hint_for_a_wrong_dtype_says_what_to_pass(on_vulkan):
    with pytest.raises(UsageError, match=r"NumPy has no bf16, so pass its bits as .* np.uint16"):
        on_vulkan.bits(floats(1), floats(1))
    with pytest.raises(UsageError, match=r"not f32\[1\]\n  hint: pass an array of np.float16"):
        on_vulkan.bits(np.zeros(1, np.uint16), floats(1))


def tiles(count):
    names = (f"tiles[{i}].{member}" for i in range(count) for member in ("width", "height"))
    return {"base": 100} | {name: value for value, name in enumerate(names)}


@pytest.mark.parametrize("count", [1, 3])
def test_specialising_resizes_the_push_constants(on_vulkan, count):
    def run(push):
        y = floats(2)
        on_vulkan.dispatch("open", 1, [y, floats(1)], push, specialize={"PUSHED": count})
        return y[1]

    assert run(tiles(count)) == 100 + 2 * count - 1
    assert run(struct.pack(f"{1 + 2 * count}f", *tiles(count).values())) == 100 + 2 * count - 1
    with pytest.raises(UsageError, match=f"takes {4 + 8 * count} bytes of push constants, not 20"):
        run(bytes(20))
    with pytest.raises(UsageError, match=r"'tiles\[[12]\].width'"):
        run(tiles(2))


def test_arrays_that_print_alike_specialise_different_kernels(on_vulkan):
    for scale in np.array(0.010000001), np.array(0.010000002):
        y, push = floats(2), tiles(2) | {"base": -2}
        on_vulkan.dispatch("open", 1, [y, floats(1)], push, specialize={"SCALE": scale})
        assert y[1] == np.float32(scale)


def test_specialising_resizes_a_pushed_array_of_scalars(on_vulkan):
    y = np.zeros(8, np.uint32)
    on_vulkan.dispatch("nested", 1, [y], {"words": [5, 6, 7]}, specialize={"PUSHED": 3})
    assert y[4] == 7
    with pytest.raises(UsageError, match=r"is of type u32\[3\] and cannot be \[5\]"):
        on_vulkan.dispatch("nested", 1, [y], {"words": [5]}, specialize={"PUSHED": 3})


def test_specialising_resizes_blocks_and_arrays_of_descriptors(on_vulkan):
    y, parts = floats(1), [floats(1), floats(1) + 20]
    on_vulkan.dispatch("open", 1, [y, parts], tiles(2), specialize={"KEPT": 1, "PARTS": 2})
    assert y[0] == 123
    with pytest.raises(UsageError, match="has 8 bytes, and the kernel needs at least 12"):
        on_vulkan.dispatch("open", 1, [floats(2), floats(1)], tiles(2), specialize={"KEPT": 3})


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("open", {"KEPT": "3"}, "is of type i32 and cannot be '3'"),
        ("open", {"KEPT": 3.0}, "is of type i32 and cannot be 3.0"),
        ("open", {"KEPT": True}, "is of type i32 and cannot be True"),
        ("open", {"KEPT": [3]}, r"is of type i32 and cannot be \[3\]"),
        ("open", {"SCALE": "nan"}, "is of type f32 and cannot be 'nan'"),
        ("open", {"SCALE": 1e39}, "is of type f32 and cannot be 1e"),
        ("open", {"NEGATE": "true"}, "is of type bool and cannot be 'true'"),
        ("open", {"NEGATE": 2}, "is of type bool and cannot be 2"),
        ("open", [("KEPT", 3)], "`specialize` must be a mapping .* not list"),
        ("open", {"KEPT": 0}, "an array whose length is not positive"),
        ("open", {"KEPT": -1}, "an array whose length is not positive"),
        ("open", {"PUSHED": 10**6}, "the push constants take more than"),
        ("nested", {"BINS": 5}, "a member that overlaps the next one"),
        ("nested", {"WIDTH": 3}, "an array whose elements overlap"),
    ],
)
def test_a_specialisation_that_cannot_be_right_is_refused(on_vulkan, name, values, message):
    with pytest.raises(UsageError, match=message):
        on_vulkan.kernel(name, values)
