"""Barriers and fences."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from halbuild.lowering.ir import Access, MemoryObject, ops
from halbuild.lowering.ir.builder import Builder
from halbuild.lowering.read.constructs import counted_loop
from halbuild.lowering.read.invocations import Invocation
from halbuild.spirv.enums import MemorySemantics, Scope

_BOTH_WAYS = MemorySemantics.AcquireRelease | MemorySemantics.SequentiallyConsistent
_ACQUIRES, _RELEASES = MemorySemantics.Acquire | _BOTH_WAYS, MemorySemantics.Release | _BOTH_WAYS
_DEVICE_MEMORY = MemorySemantics.UniformMemory | MemorySemantics.ImageMemory


def fence(b: Builder, scope: int, semantics: int) -> None:
    if scope in (Scope.Subgroup, Scope.Invocation):
        b.append(ops.SUBGROUP_FENCE)
    elif scope != Scope.Workgroup and semantics & _DEVICE_MEMORY:
        b.append(ops.FENCE)
    else:
        b.append(ops.WORKGROUP_FENCE)


def barrier(b: Builder, execution: int, scope: int, semantics: int) -> None:
    with ordered(b, semantics, scope):
        b.append(ops.SUBGROUP_BARRIER if execution == Scope.Subgroup else ops.BARRIER)


@contextmanager
def ordered(b: Builder, semantics: int, scope: int = Scope.Device) -> Iterator[None]:
    """Put the fences that `semantics` asks for around a barrier, or a relaxed atomic."""
    if semantics & _RELEASES:
        fence(b, scope, semantics)
    yield
    if semantics & _ACQUIRES:
        fence(b, scope, semantics)


def zero_fill(invocation: Invocation, memories: Sequence[MemoryObject]) -> None:
    """`for (i = index; i < size; i += invocations) bytes[i] = 0;` for each, then a barrier."""
    b, invocations = invocation.b, math.prod(invocation.workgroup_size)
    for memory in memories:
        with counted_loop(b, invocation.index, memory.size, invocations) as byte:
            access = Access(memory, "i8", 0, (1,), name=memory.name)
            b.append(ops.STORE, (byte, b.bits("i8", 0)), (), access)
    if memories:
        b.append(ops.BARRIER)
