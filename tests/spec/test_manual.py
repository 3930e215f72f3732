"""The examples and tables of docs/reference/spec.md and docs/how-to/variants.md are true."""

import re
from dataclasses import is_dataclass
from itertools import product
from pathlib import Path

import pytest

from halbuild.spec import schema
from halbuild.spec.decode import keys_of

DOCS = Path(__file__).parents[2] / "docs"
REFERENCE = (DOCS / "reference/spec.md").read_text()
MANUAL = REFERENCE + (DOCS / "how-to/variants.md").read_text()
FILES = """include/x kernels/saxpy.comp kernels/scale.comp blur.comp blur.c blas.ll gemm.comp
gemm_tensor.comp gemv.comp gemv_lut3.comp ops/activation.glsl"""


@pytest.fixture
def example(read, project):
    """The variants of the spec under a heading. A block that starts with a path is that file."""

    def variants(heading):
        section = MANUAL.partition(f"# {heading}\n")[2].partition("\n##")[0]
        root, *others = re.findall(r"```yaml\n(.*?)```", section, re.DOTALL)
        for text in others:
            project.write(text.split()[1], text)
        return read.variants(root)

    for path in FILES.split():
        project.write(path, "")
    return variants


def test_the_reference_lists_every_spec_key():
    kinds = [kind for kind in vars(schema).values() if is_dataclass(kind)]
    assert {schema.Root, schema.TuneKeys, schema.Binding} < set(kinds)
    assert [key for kind in kinds for key in keys_of(kind) if f"`{key}`" not in REFERENCE] == []


def test_the_manuals_short_examples_expand_as_described(example):
    variants = example("The spec")
    assert len(variants) == 10
    defines = dict(variants["scale_f16_16/vk-desktop"].source.defines)
    assert defines == {"T": "float16_t", "TILE": "16", "WIDE": "1"}
    assert example("Targets")["blur/adreno"].target.condition.subgroup_size == (64, 128)
    sources = {v.source.path for v in example("A source for each backend").values()}
    assert sources == {"blur.c", "blur.comp"}
    assert {v.exports for v in example("Exports and layouts").values()} == {("saxpy", "sscal")}
    blurs = example("Rules")
    assert len(blurs) == 5
    assert {name for name, v in blurs.items() if v.source.defines} == {"blur_f16_16", "blur_f32_16"}


def test_the_manuals_nested_loop_example_matches_its_generator(example):
    widths = {"int8": "4", "int4": "8", "lut3": "8"}
    expected = {}
    for a, b in product(["f32", "f16", "bf16", *widths], ["f32", "f16"]):
        common = {f"WEIGHTS_{a.upper()}": "1", "B_TYPE": "float", "B_VEC": "vec4"}
        common |= {"B_TYPE": "float16_t", "B_VEC": "f16vec4"} if b == "f16" else {}
        common |= {"LOAD_WIDTH": widths[a]} if a in widths else {}
        common |= {"USE_TABLE": ""} if a == "lut3" else {}
        if a != "bf16":
            source = "gemv_lut3.comp" if a == "lut3" else "gemv.comp"
            expected[f"gemv_{a}_{b}/vk12"] = source, common, "performance"
        for acc, unit in product(["", "_acc16"], ["", "_tensor"]):
            if (a == "bf16" and acc) or (b == "f32" and unit):
                continue
            defines = {"LOAD_WIDTH": "1", "ACC_TYPE": "float", **common}
            defines["UNROLL"] = "" if unit else "[[unroll]]"
            defines |= {"ACC_TYPE": "float16_t", "ACC_MAX": "float16_t(65504.0)"} if acc else {}
            defines |= {"PACKED_MATH": "1"} if "int" in a and b == "f16" else {}
            optimize = "none" if unit or a == "bf16" else "performance"
            name = f"gemm_{a}_{b}{acc}{unit}/vk1{3 if unit else 2}"
            expected[name] = f"gemm{unit}.comp", defines, optimize

    variants = example("From a generator with nested loops")
    found = {n: (v.source.path, dict(v.source.defines), v.optimize) for n, v in variants.items()}
    assert found == expected
    assert f"That is {len(found)} executables, from `gemm" in MANUAL


def test_the_manuals_file_per_shader_example_expands_as_described(example):
    variants = example("From a YAML file for each shader")
    assert f"That is {len(variants)} executables, from `copy" in MANUAL
    assert "sigmoid_buffer_int32" not in variants
    assert "popcount_texture_int32" not in variants
    assert dict(variants["clamp_texture_int32"].source.defines) == {
        "DTYPE": "int",
        "LANES": "4",
        "OPERATOR(X, A, B)": "clamp(X, A, B)",
        "STORAGE_TEXTURE": "1",
    }
