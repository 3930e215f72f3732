"""Runs the package that portable.yaml builds, and checks it against NumPy."""

import sys

import numpy as np

from halbuild import runtime

module = runtime.load(sys.argv[1] if sys.argv[1:] else "build/portable.halpkg")
x, y = np.random.default_rng(0).standard_normal((2, 100_001), np.float32)
expected = y + 2.5 * x
module.dispatch("axpy", workload=x.size, bindings=[x, y], push={"n": x.size, "a": 2.5})
np.testing.assert_allclose(y, expected, atol=1e-5)
print(f"axpy is right on {module.device}")
