"""Runs SPIR-V in NumPy with subgroups of any size, as a reference where lavapipe has none.

It shares nothing with the lowering, and knows only what glslang writes for the subgroup kernels and
the random programs. All the invocations of a dispatch run in lockstep, so a barrier does nothing.
A value is an array with a row for each invocation and a column for each scalar.
"""

import math
import operator
from typing import NamedTuple

import numpy as np
from lowering.subgroup_model import Subgroups

from halbuild.spirv.binary import Binary
from halbuild.spirv.enums import BuiltIn, Decoration, Op, StorageClass


class Type(NamedTuple):
    dtype: np.dtype | None = None
    """Integers are unsigned. A struct has none."""
    count: int = 1
    parts: tuple[int, ...] = ()
    """The types of a struct's members, or the one type of the elements."""


class Pointer(NamedTuple):
    memory: np.ndarray
    offsets: np.ndarray
    type: int


def _signed(x):
    return x.view(f"i{x.itemsize}")


def _on_signed(function):
    return lambda *operands: function(*map(_signed, operands))


def _highest_bit(x):
    return np.frexp(x.astype(float))[1] - 1


_COMPARISONS = {"LessThan": "lt", "LessThanEqual": "le", "GreaterThan": "gt"}
_COMPARISONS |= {"GreaterThanEqual": "ge", "Equal": "eq", "NotEqual": "ne"}
_PURE = {
    **{
        kind + name: (_on_signed if kind == "S" else lambda f: f)(getattr(operator, function))
        for kind in ("I", "U", "S", "FOrd", "Logical")
        for name, function in _COMPARISONS.items()
    },
    **{
        kind + name: getattr(operator, name.lower())
        for kind in "IF"
        for name in ("Add", "Sub", "Mul")
    },
    **dict.fromkeys(("BitwiseAnd", "LogicalAnd"), operator.and_),
    **dict.fromkeys(("BitwiseOr", "LogicalOr"), operator.or_),
    **dict.fromkeys(("Not", "LogicalNot"), operator.invert),
    **dict.fromkeys(("SNegate", "FNegate"), operator.neg),
    **dict.fromkeys(("UConvert", "FConvert", "ConvertUToF", "ConvertFToU"), np.asarray),
    **dict.fromkeys(("SConvert", "ConvertSToF"), _signed),
    "ConvertFToS": lambda x: x.astype(np.int64),
    "BitwiseXor": operator.xor,
    "FDiv": operator.truediv,
    "UDiv": operator.floordiv,
    "UMod": operator.mod,
    "SDiv": _on_signed(lambda a, b: (a - np.fmod(a, b)) // b),
    "ShiftLeftLogical": lambda a, b: a << b.astype(a.dtype),
    "ShiftRightLogical": lambda a, b: a >> b.astype(a.dtype),
    "ShiftRightArithmetic": lambda a, b: _signed(a) >> _signed(b.astype(a.dtype)),
    "BitCount": np.bitwise_count,
    "Select": np.where,
    "CompositeConstruct": lambda *parts: np.hstack(parts),
    "ConstantComposite": lambda *parts: np.hstack(parts),
    "VectorExtractDynamic": lambda v, i: np.take_along_axis(v, i % v.shape[1], 1),
}
_GLSL = {
    8: np.floor,
    38: np.minimum,
    42: _on_signed(np.maximum),
    65: lambda x: np.ascontiguousarray(x).view(np.uint32),  # UnpackDouble2x32
    75: _highest_bit,
}
_ATOMICS = {"AtomicIAdd": np.add, "AtomicXor": np.bitwise_xor}
_IGNORED = ("Line", "NoLine", "SelectionMerge", "LoopMerge", "ControlBarrier", "MemoryBarrier")


class Interpreter:
    def __init__(self, code, workgroups, subgroup_size):
        binary = Binary.parse(code)
        self.types, self.values, self.decorations, self.functions = {}, {}, {}, {}
        self.buffers = {}
        self.declarations = named = [
            (Op(opcode).name, words) for opcode, words in binary.declarations
        ]
        self.main, _, *size = next(words for name, words in named if name == "ExecutionMode")
        self.count = math.prod(size) * math.prod(workgroups)
        self.group, index = np.divmod(np.arange(self.count), math.prod(size))
        self.subgroups = Subgroups(index, math.prod(size), subgroup_size)
        local = np.stack(np.unravel_index(index, size, order="F"), 1)
        group = np.stack(np.unravel_index(self.group, workgroups, order="F"), 1)
        self.built_ins = self.subgroups.built_ins() | {
            BuiltIn.NumWorkgroups: np.tile(workgroups, (self.count, 1)),
            BuiltIn.WorkgroupId: group,
            BuiltIn.LocalInvocationId: local,
            BuiltIn.GlobalInvocationId: group * size + local,
            BuiltIn.LocalInvocationIndex: index,
        }
        for opcode, words in binary.body_instructions():
            if (name := Op(opcode).name) == "Function":
                parameters, blocks = self.functions[words[1]] = [], {}
            elif name == "FunctionParameter":
                parameters.append(words[1])
            elif name == "Label":
                block = blocks[words[0]] = []
            elif name not in (*_IGNORED, "FunctionEnd"):
                block.append((name, words))

    def run(self, buffers):
        """`buffers` has the array of each binding, by its ordinal."""
        self.buffers = buffers
        for name, words in self.declarations:
            self._declare(name, words)
        with np.errstate(all="ignore"):  # Idle invocations compute with anything.
            self._call(self.main, [], np.ones(self.count, bool))

    def _declare(self, name, words):
        match name, words:
            case "Decorate", (target, decoration, value):
                self.decorations[target, decoration] = value
            case "MemberDecorate", (target, member, decoration, value):
                self.decorations[target, member, decoration] = value
            case "TypeBool", (id,):
                self.types[id] = Type(np.dtype(bool))
            case "TypeInt" | "TypeFloat", (id, bits, *_):
                self.types[id] = Type(np.dtype(f"{'u' if name == 'TypeInt' else 'f'}{bits // 8}"))
            case "TypeVector" | "TypeMatrix" | "TypeArray", (id, part, length):
                length = int(self.values[length][0, 0]) if name == "TypeArray" else length
                self.types[id] = Type(
                    self.types[part].dtype, length * self.types[part].count, (part,)
                )
            case "TypeRuntimeArray" | "TypeStruct", (id, *parts):
                self.types[id] = Type(parts=tuple(parts))
            case "TypePointer", (id, _, pointee):
                self.types[id] = Type(parts=(pointee,))
            case "Constant", (type, id, *bits):
                value = np.array(bits, np.uint32).view(self.types[type].dtype)[0]
                self.values[id] = np.full((self.count, 1), value)
            case "ConstantTrue" | "ConstantFalse", (_, id):
                self.values[id] = np.full((self.count, 1), name == "ConstantTrue")
            case "ConstantComposite" | "Variable", _:
                self._run(name, words, np.ones(self.count, bool))

    def _call(self, function, arguments, mask):
        """The earliest block that any invocation waits at runs next, which reconverges them."""
        parameters, blocks = self.functions[function]
        self.values.update(zip(parameters, arguments, strict=True))
        labels, result = list(blocks), None
        at, came_from = np.where(mask, 0, len(labels)), np.zeros(self.count, int)
        while (number := at.min()) < len(labels):
            mask, (*body, (end, operands)) = at == number, blocks[labels[number]]
            for name, words in body:
                if name == "Phi":
                    for value, label in zip(words[2::2], words[3::2], strict=True):
                        if (arriving := mask & (came_from == label)).any():
                            self._define(words[1], self.values[value], arriving)
                else:
                    self._run(name, words, mask)
            came_from[mask], at[mask] = labels[number], len(labels)
            if end == "ReturnValue":
                result = _blended(mask, self.values[operands[0]], result)
            elif end != "Return":
                for label, takers in self._successors(end, operands):
                    at[mask & takers] = labels.index(label)
        return result

    def _successors(self, name, words):
        """A later one overrides an earlier."""
        if name == "Branch":
            return [(words[0], True)]
        value = self.values[words[0]][:, 0]
        if name == "BranchConditional":
            return [(words[1], value), (words[2], ~value)]
        cases = zip(words[2::2], words[3::2], strict=True)
        return [(words[1], True), *((label, value == literal) for literal, label in cases)]

    def _define(self, id, value, mask):
        is_data = isinstance(value, np.ndarray)
        self.values[id] = _blended(mask, value, self.values.get(id)) if is_data else value

    def _run(self, name, words, mask):
        if name == "Store":
            return self._store(self.values[words[0]], self.values[words[1]], mask)
        type, id, *operands = words
        value = self._result(name, self.types.get(type), id, operands, mask)
        if isinstance(value, np.ndarray):
            value = value.astype(self.types[type].dtype).reshape(self.count, -1)
        return self._define(id, value, mask)

    def _result(self, name, type, id, words, mask):
        values = [self.values.get(word) for word in words]
        if name in _PURE:
            return _PURE[name](*values)
        if name.startswith("GroupNonUniform"):
            name = name.removeprefix("GroupNonUniform")
            return self.subgroups.result(name, words[1:], values[1:], mask)
        if name in _ATOMICS:  # No kernel here uses the old value.
            cells, places = self._places(values[0], mask)
            return _ATOMICS[name].at(cells, places, values[3][mask])
        match name:
            case "Variable":
                return self._variable(id, words[0], *type.parts, *values[1:])
            case "AccessChain":
                return self._chain(*values)
            case "Load":
                cells, places = self._places(values[0], mask)
                loaded = np.zeros((self.count, type.count), type.dtype)
                loaded[mask] = cells[places]
                return loaded
            case "FunctionCall":
                return self._call(words[0], values[1:], mask)
            case "ExtInst":
                return _GLSL[words[1]](*values[2:])
            case "Bitcast":
                return np.ascontiguousarray(values[0]).view(type.dtype)
            case "CompositeExtract":
                return values[0][:, words[1]]
            case "VectorShuffle":
                return np.hstack(values[:2])[:, list(words[2:])]
        raise NotImplementedError(name)

    def _bytes(self, type):
        return self.types[type].count * self.types[type].dtype.itemsize

    def _variable(self, id, storage, type, initial=None):
        if (ordinal := self.decorations.get((id, Decoration.Binding))) is not None:
            return Pointer(self.buffers[ordinal].ravel().view(np.uint8), 0 * self.group, type)
        owners = self.group if storage == StorageClass.Workgroup else np.arange(self.count)
        size = self._bytes(type)
        pointer = Pointer(np.zeros(self.count * size, np.uint8), owners * size, type)
        if storage == StorageClass.Input:
            initial = self.built_ins[self.decorations[id, Decoration.BuiltIn]]
        if initial is not None:
            self._store(pointer, initial.reshape(self.count, -1), np.ones(self.count, bool))
        return pointer

    def _chain(self, pointer, *indices):
        memory, offsets, type = pointer
        for index in indices:
            parts, member = self.types[type].parts, int(index[0, 0])
            if (offset := self.decorations.get((type, member, Decoration.Offset))) is not None:
                offsets, type = offsets + offset, parts[member]
            else:
                stride = self.decorations.get((type, Decoration.ArrayStride), self._bytes(parts[0]))
                offsets, type = offsets + stride * index[:, 0].astype(int), parts[0]
        return Pointer(memory, offsets, type)

    def _places(self, pointer, mask):
        dtype, count, _ = self.types[pointer.type]
        first = pointer.offsets[mask, None] // dtype.itemsize
        return pointer.memory.view(dtype), first + np.arange(count)

    def _store(self, pointer, value, mask):
        cells, places = self._places(pointer, mask)
        cells[places] = value[mask]


def _blended(mask, new, old):
    return new if old is None else np.where(mask[:, None], new, old)
