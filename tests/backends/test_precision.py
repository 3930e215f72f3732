"""The promises of docs/lowering.md's "Precision", checked against NumPy and exact arithmetic."""

import json

import numpy as np
import pytest

from halbuild import runtime

HEADER = """#version 460
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 32) in;
layout(binding = 0) readonly buffer X { IN x[]; };
layout(binding = 1) buffer Y { OUT y[]; };
#define i gl_GlobalInvocationID.x
"""
FLOATS = {"float16_t": np.float16, "float": np.float32, "double": np.float64}
TARGETS = {
    "host": {"backend": "llvm-cpu", "cpu": "host"},
    "baseline": {"backend": "llvm-cpu"},
    "cuda": {"backend": "cuda"},
}

ROUNDINGS = """void main() {
    y[4 * i] = floor(x[i]); y[4 * i + 1] = ceil(x[i]);
    y[4 * i + 2] = trunc(x[i]); y[4 * i + 3] = roundEven(x[i]);
}"""
# Name -> the types of x and y, and the code.
KERNELS = {f"round_{type}": (type, type, ROUNDINGS) for type in FLOATS}


@pytest.fixture(scope="module")
def package(build_package):
    executables = {
        name: {"source": f"{name}.comp", "defines": {"IN": x, "OUT": y}}
        for name, (x, y, _) in KERNELS.items()
    }
    spec = json.dumps({"targets": TARGETS, "executables": executables})
    sources = {f"{name}.comp": f"{HEADER}{text}\n" for name, (*_, text) in KERNELS.items()}
    return build_package({"precision.yaml": spec, **sources})


@pytest.fixture(params=["host", "baseline", pytest.param("cuda", marks=pytest.mark.gpu)])
def run(package, request):
    device = request.getfixturevalue("cuda" if request.param == "cuda" else "local")
    module = runtime.load(package, device, target=request.param)

    def dispatch(name, x, dtype, each=1):
        """The `each` results for every element of `x`."""
        padded = np.resize(x, -(-len(x) // 32) * 32)
        y = np.zeros((len(padded), each), dtype)
        module.dispatch(name, len(padded) // 32, [padded, y])
        return y[: len(x)]

    return dispatch


@pytest.mark.parametrize("type", FLOATS)
def test_rounding_to_whole_numbers_is_exact_at_every_magnitude(run, type):
    dtype = FLOATS[type]
    wholes = np.r_[0, 2.0 ** np.arange(np.finfo(dtype).nmant + 2)]
    x = np.add.outer(wholes, np.arange(-8, 9) / 4).ravel().astype(dtype)
    x = np.concatenate([x, np.nextafter(x, dtype(0)), np.nextafter(x, dtype(np.inf))])
    x = np.concatenate([x, -x])
    expected = np.stack([np.floor(x), np.ceil(x), np.trunc(x), np.rint(x)], axis=1)
    assert run(f"round_{type}", x, dtype, each=4).tobytes() == expected.tobytes()
