import numpy as np


def gemm(case):
    """Freivalds' check: C v = A (B v) for a random v, which costs far less than the product."""
    n = 512 if case.device.kind == "local" else 1024
    a, b = case.rng.random((2, n, n), np.float32) - np.float32(0.5)
    c, v = np.zeros((n, n), np.float32), case.rng.random(n, np.float32) + np.float32(1)
    case.dispatch(workload=(n, n), bindings=[a, b, c], push={"n": n})
    np.testing.assert_allclose(c @ v, a @ (b @ v), atol=0.01)
