"""Runs every kernel of pipelines/kernels.yaml, checks it against NumPy, and says which variant ran.

python examples/run_kernels.py [PACKAGE] [--device local|vulkan|cuda] [--target NAME]
"""

import argparse
import sys
from fnmatch import fnmatchcase

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from halbuild import runtime
from halbuild.errors import HalbuildError

DTYPES = {"f32": np.float32, "f16": np.float16, "i32": np.int32, "u8": np.uint8}

# Each of these runs one export, and returns its result with NumPy's. No size is a multiple of a
# workgroup's, so that the edges are tested too.


def saxpy(module, name, random):
    x, y = random.standard_normal((2, 10_000), np.float32)
    expected = y + 2.5 * x
    module.dispatch(name, workload=x.size, bindings=[x, y], push={"n": x.size, "a": 2.5})
    return y, expected


def elementwise(module, name, random):
    op, dtype = name.split("_")
    a = random.uniform(0, 200, (37, 101)).astype(DTYPES[dtype])
    b = random.uniform(0, 200, 101).astype(a.dtype)
    c = np.zeros_like(a)
    push = {"n": a.size, "period": b.size}
    module.dispatch(name, workload=a.size, bindings=[a, b, c], push=push)
    return c, {"add": np.add, "mul": np.multiply, "max": np.maximum}[op](a, b)


def reduce_rows(module, name, random):
    matrix = random.uniform(-3, -1, (19, 1001)).astype(np.float32)
    result = np.zeros(19, np.float32)
    module.dispatch(name, workgroups=19, bindings=[matrix, result], push={"columns": 1001})
    return result, matrix.sum(axis=1) if "sum" in name else matrix.max(axis=1)


def matmul(module, name, random):
    (m, n, k), dtype = (45, 70, 83), DTYPES[name.removeprefix("matmul_")]
    a, b = random.random((m, k)).astype(dtype), random.random((k, n)).astype(dtype)
    c = module.device.zeros((m, n), dtype)  # a result can stay on the device for the next kernel
    module.dispatch(name, workload=(n, m), bindings=[a, b, c], push={"m": m, "n": n, "k": k})
    return c.numpy(), a.astype(float) @ b.astype(float)


def softmax(module, name, random):
    logits = random.uniform(95, 105, (11, 333)).astype(np.float32)
    result = np.zeros_like(logits)
    module.dispatch(name, workgroups=11, bindings=[logits, result], push={"columns": 333})
    powers = np.exp(logits.astype(float))
    return result, powers / powers.sum(axis=1, keepdims=True)


def convolve(module, name, random):
    size, (channels, height, width), filters = int(name[-1]), (3, 29, 43), 4
    image = random.random((channels, height, width), np.float32)
    weights = random.random((filters, channels, size, size), np.float32)
    result = np.zeros((filters, height, width), np.float32)
    module.dispatch(
        name,
        workload=(width, height, filters),
        bindings=[image, weights, result],
        push={"width": width, "height": height, "channels": channels},
    )
    padded = np.pad(image, [(0, 0), (size // 2,) * 2, (size // 2,) * 2])
    windows = sliding_window_view(padded, (size, size), axis=(1, 2))
    return result, np.einsum("chwyx,fcyx->fhw", windows, weights)


def hamming(module, name, random):
    codes = random.integers(0, 256, (1000, 32), np.uint8)
    query, distances = codes[7].copy(), np.zeros(1000, np.uint32)
    module.dispatch(name, workload=1000, bindings=[query, codes, distances], push={"n": 1000})
    return distances, np.unpackbits(codes ^ query, axis=1).sum(axis=1)


EXAMPLES = {
    "saxpy": saxpy,
    "row_*": reduce_rows,
    "matmul_*": matmul,
    "softmax": softmax,
    "conv*": convolve,
    "hamming": hamming,
    "*": elementwise,
}


def check(module, name):
    """Whether an export gives NumPy's answer, to within the rounding of its type."""
    example = next(run for pattern, run in EXAMPLES.items() if fnmatchcase(name, pattern))
    result, expected = example(module, name, np.random.default_rng(0))
    tolerance = {np.float16: 1e-3, np.float32: 1e-5}.get(result.dtype.type, 0)
    return np.allclose(result, expected, rtol=tolerance, atol=tolerance * np.abs(expected).mean())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("package", nargs="?", default="build/kernels.halpkg")
    parser.add_argument("--device", help="by default, the first that can run the package")
    parser.add_argument("--target", help="force one of the spec's targets")
    options = parser.parse_args()

    module = runtime.load(options.package, options.device, target=options.target)
    print(f"device: {module.device}")
    all_right = True
    for name in module.exports:
        right = check(module, name)
        targets = ", ".join(module.variant(name).targets)
        print(f"{name:<18} {targets:<22} {'matches' if right else 'DIFFERS FROM'} NumPy")
        all_right &= right
    return 0 if all_right else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except HalbuildError as error:
        sys.exit(str(error))
