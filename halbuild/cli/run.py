"""Call one of a package's functions on .npy files.

Each value is given as NAME=VALUE, or bare and in order. Exits with 1 if an output is not what
--expect says.
"""

import argparse
from typing import Any

import numpy as np
from numpy.typing import NDArray

from halbuild import runtime
from halbuild.cli.made_up import completed, dimensions_of
from halbuild.cli.values import SEVERAL, assign, read_array, read_inputs, read_number
from halbuild.errors import UsageError, suggest
from halbuild.package.manifest import Function
from halbuild.runtime.dtypes import name_of

EXAMPLE = "halbuild run build/imaging.halpkg sharpen --input image.npy amount=2 --output sharp.npy"

_TOLERANCES = {2: 1e-2, 4: 1e-4, 8: 1e-9}
"""The default tolerance, by the number of bytes in a float."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("package", metavar="PKG")
    add("function", metavar="FUNCTION")
    add("--device", help="local, vulkan or cuda (default: the first that is usable)")
    add("--target", help="force one of the spec's targets")
    add("--input", **SEVERAL, metavar="VALUE", help="a .npy file, or a number for a scalar")
    add("--make-up", action="store_true", help="make up the inputs that are not given")
    add("--dim", **SEVERAL, metavar="NAME=N", help="a dimension of those; implies --make-up")
    add("--parameters", **SEVERAL, metavar="FILE", help="safetensors or GGUF files of weights")
    add("--output", **SEVERAL, metavar="FILE", help="where to save an inout or an output")
    add("--expect", **SEVERAL, metavar="FILE", help="what an inout or an output must be")
    add(
        "--tolerance",
        type=float,
        metavar="T",
        help="allow an error of T * (1 + |expected|) (default: 1e-2 for f16, 1e-4 for f32, "
        "1e-9 for f64, 0 for integers)",
    )


def run(arguments: argparse.Namespace) -> int:
    path, target, files = arguments.package, arguments.target, arguments.parameters or None
    with runtime.load(path, arguments.device, target=target, parameters=files) as module:
        if not (function := module.functions.get(arguments.function)):
            message = f"the package has no function '{arguments.function}'"
            raise UsageError(message, hint=suggest(arguments.function, module.functions))
        declared = function.declared
        inputs = _inputs(declared, arguments)
        outputs = [tensor.name for tensor in (*declared.inouts, *declared.outputs)]
        paths = assign("--output", arguments.output, outputs)
        answers = assign("--expect", arguments.expect, outputs)
        expected = {name: read_array(word) for name, word in answers.items()}

        returned = function(**inputs)
        returned = [returned] if len(declared.outputs) == 1 else returned or ()
        updated = (inputs[tensor.name] for tensor in declared.inouts)
        results = dict(zip(outputs, (*updated, *returned), strict=True))
        variants = (module.variant(dispatch.export) for dispatch in declared.dispatches)
        targets = dict.fromkeys(", ".join(variant.targets) for variant in variants)
        print(f"{declared.name} ran on {module.device}, variant {'; '.join(targets)}")

    status = 0
    for name, result in results.items():
        notes = []
        if name in paths:
            with open(paths[name], "wb") as file:  # Given a name, NumPy would add a suffix.
                np.save(file, result)
            notes.append(f"saved as {paths[name]}")
        if name in expected:
            difference = _difference(result, expected[name], arguments.tolerance)
            notes.append(difference or "as expected")
            status |= bool(difference)
        shown = ", ".join(notes) or np.array2string(result.ravel(), threshold=8, precision=5)
        print(f"{name}: {_type(result)} {shown}")
    return status


def _inputs(function: Function, arguments: argparse.Namespace) -> dict[str, Any]:
    inputs = read_inputs(function, arguments.input)
    if arguments.make_up or arguments.dim:
        words = assign("--dim", arguments.dim, sorted(dimensions_of(function)))
        return completed(function, inputs, {name: read_number(w) for name, w in words.items()})
    for tensor in (*function.inputs, *function.inouts):
        if tensor.name not in inputs and not tensor.default:
            message = f"{function.name} needs an --input for '{tensor.name}', or --make-up"
            raise UsageError(message, hint=f"{function.name}{function.signature}")
    return inputs


def _type(array: NDArray[Any]) -> str:
    return f"{name_of(array.dtype)}{list(array.shape)}"


def _difference(result: NDArray[Any], expected: NDArray[Any], tolerance: float | None) -> str:
    """The expectation may be of a wider type, as NumPy's own answers often are."""
    if result.shape != expected.shape or expected.dtype.kind not in "biuf":
        return f"DIFFERS from the expected {_type(expected)}"
    if tolerance is None:
        tolerance = _TOLERANCES[result.itemsize] if result.dtype.kind == "f" else 0
    if tolerance or result.dtype.kind == "f":
        wide = result.astype(float), expected.astype(float)
        wrong = ~np.isclose(*wide, rtol=tolerance, atol=tolerance, equal_nan=True)
    else:
        wrong = result != expected  # Floats cannot tell large integers apart.
    if not wrong.any():
        return ""
    at = np.unravel_index(np.argmax(wrong), result.shape)
    return (
        f"DIFFERS in {wrong.sum():,} of {result.size:,} elements: at {list(map(int, at))} it is "
        f"{result[at]}, not {expected[at]}"
    )
