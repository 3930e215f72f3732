"""The case that digits.yaml names under `tests`, and the network in NumPy."""

from pathlib import Path

import numpy as np


def classify(case):
    images = case.rng.random((33, 8, 8), np.float32)
    digits, probabilities = case.call(images)
    _, expected = with_numpy(images, Path(__file__).with_name("weights.npz"))
    np.testing.assert_allclose(probabilities, expected, atol=1e-4)
    np.testing.assert_array_equal(digits, probabilities.argmax(axis=1))


def with_numpy(images, path):
    net, x = np.load(path), images.reshape(-1, 64).astype(float)
    for layer in (0, 1):
        x = np.maximum(x @ net[f"w{layer}"] + net[f"b{layer}"], 0)
    powers = np.exp(x @ net["w2"] + net["b2"])
    return powers.argmax(axis=1), powers / powers.sum(axis=1, keepdims=True)
