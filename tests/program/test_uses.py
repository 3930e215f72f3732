"""The build holds each tensor's and constant's type and size against its binding."""

import io

import numpy as np
import pytest

from halbuild import runtime

SPEC = """
    executables: {widen: widen.comp}
    constants:
      w: w.npy
    functions:
      f:
        inputs: {x: {dtype: f16, shape: [n]}}
        outputs: {y: {dtype: f32, shape: [2]}}
        dispatches:
          - {export: widen, bindings: [x, y], workgroups: 1}
          - {export: widen, bindings: [w, y], workgroups: 1}
"""
WIDEN = """#version 450
#extension GL_EXT_shader_16bit_storage : require
layout(binding = 0) readonly buffer X { float16_t x[2]; };
layout(binding = 1) buffer Y { float y[2]; };
void main() { y[0] += float(x[0]); y[1] += float(x[1]); }
"""


def save(project, array):
    np.save(file := io.BytesIO(), array)
    project.write("w.npy", file.getvalue())


@pytest.fixture(autouse=True)
def _files(project):
    project.write("widen.comp", WIDEN)
    project.spec(SPEC, "[llvm-cpu]")
    save(project, np.float16([1, 2]))


def test_a_constant_of_another_float_type_is_a_warning_whose_hint_mends_it(project):
    save(project, np.float32([1, 2]))
    said = project.build().err
    assert (
        "halbuild.yaml:10:36: warning: 'w' is of type f32, and the kernel takes it as f16" in said
    )
    assert "hint: `dtype: f16`" in said
    project.edit("halbuild.yaml", "w: w.npy", "w: {file: w.npy, dtype: f16}")
    assert project.build().err == ""
    assert runtime.load("build/m.halpkg").f(np.float16([10, 20])).tolist() == [11, 22]


def test_a_tensor_of_another_float_type_is_a_warning_and_one_of_integers_is_not(project):
    project.edit("halbuild.yaml", "dtype: f16", "dtype: bf16")
    assert "halbuild.yaml:9:36: warning: 'x' is of type bf16" in project.build().err
    project.edit("halbuild.yaml", "dtype: bf16", "dtype: u8")
    save(project, np.uint32([0]))
    assert project.build().err == ""


def test_a_constant_smaller_than_its_block_is_an_error(project):
    save(project, np.float16([1]))
    expected = "halbuild.yaml:10:36: error: 'w' has 2 bytes, and the kernel needs at least 4"
    assert expected in project.error()


def test_a_tensor_of_fixed_shape_smaller_than_its_block_is_an_error(project):
    project.edit("halbuild.yaml", "shape: [2]", "shape: [1]")
    expected = "halbuild.yaml:9:39: error: 'y' has 4 bytes, and the kernel needs at least 8"
    assert expected in project.error(status=2)
