"""Laying out constants in pools."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

from halbuild.errors import CompileError, suggest
from halbuild.model.program import Constant, aligned
from halbuild.package.manifest import PooledConstant
from halbuild.program.arrays import Array, Contents


@dataclass
class PoolContents:
    nbytes: int = 0
    arrays: dict[int, Array] = field(default_factory=dict)
    """Offset -> the array that starts there."""

    def chunks(self) -> Iterator[bytes]:
        end = 0
        for offset, array in self.arrays.items():
            yield bytes(offset - end)
            yield from array.chunks()
            end = offset + array.nbytes


def find_array(name: str, constant: Constant, contents: Contents) -> Array:
    """`name` is the constant's, or `<constant>.<key>` for a member of an archive."""
    _, dot, key = name.partition(".")
    if constant.key is not None:
        key = constant.key
    elif not dot:
        key = next(iter(contents)) if len(contents) == 1 else name
    if key not in contents:
        hint = suggest(key, contents)
        if not dot and constant.key is None and contents:
            hint = f"name one as in `{name}.{next(iter(contents))}`, or give the constant a `key`"
        raise CompileError(f"{constant.path} has no array '{key}'", hint=hint)
    array = contents[key]()
    if not array.nbytes:
        raise CompileError(f"the constant '{name}' is empty")
    return array.converted(constant.dtype) if constant.dtype else array


def lay_out(
    arrays: Mapping[str, Array], limit: int
) -> tuple[Sequence[PoolContents], list[PooledConstant]]:
    """Put each array in the first pool with room. An array above `limit` gets its own pool."""
    fingerprints = {name: (array.nbytes, _first_bytes(array)) for name, array in arrays.items()}
    counts = Counter(fingerprints.values())
    pools: list[PoolContents] = []
    places: dict[bytes | str, tuple[int, int]] = {}
    constants = []
    for name, array in arrays.items():
        # Most arrays differ in size or in their first bytes, and need not be hashed.
        content = _digest(array) if counts[fingerprints[name]] > 1 else name
        if content not in places:
            places[content] = _place(array, pools, limit)
        pool, offset = places[content]
        constants.append(
            PooledConstant(name, array.type_name, array.shape, pool, offset, array.nbytes)
        )
    return pools, constants


def _place(array: Array, pools: list[PoolContents], limit: int) -> tuple[int, int]:
    """Add an array, and return the index of its pool and its offset there."""
    with_room = (i for i, pool in enumerate(pools) if aligned(pool.nbytes) + array.nbytes <= limit)
    index = next(with_room, len(pools))
    if index == len(pools):
        pools.append(PoolContents())
    pool = pools[index]
    offset = aligned(pool.nbytes)
    pool.arrays[offset], pool.nbytes = array, offset + array.nbytes
    return index, offset


def _first_bytes(array: Array) -> bytes:
    return bytes(islice(chain.from_iterable(array.chunks()), 256))


def _digest(array: Array) -> bytes:
    digest = hashlib.sha256()
    for chunk in array.chunks():
        digest.update(chunk)
    return digest.digest()
