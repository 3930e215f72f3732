"""The cases that pipelines/kernels.yaml names under `tests`. Each compares an export with NumPy.

No size is a multiple of a workgroup's, so that the edges are tested too.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

DTYPES = {"f32": np.float32, "f16": np.float16, "i32": np.int32, "u8": np.uint8}


def assert_close(result, expected):
    """The tolerance is the rounding of the result's type."""
    tolerance = {np.float16: 1e-3, np.float32: 1e-5}.get(result.dtype.type, 0)
    atol = tolerance * np.abs(expected).mean()
    np.testing.assert_allclose(result, expected, rtol=tolerance, atol=atol)


def saxpy(case):
    x, y = case.rng.standard_normal((2, 10_000), np.float32)
    expected = y + 2.5 * x
    case.dispatch(workload=x.size, bindings=[x, y], push={"n": x.size, "a": 2.5})
    assert_close(y, expected)


def elementwise(case):
    op, dtype = case.name.split("_")
    a = case.rng.uniform(0, 200, (37, 101)).astype(DTYPES[dtype])
    b = case.rng.uniform(0, 200, 101).astype(a.dtype)
    c = np.zeros_like(a)
    push = {"n": a.size, "period": b.size}
    case.dispatch(workload=a.size, bindings=[a, b, c], push=push)
    assert_close(c, {"add": np.add, "mul": np.multiply, "max": np.maximum}[op](a, b))


def reduce_rows(case):
    matrix = case.rng.uniform(-3, -1, (19, 1001)).astype(np.float32)
    result = np.zeros(19, np.float32)
    case.dispatch(workgroups=19, bindings=[matrix, result], push={"columns": 1001})
    assert_close(result, matrix.sum(axis=1) if "sum" in case.name else matrix.max(axis=1))


def matmul(case):
    (m, n, k), dtype = (45, 70, 83), DTYPES[case.name.removeprefix("matmul_")]
    a, b = case.rng.random((m, k)).astype(dtype), case.rng.random((k, n)).astype(dtype)
    c = case.device.zeros((m, n), dtype)  # a result can stay on the device for the next kernel
    case.dispatch(workload=(n, m), bindings=[a, b, c], push={"m": m, "n": n, "k": k})
    assert_close(c.numpy(), a.astype(float) @ b.astype(float))


def softmax(case):
    logits = case.rng.uniform(95, 105, (11, 333)).astype(np.float32)
    result = np.zeros_like(logits)
    case.dispatch(workgroups=11, bindings=[logits, result], push={"columns": 333})
    powers = np.exp(logits.astype(float))
    assert_close(result, powers / powers.sum(axis=1, keepdims=True))


def convolve(case):
    size, (channels, height, width), filters = int(case.name[-1]), (3, 29, 43), 4
    image = case.rng.random((channels, height, width), np.float32)
    weights = case.rng.random((filters, channels, size, size), np.float32)
    result = np.zeros((filters, height, width), np.float32)
    case.dispatch(
        workload=(width, height, filters),
        bindings=[image, weights, result],
        push={"width": width, "height": height, "channels": channels},
    )
    padded = np.pad(image, [(0, 0), (size // 2,) * 2, (size // 2,) * 2])
    windows = sliding_window_view(padded, (size, size), axis=(1, 2))
    assert_close(result, np.einsum("chwyx,fcyx->fhw", windows, weights))


def hamming(case):
    codes = case.rng.integers(0, 256, (1000, 32), np.uint8)
    query, distances = codes[7].copy(), np.zeros(1000, np.uint32)
    case.dispatch(workload=1000, bindings=[query, codes, distances], push={"n": 1000})
    assert_close(distances, np.unpackbits(codes ^ query, axis=1).sum(axis=1))
