"""Making up the inputs that `run` and `bench` are not given, within what the function requires."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, permutations
from typing import Any

import numpy as np

from halbuild.cli.values import made_up, read_number
from halbuild.errors import UsageError
from halbuild.model.expression import Expression, Number, parse
from halbuild.model.layout import Dtype
from halbuild.model.program import ALIGNMENT
from halbuild.package.manifest import Function
from halbuild.runtime.push import fits

DEFAULT_DIMENSION = 256
_LARGEST = 1 << 24
_TRIES = 100_000


def dimensions_of(function: Function) -> set[str]:
    return {name for tensor in (*function.inputs, *function.inouts) for name in tensor.dimensions}


def completed(
    function: Function, given: Mapping[str, Any], dimensions: Mapping[str, Number]
) -> dict[str, Any]:
    """`given`, and a value for each other input and inout."""
    tensors = {tensor.name: tensor for tensor in (*function.inputs, *function.inouts)}
    scalars = {name: tensor for name, tensor in tensors.items() if not tensor.shape}
    # The search gives up the last names first, so a default changes only if nothing else helps.
    usual = {name: read_number(t.default) for name, t in scalars.items() if t.default}
    for name in sorted(dimensions_of(function)):
        usual.setdefault(name, DEFAULT_DIMENSION)
    for name in scalars:
        usual.setdefault(name, 1)
    fixed: dict[str, Number] = {n: _length(n, v) for n, v in dimensions.items() if n in usual}
    fitting = []
    for name, value in given.items():
        if name in scalars:
            fixed[name] = value
        for text, length in zip(tensors[name].shape, np.shape(value), strict=False):
            if text in usual:
                fixed[text] = length
            else:
                fitting.append(parse(f"({text}) == {length}"))
    free = {name: value for name, value in usual.items() if name not in fixed}
    types = {name: tensor.dtype for name, tensor in scalars.items()}
    numbers = _meeting(function, fixed, free, types, fitting)
    return dict(given) | {
        name: made_up(tensor.dtype, tensor.lengths(numbers)) if tensor.shape else numbers[name]
        for name, tensor in tensors.items()
        if name not in given
    }


def _length(name: str, value: Number) -> int:
    if value < 0 or value % 1:
        raise UsageError(f"--dim {name}={value}: a dimension is a whole number, 0 or more")
    return int(value)


def _meeting(
    function: Function,
    fixed: dict[str, Number],
    usual: dict[str, Number],
    types: Mapping[str, Dtype],
    fitting: Sequence[Expression],
) -> dict[str, Number]:
    """Values for the names in `usual`, as near to those as the function allows.

    `fitting` has the conditions under which the given arrays fit lengths such as `2 * n`.
    """
    required = [part for each in function.require for part in parse(each.condition).conjuncts()]
    required += fitting
    for requirement in function.require:  # Nothing that is made up can mend these.
        if parse(requirement.condition).names <= fixed.keys():
            requirement.check(function.name, fixed)
    offsets = {s.offset for dispatch in function.dispatches for s in dispatch.slices if s}
    # These suit every device. If they cannot be met, this device may still do with less.
    aligned = [parse(f"({offset}) % {ALIGNMENT} == 0") for offset in sorted(offsets)]
    aligned = [each for each in aligned if each.names & usual.keys()]
    for conditions in (required + aligned, required) if aligned else (required,):
        for is_thorough in (False, True):
            search = _Search(conditions, usual, types, is_thorough=is_thorough)
            if (found := search.extend(fixed)) is not None:
                return usual | found
    needs = *function.require, *(f"`{each.text}`" for each in fitting if each.names & usual.keys())
    listed = ", ".join(map(str, needs[:8]))
    hint = f"it requires {listed}; give values with --dim or --input"
    raise UsageError(f"no inputs could be made up for {function.name}", hint=hint)


class _Search:
    """Backtracking, which checks a condition as soon as all its names have values."""

    def __init__(
        self,
        conditions: Sequence[Expression],
        usual: Mapping[str, Number],
        types: Mapping[str, Dtype],
        *,
        is_thorough: bool,
    ) -> None:
        self._usual, self._types, self._is_thorough = usual, types, is_thorough
        self._naming = {name: [c for c in conditions if name in c.names] for name in usual}
        self._tries = _TRIES
        self._culprits: set[str] = set()
        """The names whose values ruled out the last one that had no value left."""

    def extend(self, values: dict[str, Number]) -> dict[str, Number] | None:
        name = next((n for n, named in self._naming.items() if named and n not in values), None)
        if name is None:
            return values
        due = [each for each in self._naming[name] if each.names - {name} <= values.keys()]
        culprits = {other for each in due for other in each.names}
        for value in self._candidates(name, values):
            self._tries -= 1
            if self._tries < 0:
                return None
            if all(_holds(each, values | {name: value}) for each in due):
                if (found := self.extend(values | {name: value})) is not None:
                    return found
                if name not in self._culprits:  # Another value for this name would not help.
                    return None
                culprits |= self._culprits
        self._culprits = culprits
        return None

    def _candidates(self, name: str, values: Mapping[str, Number]) -> Iterator[Number]:
        """The usual value, and then by nearness to it. Zero is last, since it leaves no work."""
        yield (usual := self._usual[name])
        dtype = self._types.get(name, "u64")
        parts = (part for each in self._naming[name] for part in each.known_parts(values))
        known = sorted({part for part in parts if 0 < abs(part) <= _LARGEST})[:64]
        near: set[Number] = {1 << n for n in range(_LARGEST.bit_length())}
        for part in known:
            near.update((part - 1, part, part + 1, max(1, abs(usual) // part) * part))
            near.update((part / 2, 2 * part) if dtype[0] in "fb" else ())
        for a, b in permutations(known[:8], 2):
            near.update((a - b, a + b))
        if self._is_thorough:
            near.update(range(1, 1025))
            near.update(a * b for a in known for b in known if a * b <= _LARGEST)
            near.update(a // b for a in known for b in known)
        scale = abs(usual) or 1
        ranked = sorted(near - {0}, key=lambda v: (v < 0, abs(math.log(abs(v) / scale)), v))
        yield from (
            value
            for value in chain(ranked, [0] * self._is_thorough)
            if value != usual and fits(dtype, value)
        )


def _holds(condition: Expression, values: Mapping[str, Number]) -> bool:
    with suppress(UsageError):
        return bool(condition.evaluate(values))
    return False
