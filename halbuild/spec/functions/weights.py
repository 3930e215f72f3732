"""The tensors that all functions share: `constants:` and `parameters:`."""

import keyword
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, cast, get_args

from halbuild.errors import Location, SpecError, suggest
from halbuild.model import expression
from halbuild.model.gguf import GGUF_TYPES
from halbuild.model.layout import Dtype
from halbuild.model.program import Constant, Origin, ParameterTensor, Tensor
from halbuild.spec import limits
from halbuild.spec.names import Paths
from halbuild.spec.nodes import Text
from halbuild.spec.placeholders import PLACEHOLDER, fill
from halbuild.spec.schema import ConstantKeys, ParameterKeys, Root

if TYPE_CHECKING:
    from halbuild.program.arrays import Contents

_ARCHIVES = (".npz", ".safetensors")
_SUFFIXES = (".npy", *_ARCHIVES)
_PARAMETER_NAME = re.compile(r"[A-Za-z](?:[\w.]|\{[A-Za-z]\w*\}(?![0-9{]))*+", re.ASCII)


def check_name(name: Text, kind: str) -> None:
    if not (name.isidentifier() and name.isascii()) or name.startswith("_"):
        hint = "use ASCII letters, digits and underscores, and start with a letter"
        raise SpecError(f"'{name}' cannot be the name of {kind}", name.where, hint=hint)
    if keyword.iskeyword(name) or name in expression.LITERALS:
        raise SpecError(f"'{name}' is a keyword, and cannot be the name of {kind}", name.where)


class Weights:
    def __init__(self, root: Root, paths: Paths, origins: dict[Origin, Location]) -> None:
        self._paths, self._origins = paths, origins
        self.constants = {str(n): self._constant(n, keys) for n, keys in root.constants.items()}
        self.parameters = root.parameters
        self._families: dict[Text, re.Pattern[str]] = {}
        """The parameters with placeholders in their names, and the names that each stands for."""
        self._keys: dict[str, set[str]] = {}
        self._found: dict[str, Tensor] = {}
        for name, keys in root.parameters.items():
            self._declare(name, keys)

    def _constant(self, name: Text, given: Text | ConstantKeys) -> Constant:
        keys = given if isinstance(given, ConstantKeys) else ConstantKeys(given)
        check_name(name, "a constant")
        path, suffix = self._paths.existing(keys.file), os.path.splitext(keys.file)[1].lower()
        if suffix not in _SUFFIXES:
            message = f"a constant comes from a file whose name ends in {', '.join(_SUFFIXES)}"
            raise SpecError(message, keys.file.where)
        if keys.key is not None and suffix not in _ARCHIVES:
            raise SpecError("a .npy file holds one array, and has no keys", keys.key.where)
        self._origins["constants", str(name)] = (keys.key or keys.file).where
        return Constant(str(name), path, None if keys.key is None else str(keys.key), keys.dtype)

    def _declare(self, name: Text, keys: ParameterKeys) -> None:
        if not _PARAMETER_NAME.fullmatch(name):
            hint = "start with a letter, and use letters, digits, `_`, `.` and {placeholders}"
            raise SpecError(f"'{name}' cannot be the name of a parameter", name.where, hint=hint)
        if (stem := name.partition(".")[0]) in self.constants:
            raise SpecError(f"'{stem}' is the name of a constant", name.where)
        if keys.dtype == "bool":
            hint = "use u32 for GLSL's bool, or u8 for NumPy's"
            raise SpecError("a parameter cannot be a bool", name.where, hint=hint)
        own = [found[1] for found in PLACEHOLDER.finditer(name)]
        for found in PLACEHOLDER.finditer(keys.key) if keys.key else ():
            if found[1] not in own:
                message = f"the name '{name}' has no placeholder {found[0]}"
                raise SpecError(message, cast(Text, keys.key).where)
        if own:
            literals = map(re.escape, PLACEHOLDER.split(name)[::3])
            self._families[name] = re.compile("([0-9]++)".join(literals))

    def is_constant(self, name: Text) -> bool:
        """If so, this checks the name as far as it can without reading the file."""
        stem, dot, _ = name.partition(".")
        if (constant := self.constants.get(stem)) is None:
            return False
        if dot and (constant.key is not None or not constant.path.lower().endswith(_ARCHIVES)):
            raise SpecError(f"the constant '{stem}' is one array, and has no members", name.where)
        self._origins.setdefault(("uses", str(name)), name.where)
        return True

    def is_parameter(self, name: Text) -> bool:
        return self._declaration(name) is not None

    def find(self, name: Text, count: Callable[[Text], str]) -> Tensor | None:
        """`count` gives the value of a length in a parameter's shape."""
        if name not in self._found:
            if self.is_constant(name):
                self._found[name] = self._read(name)
            elif found := self._declaration(name):
                self._found[name] = self.parameter(name, *found, count)
        return self._found.get(name)

    def has_member(self, name: Text) -> bool:
        """An archive's key may look like a slice, as in `net.layers[0]`."""
        stem, dot, key = name.partition(".")
        if not (dot and stem in self.constants):
            return False
        if stem not in self._keys:
            with self._contents(name) as contents:
                self._keys[stem] = set(contents)
        return key in self._keys[stem]

    @contextmanager
    def _contents(self, name: Text) -> Iterator["Contents"]:
        """Only a constant that is looked into makes its file an input of the plan."""
        from halbuild.program.arrays import read_contents  # It imports NumPy, which takes long.

        path = self.constants[name.partition(".")[0]].path
        with SpecError.amending(where=name.where), self._paths.open(path) as file:
            yield read_contents(path, file)

    def _read(self, name: Text) -> Tensor:
        from halbuild.program.pools import find_array

        with self._contents(name) as contents:
            array = find_array(name, self.constants[name.partition(".")[0]], contents)
        if array.type_name not in get_args(Dtype):
            message = f"'{name}' is of type {array.type_name}, and so can only be bound whole"
            raise SpecError(message, name.where)
        return Tensor(str(name), cast(Dtype, array.type_name), tuple(map(str, array.shape)))

    def _declaration(self, name: Text) -> tuple[ParameterKeys, dict[str, str]] | None:
        """The entry that a name belongs to, and the values of the entry's placeholders."""
        if name in self.parameters and name not in self._families:
            return self.parameters[name], {}
        for family, pattern in self._families.items():
            if found := pattern.fullmatch(name):
                names = (each[1] for each in PLACEHOLDER.finditer(family))
                return self.parameters[family], dict(zip(names, found.groups(), strict=True))
        return None

    def parameter(
        self,
        name: Text,
        keys: ParameterKeys,
        values: Mapping[str, str],
        count: Callable[[Text], str],
    ) -> ParameterTensor:
        if len(keys.shape) > limits.RANK:
            raise SpecError(f"a shape has at most {limits.RANK} lengths", keys.node.where)
        shape = tuple(map(count, keys.shape))
        key = str(name) if keys.key is None else fill(keys.key, values, strict=False)
        tensor = ParameterTensor(str(name), cast(Dtype, keys.dtype), shape, key=key)
        if (kind := GGUF_TYPES.get(keys.dtype)) and kind.block > 1:
            if not shape or int(shape[-1]) % kind.block:
                message = f"a row of {keys.dtype} has a multiple of {kind.block} elements"
                raise SpecError(message, keys.node.key("dtype").where)
            row_bytes = str(int(shape[-1]) // kind.block * kind.block_bytes)
            tensor = replace(
                tensor, dtype="u8", shape=(*shape[:-1], row_bytes), encoding=keys.dtype
            )
        with SpecError.amending(where=keys.node.where):
            if not tensor.nbytes({}):
                raise SpecError(f"the parameter '{name}' is empty")
        return tensor

    def unknown(self, name: Text, tensors: Mapping[str, object]) -> SpecError:
        hint = suggest(name, [*tensors, *self.constants, *self.parameters])
        kinds = "tensor, constant or parameter" if self.parameters else "tensor or constant"
        return SpecError(f"there is no {kinds} '{name}'", name.where, hint=hint)
