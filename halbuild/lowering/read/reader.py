"""Reading an entry point, instruction by instruction."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import cast

from halbuild.errors import CompileError, UnsupportedError
from halbuild.lowering.ir import ScalarKernel, SourceLine, Value, deep_stack, ops
from halbuild.lowering.ir.prune import prune
from halbuild.lowering.read import (
    amd,
    arithmetic,
    atomics,
    checks,
    conversions,
    glsl,
    matrices,
    matrix_elements,
    pointers,
    subgroups,
    synchronization,
    tensors,
    unsupported,
)
from halbuild.lowering.read.annotations import (
    Contraction,
    check_modes,
    refused_ids,
)
from halbuild.lowering.read.data import (
    Data,
    Meaningless,
    Pointer,
    PointerRoot,
    Unsupported,
    extract,
    insert,
    leafwise,
    leaves,
    parts,
)
from halbuild.lowering.read.float_modes import DEFAULT_MODES, FloatBuilder, FloatModes
from halbuild.lowering.read.flow import ControlFlowReader
from halbuild.lowering.read.functions import Functions
from halbuild.lowering.read.hardware import Hardware
from halbuild.lowering.read.images import IMAGE_RESULTS, Images
from halbuild.lowering.read.invocations import FOLDS
from halbuild.lowering.read.lane_exchanges import (
    AMD_FOLDS,
    DERIVATIVES,
    ExchangingInvocation,
)
from halbuild.lowering.read.rounding import Rounding
from halbuild.lowering.read.types import Types, is_volatile
from halbuild.lowering.read.variables import Variables
from halbuild.model.module import EntryPoint
from halbuild.spirv.binary import Words
from halbuild.spirv.declarations import Decorations
from halbuild.spirv.enums import Decoration, Op, StorageClass
from halbuild.spirv.grammar import name_of
from halbuild.spirv.reflect import Reflection

_NO_COMPONENT = 0xFFFFFFFF


@deep_stack()
def read_kernel(
    reflection: Reflection, entry: EntryPoint, hardware: Hardware, target: str
) -> ScalarKernel:
    """The module must be valid. Specialisation constants take their defaults, and code that they
    rule out is not read."""
    b = FloatBuilder(hardware.fused_types, hardware.truncating_types)
    try:
        return _KernelReader(b, reflection, entry, hardware).kernel()
    except Unsupported as missing:
        raise (CompileError if isinstance(missing, Meaningless) else UnsupportedError)(
            f"the target '{target}' does not support {missing}",
            b.where.location if b.where else None,
            hint="leave the target out with `targets`, or give it its own `source`",
            about="" if b.where else "source",
        ) from None


class _KernelReader(ControlFlowReader):
    b: FloatBuilder

    def __init__(
        self, b: FloatBuilder, reflection: Reflection, entry: EntryPoint, hardware: Hardware
    ) -> None:
        super().__init__(Functions(reflection.binary, reflection.module), b)
        assert entry.layout
        self._entry, self._layout, self.module = entry, entry.layout, reflection.module
        self._reflection, self._is_checked = reflection, hardware.is_checked
        self._unprinted: list[SourceLine | None] = []
        self._main = next(e.function for e in self.module.entries if e.name == entry.name)
        self._contraction = Contraction(reflection, self._main)
        self._modes = FloatModes.of(reflection.binary, self._main)
        self._unsupported = refused_ids(reflection)
        """The error for each id that cannot be used. It points at the first use."""
        invocations = matrices.invocations_for_matrices(reflection, entry, hardware.subgroup_size)
        self.types = Types(reflection, self.b, self._unsupported, hardware, invocations)
        self.variables = Variables(
            self, reflection, self.types, entry.layout, self._main, self._is_checked
        )
        self.enter(self.functions[self._main])
        invocation = ExchangingInvocation.begin(self.b, entry.workgroup_size, hardware)
        self.invocation = invocation.in_quads({n for f, n in self.module.modes if f == self._main})
        self.matrices = matrices.Matrices(self.types, self.variables, self.invocation, hardware)
        self._type_ids = self.functions.input_types | {
            id: type_id for id, (_, type_id, _) in self.module.constants.items()
        }
        self._type_ids |= {id: each.pointer_type for id, each in self.module.variables.items()}
        load = partial(self._load, 0, 0)
        self.images = Images(
            self, reflection, self.types, self._type_ids, entry.layout, hardware, load
        )

    def kernel(self) -> ScalarKernel:
        body, begins, zeroed = self.b.body, self.b.where, []
        self._convert_constants()
        for id, variable in self.module.variables.items():
            if variable.storage == StorageClass.Private:
                self._declare(id, variable.pointee, variable.initializer)
            elif variable.storage == StorageClass.Input:
                (number,) = self.module.decorations(id).get(Decoration.BuiltIn, (-1,))
                if (value := self.invocation.built_in(number)) is not None:
                    self.ids[id] = pointer = Pointer(PointerRoot(variable.pointee, id))
                    self.state[pointer.root] = value
            elif variable.storage == StorageClass.UniformConstant:
                self._unsupported |= self.images.declare(variable)
            elif variable.storage == StorageClass.Workgroup and variable.initializer:
                zeroed.append(self.variables.memory_of(self.pointer(id)))
        synchronization.zero_fill(self.invocation, [*dict.fromkeys(zeroed)])
        self._check(self._main)
        self.images.read_kernel(partial(self.inline, self.functions[self._main], []))
        self.matrices.scratch.give_size(body)
        prune(body, keep_loads=self._is_checked)
        if self._is_checked:
            checks.keep_final_exits(body)
            checks.put_returns_before_barriers(body)
        size, unprinted = self._entry.workgroup_size, tuple(self._unprinted)
        lanes, in_squares = self.invocation.subgroup_size, self.invocation.is_in_square
        kernel = ScalarKernel(body, size, self._layout, lanes, begins, unprinted, in_squares)
        self.b.where = None  # An execution mode has no line.
        check_modes(self._reflection, self._main)
        return kernel

    def _convert_constants(self) -> None:
        """A constant that is converted under a mode is computed like any other value."""
        computed: set[int] = set()
        for id, (opcode, type_id, operands) in self.module.constants.items():
            if opcode == Op.SpecConstantOp:
                opcode, operands = operands[0], operands[1:]
            opcode = _AS_INSTRUCTION.get(opcode, opcode)
            has_mode = opcode == Op.FConvert and self._modes_of(opcode, id) is not DEFAULT_MODES
            if has_mode or (opcode in _RESULTS and not computed.isdisjoint(operands)):
                self.run(opcode, (type_id, id, *operands))
                computed.add(id)

    def _modes_of(self, opcode: int, id: int) -> FloatModes:
        if own := self.module.decorations(id).get(Decoration.FPRoundingMode):
            if opcode in arithmetic.CONVERSIONS:
                return replace(self._modes, conversions=Rounding(own[0]))
            if own[0] != Rounding.NEAREST or self._modes.toward_zero:
                raise Unsupported(f"FPRoundingMode on {name_of('Op', opcode)}")
        return self._modes if opcode in _FOLLOW_MODES else DEFAULT_MODES

    def _check(self, id: int) -> None:
        if id in self._unsupported:
            raise self._unsupported[id]

    def __getitem__(self, id: int) -> Data:
        self._check(id)
        return super().__getitem__(id)

    def global_value(self, id: int) -> Data:
        if variable := self.module.variables.get(id):
            return self.variables.external(variable)
        if id not in self.module.constants:
            raise unsupported.declaration(self._reflection.binary, id)
        return self.types.constant(id)

    def returning(self) -> None:
        if self._is_checked:
            self.b.append(ops.EXIT)

    def run(self, opcode: int, operands: Words) -> None:
        if handler := _RESULTS.get(opcode):
            type_id, id = operands[:2]
            self._type_ids[id] = type_id
            self.types.opcode(type_id)  # raises if the type is unsupported
            self._check(id)
            self.b.exact = not self._contraction.is_allowed(type_id, id)
            self.b.modes = self._modes_of(opcode, id)
            self.define(id, handler(self, type_id, id, *operands[2:]))
            self.b.modes = DEFAULT_MODES
        elif statement := _STATEMENTS.get(opcode):
            statement(self, *operands)
        else:
            raise unsupported.instruction(opcode)

    def all(self, ids: Iterable[int]) -> list[Data]:
        return [self[id] for id in ids]

    def literal(self, id: int) -> int:
        return self.scalar(id).bits or 0

    def decorations(self, id: int) -> Decorations:
        return self.module.decorations(id)

    def type_of(self, id: int) -> int:
        return self._type_ids[id]

    def types_of(self, ids: Iterable[int]) -> list[int]:
        """For operands that no validator has seen. An id that is no value gets 0."""
        return [self._type_ids.get(id, 0) for id in ids]

    def pointer(self, id: int, pointee: int = 0) -> Pointer:
        """A flat pointer is a plain integer until it is dereferenced. An untyped pointer is taken
        to point at a `pointee`, if one is given."""
        if not isinstance(found := self[id], Pointer):
            found = self.variables.at_address(cast(Value, found), self._type_ids[id])
        if pointee and id in self._type_ids and not self.types.pointee(self._type_ids[id]):
            found = self.variables.reinterpreted(found, pointee)
        if is_volatile(self.module.decorations(id)):  # as a function's parameter may be
            self.variables.make_volatile(found.root)
        return found

    def value(self, id: int) -> Data:
        found = self[id]
        return self.variables.flattened(found) if isinstance(found, Pointer) else found

    def _variable(
        self, type_id: int, id: int, _storage: int, initializer: int | None = None
    ) -> None:
        self._type_ids[id] = type_id
        self._declare(id, self.types.pointee(type_id), initializer)

    def _declare(self, id: int, pointee: int, initializer: int | None) -> None:
        try:
            self.ids[id] = self.variables.private(id, pointee, initializer)
        except Unsupported as missing:
            self._unsupported[id] = missing

    def _load(self, type_id: int, _id: int, pointer: int, *access: int) -> Data:
        source = self.pointer(pointer, type_id)
        volatile = self.variables.is_volatile(source, access)
        return self.images.element_at(source) or self.variables.load(source, volatile)

    def _store(self, pointer: int, value: int, *access: int) -> None:
        data, target = self.value(value), self.pointer(pointer, self._type_ids[value])
        self.variables.store(target, data, self.variables.is_volatile(target, access))

    def _call(self, type_id: int, _id: int, function: int, *arguments: int) -> Data:
        return self.invoke(type_id, function, self.all(arguments))

    def parameter_type(self, function: int, index: int) -> int:
        return self._type_ids[self.functions[function].parameters[index]]

    def invoke(self, type_id: int, function: int, given: list[Data]) -> Data:
        is_void = self.types.opcode(type_id) == Op.TypeVoid
        undefined = () if is_void else self.types.zero(type_id)
        self._check(function)
        callee = self.functions[function]
        for argument, parameter in zip(given, callee.parameters, strict=True):
            self.variables.pass_as(argument, parameter)
        return self.call(callee, given, undefined)

    def _construct(self, type_id: int, _id: int, *constituents: int) -> Data:
        if self.types.opcode(type_id) == Op.TypeCooperativeMatrixKHR:
            return self._replicate(type_id, _id, *constituents)
        data = tuple(map(self.value, constituents))
        return tuple(leaves(data)) if self.types.opcode(type_id) == Op.TypeVector else data

    def _replicate(self, type_id: int, _id: int, part: int) -> Data:
        return (self.value(part),) * len(self.types.members(type_id) or ())

    def _extract(self, _type: int, _id: int, composite: int, *path: int) -> Data:
        return extract(self.b, self[composite], [*map(self.b.i32, path)])

    def _insert(self, _type: int, _id: int, part: int, composite: int, *path: int) -> Data:
        return insert(self.b, self[composite], [*map(self.b.i32, path)], self.value(part))

    def _extract_component(self, _type: int, _id: int, vector: int, index: int) -> Data:
        return extract(self.b, self[vector], [self._component(vector, index)])

    def _insert_component(self, _type: int, _id: int, vector: int, part: int, index: int) -> Data:
        return insert(self.b, self[vector], [self._component(vector, index)], self[part])

    def _component(self, vector: int, index: int) -> Value:
        if self._is_checked:
            length = self.b.bits("i64", len(parts(self[vector])))
            checks.check_index(self.b, self.scalar(index), length, "")
        return self.scalar(index)

    def _shuffle(self, _type: int, _id: int, first: int, second: int, *picks: int) -> Data:
        both = parts(self[first]) + parts(self[second])
        return tuple(both[0 if pick == _NO_COMPONENT else pick] for pick in picks)

    def refuse_small_floats(self, id: int) -> None:
        if id in self._type_ids and self.types.small_float(self._type_ids[id]):
            raise Unsupported("arithmetic and comparisons on bfloat16 or 8-bit floats")

    def _integer_dot(self, type_id: int, _id: int, *operands: int, opcode: int) -> Data:
        form, to = arithmetic.INTEGER_DOTS[opcode], self.types.scalar(type_id)
        dot = arithmetic.integer_dot(self.b, form.extensions, self.all(operands[:2]), to)
        return self.b(form.accumulate, dot, self.scalar(operands[2])) if form.accumulate else dot

    def _extended(self, type_id: int, _id: int, library: int, number: int, *operands: int) -> Data:
        if (name := self.functions.strings[library]) == "NonSemantic.DebugPrintf":
            self._print(*operands)
        if name.startswith("NonSemantic."):
            return ()
        if name.startswith("SPV_AMD_"):
            types = type_id, *self.types_of(operands)
            own = name_of(name, number)
            return amd.instruction(self.invocation, self.module, own, types, self.all(operands))
        if name != "GLSL.std.450":
            raise Unsupported(f"the instruction set {name} ({name_of(name, number)})")
        # An expansion may pass an operand on as it is, or only move its bits.
        data = [leafwise(self.b.flushed, each) for each in self.all(operands)]
        self.refuse_small_floats(operands[0])
        if number in glsl.THROUGH_POINTER:
            first, second = glsl.WHOLE[glsl.THROUGH_POINTER[number]](self.b, data[0])
            pointer = self.pointer(operands[1], self._type_ids[operands[0]])
            self.variables.store(pointer, self._resized(second, self.variables.load(pointer)))
            return cast(Data, first)
        if number in glsl.WHOLE:
            result = leafwise(self.b.flushed, glsl.WHOLE[number](self.b, *data))
            return self._resized(result, self.types.zero(type_id))
        if number not in glsl.EACH_SCALAR:
            raise Unsupported(f"{name_of(name, number)} of {name}")
        return leafwise(partial(glsl.EACH_SCALAR[number], self.b), *data)

    def _print(self, format: int = 0, *values: int) -> None:
        if not self._is_checked:
            self._unprinted.append(self.b.where)
        elif format in self.functions.strings:  # No validator looks into non-semantic operands.
            scalars = leaves(tuple(conversions.widened(self, id) for id in values))
            checks.print_message(self.b, self.functions.strings[format], scalars)

    def _resized(self, data: Data, like: Data) -> Data:
        """Resize integers to match `like`, since an exponent may have any width."""
        return leafwise(lambda x, model: self.b.resize(x, model.type, ops.SEXT), data, like)


def _each_scalar(expansion: arithmetic.Expansion) -> Callable[..., Data]:
    return lambda r, _type, _id, *ids: leafwise(partial(expansion, r.b), *r.all(ids))


def _whole(expansion: arithmetic.Expansion) -> Callable[..., Data]:
    return lambda r, _type, _id, *ids: expansion(r.b, *r.all(ids))


_RESULTS: dict[int, Callable[..., Data]] = {
    **{opcode: _each_scalar(expansion) for opcode, expansion in arithmetic.EACH_SCALAR.items()},
    **{opcode: _whole(expansion) for opcode, expansion in arithmetic.WHOLE.items()},
    **conversions.RESULTS,
    **{op: partial(_KernelReader._integer_dot, opcode=op) for op in arithmetic.INTEGER_DOTS},
    **subgroups.RESULTS,
    **atomics.RESULTS,
    **IMAGE_RESULTS,
    Op.Undef: lambda r, type_id, _id: r.types.zero(type_id),
    Op.Load: _KernelReader._load,
    **pointers.RESULTS,
    Op.FunctionCall: _KernelReader._call,
    Op.CompositeConstruct: _KernelReader._construct,
    Op.CompositeConstructReplicateEXT: _KernelReader._replicate,
    Op.CompositeExtract: _KernelReader._extract,
    Op.CompositeInsert: _KernelReader._insert,
    Op.VectorExtractDynamic: _KernelReader._extract_component,
    Op.VectorInsertDynamic: _KernelReader._insert_component,
    Op.VectorShuffle: _KernelReader._shuffle,
    **matrices.RESULTS,
    **matrix_elements.RESULTS,
    **tensors.RESULTS,
    Op.ExtInst: _KernelReader._extended,
    Op.ExtInstWithForwardRefsKHR: _KernelReader._extended,
}
"""Each handler takes the reader, the result's type and id, and the other operands."""

_FOLLOW_MODES = frozenset(
    (
        *(*arithmetic.EACH_SCALAR, *arithmetic.WHOLE, *arithmetic.CONVERSIONS),
        *(*FOLDS, *AMD_FOLDS, *DERIVATIVES, Op.Dot, Op.ExtInst),
    )
) - {Op.QuantizeToF16}
"""The instructions to which an entry point's rounding and denormal modes apply."""

_AS_INSTRUCTION: dict[int, int] = {
    Op.SpecConstantComposite: Op.CompositeConstruct,
    Op.SpecConstantCompositeReplicateEXT: Op.CompositeConstructReplicateEXT,
}

_STATEMENTS: dict[int, Callable[..., None]] = {
    **dict.fromkeys((Op.Nop, Op.NoLine, Op.AssumeTrueKHR), lambda *_: None),
    Op.Line: _KernelReader.move_to,
    Op.Variable: _KernelReader._variable,
    Op.Store: _KernelReader._store,
    **pointers.STATEMENTS,
    **matrices.STATEMENTS,
    **matrix_elements.STATEMENTS,
    Op.ImageWrite: lambda r, *operands: r.images.write(*operands),
    **atomics.STATEMENTS,
    Op.ControlBarrier: lambda r, *ids: synchronization.barrier(r.b, *map(r.literal, ids)),
    Op.MemoryBarrier: lambda r, *ids: synchronization.fence(r.b, *map(r.literal, ids)),
}
