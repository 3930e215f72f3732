"""Files of weights: the `safetensors` and `gguf` readers, and the `parameters` that come from them.

A reader takes no number in a file on trust, and raises ValueError for a file that is not valid.
The generated C takes its limits and its tables of types from these modules.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class StoredTensor:
    dtype: str
    """halbuild's name for it, or a GGUF block type's."""
    shape: tuple[int, ...]
    """In elements, with the outermost axis first."""
    start: int
    nbytes: int


Index = Mapping[str, Callable[[], StoredTensor]]
"""Key -> how to read its entry. So a tensor of an unknown type does no harm unless it is needed."""
