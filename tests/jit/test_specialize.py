"""`specialize` at run time means the same on Vulkan, and on the CPU and CUDA with `jit`."""

import numpy as np
import pytest

from halbuild import runtime
from halbuild.errors import DeviceError, UsageError

SUMS = """#version 450
layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint WIDTH = 8;
layout(constant_id = 1) const float GAIN = 1.0;
layout(constant_id = 2) const bool NEGATE = false;
layout(constant_id = 3) const int OFFSET = 0;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) buffer Y { float y[]; };
shared float row[WIDTH];
void main() {
  row[gl_LocalInvocationIndex] = x[gl_GlobalInvocationID.x];
  barrier();
  float sum = 0;
  for (uint i = 0; i < WIDTH; ++i) sum += row[i];
  y[gl_GlobalInvocationID.x] = (NEGATE ? -sum : sum) * GAIN + OFFSET;
}
"""
EXTENTS = """#version 450
layout(constant_id = 7) const int COUNT = 2;
layout(binding = 0) readonly buffer In { uint value; } inputs[COUNT];
layout(binding = 1) buffer Out { uint results[COUNT]; };
layout(push_constant) uniform Push { uint terms[COUNT]; };
void main() {
  for (int i = 0; i < COUNT; ++i) results[i] = inputs[i].value + terms[i];
}
"""
PAINT = """#version 450
layout(local_size_x_id = 0, local_size_y_id = 1) in;
layout(constant_id = 2) const int SHIFT = 0;
layout(binding = 0, r32f) uniform writeonly image2D painted;
layout(binding = 1) uniform sampler2D picture;
void main() {
  ivec2 at = ivec2(gl_GlobalInvocationID.xy);
  imageStore(painted, at, texelFetch(picture, ivec2((at.x + SHIFT) % 16, at.y), 0));
}
"""
SPLIT = """#version 450
layout(constant_id = 0) const uint HEAD = 32;
layout(constant_id = 1) const uint SPLIT = 8;
layout(constant_id = 2) const uint LAST = 0;
layout(constant_id = 3) const float DIVISOR = 1;
layout(binding = 0) buffer Y { float y[]; };
shared float parts[HEAD / SPLIT / 4];
void main() {
  parts[LAST] = 1 / DIVISOR;
  y[0] = parts[0];
}
"""
SPEC = """
module: late
targets:
  cpu: {backend: llvm-cpu, jit: true}
  sm: {backend: cuda, jit: true}
  vk: {backend: vulkan-spirv}
executables:
  sums: sums.comp
  wide: {source: sums.comp, workgroup_size: {default: [32]}, specialize_defaults: {GAIN: 3}}
  fixed: {source: sums.comp, workgroup_size: [16]}
  extents: extents.comp
  paint: paint.comp
  split: split.comp
functions:
  inverse:
    inputs: {x: f32}
    outputs: {y: {dtype: f32, shape: [1]}}
    dispatches: [{export: split, bindings: [y], workgroups: [1], specialize: {DIVISOR: x}}]
  early:
    inputs: {x: {dtype: f32, shape: [n]}}
    outputs: {y: {dtype: f32, shape: [n]}}
    dispatches:
      - {export: wide, bindings: [x, y], workload: [n], specialize: {WIDTH: 2 * 2, GAIN: 0.5}}
  late:
    inputs: {x: {dtype: f32, shape: [rows, width]}, gain: f32, negate: bool}
    outputs: {y: {dtype: f32, shape: [rows, width]}}
    dispatches:
      - export: sums
        bindings: [x, y]
        workload: [rows * width]
        specialize: {0: width, GAIN: gain, NEGATE: negate, OFFSET: -2}
  reshaping:
    inputs: {a: u32, count: i32}
    outputs: {y: {dtype: u32, shape: [8]}}
    dispatches:
      - export: extents
        bindings: [a, a, y]
        push: {terms: [1, 2]}
        workgroups: [1]
        specialize: {COUNT: count}
"""
FILES = {"late.yaml": SPEC, "sums.comp": SUMS, "extents.comp": EXTENTS, "paint.comp": PAINT}
FILES |= {"split.comp": SPLIT}
X = np.arange(192, dtype=np.float32)


@pytest.fixture(scope="module")
def module(build_package, device):
    with runtime.load(build_package(FILES), device) as module:
        yield module


def dispatched(module, name, values=None):
    y = np.zeros_like(X)
    module.dispatch(name, workload=X.size, bindings=[X, y], specialize=values)
    return y


def sums(width):
    return np.repeat(X.reshape(-1, width).sum(axis=1), width)


def test_a_workgroup_its_shared_array_and_the_workload_follow_a_constant(module):
    np.testing.assert_array_equal(dispatched(module, "sums"), sums(8))
    np.testing.assert_array_equal(dispatched(module, "sums", {"WIDTH": 48}), sums(48))
    export = module.kernel("sums", {0: 48}).export
    assert (export.workgroup_size, export.shared_bytes) == ((48, 1, 1), 192)


def test_floats_booleans_and_negative_integers_can_be_set(module):
    values = {"GAIN": np.float32(0.25), 2: True, "OFFSET": -5}
    np.testing.assert_array_equal(dispatched(module, "sums", values), sums(8) / -4 - 5)


def test_descriptors_blocks_and_push_constants_follow_a_constant(module):
    inputs, results = [np.uint32([10 * n]) for n in range(3)], np.zeros(3, np.uint32)
    module.dispatch("extents", 1, [inputs, results], {"terms": [1, 2, 3]}, specialize={"COUNT": 3})
    assert results.tolist() == [1, 12, 23]
    with pytest.raises(UsageError, match="12"):
        module.dispatch("extents", 1, [inputs, results[:2]], {"terms": [1] * 3}, specialize={7: 3})


def test_an_array_of_descriptors_takes_a_list_even_if_its_constant_is_1(module):
    inputs, results = [np.uint32([10])], np.zeros(1, np.uint32)
    module.dispatch("extents", 1, [inputs, results], {"terms": [1]}, specialize={"COUNT": 1})
    assert results.tolist() == [11]


def test_an_empty_array_is_traced_to_its_constants_and_their_defaults(module):
    with pytest.raises(UsageError, match=r"follows from HEAD = 16, SPLIT = 8 \(its default\)$"):
        module.kernel("split", {"HEAD": 16, "LAST": 0})


def test_a_kernel_with_images_is_specialised(module):
    texels = X.reshape(12, 16, 1)
    picture, painted = (module.device.image(each, format="r32f") for each in (texels, 0 * texels))
    bindings, values = [painted, picture.sampled()], {0: 8, 1: 4, "SHIFT": 3}
    module.dispatch("paint", workload=(16, 12), bindings=bindings, specialize=values)
    np.testing.assert_array_equal(painted.numpy(), np.roll(texels, -3, axis=1))


def test_a_default_from_the_spec_reaches_both_constants_of_an_id_and_leaves_them_open(module):
    defaults = {each.name: each.default for each in module.export("wide").spec_constants}
    assert defaults == {"WIDTH": 32, "GAIN": 3, "NEGATE": False, "OFFSET": 0}
    np.testing.assert_array_equal(dispatched(module, "wide"), 3 * sums(32))
    np.testing.assert_array_equal(dispatched(module, "wide", {"WIDTH": 6}), 3 * sums(6))


def test_a_plain_workgroup_size_closes_its_constant(module):
    np.testing.assert_array_equal(dispatched(module, "fixed", {"GAIN": 2}), 2 * sums(16))
    with pytest.raises(UsageError, match="no open specialisation constant 'WIDTH'"):
        module.kernel("fixed", {"WIDTH": 4})


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"WIDHT": 4}, "did you mean 'WIDTH'"),
        ({"WIDTH": 4, 0: 4}, "'WIDTH' of 'sums' is set twice"),
        ({"WIDTH": -1}, "is of type u32 and cannot be -1"),
        ({"OFFSET": 0.0}, "is of type i32 and cannot be 0.0"),
        ({"GAIN": "2"}, "is of type f32 and cannot be '2'"),
        ({"WIDTH": 0}, r"would have a workgroup size of \(0, 1, 1\)"),
    ],
)
def test_bad_values_give_the_same_errors_everywhere(module, values, message):
    with pytest.raises(UsageError, match=message):
        module.kernel("sums", values)


def test_values_beyond_the_device_are_refused(module):
    with pytest.raises(DeviceError, match=r"specialised so, .*(limit is|has room for)"):
        module.kernel("sums", {"WIDTH": 1 << 22})


def test_a_function_specialises_ahead_of_time(module):
    np.testing.assert_array_equal(module.early(X), sums(4) / 2)


def test_a_function_specialises_in_each_call(module):
    for width, gain, negate in [(4, 2, False), (12, 2, False), (4, 0.5, True), (4, 2, False)]:
        y = module.late(X.reshape(-1, width), gain, negate)
        np.testing.assert_array_equal(y.ravel(), sums(width) * (-gain if negate else gain) - 2)


def test_calls_with_zeros_of_either_sign_get_kernels_of_their_own(module):
    assert [module.inverse(x)[0] for x in (0.0, -0.0)] == [np.inf, -np.inf]


def test_a_call_whose_values_change_the_layout_is_refused(module):
    assert module.reshaping(5, 2).tolist()[:3] == [6, 7, 0]
    with pytest.raises(UsageError, match=r"in reshaping, .* takes other bindings or push"):
        module.reshaping(5, 3)
