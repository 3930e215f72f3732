"""Loading C libraries with ctypes."""

import ctypes
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from halbuild.errors import ToolchainError

Prototypes = Mapping[str, tuple[Any, ...]]
"""Function name -> (result type, argument types...)."""


def load_library(path: Path, prototypes: Prototypes) -> ctypes.CDLL:
    try:
        library = ctypes.CDLL(str(path))
        for name, (result, *arguments) in prototypes.items():
            function = getattr(library, name)
            function.restype, function.argtypes = result, arguments
    except (OSError, AttributeError) as error:
        raise ToolchainError(
            f"cannot load {path}: {error}",
            hint="`halbuild toolchain` shows where the tools come from",
        ) from error
    return library
