"""Sharpens a PNG with pipelines/imaging.yaml, checks it against NumPy, and says which variant ran.

python examples/imaging/sharpen.py [IN.png] [-o OUT.png] [--device local|vulkan|cuda]
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from halbuild import runtime
from halbuild.errors import HalbuildError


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


def sample_photo(path):
    from sklearn.datasets import load_sample_image

    Image.fromarray(load_sample_image("china.jpg")).save(path)
    return path


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("input", nargs="?", help="by default, a photograph from scikit-learn")
    parser.add_argument("-o", "--output", type=Path, default=Path("build/sharpened.png"))
    parser.add_argument("--amount", type=float, default=1.5)
    parser.add_argument("--package", default="build/imaging.halpkg")
    parser.add_argument("--device", help="by default, the first that can run the package")
    options = parser.parse_args()

    module = runtime.load(options.package, options.device)
    source = options.input or sample_photo(options.output.with_name("photo.png"))
    image = np.asarray(Image.open(source).convert("RGBA"))
    sharp, histogram = module.sharpen(image, options.amount)
    Image.fromarray(sharp).save(options.output)

    right = matches_numpy(image, options.amount, sharp, histogram)
    print(
        f"sharpened {source} into {options.output}: {'matches' if right else 'DIFFERS FROM'} NumPy"
    )
    print(f"variant {', '.join(module.variant('unsharp').targets)} ran on {module.device}")
    return 0 if right else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (HalbuildError, OSError) as error:
        sys.exit(str(error))
