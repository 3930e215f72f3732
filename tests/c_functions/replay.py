"""Makes the same calls from Python and, through c/replay.h, from C."""

import struct
from dataclasses import dataclass

import numpy as np

from halbuild.embed.text import mangled
from halbuild.errors import UsageError
from halbuild.runtime.dtypes import NUMPY

ERROR_ARGUMENT = 1
_GUARD = b"\xab" * 256
_C_TYPES = {"i32": "int32_t", "u32": "uint32_t", "i64": "int64_t", "u64": "uint64_t"}
_C_TYPES |= {"bool": "int", "f16": "float", "f64": "double"}
_FORMATS = dict(zip(_C_TYPES, "iIqQifd", strict=True))


@dataclass
class Call:
    function: object
    numbers: dict
    """The dimensions first, and then the scalars."""
    arrays: dict
    """Every other argument, with what it holds before the call."""

    @classmethod
    def of(cls, function, rng, **numbers):
        arrays = {}
        for tensor in _spans(function):
            try:
                shape = tensor.lengths(numbers)
            except UsageError:  # The call is to find this too.
                shape = [0] * len(tensor.shape)
            arrays[tensor.name] = rng.integers(0, 256, shape).astype(NUMPY[tensor.dtype])
        return cls(function, numbers, arrays)

    def in_python(self, module):
        """What the arrays hold afterwards, or None if the call is refused."""
        arrays = {name: array.copy() for name, array in self.arrays.items()}
        scalars = {t.name: self.numbers[t.name] for t in self.function.inputs if not t.shape}
        try:
            module.functions[self.function.name](**scalars, **arrays)
        except UsageError:
            return None
        return {name: array.tolist() for name, array in arrays.items()}

    def encoded(self):
        parts = [struct.pack("<q", self.numbers[name]) for name in _dimensions(self.function)]
        for tensor in self.function.signature.tensors:
            if tensor.name in self.arrays:
                data = _GUARD + self.arrays[tensor.name].tobytes() + _GUARD
                parts += struct.pack("<Q", len(data)), data
            else:
                parts.append(struct.pack(_FORMATS[tensor.dtype], self.numbers[tensor.name]))
        return b"".join(parts)

    def decoded(self, file):
        """The same as `in_python`, and the message."""
        result, message = struct.unpack("<i512s", file.read(516))
        arrays = {}
        for name, before in self.arrays.items():
            assert file.read(len(_GUARD)) == _GUARD
            after = np.frombuffer(file.read(before.nbytes), before.dtype).reshape(before.shape)
            assert file.read(len(_GUARD)) == _GUARD
            assert not result or np.array_equal(after, before)
            arrays[name] = after.tolist()
        assert result in (0, ERROR_ARGUMENT), message
        return None if result else arrays, message.rstrip(b"\0").decode()


def replayed(calls, functions, folder, run):
    """What each call gives. `run` takes the paths of c/replay.h's script and of its results."""
    script, results = folder / "calls", folder / "results"
    heads = (struct.pack("<I", [*functions].index(call.function.name)) for call in calls)
    script.write_bytes(b"".join(h + c.encoded() for h, c in zip(heads, calls, strict=True)))
    assert not run(script, results)
    with results.open("rb") as file:
        return [call.decoded(file) for call in calls]


def call_one(functions):
    """The C that takes a function's arguments from the script, and calls it."""
    cases = []
    for index, function in enumerate(functions):
        kinds = ["int64_t" for _ in _dimensions(function)]
        kinds += ((t.shape and "span") or _C_TYPES[t.dtype] for t in function.signature.tensors)
        taken = (
            f"halbuild_span v{i} = take_span(m, own);"
            if kind == "span"
            else f"{kind} v{i}; take(&v{i}, sizeof v{i});"
            for i, kind in enumerate(kinds)
        )
        passed = "".join(f", v{i}" for i in range(len(kinds)))
        call = f"return m_call_{mangled(function.name)}(m{passed});"
        cases.append(f"case {index}: {{ {' '.join(taken)} {call} }}\n")
    head = "static halbuild_result call_one(halbuild_module *m, uint32_t function, outcome *own)"
    return f"{head} {{\nswitch (function) {{\n{''.join(cases)}default: abort();\n}}\n}}\n"


def _spans(function):
    return [tensor for tensor in function.signature.tensors if tensor.shape]


def _dimensions(function):
    lengths = (length for tensor in function.inputs for length in tensor.shape)
    return [*dict.fromkeys(filter(str.isidentifier, lengths))]
