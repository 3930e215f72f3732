"""Which of a module's variables an entry point uses, and which it may write."""

from collections import defaultdict

from msgspec import Struct

from halbuild.spirv.binary import Binary, Instruction
from halbuild.spirv.declarations import Declarations
from halbuild.spirv.enums import Op

_READ_MODIFY_WRITE = [op for op in Op if op.name.startswith("Atomic") and op != Op.AtomicStore]

# Opcode -> the operands that may be pointers into a variable, or images loaded from one.
_DERIVES: dict[int, slice] = {
    Op.AccessChain: slice(2, 3),
    Op.InBoundsAccessChain: slice(2, 3),
    Op.PtrAccessChain: slice(2, 3),
    Op.UntypedAccessChainKHR: slice(3, 4),
    Op.UntypedInBoundsAccessChainKHR: slice(3, 4),
    Op.UntypedPtrAccessChainKHR: slice(3, 4),
    Op.UntypedInBoundsPtrAccessChainKHR: slice(3, 4),
    Op.RawAccessChainNV: slice(2, 3),
    Op.ImageTexelPointer: slice(2, 3),
    Op.Bitcast: slice(2, 3),
    Op.CopyObject: slice(2, 3),
    Op.Select: slice(3, 5),
    Op.Phi: slice(2, None, 2),
}
_READS: dict[int, slice] = {
    Op.Load: slice(2, 3),
    Op.AtomicLoad: slice(2, 3),
    Op.ArrayLength: slice(2, 3),
    Op.UntypedArrayLengthKHR: slice(3, 4),
    **dict.fromkeys((Op.PtrEqual, Op.PtrNotEqual, Op.PtrDiff), slice(2, 4)),
    Op.CopyMemory: slice(1, 2),
    Op.CopyMemorySized: slice(1, 2),
    Op.CooperativeMatrixLoadKHR: slice(2, 3),
    Op.CooperativeMatrixLoadTensorNV: slice(2, 3),
}
_WRITES: dict[int, slice] = {
    Op.Store: slice(0, 2),  # a pointer that is itself stored may be written through later
    Op.Variable: slice(3, 4),
    Op.ReturnValue: slice(0, 1),
    Op.CompositeConstruct: slice(2, None),
    Op.CompositeInsert: slice(2, 3),
    Op.CopyMemory: slice(0, 1),
    Op.CopyMemorySized: slice(0, 1),
    Op.ImageWrite: slice(0, 1),
    Op.AtomicStore: slice(0, 1),
    Op.CooperativeMatrixStoreKHR: slice(0, 1),
    Op.CooperativeMatrixStoreTensorNV: slice(0, 1),
    Op.ExtInst: slice(4, None),  # modf and frexp
    **{op: slice(2, 3) for op in _READ_MODIFY_WRITE if op != Op.AtomicLoad},
}
_CALLBACKS: dict[int, slice] = {
    Op.CooperativeMatrixPerElementOpNV: slice(3, 4),
    Op.CooperativeMatrixReduceNV: slice(4, 5),
    Op.CooperativeMatrixLoadTensorNV: slice(7, None),
}
"""The operands that may be functions, which the instruction calls."""
_NONE = slice(0)


class VariableUsage(Struct, frozen=True):
    used: frozenset[int]
    written: frozenset[int]


def variable_usage(binary: Binary, module: Declarations, entry_function: int) -> VariableUsage:
    functions: dict[int, list[Instruction]] = {}
    for opcode, operands in binary.body_instructions():
        if opcode == Op.Function:
            body = functions[operands[1]] = []
        body.append((opcode, operands))

    sources: defaultdict[int, list[int]] = defaultdict(list)  # a pointer -> those it comes from
    touched: list[int] = []
    written: list[int] = []
    written += (each.initializer for each in module.variables.values() if each.initializer)
    reached = [entry_function]
    for function in reached:
        for opcode, operands in functions[function]:
            touched += operands[_READS.get(opcode, _NONE)]
            written += operands[_WRITES.get(opcode, _NONE)]
            callbacks = operands[_CALLBACKS.get(opcode, _NONE)]
            reached += [id for id in callbacks if id in functions and id not in reached]
            if opcode in _DERIVES:
                sources[operands[1]] += operands[_DERIVES[opcode]]
                touched.append(operands[1])
            elif opcode == Op.Load and module.types.get(operands[0], (0,))[0] == Op.TypeImage:
                sources[operands[1]].append(operands[2])
            elif opcode == Op.FunctionCall:
                callee = operands[2]
                parameters = (o[1] for op, o in functions[callee] if op == Op.FunctionParameter)
                for parameter, argument in zip(parameters, operands[3:], strict=True):
                    sources[parameter].append(argument)
                    touched.append(argument)
                if callee not in reached:
                    reached.append(callee)

    def variables_behind(pointers: list[int]) -> frozenset[int]:
        seen, pending = set(pointers), list(pointers)
        while pending:
            unseen = set(sources.get(pending.pop(), ())) - seen
            seen |= unseen
            pending += unseen
        return frozenset(seen & module.variables.keys())

    return VariableUsage(variables_behind(touched + written), variables_behind(written))
