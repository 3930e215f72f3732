"""Each resource's set and binding, as DXC assigns them.

glslang knows only `vk::binding` and unshifted registers. It puts every other resource at binding 0,
counters included.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count

from halbuild.errors import CompileError, Diagnostic
from halbuild.frontends.hlsl.attributes import literal_argument
from halbuild.frontends.hlsl.program import Declaration, ShaderProgram
from halbuild.model.source import RegisterShifts, Source
from halbuild.spirv.binary import Binary, Instruction
from halbuild.spirv.declarations import Declarations
from halbuild.spirv.enums import Decoration, Op
from halbuild.spirv.usage import variable_usage

GLOBALS = "$Global"
"""glslang's name for the uniform buffer that holds the loose globals."""
_COUNTER = "@count"
_NO_ID = 0
# An opcode that goes when a variable does -> the operand that has the variable.
_SUBJECT: dict[int, int] = {Op.Name: 0, Op.Decorate: 0, Op.Variable: 1}
_MAX_BINDING = (1 << 32) - 1


@dataclass(eq=False)
class _Resource:
    id: int
    name: str
    declaration: Declaration
    """A counter's is its buffer's, and that of `GLOBALS` is its first member's."""
    set: int
    ordinal: int
    """glslang's, until it is assigned."""

    @property
    def type(self) -> str:
        if self.name.endswith(_COUNTER):
            return "RWStructuredBuffer"
        return "cbuffer" if self.name == GLOBALS else self.declaration.type.without_arrays.name

    @property
    def kind(self) -> str:
        """Resources of one kind can share a descriptor."""
        if re.search("Structured|ByteAddress|tbuffer", self.type):
            return "storage"
        if re.match("Texture|[Ss]ampler", self.type):
            return "sampled"
        return "uniform" if self.type in ("cbuffer", "ConstantBuffer") else self.type

    @property
    def register_letter(self) -> str:
        """That of the registers which its type takes."""
        if self.kind == "uniform" or self.type.lower().startswith("sampler"):
            return "b" if self.kind == "uniform" else "s"
        return "u" if self.type.startswith(("RW", "Append", "Consume")) else "t"


def with_bindings(
    binary: Binary, program: ShaderProgram, source: Source, warn: Callable[[Diagnostic], None]
) -> Binary:
    bindings = _Bindings(binary, program)
    bindings.assign(
        source.register_shifts or RegisterShifts(), "auto-bind-uniforms" in source.flags
    )
    bindings.resolve_clashes(warn)
    return binary.with_declarations(bindings.declarations())


def declaration_of(
    module: Declarations, variable: int, program: ShaderProgram
) -> Declaration | None:
    """The global that a variable comes from. A struct of resources gives one for each member."""
    name = _name(module, variable).removesuffix(_COUNTER)
    if name == GLOBALS:
        name = module.member_name(module.variables[variable].pointee, 0)
    name = re.split(r"[.\[]", name)[0]
    named = (each for each in program.variables if name in (each.namespace + each.name, each.name))
    return min(named, key=lambda each: each.namespace + each.name != name, default=None)


def _name(module: Declarations, variable: int) -> str:
    """A cbuffer's variable has no name, but its type has."""
    return module.name(variable) or module.name(module.variables[variable].pointee)


class _Bindings:
    def __init__(self, binary: Binary, program: ShaderProgram) -> None:
        self._binary = binary
        self._module = module = Declarations(binary)
        self._program = program
        self._tokens = program.tokens
        self._dropped = {_NO_ID}
        self._resources: list[_Resource] = []
        sets = module.decorated(Decoration.DescriptorSet)
        for id, ordinal in module.decorated(Decoration.Binding).items():
            name, declaration = _name(module, id), declaration_of(module, id, program)
            if name.endswith(_COUNTER) and id not in self._used:
                self._dropped.add(id)  # glslang makes one up for each call that passes a buffer.
            elif declaration:
                self._resources.append(_Resource(id, name, declaration, sets.get(id, 0), ordinal))
        # DXC reserves a number for the counter of an append or consume buffer that is not used.
        names = {each.name for each in self._resources}
        for each in list(self._resources):
            if each.type.startswith(("Append", "Consume")) and each.name + _COUNTER not in names:
                self._resources.append(replace(each, id=_NO_ID, name=each.name + _COUNTER))
        self._resources.sort(key=self._order)

    @cached_property
    def _used(self) -> frozenset[int]:
        return variable_usage(self._binary, self._module, self._module.entries[0].function).used

    def _order(self, resource: _Resource) -> tuple[int, bool]:
        """DXC declares the counter of a RWStructuredBuffer when it meets the first use."""
        buffer, is_counter = resource.declaration, resource.name.endswith(_COUNTER)
        if is_counter and buffer.type.name == "RWStructuredBuffer":
            texts = self._tokens.texts
            calls = (at - 2 for at, text in enumerate(texts) if text.endswith("crementCounter"))
            return len(texts) + next((at for at in calls if texts[at] == buffer.name), 0), True
        return buffer.at, is_counter

    def assign(self, shifts: RegisterShifts, automatic: bool) -> None:
        """With `automatic`, as in glslc, the resources that are used take the first free bindings
        from their type's shift on."""
        unbound = [each for each in self._resources if not self._place(each, shifts)]
        taken = {(each.set, each.ordinal) for each in self._resources if each not in unbound}
        for each in sorted(unbound, key=lambda each: automatic and each.id not in self._used):
            start = getattr(shifts, each.register_letter) if automatic else 0
            each.ordinal = next(n for n in count(start) if (each.set, n) not in taken)
            taken.add((each.set, each.ordinal))
            if automatic and each.id not in self._used:
                self._dropped.add(each.id)
        for each in self._resources:
            if each.ordinal > _MAX_BINDING:
                message = f"'{each.name}' would be at binding {each.ordinal:,}"
                raise CompileError(message, about="register_shifts source")

    def _place(self, resource: _Resource, shifts: RegisterShifts) -> bool:
        """Apply what the source says of a resource. Returns whether that gives it a binding."""
        declaration, tokens = resource.declaration, self._tokens
        attributes = declaration.attributes
        if resource.name == GLOBALS:
            return any(a.name == "vk::global_cbuffer_binding" for a in self._program.attributes)
        words = " ".join(tokens[at] for at in declaration.suffixes.get("register", ()))
        register, space = re.search(r"(?i)\b([bstu])\d", words), re.search(r"\bspace(\d+)", words)
        if resource.name.endswith(_COUNTER):
            resource.set = next(r.set for r in self._resources if r.declaration is declaration)
            if "vk::counter_binding" in attributes:
                resource.ordinal = literal_argument(tokens, attributes["vk::counter_binding"])
            return "vk::counter_binding" in attributes
        if "vk::binding" in attributes or "binding" in declaration.qualifiers:
            return True
        resource.set = int(space[1]) if space else resource.set
        if register:
            is_combined = "vk::combinedImageSampler" in attributes
            resource.ordinal += getattr(shifts, "t" if is_combined else register[1].lower())
        return bool(register)

    def resolve_clashes(self, warn: Callable[[Diagnostic], None]) -> None:
        """A resource that is not used gives way to the others at its binding."""
        by_slot = defaultdict(list)
        for each in self._resources:
            if each.id not in self._dropped:
                by_slot[each.set, each.ordinal].append(each)
        for sharing in by_slot.values():
            combined = (
                r for r in sharing if "vk::combinedImageSampler" in r.declaration.attributes
            )
            if len(sharing) == 1 or len(list(combined)) == len(sharing):
                continue
            kept = [each for each in sharing if each.id in self._used]
            if not kept and len({each.kind for each in sharing}) == 1:
                kept = sharing[:1]
            self._dropped |= {each.id for each in sharing if each not in kept}
            if len({each.kind for each in kept}) > 1:
                raise CompileError.of([self._clash(kept)])
            if len(kept) > 1:
                warn(self._clash(kept))

    def _clash(self, sharing: list[_Resource]) -> Diagnostic:
        names = " and ".join(f"'{each.name}'" for each in sharing)
        hint = "give each its own [[vk::binding(N)]]"
        letters = list(dict.fromkeys(each.register_letter for each in sharing))
        if len(letters) > 1 and all("register" in r.declaration.suffixes for r in sharing):
            shifts = ", ".join(f"{letter}: {16 * n}" for n, letter in enumerate(letters) if n)
            hint = f"Vulkan ignores the letters; set `register_shifts: {{{shifts}}}`, or {hint}"
        message = f"{names} are all at binding {sharing[0].ordinal}"
        return self._tokens.message(sharing[-1].declaration.at, message, hint)

    def declarations(self) -> Iterator[Instruction]:
        values: dict[tuple[int, ...], int] = {}
        for each in self._resources:
            values[each.id, Decoration.DescriptorSet] = each.set
            values[each.id, Decoration.Binding] = each.ordinal
        for opcode, operands in self._binary.declarations:
            if opcode in _SUBJECT and operands[_SUBJECT[opcode]] in self._dropped:
                continue
            if opcode == Op.Decorate and operands[:2] in values:
                operands = (*operands[:2], values[operands[:2]])
            elif opcode == Op.EntryPoint:
                # The variables follow the name, whose last word has a zero in its top byte.
                end = next(n for n in count(2) if operands[n] >> 24 == 0) + 1
                operands = (*operands[:end], *(v for v in operands[end:] if v not in self._dropped))
            yield opcode, operands
