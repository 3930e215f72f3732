"""Runs every kernel of pipelines/kernels.yaml, checks it against NumPy, and says which variant ran.

`halbuild test` runs the same cases on every variant. This takes the one that the runtime chooses.

python examples/run_kernels.py [PACKAGE] [--device local|vulkan|cuda] [--target NAME]
"""

import argparse
import runpy
import sys
from fnmatch import fnmatchcase
from pathlib import Path

import yaml

from halbuild import runtime
from halbuild.errors import HalbuildError
from halbuild.testing import Case

HERE = Path(__file__).parent
TESTS = yaml.safe_load((HERE.parent / "pipelines/kernels.yaml").read_text())["tests"]
CHECKS = runpy.run_path(str(HERE / "kernels/checks.py"))


def check(module, name):
    """Whether an export passes its case."""
    case = next(case for pattern, case in TESTS.items() if fnmatchcase(name, pattern))
    try:
        CHECKS[case.rpartition(":")[2]](Case(module, name, module.variant(name).targets[0]))
    except AssertionError:
        return False
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("package", nargs="?", default="build/kernels.halpkg")
    parser.add_argument("--device", help="by default, the first that can run the package")
    parser.add_argument("--target", help="force one of the spec's targets")
    options = parser.parse_args()

    module = runtime.load(options.package, options.device, target=options.target)
    print(f"device: {module.device}")
    all_right = True
    for name in module.exports:
        right = check(module, name)
        targets = ", ".join(module.variant(name).targets)
        print(f"{name:<18} {targets:<22} {'matches' if right else 'DIFFERS FROM'} NumPy")
        all_right &= right
    return 0 if all_right else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except HalbuildError as error:
        sys.exit(str(error))
