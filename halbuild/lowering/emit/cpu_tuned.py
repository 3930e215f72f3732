"""The CPU emitter for `optimize: performance`, which spends code on speed within fixed budgets.

A small kernel is rewritten for full workgroups, and its sweeps are unrolled. Each gang's masks are
then constants, and LLVM keeps the gangs' values, and often shared memory, in registers.
"""

from dataclasses import replace

from halbuild.lowering.analysis.spreads import Spreads
from halbuild.lowering.analysis.streams import streaming_accesses
from halbuild.lowering.emit.cpu import CpuEmitter, CpuFunction, cpu_function, strided_loops
from halbuild.lowering.emit.debug_info import Emission
from halbuild.lowering.emit.simd import Simd
from halbuild.lowering.emit.text import FunctionBuilder, Unrolling
from halbuild.lowering.ir import Block, If, Jump, ScalarKernel, deep_stack, size_of
from halbuild.lowering.ir.verifier import verify
from halbuild.lowering.rewrite.full_workgroups import for_full_workgroups

_MOST_INVOCATIONS, _MOST_BYTES = 1024, 1 << 16
"""Beyond these, evaluating each invocation and keeping a second stack would cost too much."""
_PREFETCHED_AHEAD = 2
"""In workgroups along x."""
_MAX_REWRITTEN, _MAX_GUARDED = 400, 150
"""In statements. A guarded kernel is emitted twice."""
_MAX_SWEEP, _MAX_UNROLLED = 1000, 10_000
"""In LLVM's instructions once unrolled: of one sweep, and of all of a kernel's."""


@deep_stack()
def tuned_cpu_function(
    kernel: ScalarKernel, symbol: str, simd: Simd, *, lines: bool = False
) -> CpuFunction:
    lanes, size = simd.lanes_for(kernel), size_of(kernel.body)
    memory = sum(
        each.size * (kernel.invocations if each.kind == "private" else 1)
        for each in kernel.memories()
    )
    if not lanes < kernel.invocations <= _MOST_INVOCATIONS or memory > _MOST_BYTES:
        return cpu_function(kernel, symbol, simd, lines=lines)
    f = FunctionBuilder(symbol, kernel.where, Emission.DWARF if lines else None)
    if size > _MAX_REWRITTEN:
        return _TunedEmitter(kernel, f, simd, budget=0).emitted()
    full = for_full_workgroups(kernel, strided_loops(kernel, lanes), may_guard=size <= _MAX_GUARDED)
    verify(full.kernel)
    emitter, stack_bytes = _TunedEmitter(full.kernel, f, simd, _MAX_UNROLLED), 0
    if full.guard:
        body, original = full.kernel.body, f.name("original")
        guard_length = next(n for n, s in enumerate(body, 1) if s is full.guard.source)
        emitter.body(body[:guard_length])
        f.continue_if(emitter.registers[full.guard], original)
        emitter.emit(body[guard_length:])
        f.start(original)
        stack_bytes, emitter = emitter.stack_bytes, _TunedEmitter(kernel, f, simd, budget=0)
    function = emitter.emitted()
    return replace(
        function,
        stack_bytes=function.stack_bytes + stack_bytes,
        report=lambda: cpu_function(kernel, symbol, simd).report(),
    )


class _TunedEmitter(CpuEmitter):
    def __init__(self, kernel: ScalarKernel, f: FunctionBuilder, simd: Simd, budget: int) -> None:
        super().__init__(kernel, f, simd)
        self._spreads = Spreads(kernel.invocations)
        self._budget = 0 if self._has_one_sweep else budget
        self._accesses.realigning = bool(self._budget and simd.masked)
        self._accesses.streaming = streaming_accesses(kernel.body)
        self._accesses.prefetch_distance = _PREFETCHED_AHEAD * kernel.workgroup_size[0]

    def sweep_unrolling(self, size: int) -> Unrolling:
        if (size := size * len(self._swept)) > min(_MAX_SWEEP, self._budget):
            return Unrolling.NEVER
        self._budget -= size
        return Unrolling.COMPLETELY

    def outer_block(self, block: Block) -> None:
        """What only a few gangs run, as `if (id == 0)`, gets a sweep of those alone."""
        every, gangs = self._swept, self._gangs_in(block)
        if not gangs or 2 * len(gangs) > len(every):
            super().outer_block(block)
            return
        self.end_sweep()
        self._swept = gangs
        super().outer_block(block)
        self.end_sweep()
        self._swept = every

    def _gangs_in(self, block: Block) -> range | None:
        if self._has_one_sweep or block in self.collective or block.results:
            return None
        match block.body:
            case [If(condition, _, [Jump()])] if flags := self._spreads.each(condition):
                gangs = [n // self._gang.lanes for n, flag in enumerate(flags) if flag]
                return range(gangs[0], gangs[-1] + 1) if gangs else None
        return None
