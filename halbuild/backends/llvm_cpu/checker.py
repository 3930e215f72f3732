"""What a library with checked kernels has, beyond any other."""

from pathlib import Path

from halbuild.backends.llvm_cpu import ir_text
from halbuild.model.action import Workspace
from halbuild.model.bucket import Part
from halbuild.model.checks import CHECKS_SUFFIX
from halbuild.model.module import Interface
from halbuild.toolchain import clang, llvm

_SOURCE = Path(__file__).with_name("support") / "checker.c"
_FLAGS = ("-c", "-O2", "-fPIC", "-ffreestanding", "-nostdlibinc", "-fno-stack-protector")


def checker_part(job: Workspace, machine: llvm.Machine) -> Part:
    flags = [*_FLAGS, "-fvisibility=hidden", f"--target={machine.triple}"]
    for flag in clang.flags_for(machine):
        flags += ["-Xclang", flag]
    code = job.memoize(
        ("checker", _SOURCE.read_text(), tuple(flags)),
        lambda: clang.run(str(_SOURCE.parent), flags, _SOURCE.name).output,
    )
    return Part("checker", job.store(code), Interface("object"), exports=())


def exported_checks(own: str, public: str) -> tuple[str, str]:
    """A declaration and a definition that give the function for a kernel's checks a public name."""
    own, public = (ir_text.symbol(name + CHECKS_SUFFIX) for name in (own, public))
    body = f"  %json = call ptr {own}()\n  ret ptr %json\n"
    return f"declare hidden ptr {own}()\n", f"define ptr {public}() nounwind {{\n{body}}}\n"
