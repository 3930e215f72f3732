"""Functions and constants as text, for `halbuild inspect` and for intermediates."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from halbuild.model.tuning import Pick
from halbuild.package.manifest import (
    ConstantPool,
    Function,
    PooledConstant,
    Transient,
    Usage,
    Wave,
)


def function(function: Function, *, ordinals: bool = False) -> Iterator[str]:
    yield f"function {function.name}{function.signature}"
    yield from _indented(function.doc.splitlines())
    yield from (f"  requires {each}" for each in function.require)
    for each in function.parameters:
        key = f", from '{each.key}'" * (each.key != each.name)
        yield f"  parameter {each.name}: {each}{each.encoding and f' of {each.encoding}'}{key}"
    if function.transients:
        size = function.arena_bytes
        yield f"  arena: {'sized in each call' if size is None else f'{size:,} bytes'}"
        yield from _indented(_indented(arena(function.transients)))
    yield from _indented(waves(function.waves, ordinals=ordinals))


def waves(waves: Sequence[Wave], *, ordinals: bool = False) -> Iterator[str]:
    for index, wave in enumerate(waves):
        yield f"wave {index}" + ", after a barrier" * bool(index)
        for dispatch in wave.dispatches:
            yield f"  {dispatch}"
            if ordinals:
                yield from (f"    export {n} of {name}" for name, n in dispatch.ordinals.items())
        yield from (f"  zero {each}" for each in (*wave.zero, *wave.fills))


def tuned(names: Mapping[str, Sequence[Pick]]) -> Iterator[str]:
    for name, picks in names.items():
        yield f"tuned {name}"
        for pick in picks:
            sizes = f", up to {pick.up_to:,}" if pick.up_to else ""
            tile = f", in tiles of {'x'.join(map(str, pick.tile))}" if pick.tile else ""
            yield f"  {pick.device} ({pick.device_name or 'default'}){sizes}: {pick.export}{tile}"


def arena(transients: Iterable[Transient]) -> Iterator[str]:
    for each in transients:
        where = f"above {', '.join(each.above)}" if each.offset is None else f"at {each.offset:,}"
        yield "{}: {} {}, in waves {} to {}".format(
            each.tensor.name, each.tensor, where, *each.waves
        )


def pools(pools: Sequence[ConstantPool], constants: Sequence[PooledConstant]) -> Iterator[str]:
    for index, pool in enumerate(pools):
        yield f"constant pool {pool.binary}, {pool.bytes:,} bytes"
        for each in sorted((c for c in constants if c.pool == index), key=lambda c: c.offset):
            yield f"  {each.name}: {each.dtype}{list(each.shape)} at {each.offset:,}"


def usage(by_export: Mapping[str, Usage]) -> Iterator[str]:
    for export, used in by_export.items():
        yield f"export {export} is dispatched at"
        for site in used.sites:
            yield f"  {site.function}, dispatch {site.dispatch}: {', '.join(site.resources)}"
        if len({site.lengths for site in used.sites}) > 1:
            continue  # The sites may have different descriptors.
        by_descriptor = zip(*(site.resources for site in used.sites), strict=True)
        for position, resources in enumerate(by_descriptor):
            kind = "indirect" if position in used.indirect else "direct"
            yield f"  descriptor {position} is {kind}: {', '.join(dict.fromkeys(resources))}"


def _indented(lines: Iterable[str]) -> Iterator[str]:
    return (f"  {line}" for line in lines)
