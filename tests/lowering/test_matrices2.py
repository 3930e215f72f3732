"""GL_NV_cooperative_matrix2, in both scopes, against NumPy."""

import json
from functools import cache

import numpy as np
import pytest
from lowering.reading import read
from lowering.warp_emulator import emulate

from halbuild import runtime
from halbuild.errors import CompileError
from halbuild.lowering.emit.nvptx import cuda_hardware

HEAD = """#version 460
#extension GL_KHR_cooperative_matrix : require
#extension GL_NV_cooperative_matrix2 : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_buffer_reference : require
layout(local_size_x = 96) in;
layout(binding = 0) readonly buffer X { float16_t x[]; };
layout(binding = 1) buffer Y { float y[]; };
#define A(m, k) coopmat<float16_t, SCOPE, m, k, gl_MatrixUseA>
#define B(k, n) coopmat<float16_t, SCOPE, k, n, gl_MatrixUseB>
#define H(m, n) coopmat<float16_t, SCOPE, m, n, gl_MatrixUseAccumulator>
#define C(m, n) coopmat<float, SCOPE, m, n, gl_MatrixUseAccumulator>
#define ROWS gl_CooperativeMatrixLayoutRowMajor
#define LOAD(c) H(16, 16) h; coopMatLoad(h, x, 0, 16, ROWS); C(16, 16) c = C(16, 16)(h)
#define TENSOR(mode) tensorLayoutNV<2, gl_CooperativeMatrixClampMode##mode##NV> t = \\
    createTensorLayoutNV(2, gl_CooperativeMatrixClampMode##mode##NV); \\
    t = setTensorLayoutDimensionNV(t, 6, 9)
#define SHOW(h, at) coopMatStore(C(16, 16)(h), y, at, 16, ROWS)
"""
X = np.random.default_rng(0).integers(-3, 4, 2048).astype(np.float16)
SQUARE, SMALL = X[:256].reshape(16, 16).astype(float), X[:54].reshape(6, 9)
ROW, COLUMN = np.indices((16, 16))
SUM = "float sum(const in float a, const in float b) { return a + b; }"


def clamped(name, **how):
    body = f"""TENSOR({name}); t = setTensorLayoutClampValueNV(t, 0x4900); H(16, 16) h;
        coopMatLoadTensorNV(h, x, 0, sliceTensorLayoutNV(t, -7, 16, -3, 16)); SHOW(h, 0);"""
    return "", body, np.pad(SMALL, ((7, 3), (3, 4)), **how)


# The declarations, the body, and what `y` then begins with.
KERNELS = {
    "product": (
        "",
        """A(32, 32) a; B(32, 16) b; coopMatLoad(a, x, 0, 32, ROWS);
        coopMatLoad(b, x, 1024, 32, gl_CooperativeMatrixLayoutColumnMajor);
        coopMatStore(coopMatMulAdd(a, b, C(32, 16)(1)), y, 0, 16, ROWS);""",
        X[:1024].reshape(32, 32) @ X[1024:1536].reshape(16, 32).T + 1,
    ),
    "only_the_whole_sum_saturates": (
        """#define INTS(T, m, n, use) coopmat<T, SCOPE, m, n, gl_MatrixUse##use>
        int8_t signs(const in uint row, const in uint column, const in int8_t own) {
            return column < 32 ? own : -own; }""",
        """INTS(int8_t, 16, 64, A) a = INTS(int8_t, 16, 64, A)(1); coopMatPerElementNV(a, a, signs);
        INTS(int, 16, 16, Accumulator) most = INTS(int, 16, 16, Accumulator)(0x7fffffff);
        SHOW(most - coopMatMulAdd(a, INTS(int8_t, 64, 16, B)(1), most,
            gl_MatrixOperandsSaturatingAccumulation) + INTS(int, 16, 16, Accumulator)(1), 0);""",
        np.ones(256),
    ),
    "new_uses": (
        "",
        """LOAD(c); B(16, 16) b; coopMatTransposeNV(b, h);
        c = coopMatMulAdd(A(16, 16)(c), b, c);
        SHOW(coopMatMulAdd(A(16, 16)(h), B(16, 16)(c), c), 0);""",
        (SQUARE + np.eye(16)) @ (SQUARE @ SQUARE.T + SQUARE),
    ),
    "reductions": (
        SUM,
        """LOAD(c); C(16, 16) r; C(8, 8) q;
        coopMatReduceNV(r, c, gl_CooperativeMatrixReduceRowNV, sum); SHOW(r, 0);
        coopMatReduceNV(r, c, gl_CooperativeMatrixReduceColumnNV, sum); SHOW(r, 256);
        coopMatReduceNV(r, c, gl_CooperativeMatrixReduceRowAndColumnNV, sum); SHOW(r, 512);
        coopMatReduceNV(q, c, gl_CooperativeMatrixReduce2x2NV, sum);
        coopMatStore(q, y, 768, 8, ROWS);""",
        np.concatenate(
            [
                *(SQUARE.sum(1)[ROW].flat, SQUARE.sum(0)[COLUMN].flat, [SQUARE.sum()] * 256),
                SQUARE.reshape(8, 2, 8, 2).sum((1, 3)).flat,
            ]
        ),
    ),
    "each_element": (
        """float f(const in uint row, const in uint column, const in float own,
            const in float other, const in uint n) {
            if (row > column) return own; return other + n * row + column; }""",
        "LOAD(c); coopMatPerElementNV(c, c, f, c * c, 100u); SHOW(c, 0);",
        np.where(ROW > COLUMN, SQUARE, SQUARE**2 + 100 * ROW + COLUMN),
    ),
    "only_a_callback_writes": (
        """float f(const in uint row, const in uint column, const in float own) {
            y[column * 16 + row] = own; return own; }""",
        "LOAD(c); coopMatPerElementNV(c, c, f);",
        SQUARE.T,
    ),
    "constant_outside": clamped("Constant", mode="constant", constant_values=10),
    "edge_outside": clamped("ClampToEdge", mode="edge"),
    "repeated_outside": clamped("Repeat", mode="wrap"),
    "mirrored_outside": clamped("MirrorRepeat", mode="reflect"),
    "store_inside": (
        "",
        """LOAD(c); TENSOR(Constant); t = setTensorLayoutStrideNV(t, 10, 1);
        coopMatStoreTensorNV(c, y, 4, sliceTensorLayoutNV(t, -1, 16, -2, 16));""",
        np.append([0] * 4, np.pad(SQUARE[1:7, 2:11], ((0, 2), (0, 1)))),
    ),
    "views": (
        "",
        """tensorLayoutNV<2> t = setTensorLayoutDimensionNV(createTensorLayoutNV(2), 16, 16);
        H(16, 16) h; coopMatLoadTensorNV(h, x, 0, t, createTensorViewNV(2, false, 1, 0));
        SHOW(h, 0);
        tensorViewNV<3, true, 1, 0, 2> v = createTensorViewNV(3, true, 1, 0, 2);
        v = setTensorViewClipNV(setTensorViewDimensionsNV(v, 2, 3, 4), 1, 4, 2, 6);
        h = H(16, 16)(9); coopMatLoadTensorNV(h, x, 0, t, v); SHOW(h, 256);""",
        np.append(
            SQUARE.T,
            np.pad(
                X[:24].reshape(2, 3, 4).swapaxes(0, 1).reshape(4, 6),
                ((1, 11), (2, 8)),
                constant_values=9,
            ),
        ),
    ),
    "blocks": (
        """layout(buffer_reference, buffer_reference_align = 2) buffer Block {
            float16_t scale, values[4]; };
        float16_t decode(const in Block b, const in uint block[2], const in uint within[2]) {
            return b.scale * b.values[within[1]] + float16_t(block[1]); }""",
        """tensorLayoutNV<2> t = setTensorLayoutBlockSizeNV(createTensorLayoutNV(2), 1, 4);
        H(16, 16) h; coopMatLoadTensorNV(h, x, 8, setTensorLayoutDimensionNV(t, 16, 16), decode);
        SHOW(h, 0);""",
        (X[8:328:5, None] * X[8:328].reshape(64, 5)[:, 1:]).reshape(16, 16) + COLUMN // 4,
    ),
}
SCOPES = {"Subgroup": "gl_SubgroupID == 1", "Workgroup": "true"}
CASES = [(name, scope) for name in KERNELS for scope in SCOPES]
TARGETS = {
    "local": {"backend": "llvm-cpu", "cpu": "host", "subgroup_size": 16},
    "checked": {"backend": "llvm-cpu", "cpu": "host", "subgroup_size": 32, "checked": True},
    "cuda": {"backend": "cuda", "arch": "sm_80"},
    "lavapipe": {"backend": "vulkan-spirv", "env": "vulkan1.3"},
}


def source(before, body, scope):
    head = (HEAD + before).replace("SCOPE", f"gl_Scope{scope}")
    return f"{head}\nvoid main() {{ if ({SCOPES[scope]}) {{\n{body}\n}} }}\n"


@pytest.fixture(scope="module")
def package(build_package):
    @cache
    def of(target):
        files = {f"{n}_{scope}.comp": source(*KERNELS[n][:2], scope) for n, scope in CASES}
        spec = {
            "targets": {target: TARGETS[target]},
            "defaults": {"optimize": "none" if target == "checked" else "performance"},
            "executables": {name.removesuffix(".comp"): name for name in files},
        }
        return build_package({"second.yaml": json.dumps(spec), **files})

    return of


@pytest.mark.parametrize(
    "where", ["local", "checked", "emulated", pytest.param("cuda", marks=pytest.mark.gpu)]
)
@pytest.mark.parametrize(("name", "scope"), CASES)
def test_the_second_extension_gives_numpys_results(name, scope, where, package, request):
    before, body, expected = KERNELS[name]
    y = np.zeros(expected.size, np.float32)
    if where == "emulated":
        emulate(read(source(before, body, scope), cuda_hardware("sm_80")), [X, y], [])
    else:
        device = request.getfixturevalue("cuda" if where == "cuda" else "local")
        module = runtime.load(package(where), device)
        module.dispatch(f"{name}_{scope}", (1, 1, 1), [device.upload(X), y])
    np.testing.assert_array_equal(y, expected.ravel())


@pytest.mark.parametrize("name", ["new_uses", "each_element", "only_a_callback_writes"])
def test_lavapipe_agrees_as_far_as_it_has_the_second_extension(name, build_package, lavapipe):
    """It has no tensors and no workgroup scope, and its sums of rows of 16 are wrong."""
    before, body, expected = KERNELS[name]
    spec = json.dumps({"targets": {"t": TARGETS["lavapipe"]}, "executables": {"k": "k.comp"}})
    package = build_package({"m.yaml": spec, "k.comp": source(before, body, "Subgroup")})
    y = np.zeros(expected.size, np.float32)
    runtime.load(package, lavapipe).dispatch("k", (1, 1, 1), [X, y])
    np.testing.assert_array_equal(y, expected.ravel())


def test_a_width_of_1_is_taken_as_it_is_if_the_workgroup_has_whole_subgroups():
    text = source("", "y[0] = C(64, 96)(0).length();", "Workgroup")
    text = text.replace("local_size_x = 96", "local_size_x_id = 0, local_size_y = 96")
    emulate(read(text, cuda_hardware("sm_80")), [X, y := np.zeros(1, np.float32)], [])
    assert y[0] == 64


def test_a_callback_that_writes_a_private_variable_is_refused():
    before = """float total = 0;
        float f(const in uint row, const in uint column, const in float own) {
            return total += own; }"""
    with pytest.raises(CompileError, match="elements that writes a private variable"):
        read(source(before, "LOAD(c); coopMatPerElementNV(c, c, f); y[0] = total;", "Subgroup"))
