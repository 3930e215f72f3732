"""Print the folder of halbuild's CMake package, which has `halbuild_add_library`."""

import argparse
from pathlib import Path

import halbuild

EXAMPLE = 'cmake -B build -Dhalbuild_DIR="$(halbuild cmake-dir)"'


def run(arguments: argparse.Namespace) -> int:
    print(Path(halbuild.__file__).with_name("cmake"))
    return 0
