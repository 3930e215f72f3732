"""Trains a small network on scikit-learn's digits, builds it into a package, and runs that.

python examples/digits/classify.py [--device local|vulkan|cuda]
"""

import argparse
import runpy
import sys
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

import halbuild
from halbuild import runtime
from halbuild.errors import HalbuildError

HERE = Path(__file__).parent
with_numpy = runpy.run_path(str(HERE / "checks.py"))["with_numpy"]


def digits():
    """Images to train on, images to test on, and the labels of each."""
    data = load_digits()
    return train_test_split((data.images / 16).astype(np.float32), data.target, random_state=0)


def train(images, labels, path):
    model = MLPClassifier((64, 32), learning_rate_init=0.01, random_state=0)
    with threadpool_limits(1):  # on matrices this small, BLAS's threads only wait for each other
        model.fit(images.reshape(-1, 64), labels)
    weights = {f"w{layer}": each for layer, each in enumerate(model.coefs_)}
    np.savez(path, **weights, **{f"b{layer}": each for layer, each in enumerate(model.intercepts_)})


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", help="by default, the first that can run the package")
    parser.add_argument("-o", "--output", default="build", help="the build folder")
    options = parser.parse_args()

    training_images, images, training_labels, labels = digits()
    if not (weights := HERE / "weights.npz").exists():
        train(training_images, training_labels, weights)
    (package,) = halbuild.build(HERE / "digits.yaml", output=options.output).packages

    module = runtime.load(package, options.device)
    read, probabilities = module.classify(images)

    expected, expected_probabilities = with_numpy(images, weights)
    right = (read == expected).all() and np.allclose(
        probabilities, expected_probabilities, atol=1e-4
    )
    score = f"{(read == labels).sum()} of {labels.size} unseen digits"
    print(f"read {score} correctly: {'matches' if right else 'DIFFERS FROM'} NumPy")
    print(f"variant {', '.join(module.variant('dense').targets)} ran on {module.device}")
    return 0 if right else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except HalbuildError as error:
        sys.exit(str(error))
