"""Parsing, optimising and compiling LLVM IR, in this process, through llvmlite."""

import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from llvmlite import binding

from halbuild.host.start_up import starting_up
from halbuild.model.library import Optimize

IrModule = Any
"""llvmlite's `ModuleRef`."""

_LEVELS: dict[Optimize, int] = {"performance": 3, "size": 2, "none": 0}
_PRIVATE = (binding.Linkage.internal, binding.Linkage.private)


@dataclass(frozen=True)
class Machine:
    triple: str
    cpu: str
    features: str = ""
    """Such as `+avx2,-fma`."""
    abi: str = ""


def parse(code: str | bytes, *, beside: IrModule | None = None) -> IrModule:
    """Parse and verify text or bitcode. Raises RuntimeError.

    A context renames types whose names it has seen, so a module gets a new one, unless it is to be
    linked with the module `beside`.
    """
    context = binding.create_context() if beside is None else beside._context
    read = binding.parse_assembly if isinstance(code, str) else binding.parse_bitcode
    module = read(code, context)
    # The collector frees a cycle in any order, such as the frames of an error. A context that went
    # first would free the module a second time, so this keeps it alive while the module lives.
    weakref.finalize(module, id, context)
    module.verify()
    return module


def joined(texts: Sequence[str], machine: Machine) -> IrModule:
    """Generated modules, linked into one."""
    header = f'target datalayout = "{target_machine(machine, "none").target_data}"\n'
    header += f'target triple = "{machine.triple}"\n'
    module = parse(header + texts[0])
    for text in texts[1:]:
        module.link_in(parse(header + text, beside=module))
    return module


def public_definitions(module: IrModule) -> list[Any]:
    values = [*module.functions, *module.global_variables]
    return [
        value
        for value in values
        if not (value.is_declaration or value.linkage in _PRIVATE or value.name.startswith("llvm."))
    ]


def retarget(module: IrModule, machine: Machine) -> None:
    module.triple = machine.triple
    module.data_layout = str(target_machine(machine, "none").target_data)


def optimize(module: IrModule, machine: Machine, goal: Optimize, *, vectorize: bool = True) -> None:
    if goal == "size":
        for function in module.functions:
            if not function.is_declaration and b"optnone" not in b" ".join(function.attributes):
                function.add_function_attribute("optsize")
    tuning = binding.create_pipeline_tuning_options(speed_level=_LEVELS[goal])
    tuning.loop_vectorization = tuning.slp_vectorization = vectorize and goal == "performance"
    builder = binding.create_pass_builder(target_machine(machine, goal), tuning)
    builder.getModulePassManager().run(module, builder)


def object_code(module: IrModule, machine: Machine, goal: Optimize) -> bytes:
    return bytes(target_machine(machine, goal).emit_object(module))


def assembly(module: IrModule, machine: Machine, goal: Optimize) -> str:
    # Code generation rewrites its input, and a dump must not change the object code.
    return str(target_machine(machine, goal).emit_assembly(module.clone()))


def target_machine(machine: Machine, goal: Optimize) -> Any:
    """A target machine is never reused, because it keeps the options of functions it compiled."""
    _initialize()
    return binding.Target.from_triple(machine.triple).create_target_machine(
        cpu=machine.cpu,
        features=machine.features,
        opt=_LEVELS[goal],
        reloc="pic",
        codemodel="small",
        abiname=machine.abi,
    )


@cache
@starting_up()
def _initialize() -> None:
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    binding.initialize_native_asmparser()
