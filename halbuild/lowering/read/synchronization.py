"""Barriers, fences and atomics."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from halbuild.lowering.builder import Builder
from halbuild.lowering.ir import Access, Block, If, Jump, Loop, MemoryObject
from halbuild.lowering.read.invocations import Invocation
from halbuild.spirv.enums import MemorySemantics, Op, Scope

_BOTH_WAYS = MemorySemantics.AcquireRelease | MemorySemantics.SequentiallyConsistent
_ACQUIRES, _RELEASES = MemorySemantics.Acquire | _BOTH_WAYS, MemorySemantics.Release | _BOTH_WAYS

ATOMICS: dict[int, str] = {
    Op.AtomicExchange: "xchg",
    Op.AtomicIIncrement: "add",
    Op.AtomicIDecrement: "sub",
    Op.AtomicIAdd: "add",
    Op.AtomicISub: "sub",
    Op.AtomicSMin: "min",
    Op.AtomicUMin: "umin",
    Op.AtomicSMax: "max",
    Op.AtomicUMax: "umax",
    Op.AtomicAnd: "and",
    Op.AtomicOr: "or",
    Op.AtomicXor: "xor",
    Op.AtomicFAddEXT: "fadd",
    Op.AtomicFMinEXT: "fmin",
    Op.AtomicFMaxEXT: "fmax",
    Op.AtomicCompareExchange: "cmpxchg",
}
"""Opcode -> the `update` of its access."""


def fence(b: Builder, scope: int, semantics: int) -> None:
    if scope in (Scope.Subgroup, Scope.Invocation):
        b.append("subgroup_fence")
    elif scope != Scope.Workgroup and semantics & MemorySemantics.UniformMemory:
        b.append("fence")
    else:
        b.append("workgroup_fence")


def barrier(b: Builder, execution: int, scope: int, semantics: int) -> None:
    with ordered(b, semantics, scope):
        b.append("subgroup_barrier" if execution == Scope.Subgroup else "barrier")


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
    outer = b.body
    for memory in memories:
        byte = b.value("i32")
        done, more = Block(), Block()
        done.body = [loop := Loop(parameters=[byte], initial=[invocation.index])]
        b.body = loop.body
        more.body = [If(b("icmp ult", byte, memory.size), [Jump(more)], [Jump(done)])]
        b.body.append(more)
        b.append("store", (byte, b.bits("i8", 0)), (), Access(memory, "i8", 0, (1,)))
        loop.following = [b("add", byte, invocations)]
        b.body = outer
        outer.append(done)
    if memories:
        b.append("barrier")
