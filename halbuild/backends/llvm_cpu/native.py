"""Kernels that were written for the CPU: LLVM IR, or a prebuilt object."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from halbuild.backends.declared import exported
from halbuild.backends.llvm_cpu import archives, coff, elf, macho
from halbuild.backends.llvm_cpu.systems import architecture_of, system_of
from halbuild.backends.symbols import symbol_hash
from halbuild.errors import CompileError, suggest
from halbuild.lowering.ir import float_bits, float_value, is_float
from halbuild.model.job import Job
from halbuild.model.library import Configuration, Optimize
from halbuild.model.module import EntryPoint, Module
from halbuild.toolchain import llvm

# These attributes would override the target's, and could put AVX-512 in a baseline library.
_MACHINE_ATTRIBUTE = re.compile(r' "(?:target-cpu|target-features|tune-cpu)"="[^"]*"')
_EMPTY_ATTRIBUTES = re.compile(r"^(attributes #\d+ = \{) \}$", re.MULTILINE)
_BOOLEANS = {"false": "0", "true": "1"}


def declared_entry_points(module: Module, configuration: Configuration) -> tuple[EntryPoint, ...]:
    """Native code cannot be reflected, so layouts come from the spec or from the shader."""
    entry_points = module.interface.entry_points or tuple(
        EntryPoint(declared.entry_point or "") for declared in configuration.declared
    )
    portable = {entry.name: entry for entry in module.interface.stands_in_for}
    chosen = []
    for entry, declared in exported(entry_points, configuration):
        model = next(iter(portable.values())) if len(portable) == 1 else portable.get(entry.name)
        if not (layout := declared.layout or (model and model.layout)):
            raise CompileError(
                f"the kernel '{entry.name}' needs a `layout`: native code does not show one",
                hint="such as `layout: {push_constants: {n: u32}, bindings: [{ordinal: 0}]}`",
            )
        # A shader has taken the default already, and `specialize` may have changed it since.
        default = None if model else declared.default_workgroup_size
        size = declared.workgroup_size or default or (model or entry).workgroup_size
        chosen.append(replace(entry, layout=layout, workgroup_size=size))
    return tuple(chosen)


def configure_ir(
    job: Job, source: Module, configuration: Configuration, machine: llvm.Machine
) -> bytes:
    written = llvm.parse(source.code)
    if written.triple and architecture_of(written.triple) in elf.MACHINES.values():
        _check_architecture(architecture_of(written.triple), machine, job.target)
    text = _EMPTY_ATTRIBUTES.sub(r'\1 "halbuild" }', _MACHINE_ATTRIBUTE.sub("", str(written)))
    module = llvm.parse(text)
    llvm.retarget(module, machine)
    declared = (variable for variable in module.global_variables if variable.is_declaration)
    types = {variable.name: str(variable.global_value_type) for variable in declared}
    values = dict([*configuration.specialize_defaults, *configuration.specialize])
    if source.interface.stands_in_for:  # The other constants are for the shader.
        values = {name: text for name, text in values.items() if name in types}
    values |= _workgroup_size(declared_entry_points(source, configuration), types)
    _specialize(module, types, values, machine)
    job.dump("ll", lambda: str(module))
    return bytes(module.as_bitcode())


def hidden(module: Module, optimize: Optimize) -> tuple[llvm.IrModule, tuple[EntryPoint, ...]]:
    """Export only the kernels, with a hash in their names, so that any two objects can link."""
    ir, entry_points = llvm.parse(module.code), module.interface.entry_points
    unique = symbol_hash(module, optimize)
    symbols = {entry.name: f"{entry.name}.{unique}" for entry in entry_points}
    for value in llvm.public_definitions(ir):
        if value.name in symbols:
            value.name = symbols[value.name]
            value.linkage, value.visibility = "external", "hidden"
        else:
            value.visibility, value.linkage = "default", "internal"
    return ir, tuple(replace(entry, name=symbols[entry.name]) for entry in entry_points)


def _workgroup_size(entry_points: Sequence[EntryPoint], types: Mapping[str, str]) -> dict[str, str]:
    values = {}
    for axis, letter in enumerate("xyz"):
        if (name := f"halbuild_workgroup_size_{letter}") in types:
            values[name], *others = {str(entry.workgroup_size[axis]) for entry in entry_points}
            if others:
                message = f"the exports differ in {name}, which they share"
                raise CompileError(message, about="exports")
    return values


def check_object(code: bytes, machine: llvm.Machine, target: str) -> None:
    if code.startswith(archives.MAGIC):
        return  # lld checks an archive's members.
    wanted = system_of(machine.triple).object_format
    if wanted == "ELF":
        number = int.from_bytes(code[18:20], "little")
        own = code.startswith(elf.MAGIC) and elf.MACHINES.get(number, f"ELF machine {number}")
    else:
        machines = coff.MACHINES if wanted == "COFF" else macho.MACHINES
        own = next((name for start, name in machines.items() if code.startswith(start)), "")
    if not own:
        what = "an ELF" if wanted == "ELF" else f"a 64-bit {wanted}"
        raise CompileError(f"not {what} object or an archive of them", about="objects source")
    _check_architecture(own, machine, target)


def _check_architecture(own: str, machine: llvm.Machine, target: str) -> None:
    if own != (wanted := architecture_of(machine.triple)):
        raise CompileError(
            f"the code is for {own}, and the target '{target}' is {wanted}",
            hint="give each target its own file, or leave the target out with `targets`",
            about="source",
        )


def _specialize(
    module: llvm.IrModule,
    types: Mapping[str, str],
    values: Mapping[str, str],
    machine: llvm.Machine,
) -> None:
    """Define each `@NAME = external constant i32` that has a value."""
    for name, text in values.items():
        if name not in types:
            message = f"the kernel declares no external constant '{name}'"
            raise CompileError(message, hint=suggest(name, types), about="specialize")
        try:
            literal = _literal(text, types[name])
        except (ValueError, OverflowError):
            message = f"the constant '{name}' is of type {types[name]} and cannot be '{text}'"
            raise CompileError(message, about="specialize") from None
        definition = llvm.parse(f"@value = constant {types[name]} {literal}", beside=module)
        definition.get_global_variable("value").name = name
        llvm.retarget(definition, machine)
        module.link_in(definition)


def _literal(text: str, type_name: str) -> str:
    if is_float(type_name):
        # LLVM spells every float as the bits of a double, which must be exact in the type.
        rounded = float_value(float_bits(float(text), type_name), type_name)
        return f"0x{float_bits(rounded, 'double'):016x}"
    bits, value = int(type_name.removeprefix("i")), int(_BOOLEANS.get(text.lower(), text), 0)
    if not -(1 << (bits - 1)) <= value < 1 << bits:
        raise OverflowError
    return str(value)
