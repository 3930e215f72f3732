"""Each kernel's data, grid and right answer. `side` is the edge of a square of elements."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from halbuild.runtime import Device

Array = NDArray[Any]


@dataclass(frozen=True)
class Case:
    """A case that binds an image, or whose shape depends on the device, overrides a method."""

    inputs: tuple[Array, ...]
    """The buffers before the result, which is the last binding and starts as zeros."""
    push: Mapping[str, int | float]
    workgroups: tuple[int, int, int]
    expected: Array
    chaotic: float = 0
    """The share of the elements that one rounding may change altogether."""
    export: str = ""
    """By default, the case's own name."""

    def on(self, device: Device) -> "Case | None":
        """The case as a device runs it, or None if the device cannot."""
        return self

    def bindings(self, device: Device) -> list[Any]:
        """As for `dispatch`, but all on the device. The last has the result, as `numpy()`."""
        return [device.upload(array) for array in (*self.inputs, np.zeros_like(self.expected))]

    def accepts(self, result: Array) -> bool:
        exact = self.expected.dtype.kind != "f"
        tolerance = 0 if exact else 1e-4 * abs(self.expected).max()
        right = abs(result.astype(float) - self.expected) <= tolerance
        return bool((~right).mean() <= self.chaotic)


CASES: dict[str, Callable[[int], Case]] = {}

_random = np.random.default_rng(0)


def _case(make: Callable[[int], Case]) -> Callable[[int], Case]:
    CASES[make.__name__] = make
    return make


def _normal(*shape: int) -> Array:
    return _random.standard_normal(shape, np.float32)


def _line(count: int, each: int) -> tuple[int, int, int]:
    return -(-count // each), 1, 1


def _square(side: int) -> tuple[int, int, int]:
    return -(-side // 16), -(-side // 16), 1


@_case
def saxpy(side: int) -> Case:
    n = side * side
    x, y = _normal(2, n)
    return Case((x, y), {"n": n, "a": 1.5}, _line(n, 256), 1.5 * x + y)


@_case
def grid_stride(side: int) -> Case:
    n = side * side
    x, y = _normal(2, n)
    expected = np.maximum(x + y, 0.125 * (x + y))
    return Case((x, y), {"n": n, "slope": 0.125}, _line(n, 16 * 256), expected)


@_case
def transcendental(side: int) -> Case:
    x = _normal(side * side)
    expected = np.sin(x) * np.exp(-x * x) + x * np.tanh(np.log1p(np.exp(x)))
    return Case((x,), {"quads": x.size // 4}, _line(x.size // 4, 256), expected)


@_case
def dequantise(side: int) -> Case:
    n = side * side
    quants, scales = _random.integers(-128, 128, (n // 32, 32), np.int8), _normal(n // 32, 1)
    return Case((quants, scales), {"n": n}, _line(n, 256), quants * scales)


@_case
def tree_reduce(side: int) -> Case:
    x = _normal(side * side // 512, 512)
    return Case((x,), {"n": x.size}, _line(x.size, 512), x.sum(1))


@_case
def subgroup_reduce(side: int) -> Case:
    x = _normal(side, side)
    return Case((x,), {"columns": side}, (side, 1, 1), x.sum(1))


@_case
def layer_norm(side: int) -> Case:
    x, gain = _normal(side, side) + 1, _normal(side)
    expected = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5) * gain
    return Case((x, gain), {"columns": side}, (side, 1, 1), expected)


@_case
def matmul_naive(side: int) -> Case:
    n = side // 4
    a, b = _normal(2, n, n)
    return Case((a, b), {"n": n}, _square(n), a @ b)


CASES["matmul_tiled"] = matmul_naive


class _MatrixCase(Case):
    def on(self, device: Device) -> Case:
        """lavapipe has only matrices of 8 by 8, and NVIDIA's driver has none of that size."""
        return replace(self, export=f"matmul_matrices_{16 if 'NVIDIA' in device.name else 8}")


@_case
def matmul_matrices(side: int) -> Case:
    n = max(64, side // 256 * 64)
    a, b = _normal(2, n, n).astype(np.float16)
    return _MatrixCase((a, b), {"n": n}, (n // 64, n // 64, 1), a.astype("f4") @ b.astype("f4"))


@_case
def stencil(side: int) -> Case:
    heat = _normal(side, side)
    around = heat[1:-1, :-2] + heat[1:-1, 2:] + heat[:-2, 1:-1] + heat[2:, 1:-1]
    expected = heat.copy()
    expected[1:-1, 1:-1] += 0.2 * (around - 4 * heat[1:-1, 1:-1])
    return Case((heat,), {"n": side}, _square(side), expected)


@_case
def scan(side: int) -> Case:
    x = _random.integers(0, 1000, (side * side // 256, 256), np.uint32)
    return Case((x,), {"n": x.size}, _line(x.size, 256), x.cumsum(1, np.uint32))


@_case
def histogram(side: int) -> Case:
    x = (128 + 40 * _normal(side * side)).clip(0, 255).astype(np.uint32)
    expected = np.bincount(x, minlength=256).astype(np.uint32)
    return Case((x,), {"n": x.size}, _line(x.size, 4096), expected)


@_case
def mandelbrot(side: int) -> Case:
    n, limit = side // 4, 200
    axis = np.arange(n) * (3 / n)
    c = (axis - 2 + 1j * (axis[:, None] - 1.5)).ravel()
    steps, alive, z = np.zeros(n * n, np.uint32), np.arange(n * n), np.zeros_like(c)
    for _ in range(limit):
        steps[alive] += 1
        z = z * z + c[alive]
        inside = abs(z) < 2
        alive, z = alive[inside], z[inside]
    return Case((), {"n": n, "limit": limit}, _square(n), steps, chaotic=0.005)


class _ImageCase(Case):
    def bindings(self, device: Device) -> list[Any]:
        result = device.empty_image(self.expected.shape[:-1], "rgba8")
        return [device.image(self.inputs[0], "rgba8").sampled("linear", "clamp"), result]

    def accepts(self, result: Array) -> bool:
        """Texture units, and lavapipe, filter with weights of 8 bits."""
        return bool((abs(result - self.expected) < 3).all())


def _picture(side: int) -> Array:
    return _random.integers(0, 256, (side, side, 4), np.uint8)


@_case
def image_blur(side: int) -> Case:
    picture = _picture(side)
    blurred = np.pad(picture, ((2, 2), (2, 2), (0, 0)), "edge").astype(np.float32)
    for _ in range(4):
        blurred = (blurred[1:, 1:] + blurred[1:, :-1] + blurred[:-1, 1:] + blurred[:-1, :-1]) / 4
    return _ImageCase((picture,), {}, _square(side), blurred)


@_case
def image_box(side: int) -> Case:
    picture = _picture(side)
    padded = np.pad(picture, ((1, 1), (1, 1), (0, 0)), "edge").astype(np.float32)
    rows = padded[:-2] + padded[1:-1] + padded[2:]
    mean = (rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:]) / 9
    return _ImageCase((picture,), {}, _square(side), mean)


@_case
def image_rotate(side: int) -> Case:
    picture, (y, x) = _picture(side), np.indices((side, side, 1), np.float32)[:2] + 0.5
    u, v = (np.clip(at - 0.5, 0, side - 1) for at in (0.96 * x - 0.28 * y, 0.28 * x + 0.96 * y))
    left, top = (np.minimum(at[..., 0].astype(int), side - 2) for at in (u, v))
    turned = np.zeros(picture.shape, np.float32)
    for row in (top, top + 1):
        for column in (left, left + 1):
            weight = (1 - abs(u - column[..., None])) * (1 - abs(v - row[..., None]))
            turned += weight * picture[row, column]
    return _ImageCase((picture,), {"cosine": 0.96, "sine": 0.28}, _square(side), turned)
