"""Writes tables.npz, the constants of pipelines/imaging.yaml."""

from pathlib import Path

import numpy as np

code = np.arange(256) / 255
linear = np.where(code <= 0.04045, code / 12.92, ((code + 0.055) / 1.055) ** 2.4)
bell = np.exp(-0.5 * (np.arange(-4, 5) / 1.5) ** 2)

np.savez(
    Path(__file__).with_suffix(".npz"),
    linear=linear.astype(np.float32),
    taps=(bell / bell.sum()).astype(np.float32),
)
