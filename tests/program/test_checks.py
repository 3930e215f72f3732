"""A mistake in a function is an error at its own line."""

import pytest
from project import kernel

import halbuild
from halbuild.errors import SpecError

SPEC = """\
targets:
  vk: {backend: vulkan-spirv}
  wide: {backend: vulkan-spirv, defines: {WIDE: 1}}
  cpu: {backend: llvm-cpu}
defaults: {targets: [vk]}
executables:
  double: double.comp
  mixed: {source: mixed.comp, targets: [vk, wide]}
  picture: picture.comp
  native:
    {source: native.ll, targets: [cpu], workgroup_size: [1], layout: {constant_count: 1}}
constants:
  gain: gain.npy
functions:
  twice:
    inputs:
      x: {dtype: f32, shape: [n]}
      scale: {dtype: f32, default: 1.5}
    outputs:
      y: {dtype: f32, shape: [n]}
    transients:
      tmp: {dtype: f32, shape: [n + 0]}
    dispatches:
      - export: double
        bindings: [x, tmp]
        push: {n: n}
        workload: [n]
      - {export: double, bindings: [tmp, y], push: {n: 1 * n}, workgroups: [n]}
"""
MIXED = """#version 450
layout(binding = 0) buffer Y { float y[]; };
#ifdef WIDE
layout(binding = 1) buffer Extra { float extra[]; };
#endif
layout(push_constant) uniform Push { vec2 range; float step; };
void main() { y[0] = range.x + step; }
"""
PICTURE = """#version 450
layout(binding = 0, r32f) uniform image2D picture;
void main() { imageStore(picture, ivec2(0), vec4(1)); }
"""
LAST = "{export: double, bindings: [tmp, y], push: {n: 1 * n}"
WHOLE_FIRST = "export: double\n        bindings: [x, tmp]\n        push: {n: n}"


def mixed(push):
    return LAST, f"{{export: mixed, bindings: [y], push: {{{push}}}"


# What to replace, with what; the text that the caret points at; and parts of the message.
MISTAKES = [
    ("- export: double", "- export: doubel", "doubel", "no export 'doubel'", "mean 'double'"),
    ("[x, tmp]", "[x]", "bindings", "takes 2 bindings, not 1", "binding 0 ('X'), binding 1"),
    ("[x, tmp]", "[x, tmp, y]", "bindings", "takes 2 bindings, not 3"),
    ("        bindings: [x, tmp]\n", "", "double", "takes 2 bindings, not 0"),
    ("[x, tmp]", "[x, tnp]", "tnp", "no tensor or constant 'tnp'", "mean 'tmp'"),
    ("[x, tmp]", "[gain.a, tmp]", "gain.a", "'gain' is one array"),
    ("[x, tmp]", "[gain, x]", "x", "may write the input 'x' through binding 1", "`readonly`"),
    ("[x, tmp]", "[x, gain]", "gain", "may write the constant 'gain'"),
    ("[x, tmp]", "[x, y]", "tmp", "reads the transient 'tmp', which no earlier dispatch writes"),
    ("[x, tmp]", "[tmp, tmp]", "tmp", "reads the transient 'tmp'"),
    ("[tmp, y]", "[x, tmp]", "y", "no dispatch writes the output 'y'"),
    ("{n: n}", "{}", "push", "needs a value for the push constant 'n' (u32)"),
    ("        push: {n: n}\n", "", "double", "needs a value for the push constant 'n'"),
    ("{n: n}", "{n: n, N: 1}", "N", "has no push constant 'N'"),
    ("{n: n}", "{n: scale}", "n", "of type u32 and cannot be scale", "whole numbers"),
    ("{n: n}", "{n: -1}", "n", "of type u32 and cannot be -1", "out of its range"),
    ("{n: n}", "{n: [n, n]}", "n", "cannot be [n, n]"),
    ("{n: n}", "{n: [[1], 2]}", "n", "empty or ragged"),
    ("{n: n}", "{n: nn}", "nn", "no dimension or scalar input 'nn'", "mean 'n'"),
    ("{n: n}", "{n: x}", "x", "no dimension or scalar input 'x'", "stands alone"),
    ("{n: n}", "{n: n +}", "n +", "expected a number or a name"),
    (*mixed("range: 1, step: 1"), "range", "of type f32[2] and cannot be 1"),
    (*mixed("range: [0, 1], step: 1 / n"), "step", "`/` rounds whole numbers down"),
    (*mixed("range: [0, 1], step: 1.0 / n"), "bindings", "'mixed' for 'wide' takes 2 bindings"),
    (LAST, "{export: picture, bindings: [y]", "y", "storage-image, and takes a tensor that has a"),
    ("[x, tmp]", "[{image: x}, tmp]", "x", "is a buffer, and takes neither an image nor a sampler"),
    ("[x, tmp]", "[{filter: cubic}, tmp]", "cubic", "expected one of nearest, linear"),
    ("x: {dtype: f32,", "x: {format: rgba9,", "rgba9", "there is no image format 'rgba9'"),
    ("x: {dtype: f32,", "x: {format: r32f, dtype: f32,", "dtype", "has a `format`, and no `dtype`"),
    (LAST, "{export: native", "twice", "no one device has all", "local lacks double"),
    ("workload: [n]", "workload: [n, 1, 1, 1]", "workload", "one to three counts"),
    ("workload: [n]", "workload: [min(n, 4)]", "min(n", "must be put in quotes"),
    ("workload: [n]", "workload: [n * scale]", "n * scale", "must be a whole number"),
    ("        workload: [n]\n", "", "export", "either `workload` or `workgroups`"),
    ("workgroups: [n]", "workgroup: [n]", "workgroup", "did you mean 'workgroups'"),
    ("[n + 0]", "[m]", "m", "no dimension or scalar input 'm'"),
    ("[n + 0]", "[2 - 3]", "2 - 3", "cannot be negative"),
    ("[n + 0]", "[0x10000000000, 0x10000000000]", "tmp", "too large for any device"),
    ("[n + 0]", "[1 / 0]", "1 / 0", "divides by zero"),
    ("x: {dtype: f32, shape: [n]}", "x: {dtype: f32, shape: [2 * n]}", "2 * n", "stands alone"),
    ("x: {dtype: f32,", "x: {dtype: float,", "float", "expected one of"),
    ("x: {dtype: f32,", "x: {dtype: bool,", "x", "only a scalar input can be a bool"),
    ("x: {dtype: f32,", "x: {default: 7, dtype: f32,", "7", "only a scalar input can have a"),
    ("f32, default: 1.5", "u8, default: 300", "300", "of type u8 and cannot be 300"),
    ("default: 1.5", "default: n", "n", "cannot depend on other inputs"),
    ("1.5}\n", "1.5}\n      late: u32\n", "late", "needs a default"),
    ("      tmp:", "      y:", "y", "declared on line 20 too"),
    ("      tmp:", "      gain:", "gain", "the name of a constant"),
    ("      scale:", "      lambda:", "lambda", "is a keyword"),
    ("  twice:", "  two-fold:", "two-fold", "cannot be the name of a function"),
    ("  twice:", "  dispatch:", "dispatch", "has a member 'dispatch' already"),
    ("      y: {dtype: f32, shape: [n]}\n", "", "outputs", "has no outputs"),
    ("gain.npy", "gian.npy", "gian.npy", "there is no file", "mean 'gain.npy'"),
    ("gain.npy", "double.comp", "double.comp", ".npy, .npz, .safetensors"),
    ("gain.npy", "{file: gain.npy, key: k}", "k", "has no keys"),
    ("constants:", "max_pool_bytes: 0\nconstants:", "0", "must be above 0"),
]


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    """One folder serves every case, so the kernels are compiled once."""
    folder = tmp_path_factory.mktemp("checks")
    native = "define void @native(ptr %d, i32 %x, i32 %y, i32 %z) { ret void }"
    files = {"double.comp": kernel(), "mixed.comp": MIXED, "picture.comp": PICTURE}
    for name, text in {**files, "native.ll": native, "gain.npy": ""}.items():
        (folder / name).write_text(text)

    def build(spec):
        (folder / "m.yaml").write_text(spec)
        return halbuild.build(folder / "m.yaml", output=folder / "build", jobs=1)

    assert build(SPEC).ok
    return build


@pytest.mark.parametrize("mistake", MISTAKES, ids=lambda mistake: mistake[3])
def test_a_mistake_in_a_function_is_reported_at_its_location(build, mistake):
    old, new, culprit, *parts = mistake
    assert SPEC.count(old) == 1
    spec = SPEC.replace(old, new)
    with pytest.raises(SpecError) as caught:
        build(spec)
    (diagnostic,) = caught.value.diagnostics
    where = diagnostic.where
    assert spec.splitlines()[where.line - 1][where.column - 1 :].startswith(culprit)
    assert all(part in f"{diagnostic.message} {diagnostic.hint}" for part in parts), diagnostic


def test_push_constants_need_names(build):
    spec = SPEC.replace(WHOLE_FIRST, "export: native").partition("      - {export: double")[0]
    with pytest.raises(SpecError, match=r"m.yaml:24:17: .* of 'native' have no names"):
        build(spec)


def test_a_zeroed_transient_may_be_read_first(build):
    spec = SPEC.replace("[n + 0]}", "[n], zeroed: true}").replace("[x, tmp]", "[tmp, y]")
    assert build(spec).ok


def test_strip_unused_needs_functions(build):
    with pytest.raises(SpecError, match=r"m.yaml:1:1: .* would leave nothing"):
        build("strip_unused: true\n" + SPEC.partition("functions:")[0])
