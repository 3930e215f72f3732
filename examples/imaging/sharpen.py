"""Sharpens a PNG with pipelines/imaging.yaml, checks it against NumPy, and says which variant ran.

python examples/imaging/sharpen.py [IN.png] [-o OUT.png] [--device local|vulkan|cuda]
"""

import argparse
import runpy
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter, ImageOps

from halbuild import runtime
from halbuild.errors import HalbuildError

matches_numpy = runpy.run_path(str(Path(__file__).with_name("checks.py")))["matches_numpy"]


def sample_picture(path):
    """Draws a slightly blurred fractal in colour."""
    depth = Image.effect_mandelbrot((640, 427), (-0.80, 0.07, -0.68, 0.15), 120)
    coloured = ImageOps.colorize(depth, black="midnightblue", mid="orange", white="white")
    coloured.filter(ImageFilter.GaussianBlur(1)).save(path)
    return path


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("input", nargs="?", help="by default, a blurred fractal")
    parser.add_argument("-o", "--output", type=Path, default=Path("build/sharpened.png"))
    parser.add_argument("--amount", type=float, default=1.5)
    parser.add_argument("--package", default="build/imaging.halpkg")
    parser.add_argument("--device", help="by default, the first that can run the package")
    options = parser.parse_args()

    module = runtime.load(options.package, options.device)
    source = options.input or sample_picture(options.output.with_name("blurred.png"))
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
