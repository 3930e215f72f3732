"""Reading `constants:` and `functions:`, with every check that needs no compiled kernel."""

import keyword
import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TypeVar

from halbuild.errors import Location, SpecError, suggest
from halbuild.model import expression
from halbuild.model.expression import Expression
from halbuild.model.images import Sampler, texel_format
from halbuild.model.layout import Dtype
from halbuild.model.library import VariantSpec
from halbuild.model.program import (
    MODULE_MEMBERS,
    Constant,
    Dispatch,
    FunctionSpec,
    Origin,
    Program,
    PushValue,
    Signature,
    Tensor,
    is_floating,
)
from halbuild.spec.names import Paths
from halbuild.spec.nodes import Text
from halbuild.spec.schema import (
    ConstantKeys,
    DispatchKeys,
    FunctionKeys,
    InputKeys,
    Root,
    SamplerKeys,
    WrittenKeys,
)

_ARCHIVES = (".npz", ".safetensors")
_SUFFIXES = (".npy", *_ARCHIVES)
_MAX_RANK = 32

Item = TypeVar("Item")


def read_program(root: Root, paths: Paths) -> Program:
    origins: dict[Origin, Location] = {}
    constants = {str(n): _constant(n, keys, paths, origins) for n, keys in root.constants.items()}
    functions = [
        _FunctionReader(name, keys, constants, origins).read()
        for name, keys in root.functions.items()
    ]
    if root.strip_unused and not functions:
        message = "`strip_unused` would leave nothing, since the spec has no `functions`"
        raise SpecError(message, root.node.key("strip_unused").where)
    if not root.max_pool_bytes:
        raise SpecError("`max_pool_bytes` must be above 0", root.node[Text("max_pool_bytes")].where)
    return Program(
        tuple(functions), tuple(constants.values()), root.max_pool_bytes, root.strip_unused, origins
    )


def needed_variants(program: Program, variants: Sequence[VariantSpec]) -> tuple[VariantSpec, ...]:
    """The variants that `strip_unused` keeps, including any whose exports are not yet known."""
    if not program.functions:
        return tuple(variants)
    known = [_known_exports(variant) for variant in variants]
    used = program.exports()
    if all(known):  # Then a misspelt export is found before anything is compiled.
        program.check_exports({name for names in known for name in names})
    kept = (v for v, names in zip(variants, known, strict=True) if not names or used & set(names))
    return tuple(kept if program.strip_unused else variants)


def _known_exports(variant: VariantSpec) -> tuple[str, ...]:
    single = variant.source.language in ("glsl", "hlsl") or variant.source.entry_point
    return variant.exports or ((variant.executable,) if single else ())


def _constant(
    name: Text, given: Text | ConstantKeys, paths: Paths, origins: dict[Origin, Location]
) -> Constant:
    keys = given if isinstance(given, ConstantKeys) else ConstantKeys(given)
    _check_name(name, "a constant")
    path, suffix = paths.existing(keys.file), os.path.splitext(keys.file)[1].lower()
    if suffix not in _SUFFIXES:
        message = f"a constant comes from a file whose name ends in {', '.join(_SUFFIXES)}"
        raise SpecError(message, keys.file.where)
    if keys.key is not None and suffix not in _ARCHIVES:
        raise SpecError("a .npy file holds one array, and has no keys", keys.key.where)
    origins["constants", str(name)] = (keys.key or keys.file).where
    return Constant(str(name), path, None if keys.key is None else str(keys.key), keys.dtype)


def _check_name(name: Text, kind: str) -> None:
    if not (name.isidentifier() and name.isascii()) or name.startswith("_"):
        hint = "use ASCII letters, digits and underscores, and start with a letter"
        raise SpecError(f"'{name}' cannot be the name of {kind}", name.where, hint=hint)
    if keyword.iskeyword(name) or name in expression.LITERALS:
        raise SpecError(f"'{name}' is a keyword, and cannot be the name of {kind}", name.where)


class _FunctionReader:
    def __init__(
        self,
        name: Text,
        keys: FunctionKeys,
        constants: dict[str, Constant],
        origins: dict[Origin, Location],
    ) -> None:
        self._name, self._keys, self._constants, self._origins = name, keys, constants, origins
        self._inputs = {
            name: given if isinstance(given, InputKeys) else InputKeys(given)
            for name, given in keys.inputs.items()
        }
        self._resources: dict[str, Text] = {}
        self._numbers: dict[str, Dtype] = {}
        """The names that expressions may use: scalar inputs and dimensions."""

    def read(self) -> FunctionSpec:
        name, keys = self._name, self._keys
        _check_name(name, "a function")
        if name in MODULE_MEMBERS:
            raise SpecError(f"a loaded module has a member '{name}' already", name.where)
        for key in ("outputs", "dispatches"):
            if not getattr(keys, key):
                raise SpecError(f"the function '{name}' has no {key}", keys.node.key(key).where)
        self._record_origin(name)
        self._declare()
        inputs = [self._input(*item) for item in self._inputs.items()]
        for before, after in pairwise(inputs):
            if before.default and not after.default:
                message = f"'{after.name}' needs a default, since it follows an input with one"
                raise SpecError(message, self._resources[after.name].where)
        outputs = [self._written(*item, zeroed=True) for item in keys.outputs.items()]
        transients = [self._written(*item, zeroed=False) for item in keys.transients.items()]
        dispatches = [self._dispatch(*item) for item in enumerate(keys.dispatches)]
        signature = Signature(tuple(inputs), tuple(outputs), keys.doc.strip())
        return FunctionSpec(str(name), signature, tuple(transients), tuple(dispatches))

    def _record_origin(self, text: Text, *path: str | int) -> None:
        self._origins["functions", str(self._name), *path] = text.where

    def _declare(self) -> None:
        for name in (*self._inputs, *self._keys.outputs, *self._keys.transients):
            _check_name(name, "a tensor")
            if other := self._resources.get(name):
                raise SpecError(f"'{name}' is declared on line {other.where.line} too", name.where)
            if name in self._constants:
                raise SpecError(f"'{name}' is the name of a constant", name.where)
            self._resources[name] = name
            self._record_origin(name, "tensors", str(name))
        scalars = ((name, keys.dtype) for name, keys in self._inputs.items() if not keys.shape)
        self._numbers = {str(name): dtype for name, dtype in scalars if dtype}
        for keys in self._inputs.values():
            for length in keys.shape:
                if length.isidentifier() and length not in self._resources:
                    _check_name(length, "a dimension")
                    self._numbers[str(length)] = "i64"

    def _input(self, name: Text, keys: InputKeys) -> Tensor:
        tensor = self._tensor(name, keys)
        if keys.default is not None:
            if keys.shape:
                raise SpecError("only a scalar input can have a default", keys.default.where)
            default = self._expression(keys.default, whole=not tensor.floating)
            if default.names:
                raise SpecError("a default cannot depend on other inputs", keys.default.where)
            self._record_origin(keys.default, "defaults", str(name))
        return replace(tensor, default=keys.default and str(keys.default))

    def _written(self, name: Text, keys: WrittenKeys, *, zeroed: bool) -> Tensor:
        return replace(
            self._tensor(name, keys), zeroed=zeroed if keys.zeroed is None else keys.zeroed
        )

    def _tensor(self, name: Text, keys: InputKeys | WrittenKeys) -> Tensor:
        if keys.format is not None:
            return self._image(name, keys, keys.format)
        if keys.dtype is None:
            hint = "an image has `format` in its place"
            raise SpecError("the key 'dtype' is missing", keys.node.where, hint=hint)
        if keys.dtype == "bool" and (keys.shape or isinstance(keys, WrittenKeys)):
            hint = "use u32 for GLSL's bool, or u8 for NumPy's"
            raise SpecError("only a scalar input can be a bool", name.where, hint=hint)
        if len(keys.shape) > _MAX_RANK:
            raise SpecError(f"a shape has at most {_MAX_RANK} lengths", name.where)
        tensor = Tensor(str(name), keys.dtype, self._counts(keys.shape))
        if not tensor.dimensions:
            with SpecError.amending(where=name.where):
                tensor.lengths({})
        return tensor

    def _image(self, name: Text, keys: InputKeys | WrittenKeys, spelt: Text) -> Tensor:
        if keys.dtype:
            raise SpecError("an image has a `format`, and no `dtype`", keys.node.key("dtype").where)
        if not 1 <= len(keys.shape) <= 3:
            raise SpecError("an image's shape is [[depth,] height,] width", name.where)
        with SpecError.amending(where=spelt.where):
            format = texel_format(str(spelt))
        shape = *self._counts(keys.shape), str(format.channels)
        return Tensor(str(name), format.dtype, shape, format=format.name)

    def _dispatch(self, index: int, keys: DispatchKeys) -> Dispatch:
        def record(text: Text, *path: str | int) -> None:
            self._record_origin(text, "dispatches", index, *path)

        record(keys.export)
        for key in keys.node:
            record(key, str(key))
        bindings, samplers = [], {}
        listed: list[Text | SamplerKeys] = _flat(keys.bindings)
        for position, given in enumerate(listed):
            if isinstance(given, SamplerKeys):
                samplers[position] = _sampler(given)
                resource = given.image or Text("").at(given.node)
            else:
                resource = given
            if resource or position not in samplers:
                self._check_resource(resource)
            bindings.append(resource)
            record(resource, "bindings", position)
        for name in keys.push:
            record(name, "push", str(name))
        for name in keys.specialize:
            if not (name.isascii() and (name.isidentifier() or name.isdecimal())):
                raise SpecError(f"'{name}' is not the name or the id of a constant", name.where)
            record(name, "specialize", str(name))
        if (keys.workload is None) == (keys.workgroups is None):
            raise SpecError("a dispatch takes either `workload` or `workgroups`", keys.node.where)
        if not 1 <= len(keys.workload or keys.workgroups or ()) <= 3:
            key = keys.node.key("workgroups" if keys.workload is None else "workload")
            raise SpecError(f"`{key}` has one to three counts", key.where)
        return Dispatch(
            str(keys.export),
            tuple(map(str, bindings)),
            {str(name): self._push_value(name, value) for name, value in keys.push.items()},
            self._counts(keys.workload or ()),
            self._counts(keys.workgroups or ()),
            lengths=_lengths(keys.bindings),
            samplers=tuple(map(samplers.get, range(len(bindings)))) if samplers else (),
            specialize={
                str(name): self._expression(text, whole=False).text
                for name, text in keys.specialize.items()
            },
        )

    def _check_resource(self, name: Text) -> None:
        if name in self._resources:
            return
        stem, dot, _ = name.partition(".")
        if (constant := self._constants.get(stem)) is None:
            hint = suggest(name, [*self._resources, *self._constants])
            raise SpecError(f"there is no tensor or constant '{name}'", name.where, hint=hint)
        if dot and (constant.key is not None or not constant.path.lower().endswith(_ARCHIVES)):
            raise SpecError(f"the constant '{stem}' is one array, and has no members", name.where)
        self._origins.setdefault(("uses", str(name)), name.where)

    def _push_value(self, name: Text, value: Text | Sequence[Text | tuple[Text, ...]]) -> PushValue:
        if isinstance(value, Text):
            return PushValue((self._expression(value, whole=False).text,))
        rows = {() if isinstance(row, Text) else (len(row),) for row in value}
        if len(rows) != 1:
            raise SpecError(f"the value of '{name}' is empty or ragged", name.where)
        elements = (self._expression(element, whole=False).text for element in _flat(value))
        return PushValue(tuple(elements), (len(value), *rows.pop()))

    def _counts(self, texts: Sequence[Text]) -> tuple[str, ...]:
        return tuple(self._expression(text, whole=True, count=True).text for text in texts)

    def _expression(self, text: Text, *, whole: bool, count: bool = False) -> Expression:
        with SpecError.amending(where=text.where):
            parsed = expression.parse(str(text).strip())
            if not parsed.names:
                (parsed.count if count else parsed.evaluate)({})
        for name in sorted(parsed.names - self._numbers.keys()):
            hint = "a dimension is a name that stands alone in the shape of an input"
            if name not in self._resources:
                hint = suggest(name, self._numbers, otherwise=hint)
            raise SpecError(
                f"there is no dimension or scalar input '{name}'", text.where, hint=hint
            )
        if whole and not parsed.is_whole([n for n, t in self._numbers.items() if is_floating(t)]):
            raise SpecError(f"`{parsed.text}` must be a whole number", text.where)
        return parsed


def _sampler(keys: SamplerKeys) -> Sampler:
    sampler = Sampler(keys.filter, keys.address, keys.mip_filter, keys.border, keys.normalized)
    if problem := sampler.problem():
        raise SpecError(problem, keys.node.where)
    return sampler


def _lengths(items: Sequence[object]) -> tuple[int, ...]:
    lengths = tuple(len(item) if isinstance(item, tuple) else 1 for item in items)
    return () if set(lengths) <= {1} else lengths


def _flat(items: Sequence[Item | tuple[Item, ...]]) -> list[Item]:
    return [each for item in items for each in (item if isinstance(item, tuple) else [item])]
