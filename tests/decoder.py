"""examples/decoder at a small size, with seeded weights."""

import runpy
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parents[1] / "examples/decoder"
LAYERS, HEADS, WIDTH = 2, 4, 64
VOCABULARY = 17_000  # This is one band of the spec, and part of another.
PROMPT = [5, 16_999, 123, 16_384]

FILES = {
    file.name: file
    for pattern in ("decoder.yaml", "*.comp", "*.glsl")
    for file in sorted(FOLDER.glob(pattern))
}
OPTIONS = {"layers": LAYERS, "heads": HEADS, "width": WIDTH, "vocabulary": VOCABULARY}
reference = runpy.run_path(str(FOLDER / "reference.py"))


def seeded_weights():
    random, w = np.random.default_rng(0), WIDTH
    shapes = {"ln_f": (w,)}
    for i in range(LAYERS):
        shapes |= {f"h.{i}.ln_1": (w,), f"h.{i}.ln_2": (w,)}
        shapes |= {f"h.{i}.attn.c_attn": (w, 3 * w), f"h.{i}.attn.c_proj": (w, w)}
        shapes |= {f"h.{i}.mlp.c_fc": (w, 4 * w), f"h.{i}.mlp.c_proj": (4 * w, w)}
    arrays = {"wte.weight": random.normal(0, 0.1, (VOCABULARY, w))}
    arrays["wpe.weight"] = random.normal(0, 0.1, (1024, w))
    for name, shape in shapes.items():
        arrays[f"{name}.weight"] = random.normal(len(shape) == 1, 0.2, shape)
        arrays[f"{name}.bias"] = random.normal(0, 0.1, shape[-1])
    return {f"transformer.{name}": array.astype("f4") for name, array in arrays.items()}


def expected_tokens(weights, count):
    return reference["generate"](weights, PROMPT, count, LAYERS, HEADS)
