"""Arrays and numbers on the command line, for `run` and `bench`."""

import os
import re
from collections.abc import Sequence
from tokenize import TokenError
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from halbuild.errors import Location, UsageError, suggest
from halbuild.model.expression import Number, parse
from halbuild.model.layout import Dtype
from halbuild.model.program import Tensor
from halbuild.package.manifest import Function
from halbuild.runtime.dtypes import NUMPY

SEVERAL: dict[str, Any] = {"action": "extend", "nargs": "+", "default": []}
"""The settings of a flag that takes several words, and may be repeated."""


def assign(flag: str, words: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """`NAME=VALUE` goes to that name. Bare values go, in order, to the names that are left."""
    named: dict[str, str] = {}
    bare = []
    for word in words:
        name, equals, value = word.partition("=")
        if not equals or (name not in names and os.path.exists(word)) or "/" in name:
            bare.append(word)
        elif name not in names:
            raise UsageError(f"{flag} {word}: there is no '{name}'", hint=suggest(name, names))
        elif name in named:
            raise UsageError(f"{flag} gives '{name}' twice")
        else:
            named[name] = value
    left = [name for name in names if name not in named]
    if len(bare) > len(left):
        hint = f"it takes {', '.join(names)}" if names else ""
        raise UsageError(f"{flag} {bare[len(left)]} is one too many", hint=hint)
    return named | dict(zip(left, bare, strict=False))


def read_inputs(function: Function, words: Sequence[str]) -> dict[str, Any]:
    """The inputs and inouts that `--input` gives."""
    tensors = {tensor.name: tensor for tensor in (*function.inputs, *function.inouts)}
    given = assign("--input", words, list(tensors))
    return {name: _read_input(tensors[name], word) for name, word in given.items()}


def _read_input(tensor: Tensor, word: str) -> NDArray[Any] | Number:
    if tensor.shape:
        return read_array(word)
    if not word.endswith(".npy"):
        return read_number(word)
    if (array := read_array(word)).size != 1 or array.dtype.kind not in "biuf":
        raise UsageError(f"'{tensor.name}' is a scalar, and this is not one number", Location(word))
    return cast(Number, array.item())


def read_number(word: str) -> Number:
    if (expression := parse(word)).names:
        raise UsageError(f"expected a number, found '{word}'")
    return expression.evaluate({})


def read_array(word: str) -> NDArray[Any]:
    """A .npy file, or a type such as `f32[64,32]`, which stands for made-up contents."""
    if (typed := re.fullmatch(r"(\w+)\[([\d, ]*)\]", word, re.ASCII)) and typed[1] in NUMPY:
        return made_up(cast(Dtype, typed[1]), [int(n) for n in re.findall(r"\d+", typed[2])])
    try:
        with open(word, "rb") as file:
            return np.lib.format.read_array(file, allow_pickle=False)
    except OSError as error:
        raise UsageError(f"cannot read the array: {error.strerror}", Location(word)) from None
    except (EOFError, MemoryError, SyntaxError, TokenError, ValueError) as error:
        raise UsageError(f"this is not a .npy file of numbers: {error}", Location(word)) from None


def made_up(dtype: Dtype, shape: Sequence[int]) -> NDArray[Any]:
    """Floats are random, from 0 to 1. Integers are zero, since a kernel may index with them."""
    try:
        array = np.zeros(shape, NUMPY[dtype])
    except (MemoryError, ValueError):
        raise UsageError(f"there is not enough memory for {dtype}{list(shape)}") from None
    if array.dtype.kind == "f":
        array[...] = np.random.default_rng(0).random(array.shape, np.float32)
    return array
