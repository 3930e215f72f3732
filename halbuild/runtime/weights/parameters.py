"""Finding a package's parameters in the files or the arrays that its user names."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import dropwhile, islice
from mmap import ACCESS_READ, mmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from halbuild.errors import Diagnostic, Location, UsageError, counted, display_path, suggest
from halbuild.model.program import ParameterTensor
from halbuild.runtime.commands import Bytes, as_bytes
from halbuild.runtime.dtypes import NUMPY, name_of
from halbuild.runtime.weights import Index, gguf, safetensors

Weights = str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | Mapping[str, NDArray[Any]]

_FAULTS_SHOWN = 5
_KEYS_COMPARED = 2000  # Finding the nearest of many more names would take seconds.


def map_parameters(wanted: Sequence[ParameterTensor], given: Weights) -> dict[str, Bytes]:
    """Each parameter's bytes, by its name. Only the files' headers are read."""
    paths: Sequence[Any] = given if isinstance(given, list | tuple) else [given]
    if isinstance(given, Mapping):
        paths = ()
    elif not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise UsageError(
            "`parameters` takes a safetensors or GGUF file's path, a list of paths, or a mapping "
            "from keys to arrays"
        )
    files = [_File(os.fspath(path)) for path in paths]
    found, faults = {}, list[Diagnostic]()
    for parameter in wanted:
        try:
            if isinstance(given, Mapping):
                found[parameter.name] = _from_arrays(parameter, given)
            else:
                holder = _holder(parameter, files, with_hint=len(faults) < _FAULTS_SHOWN)
                found[parameter.name] = holder.contents(parameter)
        except UsageError as error:
            faults += error.diagnostics
    if more := len(faults[_FAULTS_SHOWN:]):
        faults[_FAULTS_SHOWN:] = [Diagnostic(f"and {counted(more, 'more parameter')}")]
    if faults:
        raise UsageError.of(faults)
    return found


class _File:
    def __init__(self, path: str) -> None:
        self.where = Location(path)
        if not os.path.isfile(path):  # Opening a pipe could wait for ever.
            problem = "this is not a file" if os.path.exists(path) else "there is no such file"
            raise UsageError(f"cannot read the parameters: {problem}", self.where)
        self._is_gguf = False
        with self._reading(), open(path, "rb") as file:
            self._data = mmap(file.fileno(), 0, access=ACCESS_READ)
            self._is_gguf = self._data[: len(gguf.MAGIC)] == gguf.MAGIC
            self.index: Index = (gguf if self._is_gguf else safetensors).read_index(self._data)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UsageError(f"cannot read the parameters: {error.strerror}", self.where) from None
        except ValueError as error:
            kind = "GGUF" if self._is_gguf else "safetensors or GGUF"
            raise UsageError(f"this is not a valid {kind} file: {error}", self.where) from None

    def contents(self, parameter: ParameterTensor) -> Bytes:
        with self._reading():
            stored = self.index[parameter.key]()
        dtype, shape = parameter.stored_type
        if (stored.dtype, self._trimmed(stored.shape)) != (dtype, self._trimmed(shape)):
            raise UsageError(
                f"'{parameter.key}' is {stored.dtype}{list(stored.shape)}, and the package needs "
                f"{dtype}{list(shape)}",
                self.where,
            )
        if stored.start + stored.nbytes > len(self._data):
            hint = "a download may have been cut short"
            raise UsageError(f"the file ends before '{parameter.key}' does", self.where, hint=hint)
        return np.frombuffer(self._data, np.uint8, stored.nbytes, stored.start)

    def _trimmed(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """ggml does not write the outer axes of length 1."""
        return tuple(dropwhile(lambda length: length == 1, shape)) if self._is_gguf else shape


def _from_arrays(parameter: ParameterTensor, arrays: Mapping[str, NDArray[Any]]) -> Bytes:
    if (key := parameter.key) not in arrays:
        hint = suggest(key, map(str, islice(arrays, _KEYS_COMPARED)))
        raise UsageError(f"`parameters` has no array '{key}'", hint=hint)
    array = np.asarray(arrays[key], order="C")
    if array.dtype != NUMPY[parameter.dtype] or array.shape != parameter.lengths({}):
        found = f"{name_of(array.dtype)}{list(array.shape)}"
        raise UsageError(f"'{key}' is {found}, and the package needs {parameter}")
    return as_bytes(array)


def _holder(parameter: ParameterTensor, files: Sequence[_File], *, with_hint: bool) -> _File:
    key = parameter.key
    match [file for file in files if key in file.index]:
        case [file]:
            return file
        case [first, second, *_]:
            raise UsageError(f"'{key}' is in {display_path(first.where.path)} too", second.where)
    keys = islice((each for file in files for each in file.index), _KEYS_COMPARED * with_hint)
    message = f"there is no tensor '{key}'" + f" for '{parameter.name}'" * (key != parameter.name)
    if len(files) > 1:
        raise UsageError(f"{message} in any of the {len(files)} files", hint=suggest(key, keys))
    raise UsageError(message, files[0].where, hint=suggest(key, keys))
