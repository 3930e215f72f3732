"""An entry of `tune:`: a space of candidates, and the name that stands for the fastest of them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product

from halbuild.errors import Location, SpecError
from halbuild.model.action import digest_of
from halbuild.model.expression import LITERALS, Number, parse
from halbuild.model.source import FunctionName

Pairs = tuple[tuple[str, str], ...]

DIGEST_LENGTH = 12
"""A tuned file's digests only have to notice an edit, and are read by people."""

_LONGEST_SUFFIX = 80
"""The name becomes that of a file, so a longer list of values is cut, and ends in its hash."""


def specialized_name(export: str, values: Pairs) -> str:
    """The name of an export whose constants the build fixes, such as `gemm@K=4,TILE=16`."""
    suffix = ",".join(map("=".join, sorted(values)))
    if len(suffix) > _LONGEST_SUFFIX:
        suffix = f"{suffix[: _LONGEST_SUFFIX - 16]}~{digest_of(suffix.encode())[:15]}"
    return f"{export}@{suffix}" if suffix else export


def number_in(text: str) -> Number | None:
    for read in (int, float):
        with suppress(ValueError):
            return number if math.isfinite(number := read(text)) else None
    return LITERALS.get(text)


@dataclass(frozen=True)
class Candidate:
    export: str
    axes: Pairs
    constants: Pairs

    @property
    def name(self) -> str:
        return specialized_name(self.export, self.constants)

    @property
    def values(self) -> dict[str, str]:
        return dict(self.axes + self.constants)

    @property
    def numbers(self) -> dict[str, Number]:
        read = ((name, number_in(text)) for name, text in self.axes + self.constants)
        return {name: number for name, number in read if number is not None}


@dataclass(frozen=True)
class Member:
    """An export that `among` matches."""

    executable: str
    axes: Pairs
    targets: frozenset[str]


@dataclass(frozen=True)
class Space:
    exports: Mapping[str, Member]
    constants: tuple[tuple[str, tuple[str, ...]], ...] = ()
    require: tuple[str, ...] = ()
    tile: tuple[str, ...] = ()
    where: Location | None = field(default=None, compare=False)

    def candidates(self, export: str | None = None) -> Iterator[Candidate]:
        """Those that meet `require`, in the spec's order."""
        columns = [[(name, value) for value in values] for name, values in self.constants]
        for name in self.exports if export is None else [export]:
            every = (Candidate(name, self.exports[name].axes, each) for each in product(*columns))
            yield from filter(self._is_allowed, every)

    def find(self, export: str, constants: Mapping[str, str]) -> Candidate | None:
        known = self._values
        if export not in self.exports or constants.keys() != known.keys():
            return None
        values = tuple((name, constants[name]) for name in known)
        candidate = Candidate(export, self.exports[export].axes, values)
        is_listed = all(value in known[name] for name, value in candidate.constants)
        return candidate if is_listed and self._is_allowed(candidate) else None

    def executable_of(self, candidate: Candidate) -> str:
        return candidate.name if candidate.constants else self.exports[candidate.export].executable

    def tile_of(self, candidate: Candidate) -> tuple[int, ...]:
        """Empty if a workgroup covers its own size, as when the candidate lacks one of the axes."""
        if not self.tile or None in (extents := self._evaluated(self.tile, candidate)):
            return ()
        if not all(isinstance(extent, int) and 0 < extent < 2**32 for extent in extents):
            message = f"the tile of '{candidate.name}' is {extents}, and must be whole and above 0"
            raise SpecError(message, self.where)
        return (*(int(extent or 1) for extent in extents), 1, 1)[:3]

    @cached_property
    def _values(self) -> dict[str, frozenset[str]]:
        return {name: frozenset(values) for name, values in self.constants}

    @cached_property
    def digest(self) -> str:
        """It does not change with the order of the values."""
        constants = sorted((name, sorted(values)) for name, values in self.constants)
        conditions = sorted(repr(parse(text).tree) for text in self.require)
        tile = [parse(text).tree for text in self.tile]
        described = sorted(self.exports), constants, conditions, tile
        return digest_of(ascii(described).encode())[:DIGEST_LENGTH]

    def _is_allowed(self, candidate: Candidate) -> bool:
        return 0 not in self._evaluated(self.require, candidate)

    def _evaluated(self, texts: tuple[str, ...], candidate: Candidate) -> list[Number | None]:
        """None for an expression that names an axis which the candidate lacks."""
        numbers = candidate.numbers
        with SpecError.amending(where=self.where):
            return [
                each.evaluate(numbers) if each.names <= numbers.keys() else None
                for each in map(parse, texts)
            ]


@dataclass(frozen=True)
class Pick:
    """An export that a tuned name may stand for. The first whose conditions hold is taken."""

    export: str
    device: str
    """The kind of device."""
    device_name: str = ""
    """Empty for the default, which serves every device of its kind."""
    up_to: int = 0
    """The largest size that it serves, or 0 for all. A size is the product of a grid's counts."""
    tile: tuple[int, ...] = ()
    """How much of a workload one workgroup covers, unless that is the workgroup's size."""
    values: dict[str, str] = field(default_factory=dict, hash=False)
    """Its axes and constants."""

    def serves(self, size: int | None) -> bool:
        """An unknown size counts as the largest."""
        return not self.up_to or (size is not None and size <= self.up_to)


@dataclass(frozen=True)
class Measured:
    """What a tuned file says of a winner's code, so that a build can notice that it is stale."""

    export: str
    target: str
    digest: str
    """See `source_digest`."""
    where: Location


@dataclass(frozen=True)
class Tuning:
    name: str
    space: Space
    case: FunctionName | None
    """A plain build does not look for it."""
    budget: int | None
    defaults: Mapping[str, Candidate]
    """For each kind of device."""
    picks: tuple[Pick, ...]
    measured: tuple[Measured, ...]
    stale: tuple[tuple[str, Location], ...]
    """What is wrong with the tuned file's entries, as far as the spec alone shows."""


def source_digest(configured: Sequence[str]) -> str:
    """From the products of a variant's `configure`. Its code has lost the source's lines, and no
    backend has generated any yet, so the digest is the same after a comment and on any host."""
    return configured[1][:DIGEST_LENGTH]
