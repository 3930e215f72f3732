"""Build, and run the tests whose kernels, scripts or devices have changed.

Exits with 0 if every test passed or could not run here, 1 if a test or the
build failed, and 2 for a bad spec or bad usage.
"""

import argparse

from halbuild.cli import build, options

EXAMPLE = "halbuild test blas.yaml --filter 'gemm_*' --junit results.xml"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    build.add_build_arguments(parser)
    options.add_test_options(parser, always=True)
    parser.add_argument("--junit", metavar="FILE", help="write the results as JUnit XML")


run = build.run
