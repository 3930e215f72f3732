"""Arrays of descriptors with no size, whose length each dispatch chooses."""

import numpy as np
import pytest

from halbuild import runtime
from halbuild.errors import KernelError, UsageError
from halbuild.package.archive import Package

HEAD = """#version 460
#extension GL_EXT_nonuniform_qualifier : require
layout(local_size_x = 32) in;
"""
FILES = {
    "k.yaml": """
module: m
targets:
  vk: {backend: vulkan-spirv, env: vulkan1.2}
  cpu: {backend: llvm-cpu, jit: true}
  checked: {backend: llvm-cpu, checked: true}
  cuda: {backend: cuda, arch: sm_75, jit: true}
executables: {deal: deal.comp, pictures: pictures.comp, apart: apart.comp}
functions:
  twice:
    inputs: {a: &row {dtype: u32, shape: [n]}, b: *row, gain: {dtype: u32, shape: [4]}}
    outputs: {out: {dtype: u32, shape: [32]}}
    transients: {even: {dtype: u32, shape: [16]}, odd: {dtype: u32, shape: [16]}}
    dispatches:
      - {export: deal, bindings: [[a, b, a], gain, [even, odd]],
         push: {sources: 3, sinks: 2}, workload: [32]}
      - {export: deal, bindings: [[even, odd], gain, out],
         push: {sources: 2, sinks: 1}, workload: [32]}
""",
    "deal.comp": HEAD
    + """layout(constant_id = 0) const uint EXTRA = 0;
layout(binding = 0) readonly buffer Source { uint x[]; } source[];
layout(binding = 1) uniform Gain { uvec4 gain; };
layout(binding = 0, set = 1) writeonly buffer Sink { uint y[]; } sink[];
layout(push_constant) uniform Push { uint sources, sinks; };
void main() {
  uint i = gl_GlobalInvocationID.x, from = i % sources;
  uint value = source[nonuniformEXT(from)].x[i / sources] * gain.x + EXTRA;
  sink[nonuniformEXT(i % sinks)].y[i / sinks] = value + source[sources - 1].x.length();
}
""",
    "pictures.comp": HEAD
    + """layout(binding = 0) uniform sampler2D picture[];
layout(binding = 1) uniform sampler2D fixed_picture;
layout(binding = 2, r32f) writeonly uniform image2D canvas[];
layout(binding = 3) buffer Y { vec2 y[]; };
layout(push_constant) uniform Push { uint count; };
void main() {
  uint i = gl_GlobalInvocationID.x, n = i % count;
  y[i].x = textureLod(picture[nonuniformEXT(n)], vec2(1.1, 0.1), 0).x;
  y[i].y = textureSize(picture[nonuniformEXT(n)], 0).x + texelFetch(fixed_picture, ivec2(0), 0).x;
  imageStore(canvas[nonuniformEXT(i % 2)], ivec2(i / 2, 0), vec4(i));
}
""",
    "apart.comp": HEAD
    + """layout(binding = 0) uniform texture2D picture[];
layout(binding = 1) uniform sampler how[];
layout(binding = 2) buffer Y { float y[]; };
void main() {
  uint i = gl_GlobalInvocationID.x;
  nonuniformEXT uint n = i % 3, m = i % 2;
  y[i] = textureLod(nonuniformEXT(sampler2D(picture[n], how[m])), vec2(1.1, 0.1), 0).x;
}
""",
}
GAIN, INDEX = np.uint32([3, 0, 0, 0]), np.arange(32)


@pytest.fixture(scope="module")
def package(build_package):
    return build_package(FILES)


@pytest.fixture(
    scope="module", params=["vk", "cpu", "checked", pytest.param("cuda", marks=pytest.mark.gpu)]
)
def target(request):
    return request.param


@pytest.fixture(scope="module")
def module(request, package, target):
    device = request.getfixturevalue({"vk": "lavapipe", "cuda": "cuda"}.get(target, "local"))
    return runtime.load(package, device, target=target)


def sources(count):
    return [np.arange(32 + n, dtype=np.uint32) + 100 * n for n in range(count)]


def dealt(given):
    return np.array([given[i % len(given)][i // len(given)] * 3 + len(given[-1]) for i in INDEX])


def deal(module, given, sinks, count=None, **options):
    push = {"sources": count or len(given), "sinks": len(sinks)}
    module.dispatch("deal", 1, [given, GAIN, sinks], push, **options)


@pytest.mark.parametrize(("count", "sink_count"), [(1, 1), (3, 2), (9, 4), (3, 1)])
def test_each_dispatch_chooses_the_lengths(module, count, sink_count):
    given, sinks = sources(count), np.zeros((sink_count, 32 // sink_count), np.uint32)
    deal(module, [module.device.upload(given[0]), *given[1:]], list(sinks))
    np.testing.assert_array_equal(sinks.T.ravel(), dealt(given))
    assert [binding.count for binding in module.export("deal").layout.bindings] == [0, 1, 0]


@pytest.mark.parametrize(
    "target", ["vk", "cpu", pytest.param("cuda", marks=pytest.mark.gpu)], indirect=True
)
def test_a_specialised_kernel_takes_its_lists_alike(module):
    for extra in (0, 7):
        deal(module, sources(3), [out := np.zeros(32, np.uint32)], specialize={"EXTRA": extra})
        np.testing.assert_array_equal(out, dealt(sources(3)) + extra)


def test_a_function_gives_each_dispatch_its_own_lists(module):
    for seed in range(2):  # The second call has other arrays, and the same plan.
        a, b = np.random.default_rng(seed).integers(0, 99, (2, 12), np.uint32)
        between = dealt([a, b, a])
        expected = dealt([between[::2], between[1::2]])
        np.testing.assert_array_equal(module.twice(a, b, GAIN), expected)


def test_each_image_of_a_list_has_its_own_size_format_and_sampler(module):
    device, ramp = module.device, np.float32([[[1], [2], [3], [4]]]) / 8
    pictures = [
        device.image(ramp, "r32f").sampled(address="clamp"),
        device.image(ramp[:, :2], "r16f").sampled(address="repeat"),
        device.image(ramp[:, :3], "r32f").sampled(address="mirror"),
    ]
    canvases, y = np.zeros((2, 1, 16, 1), np.float32), np.zeros((32, 2), np.float32)
    bindings = [pictures, device.image(ramp * 80, "r32f"), list(canvases), y]
    module.dispatch("pictures", 1, bindings, {"count": 3})
    np.testing.assert_array_equal(y, np.float32([[0.5, 14], [0.125, 12], [0.375, 13]])[INDEX % 3])
    np.testing.assert_array_equal(canvases.reshape(2, 16).T.ravel(), INDEX)


def test_any_sampler_of_a_list_samples_any_image_of_another(module):
    device, y = module.device, np.zeros(32, np.float32)
    pictures = [device.image(np.float32([[[1], [2]]]) * 10**n) for n in range(3)]
    samplers = [device.sampler(address="repeat"), device.sampler(address="clamp")]
    module.dispatch("apart", 1, [pictures, samplers, y])
    np.testing.assert_array_equal(y, (1 + INDEX % 2) * 10 ** (INDEX % 3))


def test_a_count_in_the_layout_bounds_a_checked_array_of_images(project, local):
    project.write("k.comp", FILES["apart.comp"])
    bindings = "{ordinal: 0, type: sampled-image, count: 2}, {ordinal: 1, type: sampler, count: 2}"
    entry = f"{{source: k.comp, layout: {{bindings: [{bindings}, {{ordinal: 2}}]}}}}"
    project.spec(f"executables: {{k: {entry}}}", "{t: {backend: llvm-cpu, checked: true}}")
    project.build()
    given = [[local.image(np.float32([[[1]]]))] * 2, [local.sampler()] * 2, np.zeros(32, "f4")]
    with pytest.raises(KernelError, match="index 2 of picture, whose length is 2"):
        runtime.load("build/m.halpkg", local).dispatch("k", 1, given)


@pytest.mark.parametrize("lengths", [[1, 1], [0, 1, 1], ["2", 1, 1], [1.5, 1, 1]])
def test_lengths_are_a_positive_whole_number_for_each_binding(package, local, lengths):
    with pytest.raises(UsageError, match="a positive number for each of the 3 bindings"):
        runtime.load(package, local).kernel("deal", lengths=lengths)


def test_bench_shares_its_inputs_among_the_lists(package, project):
    flags = "--target checked --workgroups 1 --seconds 0 --push sources=2 sinks=2 --input"
    outcome = project.run("bench", package, "deal", *flags.split(), *["u32[16]"] * 5)
    assert outcome.status == 0, outcome.err
    assert "µs" in outcome.out


@pytest.mark.parametrize("given", [[], GAIN], ids=["empty", "no list"])
def test_an_array_with_no_size_takes_a_list_of_one_or_more(package, local, given):
    with pytest.raises(UsageError, match=r"\('source'\) of 'deal' takes a list of one or more"):
        deal(runtime.load(package, local), given, [np.zeros(32, np.uint32)], count=1)


def test_a_checked_target_finds_mistakes_in_a_list(package, local):
    module, out = runtime.load(package, local, target="checked"), np.zeros(32, np.uint32)
    with pytest.raises(KernelError, match=r"deal.comp:11.*index 2 of source, whose length is 2"):
        deal(module, sources(2), [out], count=3)
    with pytest.raises(KernelError, match=r"out of bounds.*index 4 of source\[\].x, whose length"):
        deal(module, [*sources(1), GAIN], [out])
    with pytest.raises(KernelError, match="race in 'deal'"):
        deal(module, sources(2), [out, out])
    picture, canvas = local.image(np.float32([[[1]]])), np.zeros((1, 16, 1), np.float32)
    with pytest.raises(KernelError, match="index 1 of picture, whose length is 1"):
        module.dispatch(
            "pictures", 1, [[picture], picture, [canvas] * 2, np.zeros(64, "f4")], {"count": 2}
        )


def test_ptxas_accepts_a_kernel_with_tables(package, ptxas):
    archive = Package(package)
    (path,) = (path for path in archive.manifest.binaries() if path.endswith(".ptx"))
    assert b"pictures" in ptxas(archive.read(path), "sm_75")


def test_inspect_shows_a_function_whose_lists_differ(package, project, local):
    said = project.run("inspect", package).out
    assert "deal([a, b, a], gain, [even, odd], " in said
    layout = runtime.load(package, local).export("deal").layout
    assert all("indirect" in binding.flags for binding in layout.bindings)


def test_a_function_must_group_its_bindings_where_an_array_has_no_size(project):
    for name, text in FILES.items():
        project.write(name, text.replace("[[a, b, a], gain", "[a, b, a, gain"))
    said = project.error("k.yaml", "--target", "vk", status=2)
    assert "k.yaml:14" in said
    assert "takes 3 bindings, not 5" in said
