"""Constants that are converted to a type with storage but no arithmetic, on any heap."""

import json
import sys

import numpy as np
import pytest

from halbuild import runtime
from halbuild.model.source import Dialect
from halbuild.toolchain import shaderc
from halbuild.toolchain.narrow_constants import corrective_macros
from halbuild.toolchain.tools import SHADERC, jemalloc

HEADER = """#version 450
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_8bit_storage : require
#define HALF float16_t
const int SEVEN = 7;
layout(binding = 0) buffer H { f16vec4 v; float16_t h[8]; };
layout(binding = 1) buffer S { i16vec2 w; int16_t s; uint16_t u; };
layout(binding = 2) buffer B { int8_t b; uint8_t c; u8vec2 d; };
"""
EVERY_KIND = """
v = f16vec4(ivec4(1, -2, 3, 0));
h[0] = HALF(0); h[1] = HALF(3); h[2] = HALF(-SEVEN * 2); h[3] = HALF(5u); h[4] = HALF(true);
h[5] = HALF(0.5); h[6] = HALF(h[1]); h[7] = HALF(HALF(9));
w = i16vec2(vec2(-4.0, 6.0)); s = int16_t(-3.0); u = uint16_t(true);
b = int8_t(2.5); c = uint8_t(3.0); d = u8vec2(8.0);
"""
COMPILE = """
import hashlib, json, sys
from halbuild.model.source import Dialect
from halbuild.toolchain.shaderc import Options, compile_shader
for text in json.loads(sys.argv[1]) * 3:
    result = compile_shader(text.encode(), "k", Options(Dialect()), None)
    print(hashlib.sha256(result.output).hexdigest())
"""


def source(body):
    return f"{HEADER}void main() {{ {body} }}"


def compiled(text):
    return shaderc.compile_shader(text.encode(), "k.comp", shaderc.Options(Dialect()), None)


def test_constants_of_another_type_are_converted(project):
    project.write("k.comp", source(EVERY_KIND))
    project.spec("executables: {k: k.comp}", "[llvm-cpu]")
    assert project.build().err == ""
    halves, shorts, chars = np.ones(12, "f2"), np.zeros(4, "i2"), np.zeros(4, "i1")
    module = runtime.load(project / "build/m.halpkg", device="local")
    module.dispatch("k", workgroups=1, bindings=[halves, shorts, chars])
    assert halves.tolist() == [1, -2, 3, 0, 0, 3, -14, 5, 1, 0.5, 3, 9]
    assert (shorts.tolist(), chars.tolist()) == ([-4, 6, -3, 1], [2, 3, 8, 8])


def test_the_bytes_do_not_depend_on_the_allocator_or_the_heap(project):
    bodies = [EVERY_KIND, "h[0] = HALF(0);", "return; h[0] = HALF(3);", "return; v = f16vec4(3);"]
    SHADERC.install()
    heaps = [[f"MALLOC_PERTURB_={byte}"] for byte in (0, 128, 190, 255)]
    heaps += [[f"LD_PRELOAD={jemalloc()}", f"MALLOC_CONF=junk:{on}"] for on in ("true", "false")]
    command = [sys.executable, "-c", COMPILE, json.dumps(list(map(source, bodies)))]
    outcomes = [project.shell("env", *heap, *command) for heap in heaps]
    assert {(outcome.status, outcome.err) for outcome in outcomes} == {(0, "")}
    assert len({line for outcome in outcomes for line in outcome.out.split()}) == len(bodies)


@pytest.mark.parametrize("body", ["", "h[0] = HALF(float(h[1]) * 2.0); c = uint8_t(uint(u));"])
def test_a_shader_that_converts_no_constant_is_compiled_once(body):
    assert corrective_macros(compiled(source(body)).output) == []


def test_a_shader_that_cannot_be_corrected_compiles_with_a_warning(project):
    arithmetic = "#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require"
    late = f"v = f16vec4(vec4(1));\n{arithmetic}\nv += f16vec4(1, 2, 3, 4);"
    project.write("k.comp", source(late))
    project.spec("executables: {k: k.comp}")
    assert "warning: glslang may miscompile a constant" in project.build().err
    project.spec("executables: {k: {source: k.comp, flags: [no-warnings]}}")
    assert project.build().err == ""
    project.spec("executables: {k: {source: k.comp, flags: [warnings-as-errors]}}")
    assert "error: glslang may miscompile a constant" in project.error()
