"""The names of SPIR-V's numbers, from the generated `grammar.json`."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

import msgspec


class _GrammarTables(msgspec.Struct, frozen=True):
    names: dict[str, dict[int, str]]
    implies: dict[str, list[str]]
    """A capability -> those that declaring it declares too. `Shader` alone is left out."""


@cache
def _tables() -> _GrammarTables:
    text = Path(__file__).with_suffix(".json").read_bytes()
    return msgspec.json.decode(text, type=_GrammarTables)


def names_of(kind: str) -> dict[int, str]:
    """`kind` is `Op`, the name of an extended instruction set such as `GLSL.std.450`, or a kind of
    operand such as `Decoration`, `ExecutionMode`, `BuiltIn`, `StorageClass` or `MemoryAccess`."""
    return _tables().names.get(kind, {})


def name_of(kind: str, number: int) -> str:
    """A name for a message, such as `OpLoad` or `NoContraction`. A mask needs a call for each bit.

    A number that is newer than the grammar is given as such, as in `Decoration 9000`.
    """
    if name := names_of(kind).get(number):
        return f"Op{name}" if kind == "Op" else name
    return f"{'opcode' if kind == 'Op' else kind} {number}"


def capability_name(number: int) -> str:
    """A capability that the grammar lacks is named by its number, in specs and manifests alike."""
    return names_of("Capability").get(number, str(number))


def with_implied(capabilities: Iterable[str]) -> set[str]:
    closure = set(capabilities)
    for name in list(closure):
        closure |= with_implied(_tables().implies.get(name, ()))
    return closure
