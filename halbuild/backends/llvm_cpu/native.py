"""Configuring a kernel that was written for the CPU: LLVM IR, or a prebuilt object."""

import re
import struct
from collections.abc import Mapping, Sequence
from dataclasses import replace

from halbuild.backends.declared import exported
from halbuild.backends.llvm_cpu.options import architecture_of
from halbuild.errors import CompileError, suggest
from halbuild.model.job import Job
from halbuild.model.library import Configuration
from halbuild.model.module import EntryPoint, Module
from halbuild.toolchain import llvm

# A function's own would override the target's, and could put AVX-512 in a baseline library.
_MACHINE_ATTRIBUTE = re.compile(r' "(?:target-cpu|target-features|tune-cpu)"="[^"]*"')
_EMPTY_ATTRIBUTES = re.compile(r"^(attributes #\d+ = \{) \}$", re.MULTILINE)
_ELF_MACHINES = {62: "x86_64", 183: "aarch64", 243: "riscv64"}


def declared_entry_points(module: Module, configuration: Configuration) -> tuple[EntryPoint, ...]:
    """Native code cannot be reflected, so layouts come from the spec or from a portable twin."""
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
        size = declared.workgroup_size or (model or entry).workgroup_size
        chosen.append(replace(entry, layout=layout, workgroup_size=size))
    return tuple(chosen)


def configure_ir(
    job: Job, source: Module, configuration: Configuration, machine: llvm.Machine
) -> bytes:
    written = llvm.parse(source.code)
    if written.triple and architecture_of(written.triple) in _ELF_MACHINES.values():
        _check_architecture(architecture_of(written.triple), machine, job.target)
    text = _EMPTY_ATTRIBUTES.sub(r'\1 "halbuild" }', _MACHINE_ATTRIBUTE.sub("", str(written)))
    module = llvm.parse(text)
    llvm.retarget(module, machine)
    declared = (variable for variable in module.global_variables if variable.is_declaration)
    types = {variable.name: str(variable.global_value_type) for variable in declared}
    values = dict(configuration.specialize)
    if source.interface.stands_in_for:  # the others are for the shader
        values = {name: text for name, text in values.items() if name in types}
    values |= _workgroup_size(declared_entry_points(source, configuration), types)
    _specialize(module, types, values, machine)
    job.dump("ll", lambda: str(module))
    return bytes(module.as_bitcode())


def _workgroup_size(entry_points: Sequence[EntryPoint], types: Mapping[str, str]) -> dict[str, str]:
    values = {}
    for axis, letter in enumerate("xyz"):
        if (name := f"halbuild_workgroup_size_{letter}") in types:
            values[name], *others = {str(entry.workgroup_size[axis]) for entry in entry_points}
            if others:
                raise CompileError(
                    f"the exports differ in {name}, which they share", about="exports"
                )
    return values


def check_object(code: bytes, machine: llvm.Machine, target: str) -> None:
    if code.startswith(b"!<arch>\n"):
        return  # lld checks its members
    if not code.startswith(b"\x7fELF"):
        raise CompileError("not an ELF object or an archive of them", about="objects source")
    number = int.from_bytes(code[18:20], "little")
    _check_architecture(_ELF_MACHINES.get(number, f"ELF machine {number}"), machine, target)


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
    if code := {"half": "e", "float": "f", "double": "d"}.get(type_name):
        # LLVM spells every float as the bits of a double, which must be exact in the type.
        (rounded,) = struct.unpack(f"<{code}", struct.pack(f"<{code}", float(text)))
        return f"0x{struct.pack('>d', rounded).hex()}"
    bits, value = int(type_name.removeprefix("i")), int(text, 0)
    if not -(1 << bits - 1) <= value < 1 << bits:
        raise OverflowError
    return str(value)
