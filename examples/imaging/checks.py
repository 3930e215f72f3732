"""The cases that pipelines/imaging.yaml names under `tests`, and the filter in NumPy."""

from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def sharpen(case):
    image = case.rng.integers(0, 256, (37, 53, 4), np.uint8)
    assert matches_numpy(image, 1.5, *case.call(image, 1.5))


def blur(case):
    """This one has no reference. It asks only that every target gives the same picture."""
    light, taps = case.rng.random((37, 53, 4), np.float32), case.rng.random(9, np.float32)
    blurred = np.zeros_like(light)
    case.dispatch(workload=(53, 37), bindings=[light, taps, blurred], push={"size": (53, 37)})
    case.agree(blurred, rtol=1e-5)


def with_numpy(image, amount):
    tables = np.load(Path(__file__).with_name("tables.npz"))
    light = blurred = tables["linear"][image[..., :3]]
    taps = tables["taps"]
    for axis in (1, 0):
        edges = [(taps.size // 2 * (each == axis),) * 2 for each in range(3)]
        blurred = sliding_window_view(np.pad(blurred, edges, "edge"), taps.size, axis) @ taps
    c = np.clip(light + amount * (light - blurred), 0, 1)
    encoded = np.where(c < 0.0031308, 12.92 * c, 1.055 * c ** (1 / 2.4) - 0.055)
    brightness = image[..., :3] @ np.array([54, 183, 19]) // 256
    sharp = np.dstack([np.rint(255 * encoded), image[..., 3]])
    return sharp, np.bincount(brightness.ravel(), minlength=256)


def matches_numpy(image, amount, sharp, histogram):
    """Rounding may go either way for a channel that falls half-way between two bytes."""
    expected, counts = with_numpy(image, amount)
    error = np.abs(sharp - expected)
    return error.max() <= 1 and error.mean() < 0.05 and np.array_equal(histogram, counts)
